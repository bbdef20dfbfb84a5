use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use apus_catalog::{
    Bytes, Catalog, DataFolder, Direction, Epoch, Error, Export, Level, LogStatus, Outcome, Range, Result,
    Rollback, Row, Tally, Transaction, Write,
};
use apus_volume::fs::simulated::Process;
use apus_volume::{ClusterId, VolumeId};
use async_trait::async_trait;
use fastrand::Rng;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until};

/// How long after its caller gave up a commit may still happen.
pub const LATE_COMMIT_MAX: Duration = Duration::from_secs(1);

/// What is wrong between one process and the catalog. By default, nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct CatalogFaults {
    /// Each request waits for up to this long, and so does each answer.
    pub delay_max: Duration,
    /// The share of requests and answers that are held up for as much as `stall_max`.
    pub stall_share: f64,
    pub stall_max: Duration,
    /// The share of requests that are refused.
    pub unavailable_share: f64,
    /// The share of commits whose answer is lost. Half of them happen, and some of those late.
    pub unknown_share: f64,
}

/// Where a call is held up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    /// A commit on its way, if it adds a pointer into a volume.
    NewPointer,
    /// A commit on its way, if it takes a row away.
    Deletion,
    /// A commit that has happened.
    Answer,
    /// The answer to a read of this volume's row alone.
    RowOf(VolumeId),
}

/// One process's way to its catalog. Each call is a chance to crash, and after a crash
/// none returns.
#[derive(Clone)]
pub struct FaultyCatalog {
    inner: Arc<dyn Catalog>,
    process: Arc<Process>,
    state: Arc<Mutex<(Rng, CatalogFaults)>>,
    paused_until: Arc<Mutex<Instant>>,
    hold: Arc<Mutex<Option<(Hold, Duration)>>>,
    reads: Arc<AtomicUsize>,
    steps: Arc<AtomicUsize>,
}

impl FaultyCatalog {
    pub fn new(inner: Arc<dyn Catalog>, process: Arc<Process>, seed: u64) -> Self {
        Self {
            inner,
            process,
            state: Arc::new(Mutex::new((Rng::with_seed(seed), CatalogFaults::default()))),
            paused_until: Arc::new(Mutex::new(Instant::now())),
            hold: Arc::default(),
            reads: Arc::default(),
            steps: Arc::default(),
        }
    }

    /// The same way, with the same faults, to another catalog.
    pub fn leading_to(&self, inner: Arc<dyn Catalog>) -> Self {
        Self { inner, ..self.clone() }
    }

    pub fn set_faults(&self, faults: CatalogFaults) {
        self.state.lock().1 = faults;
    }

    /// How many rows and counters have been read since this was last asked.
    pub fn take_reads(&self) -> usize {
        self.reads.swap(0, Ordering::Relaxed)
    }

    /// The same for the checks and writes of commits.
    pub fn take_steps(&self) -> usize {
        self.steps.swap(0, Ordering::Relaxed)
    }

    async fn read<T>(&self, request: impl Future<Output = Result<Vec<T>>>) -> Result<Vec<T>> {
        let found = self.call(request).await?;
        self.reads.fetch_add(found.len().max(1), Ordering::Relaxed);
        Ok(found)
    }

    fn happens(&self, share: impl Fn(&CatalogFaults) -> f64) -> bool {
        let (random, faults) = &mut *self.state.lock();
        random.f64() < share(faults)
    }

    /// Holds every request and answer, as if the process were stopped.
    pub fn pause(&self, duration: Duration) {
        *self.paused_until.lock() = Instant::now() + duration;
    }

    /// Holds up the next such call, and nothing else.
    pub fn hold_next(&self, hold: Hold, duration: Duration) {
        *self.hold.lock() = Some((hold, duration));
    }

    async fn pass(&self, point: Hold) {
        let held = self.hold.lock().take_if(|(hold, _)| *hold == point);
        if let Some((_, duration)) = held {
            sleep(duration).await;
        }
    }

    pub async fn unpaused(&self) {
        let until = *self.paused_until.lock();
        if until > Instant::now() {
            sleep_until(until).await;
        }
    }

