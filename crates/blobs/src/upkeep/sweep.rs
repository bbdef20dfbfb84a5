//! Freeing the chunks of content that died, or whose upload was abandoned, a grace period ago.

use std::sync::Arc;

use apus_catalog::{Direction, ROUTINE_KEYS_MAX, Row, Transaction};
use futures_util::{StreamExt, stream};

use super::{Leases, StepOutcome};
use crate::rows::{self, ContentId, ContentRow, ContentState, Pages, PutRow, keys};
use crate::{Context, Counter, Result};

const CONTENTS_AT_ONCE: usize = 32;
/// Each chunk has a row and its volume's counter, and the content has a row.
const CHUNKS_PER_COMMIT: usize = (ROUTINE_KEYS_MAX - 1) / 2;

pub struct Sweep {
    pub(super) context: Arc<Context>,
    pub(super) leases: Arc<Leases>,
}

impl Sweep {
    pub async fn step(&self) -> Result<bool> {
        let mut tasks = StepOutcome::default();

        for state in [ContentState::Pending, ContentState::Dead] {
            let mut pages = Pages::new(self.context.catalog(), keys::contents(state));
            while let Some(page) = pages.next().await? {
                let due = self.past_grace(page)?;
                if due.is_empty() {
                    continue;
                }
                let Some(lease) = self.leases.take(keys::job_lease("sweep")).await? else { return tasks.0 };
                let sweeps: Vec<_> = due.into_iter().map(|row| self.sweep_content(state, row)).collect();
                let outcomes: Vec<_> = stream::iter(sweeps).buffered(CONTENTS_AT_ONCE).collect().await;
                tasks.add(lease.end(StepOutcome::from_iter(outcomes).0).await);
            }
        }
        tasks.0
    }

    fn past_grace(&self, page: Vec<Row>) -> Result<Vec<Row>> {
        let mut due = Vec::new();
        for (key, stored) in page {
            let ContentRow { touched } = rows::decode(&stored)?;
            if self.context.now().since(touched) >= self.context.settings.grace {
                due.push((key, stored));
            }
        }
        Ok(due)
    }

    /// Every commit checks the row as it was seen, so an upload or download that renews it wins.
    async fn sweep_content(&self, state: ContentState, (key, stored): Row) -> Result<bool> {
        let content = ContentId(keys::last_id(&key)?);
        let dead = keys::content(ContentState::Dead, content);
        if state == ContentState::Pending {
            // Nobody can be reading it, so it keeps its age, and gets no second grace period.
            let mut transaction = Transaction::default();
            transaction.check(key.clone(), Some(stored.clone()));
            transaction.delete(key);
            transaction.put_row(dead, &rows::decode::<ContentRow>(&stored)?);
            return self.context.commit(transaction).await;
        }
        while !self.context.is_rolled_back() {
            let chunks = self
                .context
                .catalog()
                .scan(keys::chunks_of(content), Direction::Forward, CHUNKS_PER_COMMIT)
                .await?;
            let is_last = chunks.len() < CHUNKS_PER_COMMIT;
            let mut transaction = Transaction::default();
            transaction.check(dead.clone(), Some(stored.clone()));
            for (key, pointer) in chunks {
                rows::release_record(&mut transaction, rows::decode(&pointer)?);
                // Compaction may be moving the chunk.
                transaction.check(key.clone(), Some(pointer));
                transaction.delete(key);
            }
            if is_last {
                transaction.delete(dead.clone());
            }
            if !self.context.commit(transaction).await? {
                break;
            }
            if is_last {
                self.context.count(Counter::SweptContents, 1);
                return Ok(true);
            }
        }
        Ok(false)
    }
}
