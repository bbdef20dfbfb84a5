use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use apus_catalog::{
    Bytes, Catalog, Direction, Epoch, Error, Export, Memory, Outcome, Range, Result, Rollback, Row, Tally,
    Transaction,
};
use apus_volume::fs::simulated::Process;
use async_trait::async_trait;
use fastrand::Rng;
use parking_lot::Mutex;

/// What is wrong between one process and the catalog. By default, nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct CatalogFaults {
    /// Each request waits for up to this long, and so does each answer.
    pub delay_max: Duration,
    /// The share of requests that are refused.
    pub unavailable_share: f64,
    /// The share of commits whose answer is lost. Half of them happen.
    pub unknown_share: f64,
}

/// One process's way to a catalog that outlives it. Each call is a chance to crash, and after a crash
/// none returns.
#[derive(Clone)]
pub struct FaultyCatalog {
    memory: Arc<Memory>,
    process: Arc<Process>,
    state: Arc<Mutex<(Rng, CatalogFaults)>>,
}

impl FaultyCatalog {
    pub fn new(memory: Arc<Memory>, process: Arc<Process>, seed: u64) -> Self {
        Self {
            memory,
            process,
            state: Arc::new(Mutex::new((Rng::with_seed(seed), CatalogFaults::default()))),
        }
    }

    pub fn set_faults(&self, faults: CatalogFaults) {
        self.state.lock().1 = faults;
    }

    fn happens(&self, share: impl Fn(&CatalogFaults) -> f64) -> bool {
        let (random, faults) = &mut *self.state.lock();
        random.f64() < share(faults)
    }

    async fn travel(&self) {
        let millis = {
            let (random, faults) = &mut *self.state.lock();
            if random.bool() { 0 } else { random.u64(..=faults.delay_max.as_millis() as u64) }
        };
        if millis > 0 {
            tokio::time::sleep(Duration::from_millis(millis)).await;
        }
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
        self.call(self.memory.get(keys)).await
    }

    async fn scan(&self, range: Range, direction: Direction, limit: usize) -> Result<Vec<Row>> {
        self.call(self.memory.scan(range, direction, limit)).await
    }

    async fn counters(&self, keys: &[Bytes]) -> Result<Vec<Tally>> {
        self.call(self.memory.counters(keys)).await
    }

    async fn commit(&self, transaction: Transaction) -> Result<Outcome> {
        let this = self.clone();
        // A commit goes ahead even if its future is dropped.
        let commit = tokio::spawn(async move {
            if !this.happens(|faults| faults.unknown_share) {
                return this.call(this.memory.commit(transaction)).await;
            }
            if this.happens(|_| 0.5) {
                let _ = this.call(this.memory.commit(transaction)).await;
            }
            Err(Error::UnknownOutcome("a simulated time-out".into()))
        });
        match commit.await {
            Ok(outcome) => outcome,
            Err(_) => pending().await,
        }
    }

    fn epoch(&self) -> Epoch {
        self.memory.epoch()
    }

    fn rollback(&self) -> Option<Rollback> {
        self.memory.rollback()
    }

    async fn acknowledge_rollback(&self) -> Result<()> {
        self.call(self.memory.acknowledge_rollback()).await
    }

    async fn export(&self) -> Result<Export> {
        self.call(self.memory.export()).await
    }

    async fn import(&self, export: Export) -> Result<()> {
        self.call(self.memory.import(export)).await
    }
}
