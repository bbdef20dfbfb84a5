//! Export and import, each on a connection of its own.

use std::time::Duration;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use tokio_postgres::Client;

use super::failure::{commit_failed, failed, no_answer, within};
use super::level;
use super::readers::bytes_in;
use super::replication::Guard;
use super::schema::GATE_LOCK;
use crate::export::{PAGE_BYTES, not_empty};
use crate::transaction::require_key;
use crate::{Entry, Error, Export, Result};

/// For each page.
const PATIENCE: Duration = Duration::from_secs(60);
/// The other end sets the pace.
const NO_LIMITS: &str = "SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0;
    SET tcp_user_timeout = 0; SELECT set_config(name, '0', false) FROM pg_settings WHERE name = 'transaction_timeout'";

type Entries = BoxStream<'static, Result<Entry>>;

pub async fn export(guard: Guard) -> Result<Export> {
    let begin = async {
        let connection = guard.client();
        connection.batch_execute(NO_LIMITS).await.map_err(failed)?;
        connection.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await.map_err(failed)?;
        let epoch = connection.query_one_scalar::<i64, _>("SELECT epoch FROM apus.progress", &[]).await;
        let (epoch, level) = (epoch.map_err(failed)?, level::read(connection).await?);
        guard.vouch().await?;
        Ok((epoch, level))
    };
    let (epoch, level) = within(PATIENCE, begin).await?;
    let queries = [
        "SELECT key, value, NULL::bigint[] FROM apus.rows ORDER BY key",
        "SELECT key, NULL::bytea, tally FROM apus.tallies WHERE tally <> '{0,0,0}' ORDER BY key",
    ];
    let results = stream::iter(queries).then(move |query| {
        let guard = guard.clone();
        async move { guard.client().query_raw(query, [0_i32; 0]).await }
    });
    let entries: Entries = Box::pin(results.try_flatten().map(|row| decode(&row.map_err(failed)?)));
    let pages = stream::try_unfold(entries.fuse().boxed(), |mut entries| async move {
        let page = within(PATIENCE, next_page(&mut entries)).await?;
        Ok((!page.is_empty()).then_some((page, entries)))
    });
    Ok(Export::new(epoch.cast_unsigned(), pages).at_level(level))
}

fn decode(row: &tokio_postgres::Row) -> Result<Entry> {
    let key = bytes_in(row, 0)?;
    Ok(match row.try_get::<_, Option<Vec<i64>>>(2).map_err(failed)?.as_deref() {
        Some(&[first, second, third]) => Entry::Counter { key, tally: [first, second, third] },
        _ => Entry::Row { key, value: bytes_in(row, 1)? },
    })
}

async fn next_page(entries: &mut Entries) -> Result<Vec<Entry>> {
    let (mut page, mut bytes) = (Vec::new(), 0);
    while bytes < PAGE_BYTES
        && let Some(entry) = entries.try_next().await?
    {
        bytes += entry.weight();
        page.push(entry);
    }
    Ok(page)
}

/// One transaction, so a failure leaves the catalog empty.
pub async fn import(connection: &Client, mut export: Export) -> Result<()> {
    let begin = async {
        level::require_fence(connection, export.level).await?;
        let begin = format!("{NO_LIMITS}; BEGIN; SELECT pg_advisory_xact_lock('{GATE_LOCK}'::bigint)");
        connection.batch_execute(&begin).await.map_err(failed)?;
        let is_used = "SELECT EXISTS (SELECT FROM apus.rows) OR EXISTS (SELECT FROM apus.tallies WHERE tally <> '{0,0,0}')";
        if connection.query_one_scalar(is_used, &[]).await.map_err(failed)? {
            return Err(not_empty());
        }
        connection.batch_execute("DELETE FROM apus.counters").await.map_err(failed)
    };
    within(PATIENCE, begin).await?;
    while let Some(page) = export.next_page().await? {
        let mut bytes = 0;
        let parts = page.split_inclusive(|entry| {
            bytes = if bytes < PAGE_BYTES { bytes } else { 0 } + entry.weight();
            bytes >= PAGE_BYTES
        });
        for part in parts.collect::<Vec<_>>() {
            within(PATIENCE, insert(connection, part)).await?;
        }
    }
    let commit = format!(
        "UPDATE apus.catalog SET format = {},
            epoch_base = epoch_base + greatest(1, {} - (SELECT epoch FROM apus.progress)); COMMIT",
        export.level, export.epoch
    );
    let committed = tokio::time::timeout(PATIENCE, connection.batch_execute(&commit)).await;
    committed.map_err(|_| Error::UnknownOutcome(no_answer(PATIENCE)))?.map_err(commit_failed)
}

async fn insert(connection: &Client, entries: &[Entry]) -> Result<()> {
    let mut rows: (Vec<&[u8]>, Vec<&[u8]>) = Default::default();
    let mut counters = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for entry in entries {
        require_key(entry.key())?;
        match entry {
            Entry::Row { key, value } => rows.extend([(&key[..], &value[..])]),
            Entry::Counter { key, tally } => counters.extend([(&key[..], tally[0], tally[1], tally[2])]),
        }
    }
    let insert = "WITH r AS (INSERT INTO apus.rows SELECT * FROM unnest($1::bytea[], $2::bytea[]))
        INSERT INTO apus.counters (slot, key, first, second, third)
        SELECT 0, * FROM unnest($3::bytea[], $4::bigint[], $5::bigint[], $6::bigint[])";
    let (keys, firsts, seconds, thirds) = &counters;
    connection
        .execute(insert, &[&rows.0, &rows.1, keys, firsts, seconds, thirds])
        .await
        .map(drop)
        .map_err(failed)
}
