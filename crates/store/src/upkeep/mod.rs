//! What a store does by itself: it frees space, finds damage, and keeps every volume's copies up.
//!
//! Each [`Job`] works in steps. A step is safe beside any other, in any process, and may be dropped at
//! any point: what it relies on is checked by its commits.

mod audit;
mod background;
mod census;
mod compact;
mod copy;
mod drain;
mod expire;
mod flaws;
mod fleet;
mod holder;
mod inventory;
mod lease;
mod moved;
mod plan;
mod progress;
mod read_only;
mod reap;
mod reclaim;
mod rescue;
mod save;
mod status;
mod strays;
mod survey;
mod sweep;
mod tend;
mod throttle;
mod unreachable;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use apus_volume::{CopyName, DiskId, VolumeId};
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use self::fleet::DiskState;
pub(crate) use self::fleet::departures;
pub(crate) use self::holder::{Holder, holders};
pub use self::progress::Counter;
use self::progress::Progress;
pub use self::read_only::ReadOnlyAccounts;
pub use self::status::{DamagedObject, DiskStatus, Status};
pub(crate) use self::survey::{Survey, Surveyed};
use crate::{Entropy, Result, Store, Timestamp};

/// The most volumes that one step takes on, before it looks again for the most urgent.
const VOLUMES_PER_STEP: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Job {
    /// Looks after this process's own open volumes and disks, and reports the trouble that it met.
    Tend,
    /// Removes objects whose time has come.
    Expire,
    /// Applies containers' lifecycle rules.
    Lifecycle,
    /// Empties and removes deleted accounts.
    Reap,
    /// Frees dead content, abandoned uploads and leftover parts.
    Sweep,
    /// Closes the volumes that dead writers left open, and those on disks that are leaving.
    Close,
    /// Compares each disk's files with the catalog.
    Inventory,
    /// Verifies the next copy on each disk.
    Audit,
    /// Replaces copies that are lost, damaged or on a draining disk, the most endangered volume first.
    Repair,
    /// Saves what it can from volumes with no sound copy, and names the objects that it can't.
    Rescue,
    /// Moves the live records out of volumes that are largely garbage, or very small.
    Compact,
    /// Moves copies to the disks that placement would now choose.
    Rebalance,
    /// Deletes empty volumes, and unlisted copies whose replacements it sees. One that is needed is listed again.
    Delete,
    /// Writes the catalog to the data disks, for salvage.
    Snapshot,
}

impl Job {
    pub const ALL: [Self; 14] = [
        Self::Tend,
        Self::Expire,
        Self::Lifecycle,
        Self::Reap,
        Self::Sweep,
        Self::Close,
        Self::Inventory,
        Self::Audit,
        Self::Repair,
        Self::Rescue,
        Self::Compact,
        Self::Rebalance,
        Self::Delete,
        Self::Snapshot,
    ];
}

/// What one process remembers between steps. Losing it only delays work.
#[derive(Default)]
pub(crate) struct Upkeep {
    /// Names this process in leases.
    pub holder: [u8; 8],
    leases: Mutex<BTreeSet<Bytes>>,
    away_since: Mutex<BTreeMap<DiskId, Timestamp>>,
    unanswered_since: Mutex<BTreeMap<DiskId, Instant>>,
    read_only: OnceLock<ReadOnlyAccounts>,
    empty_since: Mutex<BTreeMap<VolumeId, Timestamp>>,
    clearing_strays: tokio::sync::Mutex<()>,
    /// The volume that each stray is kept for, so that it isn't read again meanwhile.
    kept_strays: Mutex<BTreeMap<CopyName, VolumeId>>,
    /// From when the first snapshot is awaited.
    started: OnceLock<Timestamp>,
    progress: Progress,
    stop: CancellationToken,
    loops: TaskTracker,
}

impl Upkeep {
    pub fn new(entropy: &Entropy) -> Self {
        Self { holder: entropy.bytes(), ..Self::default() }
    }
}

impl Store {
    /// Takes one step of `job`, and says whether it got anything done.
    pub async fn upkeep(&self, job: Job) -> Result<bool> {
        match job {
            Job::Tend => self.tend().await,
            // A catalog that went backwards is wrong about what is garbage, and about how long volumes are.
            _ if self.is_rolled_back() => Ok(false),
            Job::Expire => self.expire().await,
            Job::Lifecycle => self.apply_lifecycles().await.map(|()| false),
            Job::Reap => self.reap().await,
            Job::Sweep => self.sweep().await,
            Job::Close => self.close_abandoned().await,
            Job::Inventory => self.take_inventory().await,
            Job::Audit => self.audit().await,
            Job::Repair => self.repair().await,
            Job::Rescue => self.rescue().await,
            Job::Compact => self.compact().await,
            Job::Rebalance => self.rebalance().await,
            Job::Delete => self.delete_unused().await,
            Job::Snapshot => self.save_catalog().await,
        }
    }

    fn is_rolled_back(&self) -> bool {
        self.catalog().rollback().is_some()
    }
}

/// The outcome of a step with several tasks, of which one's failure mustn't hold up the others.
struct Tasks(Result<bool>);

impl Tasks {
    fn new() -> Self {
        Self(Ok(false))
    }

    fn add(&mut self, outcome: Result<bool>) {
        if let Err(error) = &outcome {
            tracing::debug!(%error, "a task of upkeep failed");
        }
        if matches!((&self.0, &outcome), (Ok(false), _) | (Err(_), Ok(true))) {
            self.0 = outcome;
        }
    }
}

impl FromIterator<Result<bool>> for Tasks {
    fn from_iter<I: IntoIterator<Item = Result<bool>>>(outcomes: I) -> Self {
        let mut tasks = Self::new();
        outcomes.into_iter().for_each(|outcome| tasks.add(outcome));
        tasks
    }
}
