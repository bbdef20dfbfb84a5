//! One-time work that a level needs: rows and counters that the releases before it didn't keep.

use async_trait::async_trait;
use bytes::Bytes;

use crate::{Catalog, Level, Outcome, Result, Transaction};

/// A progress row is one of these bytes, and after `UNDER_WAY` the cursor.
const UNDER_WAY: u8 = 1;
const DONE: u8 = 2;

/// Work that is done a page at a time, once no process that ignores its result can commit.
///
/// Clients' commits go on meanwhile, and salvage runs it again on the catalog that it has rebuilt. So a page
/// checks the rows that it rests on, and must be right for rows that other code has already accounted for.
#[async_trait]
pub trait Backfill: Send + Sync {
    /// Says in a few words what is being made, for the operator.
    fn name(&self) -> &'static str;

    /// It runs once the catalog has this level.
    fn level(&self) -> Level;

    /// The row that holds its progress.
    fn progress_key(&self) -> Bytes;

    /// Reads the page at `cursor`, which is empty at first. It commits nothing itself.
    async fn page(&self, catalog: &dyn Catalog, cursor: Bytes) -> Result<Filled>;
}

/// One page's work.
pub struct Filled {
    /// Commits exactly once, together with the progress row, for which it must leave room. After a conflict
    /// the page is read again.
    pub transaction: Transaction,
    /// The next page's cursor, or `None` after the last.
    pub next: Option<Bytes>,
}

impl dyn Backfill + '_ {
    /// Whether its result can be relied on.
    pub async fn is_done(&self, catalog: &dyn Catalog) -> Result<bool> {
        Ok(self.progress(catalog).await?.is_some_and(|progress| self.says_done(&progress)))
    }

    /// The same, of a progress row that has been read.
    pub fn says_done(&self, progress: &[u8]) -> bool {
        progress == [DONE]
    }

    /// For a catalog that has nothing to fill in.
    pub fn skip(&self, transaction: &mut Transaction) {
        transaction.need_level(self.level());
        transaction.put(self.progress_key(), Bytes::from_static(&[DONE]));
    }

    /// Goes on from the last page that any process committed. It gives false if another process is at the
    /// same work, which is then left to that one.
    pub async fn resume(&self, catalog: &dyn Catalog) -> Result<bool> {
        let mut progress = self.progress(catalog).await?;
        loop {
            let cursor = match &progress {
                Some(row) if row[..] == [DONE] => return Ok(true),
                Some(row) => row.slice(row.len().min(1)..),
                None => Bytes::new(),
            };
            let Filled { mut transaction, next } = self.page(catalog, cursor).await?;
            let reached = Bytes::from(next.map_or(vec![DONE], |next| [&[UNDER_WAY], &next[..]].concat()));
            transaction.need_level(self.level());
            transaction.check(self.progress_key(), progress.clone());
            transaction.put(self.progress_key(), reached.clone());
            match catalog.commit(transaction).await? {
                Outcome::Committed => progress = Some(reached),
                Outcome::Conflict if self.progress(catalog).await? == progress => {}
                Outcome::Conflict => return self.is_done(catalog).await,
            }
        }
    }

    async fn progress(&self, catalog: &dyn Catalog) -> Result<Option<Bytes>> {
        Ok(catalog.get(&[self.progress_key()]).await?.pop().flatten())
    }
}
