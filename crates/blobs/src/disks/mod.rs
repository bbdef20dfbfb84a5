//! The disks that a process can reach, how each has behaved, and which of them a volume belongs on.

mod latency;
mod levelled;
pub(crate) mod placement;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use apus_catalog::Epoch;
use apus_volume::{CopyName, Disk, DiskId, Error};
use futures_util::future::join_all;
use parking_lot::{Mutex, RwLock};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use self::latency::ReadLatency;
pub(crate) use self::levelled::LevelledDisk;
use crate::Result;
use crate::rows::{DiskRow, FailureDomain};

const RECHECKS_WAITING_MAX: usize = 4096;
const SHUN_FIRST: Duration = Duration::from_secs(1);
const SHUN_LONGEST: Duration = Duration::from_secs(120);

/// The disks that this process can reach.
#[derive(Default)]
pub struct Disks {
    members: RwLock<BTreeMap<DiskId, Arc<Member>>>,
    /// Where this process is.
    here: OnceLock<FailureDomain>,
    /// Reaches the task that follows a cluster's members.
    rechecks: OnceLock<mpsc::Sender<oneshot::Sender<()>>>,
    arrivals: AtomicU64,
    silences: Mutex<BTreeMap<DiskId, Duration>>,
}

/// How far a disk is from this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Distance {
    Local,
    SameZone,
    SameRegion,
    OtherRegion,
}

/// A disk, and how it has behaved lately.
pub struct Member {
    pub disk: Arc<dyn Disk>,
    pub row: DiskRow,
    pub(crate) distance: Distance,
    pub(crate) latency: ReadLatency,
    /// Spares the reads of a sound disk the lock and the clock.
    troubled: AtomicBool,
    trouble: Mutex<Option<Trouble>>,
    failed_stamp: AtomicBool,
}

struct Trouble {
    shunned_for: Duration,
    until: Instant,
}

impl Disks {
    /// Adds a disk of this process, or replaces its row.
    pub fn insert(&self, disk: Arc<dyn Disk>, row: DiskRow) {
        self.insert_at(Distance::Local, disk, row);
    }

    pub fn insert_remote(&self, disk: Arc<dyn Disk>, row: DiskRow) {
        let distance = match self.here.get().filter(|here| here.region == row.place.region) {
            Some(here) if here.zone == row.place.zone => Distance::SameZone,
            Some(_) => Distance::SameRegion,
            None => Distance::OtherRegion,
        };
        self.insert_at(distance, disk, row);
    }

    fn insert_at(&self, distance: Distance, disk: Arc<dyn Disk>, row: DiskRow) {
        let (latency, troubled, trouble, failed_stamp) = Default::default();
        let member = Member { disk, row, distance, latency, troubled, trouble, failed_stamp };
        if self.members.write().insert(member.disk.id(), Arc::new(member)).is_none() {
            self.arrivals.fetch_add(1, Ordering::Relaxed);
        }
    }

    pub fn remove(&self, id: DiskId) {
        self.members.write().remove(&id);
    }

    /// Forgets other nodes' disks. This process's own come and go by its own hand.
    pub fn retain_remote(&self, is_kept: impl Fn(DiskId) -> bool) {
        self.members.write().retain(|&id, member| member.is_local() || is_kept(id));
    }

    pub fn locate_process(&self, place: FailureDomain) {
        self.here.get_or_init(|| place);
    }

    /// `None` on a lone node.
    pub fn here(&self) -> Option<&FailureDomain> {
        self.here.get()
    }

    pub fn take_rechecks(&self) -> mpsc::Receiver<oneshot::Sender<()>> {
        let (sender, receiver) = mpsc::channel(RECHECKS_WAITING_MAX);
        self.rechecks.get_or_init(|| sender);
        receiver
    }

    /// Learns of disks that have only just joined or moved. False on a lone node, where none can have.
    pub async fn recheck(&self) -> bool {
        let Some(rechecks) = self.rechecks.get() else { return false };
        let (asker, answered) = oneshot::channel();
        if rechecks.send(asker).await.is_ok() {
            let _ = answered.await;
        }
        true
    }

