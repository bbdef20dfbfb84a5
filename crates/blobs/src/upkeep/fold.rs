//! Folding the chunks of large contents into extents, which take a row for each 64 MiB in place of each chunk.

use std::sync::Arc;

use apus_catalog::{Backfill, Catalog, Direction, Filled, Level, Transaction};
use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{StreamExt, stream};

use super::{Portion, Share, StepOutcome, Throttle};
use crate::rows::{self, ContentId, ContentState, EXTENT_CHUNKS_MAX, Mark, Pages, PutRow, keys};
use crate::{Context, Result};

const CONTENTS_AT_ONCE: usize = 8;
/// Fewer would save no more rows than their mark costs.
const OLD_CHUNKS_MIN: usize = 3;

pub struct Fold {
    pub(super) context: Arc<Context>,
}

impl Fold {
    pub async fn step(&self) -> Result<bool> {
        let queue = Portion::of(&self.context).within(keys::all_unfolded());
        let (mut pages, mut tasks) = (Pages::new(self.context.catalog(), queue), StepOutcome::default());
        let mut throttle = Throttle::new(&self.context.disks, Share::Half);
        // Sweeping shares the job, and gets its turn after each page that brought progress.
        while !matches!(tasks.0, Ok(true))
            && let Some(page) = pages.next().await?
        {
            let folds = Vec::from_iter(page.into_iter().map(|(mark, _)| self.fold_content(mark)));
            let outcomes: Vec<_> = stream::iter(folds).buffered(CONTENTS_AT_ONCE).collect().await;
            tasks.add(StepOutcome::from_iter(outcomes).0);
            throttle.rest().await;
        }
        tasks.0
    }

    async fn fold_content(&self, mark: Bytes) -> Result<bool> {
        let content = ContentId(keys::last_id(&mark)?);
        let mut rest = keys::chunks_of(content);
        loop {
            let found =
                self.context.catalog().scan(rest.clone(), Direction::Forward, EXTENT_CHUNKS_MAX).await?;
            if let Some((first, _)) = found.first() {
                rest = rows::later_windows(content, keys::chunk_place(first)?.1);
            }
            let window = &found[..found.partition_point(|(key, _)| *key < rest.start)];
            let is_last = window.len() == found.len() && found.len() < EXTENT_CHUNKS_MAX;

            let mut transaction = Transaction::default();
            // A chunk that an upload has yet to commit could have the extent's key.
            transaction.check(keys::content(ContentState::Pending, content), None);
            rows::fold_chunks(&mut transaction, window)?;
            if is_last {
                transaction.delete(mark.clone());
            }
            let is_done = transaction.writes.is_empty() || self.context.commit(transaction).await?;
            if is_last || !is_done {
                return Ok(is_done);
            }
        }
    }
}

/// Queues the large contents that were stored at level 1, or found by salvage.
pub struct QueueOldChunks;

#[async_trait]
impl Backfill for QueueOldChunks {
    fn name(&self) -> &'static str {
        "the list of large objects"
    }

    fn level(&self) -> Level {
        Level::TWO
    }

    fn progress_key(&self) -> Bytes {
        Bytes::from_static(b"jmchunks")
    }

    async fn page(&self, catalog: &dyn Catalog, cursor: Bytes) -> apus_catalog::Result<Filled> {
        let limit = OLD_CHUNKS_MIN * Pages::ROWS;
        let found = catalog.scan(keys::chunks().from(cursor), Direction::Forward, limit).await?;
        // A damaged key is left for `check` to report.
        let contents =
            Vec::from_iter(found.iter().filter_map(|(key, _)| Some(keys::chunk_place(key).ok()?.0)));
        let (mut transaction, mut next) = (Transaction::freeing_space(), None);
        for run in contents.chunk_by(PartialEq::eq) {
            let (rows, is_large) = (keys::chunks_of(run[0]), run.len() >= OLD_CHUNKS_MIN);
            if is_large {
                transaction.put_row(keys::unfolded(run[0]), &Mark);
            }
            // The page may have ended within the last content.
            next = Some(if is_large { rows.end } else { rows.start });
        }
        Ok(Filled { transaction, next: next.filter(|_| found.len() == limit) })
    }
}
