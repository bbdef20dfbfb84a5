use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use apus_catalog::Epoch;
use apus_volume::{Disk, DiskId, Error};
use futures_util::future::join_all;
use parking_lot::{Mutex, RwLock};
use tokio::time::Instant;

use crate::rows::DiskRow;

const SHUN_FIRST: Duration = Duration::from_secs(1);
const SHUN_LONGEST: Duration = Duration::from_secs(120);

/// The disks that this process can reach.
#[derive(Default)]
pub(crate) struct Disks(RwLock<BTreeMap<DiskId, Arc<Member>>>);

/// A disk, and how it has behaved lately.
pub(crate) struct Member {
    pub disk: Arc<dyn Disk>,
    pub row: DiskRow,
    /// Spares the reads of a sound disk the lock and the clock.
    troubled: AtomicBool,
    trouble: Mutex<Option<Trouble>>,
}

struct Trouble {
    shunned_for: Duration,
    until: Instant,
}

impl Disks {
    pub fn insert(&self, disk: Arc<dyn Disk>, row: DiskRow) {
        let member = Member { disk, row, troubled: AtomicBool::new(false), trouble: Mutex::new(None) };
        self.0.write().insert(member.disk.id(), Arc::new(member));
    }

    pub fn get(&self, id: DiskId) -> Option<Arc<Member>> {
        self.0.read().get(&id).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Member>> {
        self.0.read().values().cloned().collect()
    }

    pub fn count(&self) -> usize {
        self.0.read().len()
    }

    /// A disk that misses a stamp only bears older witness, so failures go no further than its health.
    pub async fn stamp(&self, epoch: Epoch, timeout: Duration) {
        join_all(self.all().iter().map(|member| member.watch(timeout, member.disk.stamp(epoch)))).await;
    }
}

impl Member {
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

    /// A shunned disk gets no new volume and no read while another can serve.
    pub fn is_shunned(&self) -> bool {
        self.troubled.load(Ordering::Relaxed)
            && self.trouble.lock().as_ref().is_some_and(|trouble| Instant::now() < trouble.until)
    }

    /// Only a flushed write clears a disk's name: a read may have come from memory.
    pub fn forgive(&self) {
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
            Some(trouble) => (trouble.shunned_for * 2).min(SHUN_LONGEST),
            None => SHUN_FIRST,
        };
        *trouble = Some(Trouble { shunned_for, until: now + shunned_for });
        self.troubled.store(true, Ordering::Relaxed);
        tracing::warn!(disk = %self.disk.id(), path = ?self.row.path, %error, ?shunned_for, "the disk is set aside");
    }
}