    async fn wait_up_to(&self, longest: impl Fn(&CatalogFaults) -> Duration) {
        let millis = {
            let (random, faults) = &mut *self.state.lock();
            if random.bool() { 0 } else { random.u64(..=longest(faults).as_millis() as u64) }
        };
        if millis > 0 {
            sleep(Duration::from_millis(millis)).await;
        }
    }

    async fn travel(&self) {
        let stalls = self.happens(|faults| faults.stall_share);
        self.wait_up_to(|faults| if stalls { faults.stall_max } else { faults.delay_max }).await;
        self.unpaused().await;
        if !self.process.survives_call() {
            pending::<()>().await;
        }
    }

    async fn call<T>(&self, request: impl Future<Output = Result<T>>) -> Result<T> {
        self.travel().await;
        if self.happens(|faults| faults.unavailable_share) {
            return Err(Error::Unavailable("a simulated outage".into()));
        }
        let answer = request.await;
        self.travel().await;
        answer
    }
}

#[async_trait]
impl Catalog for FaultyCatalog {
    async fn get(&self, keys: &[Bytes]) -> Result<Vec<Option<Bytes>>> {
        let rows = self.read(self.inner.get(keys)).await;
        let hold = *self.hold.lock();
        if let Some((point @ Hold::RowOf(volume), _)) = hold
            && keys == [apus_blobs::rows::keys::volume(volume)]
        {
            self.pass(point).await;
        }
        rows
    }

    async fn scan(&self, range: Range, direction: Direction, limit: usize) -> Result<Vec<Row>> {
        self.read(self.inner.scan(range, direction, limit)).await
    }

    async fn counters(&self, keys: &[Bytes]) -> Result<Vec<Tally>> {
        self.read(self.inner.counters(keys)).await
    }

    async fn commit(&self, transaction: Transaction) -> Result<Outcome> {
        self.steps.fetch_add(transaction.checks.len() + transaction.writes.len(), Ordering::Relaxed);
        let this = self.clone();
        // A commit goes ahead even if its future is dropped.
        let commit = tokio::spawn(async move {
            if transaction.writes.iter().any(|write| matches!(write, Write::Raise { .. })) {
                this.pass(Hold::NewPointer).await;
            }
            if transaction.writes.iter().any(|write| matches!(write, Write::Delete { .. })) {
                this.pass(Hold::Deletion).await;
            }
            if !this.happens(|faults| faults.unknown_share) {
                let outcome = this.call(this.inner.commit(transaction)).await;
                this.pass(Hold::Answer).await;
                return outcome;
            }
            if this.happens(|_| 0.5) {
                this.travel().await;
                tokio::spawn(async move {
                    this.wait_up_to(|_| LATE_COMMIT_MAX / 2).await;
                    this.inner.commit(transaction).await
                });
                tokio::task::yield_now().await;
            }
            Err(Error::UnknownOutcome("a simulated time-out".into()))
        });
        match commit.await {
            Ok(outcome) => outcome,
            Err(_) => pending().await,
        }
    }

    fn epoch(&self) -> Epoch {
        self.inner.epoch()
    }

    fn rollback(&self) -> Option<Rollback> {
        self.inner.rollback()
    }

    async fn confirm_epoch(&self, reached: Epoch) -> Result<()> {
        self.call(self.inner.confirm_epoch(reached)).await
    }

    async fn acknowledge_rollback(&self) -> Result<()> {
        self.call(self.inner.acknowledge_rollback()).await
    }

    fn level(&self) -> Level {
        self.inner.level()
    }

    async fn raise_level(&self, level: Level) -> Result<()> {
        self.call(self.inner.raise_level(level)).await
    }

    fn use_folders(&self, owner: ClusterId, folders: Vec<DataFolder>) {
        self.inner.use_folders(owner, folders);
    }

    async fn await_copies(&self) {
        self.inner.await_copies().await;
    }

    fn log_status(&self) -> Option<LogStatus> {
        self.inner.log_status()
    }

    async fn export(&self) -> Result<Export> {
        self.call(self.inner.export()).await
    }

    async fn import(&self, export: Export) -> Result<()> {
        self.call(self.inner.import(export)).await
    }
}