    /// Grows whenever a disk joins.
    pub fn arrivals(&self) -> u64 {
        self.arrivals.load(Ordering::Relaxed)
    }

    pub fn note_silences(&self, silences: BTreeMap<DiskId, Duration>) {
        *self.silences.lock() = silences;
    }

    /// How long this process has seen the disk's node not vouch for it. Always zero on a lone node.
    pub fn silent_for(&self, id: DiskId) -> Duration {
        self.silences.lock().get(&id).copied().unwrap_or_default()
    }

    pub fn count_sound(&self) -> usize {
        self.members.read().values().filter(|member| !member.is_shunned()).count()
    }

    pub fn get(&self, id: DiskId) -> Option<Arc<Member>> {
        self.members.read().get(&id).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Member>> {
        self.members.read().values().cloned().collect()
    }

    pub fn count(&self) -> usize {
        self.members.read().len()
    }

    /// A disk that misses a stamp only bears older witness, so failures go no further than its health.
    pub async fn stamp(&self, epoch: Epoch, timeout: Duration) {
        let members = self.all();
        let own = members.iter().filter(|member| member.is_local());
        join_all(own.map(|member| member.stamp(epoch, timeout))).await;
    }
}

impl Member {
    /// Whether this process holds the disk.
    pub fn is_local(&self) -> bool {
        self.distance == Distance::Local
    }

    /// Whether the disk is this process's, and failed its last stamp for another reason than being full.
    pub fn is_failing(&self) -> bool {
        self.failed_stamp.load(Ordering::Relaxed)
    }

    async fn stamp(&self, epoch: Epoch, timeout: Duration) {
        let outcome = self.watch(timeout, self.disk.stamp(epoch)).await;
        self.failed_stamp.store(!matches!(outcome, Ok(()) | Err(Error::Full)), Ordering::Relaxed);
    }

    /// Awaits one of the disk's operations, and shuns the disk if it fails or takes too long.
    pub async fn watch<T>(
        &self,
        timeout: Duration,
        operation: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let outcome = tokio::time::timeout(timeout, operation).await;
        let outcome = outcome.unwrap_or_else(|_| Err(Error::Failed(format!("no answer within {timeout:?}"))));
        if let Err(error @ (Error::Failed(_) | Error::Unusable(_))) = &outcome {
            self.shun(error);
        }
        outcome
    }

    /// The length of each file.
    pub(crate) async fn files(&self, timeout: Duration) -> crate::Result<BTreeMap<CopyName, u64>> {
        let files = self.watch(timeout, self.disk.list()).await;
        let files = files.map_err(|error| {
            crate::Error::Unavailable(format!("disk {} can't be listed: {error}", self.disk.id()))
        })?;
        Ok(files.into_iter().map(|file| (file.name, file.bytes)).collect())
    }

    /// A shunned disk gets no new volume and no read while another can serve.
    pub fn is_shunned(&self) -> bool {
        !self.disk.is_reachable()
            || self.is_failing()
            || self.troubled.load(Ordering::Relaxed)
                && self.trouble.lock().as_ref().is_some_and(|trouble| Instant::now() < trouble.until)
    }

    /// Only a flushed write clears a disk's name: a read may have come from memory.
    pub fn note_success(&self) {
        if self.troubled.swap(false, Ordering::Relaxed) && self.trouble.lock().take().is_some() {
            tracing::info!(disk = %self.disk.id(), path = ?self.row.path, "the disk works again");
        }
    }

    fn shun(&self, error: &Error) {
        let now = Instant::now();
        let mut trouble = self.trouble.lock();
        let shunned_for = match &*trouble {
            // Operations that were under way together count as one failure.
            Some(trouble) if now < trouble.until => return,
            // An absent node is shunned until it is back, which says nothing against its disks.
            Some(trouble) if self.disk.is_reachable() => (trouble.shunned_for * 2).min(SHUN_LONGEST),
            _ => SHUN_FIRST,
        };
        *trouble = Some(Trouble { shunned_for, until: now + shunned_for });
        self.troubled.store(true, Ordering::Relaxed);
        tracing::warn!(disk = %self.disk.id(), path = ?self.row.path, %error, ?shunned_for, "the disk is set aside");
    }
}
