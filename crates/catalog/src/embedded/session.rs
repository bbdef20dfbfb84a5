//! One index while it serves, with its threads and its log. When the index fails, a new session follows.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use apus_meter::ReadMostly;
use apus_volume::ClusterId;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::committer::{Commit, Committer};
use super::homes::Place;
use super::index::{Cursor, Index, View};
use super::layout;
use super::log::Log;
use super::log::disks::Disks;
use super::published::Published;
use super::queue::Queue;
use super::readers::{Lookup, Scan};
use super::recovery::Recovered;
use super::vitals::{Blame, PULSES, Vitals};
use crate::{Epoch, Error, Level, Result, Rollback, Transaction};

const SCAN_THREADS: usize = 3;
const WAITING_COMMIT_BYTES_MAX: usize = 64 << 20;
const WAITING_KEYS_MAX: usize = 1 << 18;
const WAITING_SCANS_MAX: usize = 1 << 16;

/// What callers learn without a round trip, also between two sessions.
#[derive(Default)]
pub struct Facts {
    level: AtomicU8,
    pub epoch: AtomicU64,
    pub rollback: Mutex<Option<Rollback>>,
    /// The cluster that the data folders belong to, once the store has said so. The log begins then.
    pub owner: OnceLock<ClusterId>,
}

impl Facts {
    pub fn level(&self) -> Level {
        Level::known(self.level.load(Ordering::Acquire)).expect("only a known level is stored")
    }

    pub fn set_level(&self, level: Level) {
        self.level.store(level.number(), Ordering::Release);
    }

    pub fn epoch(&self) -> Epoch {
        self.epoch.load(Ordering::Acquire)
    }
}

pub struct Session {
    pub published: ReadMostly<Published>,
    pub commits: Queue<Commit>,
    /// Wakes the committer.
    pub wake: Arc<Notify>,
    /// The committer waits for the log, and will look at its queue after that.
    pub is_flushing: AtomicBool,
    /// Deletes have come to the last room on the index's disk.
    pub lacks_room: AtomicBool,
    pub lookups: Queue<Box<dyn Lookup>>,
    /// How many in a row have come alone.
    pub lone_lookups: AtomicUsize,
    pub scans: Queue<Scan>,
    /// Those of exports, which mustn't keep a failed index open.
    pub cursors: Mutex<Vec<Weak<Mutex<Option<Cursor>>>>>,
    pub vitals: Vitals,
    /// What is wrong with an index that no log can replace.
    pub damage: OnceLock<String>,
    pub log: OnceLock<Log>,
    pub facts: Arc<Facts>,
    pub disks: Arc<Disks>,
    pub place: Place,
    pub is_simulated: bool,
    pub index: Arc<dyn Index>,
}

impl Session {
    /// It serves once its first commit has returned.
    pub fn start(
        recovered: Recovered,
        facts: Arc<Facts>,
        disks: Arc<Disks>,
        is_simulated: bool,
    ) -> Result<Arc<Self>> {
        let Recovered { index, place, state, log, wake, first_writes } = recovered;
        facts.set_level(state.level.unwrap_or(Level::NEWEST));
        facts.epoch.fetch_max(state.epoch(), Ordering::AcqRel);
        if let Some(rollback) = state.rollback {
            tracing::error!("{}: {rollback}", place.folder.display());
            *facts.rollback.lock() = Some(rollback);
        }
        let session = Arc::new(Self {
            published: ReadMostly::new(Published::new(index.view(), state.epoch())),
            commits: Queue::new(WAITING_COMMIT_BYTES_MAX),
            wake,
            is_flushing: AtomicBool::new(false),
            lacks_room: AtomicBool::new(false),
            lookups: Queue::new(WAITING_KEYS_MAX),
            lone_lookups: AtomicUsize::new(0),
            scans: Queue::new(WAITING_SCANS_MAX),
            cursors: Mutex::default(),
            vitals: Vitals::default(),
            damage: OnceLock::new(),
            log: log.map(OnceLock::from).unwrap_or_default(),
            facts,
            disks,
            place,
            is_simulated,
            index,
        });
        let is_flushed = session.log.get().is_none() || state.stamp.is_some_and(|stamp| stamp.is_flushed);
        let committing = Committer::new(session.clone(), is_flushed, first_writes).run();
        if is_simulated {
            tokio::spawn(committing);
            return Ok(session);
        }
        let runtime = tokio::runtime::Handle::current();
        let spawned = session.spawn("catalog-commit", move |_| runtime.block_on(committing)).and_then(|()| {
            (1..PULSES)
                .try_for_each(|pulse| session.spawn("catalog-lookup", move |it| it.serve_lookups(pulse)))?;
            (0..SCAN_THREADS).try_for_each(|_| session.spawn("catalog-scan", Self::serve_scans))
        });
        spawned.map_err(|error| {
            session.stop();
            Error::Unusable(format!("can't start its threads: {error}"))
        })?;
        Ok(session)
    }

    fn spawn(self: &Arc<Self>, name: &str, work: impl FnOnce(&Self) + Send + 'static) -> std::io::Result<()> {
        let session = self.clone();
        let work = move || {
            if catch_unwind(AssertUnwindSafe(|| work(&session))).is_err() {
                session.vitals.end("one of its threads failed");
            }
        };
        std::thread::Builder::new().name(name.into()).spawn(work).map(drop)
    }

    pub fn view(&self) -> Arc<dyn View> {
        self.published.read().view.clone()
    }

    /// Runs a read of the index, and takes note of any damage that it meets.
    pub fn read<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        // fjall asserts on some kinds of damage.
        let panicked = |_| Err(Error::Unusable("its files are damaged".into()));
        catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(panicked).map_err(|error| match error {
            Error::Unusable(cause) => self.note_damage(cause),
            error => error,
        })
    }

    /// An index that has a log is given up for a new one. Any other serves what it can.
    pub fn note_damage(&self, cause: String) -> Error {
        if self.log.get().is_some_and(|log| !log.is_unused()) {
            self.vitals.end_by(Blame::Damage, &cause);
            return Error::Unavailable(format!("its index is being rebuilt, as {cause}"));
        }
        if self.damage.set(cause.clone()).is_ok() {
            tracing::error!("the catalog has no log to be rebuilt from, and {cause}");
        }
        Error::Unusable(format!("{cause}; `apus salvage` rebuilds it"))
    }

    /// Upkeep learns of it at once, and a later start from its row.
    pub async fn record_rollback(&self, rollback: Rollback) -> Result<()> {
        let rollback = {
            let mut known = self.facts.rollback.lock();
            let both = rollback.and(*known);
            *known.insert(both)
        };
        let mut transaction = Transaction::freeing_space();
        transaction.put(layout::ROLLBACK_KEY.into(), layout::encode_rollback(rollback));
        self.commit(transaction, 1, 0).await.map(drop)
    }

    /// Ends the threads, and acknowledges nothing more.
    pub fn stop(&self) {
        self.vitals.end("it is closed");
        self.log.get().inspect(|log| log.shut());
        self.commits.close();
        self.wake.notify_one();
        self.lookups.close();
        self.scans.close();
    }
}
