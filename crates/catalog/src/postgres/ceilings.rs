//! Judging a batch's ceilings, inside the database transaction that then commits it.

use std::collections::{BTreeMap, BTreeSet};

use tokio_postgres::{Client, Statement};

use super::batch::Lockable;
use crate::{Tally, Transaction, Write};

/// A process that is paused before its COMMIT loses its session, and so holds up no other for long.
const BEGIN: &str = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '2s'";

/// Opens a transaction, and says which of the batch fit under their ceilings. The locks come before any that
/// `apus.commit` takes, and sorted, so batches can't deadlock.
pub async fn begin(
    client: &Client,
    tallies: &Statement,
    batch: &[&Transaction],
) -> Result<Vec<bool>, tokio_postgres::Error> {
    let ceilings = batch.iter().flat_map(|transaction| &transaction.ceilings);
    let locks =
        ceilings.clone().filter_map(|ceiling| Some(Lockable::Ceiling(ceiling.counters.first()?).id()));
    let locks = String::from_iter(
        BTreeSet::from_iter(locks).iter().map(|id| format!("; SELECT pg_advisory_xact_lock('{id}'::bigint)")),
    );
    let keys = Vec::from_iter(BTreeSet::from_iter(
        ceilings.flat_map(|ceiling| &ceiling.counters).map(|key| &key[..]),
    ));
    // The two are sent together, in this order.
    let (statements, parameters) = (format!("{BEGIN}{locks}"), [&keys as _]);
    let ((), row) = futures_util::future::try_join(
        client.batch_execute(&statements),
        client.query_one(tallies, &parameters),
    )
    .await?;
    let found: Vec<i64> = row.try_get(0)?;
    let mut totals: BTreeMap<&[u8], Tally> =
        keys.iter().copied().zip(found.as_chunks().0.iter().copied()).collect();
    Ok(batch.iter().map(|transaction| admit(transaction, &mut totals)).collect())
}

/// One that is admitted may still fail a check. So what it adds counts against the rest, and what it frees doesn't.
fn admit(transaction: &Transaction, totals: &mut BTreeMap<&[u8], Tally>) -> bool {
    let total = |key: &bytes::Bytes| totals.get(&key[..]).copied().unwrap_or_default();
    let fits =
        transaction.ceilings.iter().all(|it| it.admits(&transaction.writes, it.counters.iter().map(total)));
    for write in transaction.writes.iter().filter(|_| fits) {
        if let Write::Add { counter, amounts } = write
            && let Some(total) = totals.get_mut(&counter[..])
        {
            *total = std::array::from_fn(|field| total[field].saturating_add(amounts[field].max(0)));
        }
    }
    fits
}
