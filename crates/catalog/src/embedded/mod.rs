//! The catalog of a single node: a log-structured tree in a folder, and the threads around it.

mod committer;
mod compactor;
mod engine;
mod failure;
mod layout;
mod published;
mod queue;
mod readers;
mod recovery;
mod replace;
mod space;
mod transfer;
mod view;
mod witness;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::thread::JoinHandle;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::{Mutex, RwLock};

use self::committer::{Commit, Committer};
use self::compactor::{Compactor, Signals};
use self::engine::Engine;
use self::failure::Failure;
use self::published::Published;
use self::queue::Queue;
use self::readers::{Lookup, Scan};
use self::space::Space;
use self::view::View;
use self::witness::Witness;
use crate::{
    Catalog, Direction, Epoch, Error, Export, Level, Outcome, Range, Result, Rollback, Row, Tally,
    Transaction,
};

const LOOKUP_THREADS: usize = 4;
const SCAN_THREADS: usize = 3;
const WAITING_COMMIT_BYTES_MAX: usize = 64 << 20;
const WAITING_KEYS_MAX: usize = 1 << 18;
const WAITING_SCANS_MAX: usize = 1 << 16;

/// Dropping it finishes the commits that wait, and closes the folder.
pub struct Embedded {
    shared: Arc<Shared>,
    rollback: Mutex<Option<Rollback>>,
    threads: Vec<JoinHandle<()>>,
}

struct Shared {
    published: RwLock<Published>,
    /// The number in the format's row. It is outside the lock, as every write asks for it.
    level: AtomicU8,
    commits: Queue<Commit>,
    lookups: Queue<Box<dyn Lookup>>,
    scans: Arc<Queue<Scan>>,
    compactor: Signals,
    failure: Failure,
    space: Space,
    engine: Engine,
    /// Last, so that the folder stays locked until the rest is closed.
    witness: Witness,
}

impl Embedded {
    /// Opens the catalog in `dir`, or creates it. Blocks while the journal is replayed.
    pub fn open(dir: &Path) -> Result<Self> {
        let unusable = |error| Error::Unusable(format!("can't open {}: {error}", dir.display()));
        let witness = Witness::lock(dir)?;
        let space = Space::open(dir).map_err(unusable)?;
        let engine = Engine::open(dir)?;
        let (view, level, rollback) = recovery::recover(dir, &engine, &witness)?;
        let shared = Arc::new(Shared {
            published: RwLock::new(Published::new(Arc::new(view))),
            level: AtomicU8::new(level.number()),
            commits: Queue::new(WAITING_COMMIT_BYTES_MAX),
            lookups: Queue::new(WAITING_KEYS_MAX),
            scans: Arc::new(Queue::new(WAITING_SCANS_MAX)),
            compactor: Signals::default(),
            failure: Failure::default(),
            space,
            engine,
            witness,
        });
        let mut catalog = Self { shared, rollback: Mutex::new(rollback), threads: Vec::new() };
        catalog.spawn("catalog-commit", 1, |shared| Committer::run(shared)).map_err(unusable)?;
        catalog.spawn("catalog-compact", 1, |shared| Compactor::run(shared)).map_err(unusable)?;
        catalog.spawn("catalog-lookup", LOOKUP_THREADS, Shared::serve_lookups).map_err(unusable)?;
        catalog.spawn("catalog-scan", SCAN_THREADS, Shared::serve_scans).map_err(unusable)?;
        Ok(catalog)
    }

    fn spawn(&mut self, name: &str, count: usize, work: fn(&Shared)) -> std::io::Result<()> {
        for _ in 0..count {
            let shared = self.shared.clone();
            // A panic in fjall fails the jobs in hand. It mustn't leave later ones waiting for ever.
            let persevere = move || while catch_unwind(AssertUnwindSafe(|| work(&shared))).is_err() {};
            self.threads.push(std::thread::Builder::new().name(name.into()).spawn(persevere)?);
        }
        Ok(())
    }
}

impl Shared {
    fn level(&self) -> Level {
        Level::known(self.level.load(Ordering::Acquire)).expect("only a known level is stored")
    }

    fn view(&self) -> Arc<View> {
        self.published.read().view.clone()
    }
}

impl Drop for Embedded {
    fn drop(&mut self) {
        self.shared.compactor.stop();
        self.shared.commits.close();
        self.shared.lookups.close();
        self.shared.scans.close();
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}

#[async_trait]
impl Catalog for Embedded {
    async fn get(&self, keys: &[Bytes]) -> Result<Vec<Option<Bytes>>> {
        self.shared.look_up(keys).await
    }

    async fn scan(&self, range: Range, direction: Direction, limit: usize) -> Result<Vec<Row>> {
        let range = range.clamped();
        if range.is_empty() { Ok(Vec::new()) } else { self.shared.scan(range, direction, limit).await }
    }

    async fn counters(&self, keys: &[Bytes]) -> Result<Vec<Tally>> {
        self.shared.look_up(keys).await
    }

    async fn commit(&self, transaction: Transaction) -> Result<Outcome> {
        let weight = transaction.weigh()?;
        self.shared.commit(transaction, weight, 0).await
    }

    fn epoch(&self) -> Epoch {
        self.shared.published.read().view.epoch
    }

    fn rollback(&self) -> Option<Rollback> {
        *self.rollback.lock()
    }

    async fn confirm_epoch(&self, reached: Epoch) -> Result<()> {
        let kept = self.epoch();
        if kept >= reached {
            return Ok(());
        }
        let rollback = Rollback { kept, reached }.and(self.rollback());
        *self.rollback.lock() = Some(rollback);
        let mut transaction = Transaction::freeing_space();
        let value = layout::encode([rollback.kept, rollback.reached]);
        transaction.put(Bytes::from_static(layout::ROLLBACK_KEY), value);
        self.shared.commit(transaction, 1, 0).await.map(drop)
    }

    async fn acknowledge_rollback(&self) -> Result<()> {
        let mut transaction = Transaction::default();
        transaction.delete(Bytes::from_static(layout::ROLLBACK_KEY));
        let reached = self.rollback().map_or(0, |rollback| rollback.reached);
        let _ = self.shared.commit(transaction, 1, reached).await?;
        *self.rollback.lock() = None;
        Ok(())
    }

    fn level(&self) -> Level {
        self.shared.level()
    }

    async fn raise_level(&self, level: Level) -> Result<()> {
        loop {
            let current = self.level();
            if current >= level {
                return Ok(());
            }
            let mut transaction = Transaction::freeing_space();
            transaction.check(Bytes::from_static(layout::FORMAT_KEY), Some(layout::encode_level(current)));
            transaction.put(Bytes::from_static(layout::FORMAT_KEY), layout::encode_level(level));
            let _ = self.shared.commit(transaction, 1, 0).await?;
        }
    }

    async fn export(&self) -> Result<Export> {
        transfer::export(&self.shared).await
    }

    async fn import(&self, export: Export) -> Result<()> {
        transfer::import(&self.shared, export).await
    }
}
