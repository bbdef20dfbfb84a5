//! Deleting a volume once nothing points into it, and forgetting a disk that has left.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use apus_catalog::Transaction;
use apus_volume::{DiskId, VolumeId};
use parking_lot::Mutex;

use super::disk_monitor::DiskMonitor;
use super::strays::Strays;
use super::{DiskState, StepOutcome};
use crate::rows::{self, Departure, Pages, PutRow, Stray, keys};
use crate::{Context, Counter, Result, Timestamp, VolumeScan, VolumeSummary};

pub struct Delete {
    pub(super) context: Arc<Context>,
    pub(super) monitor: Arc<DiskMonitor>,
    pub(super) strays: Arc<Strays>,
    /// When each volume was first seen empty.
    pub(super) empty_since: Mutex<BTreeMap<VolumeId, Timestamp>>,
}

impl Delete {
    pub async fn step(&self) -> Result<bool> {
        let states = self.monitor.observe().await?;
        let (mut scan, mut tasks) = (VolumeScan::new(self.context.catalog()), StepOutcome::default());
        let (mut empty_since, mut used_disks) = (BTreeMap::new(), BTreeSet::new());
        while let Some(volume) = scan.next().await? {
            used_disks.extend(volume.row.copies.iter().map(|copy| copy.disk));
            if volume.is_open() || !volume.is_empty {
                continue;
            }
            // A read that has only just looked its object up still finds the bytes.
            let since =
                self.empty_since.lock().get(&volume.id).copied().unwrap_or_else(|| self.context.now());
            empty_since.insert(volume.id, since.min(self.context.now()));
            if self.context.now().since(since) >= self.context.settings.linger {
                tasks.add(self.delete_volume(&volume).await);
            }
        }
        *self.empty_since.lock() = empty_since;

        tasks.add(self.strays.clear(&states).await);
        for (&id, disk) in &states.0 {
            let is_gone = disk.state == DiskState::Lost
                && (disk.is_overdue || disk.departure == Some(Departure::Replaced));
            if let Some(departure) = disk.departure.filter(|_| is_gone && !used_disks.contains(&id)) {
                tasks.add(self.forget_disk(id, departure).await);
            }
        }
        tasks.0
    }

    /// Its files become strays in the same commit, so a crash leaves none that the catalog doesn't know.
    async fn delete_volume(&self, volume: &VolumeSummary) -> Result<bool> {
        assert!(!volume.is_open() && volume.is_empty, "only a closed volume's count of zero is final");
        let mut transaction = volume.guarded();
        transaction.delete(keys::volume(volume.id));
        transaction.delete(keys::damage(volume.id));
        transaction.delete(keys::volume_lease(volume.id));
        transaction.clear(keys::volume_usage(volume.id));
        transaction.clear(keys::volume_length(volume.id));
        for copy in &volume.row.copies {
            transaction.put_row(keys::stray(copy.disk, copy.name(volume.id)), &Stray::Doomed);
        }
        let deleted = !self.context.is_rolled_back() && self.context.commit(transaction).await?;
        self.context.count(Counter::DeletedVolumes, deleted.into());
        Ok(deleted)
    }

    /// Drops the rows of a disk that was drained or replaced, holds nothing, and is gone.
    async fn forget_disk(&self, id: DiskId, departure: Departure) -> Result<bool> {
        let found = rows::get_with_bytes::<Departure>(self.context.catalog(), keys::departure(id)).await?;
        let Some((_, stored)) = found.filter(|(now, _)| *now == departure) else { return Ok(false) };
        let mut pages = Pages::new(self.context.catalog(), keys::strays(id));
        loop {
            let mut transaction = Transaction::default();
            transaction.check(keys::departure(id), Some(stored.clone()));
            let page = pages.next().await?;
            let is_last = page.is_none();
            match page {
                Some(page) => page.into_iter().for_each(|(key, _)| transaction.delete(key)),
                None => [keys::disk, keys::departure, keys::audit, keys::unknown_files]
                    .iter()
                    .for_each(|key| transaction.delete(key(id))),
            }
            let committed = self.context.commit(transaction).await?;
            if is_last || !committed {
                return Ok(committed);
            }
        }
    }
}
