//! Bringing the entries of the volumes that hints name up to date, which queues them for compaction or deletion.

use std::sync::Arc;

use apus_catalog::{Direction, Level, Range, Row, Transaction};
use apus_volume::VolumeId;
use futures_util::future::join_all;

use super::{Leases, StepOutcome};
use crate::rows::{Hint, Pages, PutRow, index_keys, keys};
use crate::volumes::index::{Standards, reindex};
use crate::{Context, Result, VolumeSummary};

/// However many volumes a process deletes from, it posts no more in one step.
const HINTS_PER_STEP: usize = 4 * Pages::ROWS;
/// Then the job that waits for the counts gets its turn.
const PAGES_PER_STEP: usize = 16;

pub(super) struct Recount {
    pub(super) context: Arc<Context>,
    pub(super) leases: Arc<Leases>,
}

impl Recount {
    /// Moves this process's hints from its memory to the catalog.
    pub async fn post_hints(&self) -> Result<()> {
        for _ in 0..HINTS_PER_STEP / Pages::ROWS {
            let (released, mut transaction) =
                (self.context.hints.take(Pages::ROWS), Transaction::freeing_space());
            for volume in released.volumes() {
                transaction.put_row(index_keys::hint(volume), &Hint(self.context.entropy.bytes()));
            }
            if !transaction.writes.is_empty() && self.context.catalog.level() >= Level::TWO {
                self.context.commit(transaction).await?;
            }
            released.forget();
        }
        Ok(())
    }

    /// Any process may serve any hint, and one at a time does.
    pub async fn step(&self) -> Result<()> {
        self.post_hints().await?;
        let hints = Range::prefix(index_keys::HINTS);
        if self.context.catalog().scan(hints.clone(), Direction::Forward, 1).await?.is_empty() {
            return Ok(());
        }
        let Some(mut lease) = self.leases.take(keys::job_lease("recount")).await? else { return Ok(()) };
        // Ids are random, so a random start gives each hint its turn, however many keep coming.
        let start = index_keys::hint(VolumeId(self.context.entropy.bytes()));
        let outcome = async {
            for range in [hints.clone().from(start.clone()), hints.before(start)] {
                let mut pages = Pages::new(self.context.catalog(), range);
                for _ in 0..PAGES_PER_STEP / 2 {
                    let Some(page) = pages.next().await? else { break };
                    lease.keep().await?;
                    self.serve(page).await?;
                }
            }
            Ok(())
        };
        let outcome = outcome.await;
        lease.end(outcome).await
    }

    async fn serve(&self, hints: Vec<Row>) -> Result<()> {
        let ids =
            hints.iter().map(|(key, _)| keys::last_id(key).map(VolumeId)).collect::<Result<Vec<_>>>()?;
        let volumes = VolumeSummary::read_all(self.context.catalog(), &ids).await?;
        let closed = volumes.iter().filter(|volume| !volume.is_open()).map(|volume| volume.id);
        fold_counters(&self.context, closed.collect()).await;
        let mut volumes = volumes.into_iter().peekable();
        let standards = Standards::read(self.context.catalog()).await?;
        let commits = ids.into_iter().zip(hints).map(|(id, (key, stored))| {
            let steps = volumes.next_if(|volume| volume.id == id).and_then(|it| reindex(&it, &standards));
            let mut transaction = steps.unwrap_or_else(Transaction::freeing_space);
            transaction.check(key.clone(), Some(stored));
            transaction.delete(key);
            self.context.commit(transaction)
        });
        StepOutcome::from_iter(join_all(commits.collect::<Vec<_>>()).await).0.map(drop)
    }
}

/// Every process that writes to or deletes from a volume has a row of its counter in PostgreSQL. This makes them one.
pub(super) async fn fold_counters(context: &Context, volumes: Vec<VolumeId>) {
    let counters = Vec::from_iter(volumes.into_iter().map(keys::volume_usage));
    if let Err(error) = context.catalog.fold_counters(&counters).await {
        tracing::debug!(%error, "counters are left for the census to fold");
    }
}
