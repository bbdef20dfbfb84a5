use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use apus_volume::{Batch, CopyName, Disk, DiskId, Error, Level, Result};
use bytes::Bytes;
use parking_lot::{Mutex, RwLock};
use serde::Serialize;
use tokio::time::Instant;

use crate::wire::{LISTED_MAX, Offer, Operation};

/// Far longer than a writer keeps a volume open.
const UNSEALED_IDLE_MAX: Duration = Duration::from_mins(15);

/// Carries out requests on a node's disks.
pub(super) struct Disks {
    by_id: RwLock<BTreeMap<DiskId, Arc<dyn Disk>>>,
    offers: Mutex<Vec<Offer>>,
    timeout: Duration,
    /// When each unsealed copy was last written. A writer that dies never seals its own, and each
    /// holds a file descriptor.
    unsealed: Mutex<BTreeMap<(DiskId, CopyName), Instant>>,
}

impl Disks {
    pub fn new(timeout: Duration) -> Self {
        Self { by_id: RwLock::default(), offers: Mutex::default(), timeout, unsealed: Mutex::default() }
    }

    pub fn add(&self, disk: Arc<dyn Disk>) {
        self.by_id.write().insert(disk.id(), disk);
    }

    pub fn set(&self, disks: Vec<Arc<dyn Disk>>) {
        *self.by_id.write() = disks.into_iter().map(|disk| (disk.id(), disk)).collect();
    }

    pub fn offer(&self, offer: Offer) {
        self.offers.lock().push(offer);
    }

    /// A salvage never reads the labels itself, so it is here that one which would misread the disks stops.
    async fn offers(&self, known: Level) -> Result<Vec<u8>> {
        let offers = self.offers.lock().clone();
        if offers.is_empty() {
            return Err(Error::Unusable("it offers none; start it as `apus storage --salvage`".into()));
        }
        for Offer { label, path, .. } in &offers {
            let level = self.get(label.disk)?.levels().await?.label;
            if level > known {
                return Err(Error::Unusable(format!(
                    "{path} has format {level}, and the Apus that asks reads up to {known}; upgrade Apus"
                )));
            }
        }
        encode(&offers)
    }

    /// The payload of the reply.
    pub async fn perform(&self, disk: DiskId, operation: Operation, payload: Bytes) -> Result<Vec<u8>> {
        let late = |_| Error::Failed(format!("the disk gave no answer within {:?}", self.timeout));
        tokio::time::timeout(self.timeout, self.dispatch(disk, operation, payload)).await.map_err(late)?
    }

    fn get(&self, id: DiskId) -> Result<Arc<dyn Disk>> {
        let absent = || Error::Failed(format!("disk {id} is not on its storage node"));
        self.by_id.read().get(&id).cloned().ok_or_else(absent)
    }

    async fn dispatch(&self, id: DiskId, operation: Operation, payload: Bytes) -> Result<Vec<u8>> {
        let disk = match operation {
            Operation::Offers => return self.offers(Level::ONE).await,
            Operation::OffersUpTo { level } => return self.offers(level).await,
            _ => self.get(id)?,
        };
        let done = match operation {
            Operation::Read { name, offset, length } => {
                return disk.read(name, offset, length as usize).await;
            }
            Operation::Offers | Operation::OffersUpTo { .. } => unreachable!("they name no disk"),
            Operation::Levels => return encode(&disk.levels().await?),
            Operation::RaiseLevel { level } => disk.raise_level(level).await,
            Operation::Space => return encode(&disk.space().await?),
            Operation::List { after } => {
                let mut files = disk.list().await?;
                files.retain(|file| Some(file.name) > after);
                files.sort_unstable_by_key(|file| file.name);
                files.truncate(LISTED_MAX);
                return encode(&files);
            }
            Operation::Create { name } => {
                self.seal_idle().await;
                self.unsealed.lock().insert((disk.id(), name), Instant::now());
                disk.create(name).await
            }
            Operation::Append { name, offset, purpose } => {
                self.unsealed.lock().entry((disk.id(), name)).and_modify(|written| *written = Instant::now());
                disk.append(name, offset, Batch::adopt(payload), purpose).await
            }
            Operation::Seal { name } => {
                self.unsealed.lock().remove(&(disk.id(), name));
                disk.seal(name).await
            }
            Operation::Delete { name } => disk.delete(name).await,
            Operation::Stamp { epoch } => disk.stamp(epoch).await,
        };
        done.map(|()| Vec::new())
    }

    async fn seal_idle(&self) {
        let is_idle = |_: &_, written: &mut Instant| written.elapsed() > UNSEALED_IDLE_MAX;
        let idle: Vec<_> = self.unsealed.lock().extract_if(.., is_idle).collect();
        for ((disk, name), _) in idle {
            if let Ok(disk) = self.get(disk) {
                // A copy that stays unsealed costs only its descriptor.
                let _ = disk.seal(name).await;
            }
        }
    }
}

fn encode(answer: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(answer).map_err(|error| Error::Failed(error.to_string()))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::Duration;

    use apus_volume::fs::RealFs;
    use apus_volume::{ClusterId, Disk, DiskId, Folder, Label, Level};

    use super::{Disks, Offer, Operation};

    #[tokio::test]
    async fn a_disk_is_offered_only_to_a_salvage_that_knows_its_level() {
        let (scratch, disks) = (tempfile::tempdir().unwrap(), Disks::new(Duration::MAX));
        let label = Label { cluster: ClusterId([1; 16]), disk: DiskId([2; 8]), epoch: 0 };
        let folder = Folder::claim(Arc::new(RealFs), scratch.path().into()).await.unwrap();
        let disk = Arc::new(folder.into_disk(label).await.unwrap());
        disks.add(disk.clone());
        disks.offer(Offer { label, path: "/srv/a".into(), region: String::new(), zone: String::new() });
        let ask = |operation| disks.perform(DiskId([0; 8]), operation, bytes::Bytes::new());

        ask(Operation::Offers).await.unwrap();
        disk.raise_level(Level::TWO).await.unwrap();
        assert!(ask(Operation::Offers).await.unwrap_err().to_string().contains("/srv/a has format 2"));
        ask(Operation::OffersUpTo { level: Level::TWO }).await.unwrap();
    }
}
