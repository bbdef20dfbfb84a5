//! What this process's store has done since it opened, for metrics.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use apus_catalog::{
    Catalog, DataFolder, Direction, Epoch, Export, Level, LogStatus, Outcome, Process, Range, Result,
    Rollback, Row, Tally, Transaction,
};
use apus_meter::{Counter, Histogram};
use apus_volume::ClusterId;
use async_trait::async_trait;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use tokio::time::Instant;

use crate::hints::Hints;

#[derive(Default)]
pub struct Activity {
    /// From a batch's first byte until every copy is flushed, or has failed.
    pub flushes: Histogram,
    pub failed_flushes: Counter,
    pub flushed_records: Counter,
    /// Of one copy.
    pub flushed_bytes: Counter,
    pub cache_hits: Counter,
    pub cache_misses: Counter,
    pub catalog_reads: Histogram,
    pub catalog_commits: Histogram,
    pub catalog_errors: Counter,
    shared_copies: Counter,
    shared_bytes: Counter,
    times_catalog: AtomicBool,
}

impl Activity {
    /// The catalog's figures cost each call two readings of the clock, so they stay zero until this is called.
    pub fn time_catalog(&self) {
        self.times_catalog.store(true, Ordering::Relaxed);
    }

    /// The copies that shared their source's bytes, and the bytes that they were spared.
    #[doc(hidden)]
    pub fn sharing(&self) -> (&Counter, &Counter) {
        (&self.shared_copies, &self.shared_bytes)
    }

    fn timed<'a, T: 'a>(
        &'a self,
        histogram: &'a Histogram,
        call: BoxFuture<'a, Result<T>>,
    ) -> BoxFuture<'a, Result<T>> {
        if !self.times_catalog.load(Ordering::Relaxed) {
            return call;
        }
        Box::pin(async move {
            let started = Instant::now();
            let outcome = call.await;
            histogram.record(started.elapsed());
            outcome.inspect_err(|_| self.catalog_errors.add(1))
        })
    }
}

/// Times the catalog's calls, and notes the volumes in which its commits release records.
pub(crate) struct WatchedCatalog {
    pub catalog: Arc<dyn Catalog>,
    pub activity: Arc<Activity>,
    pub hints: Arc<Hints>,
}

#[async_trait]
impl Catalog for WatchedCatalog {
    // Spelt as `async_trait` expands it, so that an untimed read is not boxed twice.
    fn get<'a, 'b, 'call>(&'a self, keys: &'b [Bytes]) -> BoxFuture<'call, Result<Vec<Option<Bytes>>>>
    where
        'a: 'call,
        'b: 'call,
    {
        self.activity.timed(&self.activity.catalog_reads, self.catalog.get(keys))
    }

    async fn scan(&self, range: Range, direction: Direction, limit: usize) -> Result<Vec<Row>> {
        self.activity.timed(&self.activity.catalog_reads, self.catalog.scan(range, direction, limit)).await
    }

    async fn counters(&self, keys: &[Bytes]) -> Result<Vec<Tally>> {
        self.activity.timed(&self.activity.catalog_reads, self.catalog.counters(keys)).await
    }

    async fn fold_counters(&self, keys: &[Bytes]) -> Result<()> {
        self.catalog.fold_counters(keys).await
    }

    async fn commit(&self, transaction: Transaction) -> Result<Outcome> {
        debug_assert!(transaction.is_routine(), "a commit this wide would hold up a whole cluster");
        let _released = self.hints.expect(&transaction);
        self.activity.timed(&self.activity.catalog_commits, self.catalog.commit(transaction)).await
    }

    fn epoch(&self) -> Epoch {
        self.catalog.epoch()
    }

    fn rollback(&self) -> Option<Rollback> {
        self.catalog.rollback()
    }

    async fn confirm_epoch(&self, reached: Epoch) -> Result<()> {
        self.catalog.confirm_epoch(reached).await
    }

    async fn acknowledge_rollback(&self) -> Result<()> {
        self.catalog.acknowledge_rollback().await
    }

    fn level(&self) -> Level {
        self.catalog.level()
    }

    async fn raise_level(&self, level: Level) -> Result<()> {
        self.catalog.raise_level(level).await
    }

    async fn processes(&self) -> Result<Vec<Process>> {
        self.catalog.processes().await
    }

    fn use_folders(&self, owner: ClusterId, folders: Vec<DataFolder>) {
        self.catalog.use_folders(owner, folders);
    }

    async fn await_copies(&self) {
        self.catalog.await_copies().await;
    }

    fn log_status(&self) -> Option<LogStatus> {
        self.catalog.log_status()
    }

    async fn audit_log(&self) -> Result<Vec<String>> {
        self.catalog.audit_log().await
    }

    fn damage(&self) -> Option<String> {
        self.catalog.damage()
    }

    async fn export(&self) -> Result<Export> {
        self.catalog.export().await
    }

    async fn import(&self, export: Export) -> Result<()> {
        self.catalog.import(export).await
    }
}
