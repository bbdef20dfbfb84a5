//! Deleting a volume once nothing points into it, and forgetting a disk that has left.

use std::collections::BTreeMap;
use std::sync::Arc;

use apus_catalog::Transaction;
use apus_volume::{DiskId, VolumeId};
use parking_lot::Mutex;

use super::census::Census;
use super::disk_monitor::DiskMonitor;
use super::recount::Recount;
use super::strays::Strays;
use super::{DiskState, StepOutcome};
use crate::rows::{self, Departure, IndexEntry, Pages, PutRow, Stray, index_keys, keys};
use crate::volumes::index::{Selection, VolumeChange, commit_volume, select};
use crate::{Context, Counter, Result, Timestamp, VolumeSummary};

pub struct Delete {
    pub(super) context: Arc<Context>,
    pub(super) monitor: Arc<DiskMonitor>,
    pub(super) strays: Arc<Strays>,
    pub(super) recount: Arc<Recount>,
    pub(super) census: Arc<Census>,
    /// When each volume was first seen empty.
    pub(super) empty_since: Mutex<BTreeMap<VolumeId, Timestamp>>,
}

impl Delete {
    pub async fn step(&self) -> Result<bool> {
        let mut tasks = StepOutcome(self.recount.step().await.map(|()| false));
        let states = self.monitor.observe().await?;
        tasks.add(self.census.step(&states).await);
        let (mut scan, mut empty_since) =
            (select(self.context.catalog(), &[Selection::Empty]).await?, BTreeMap::new());
        while let Some(volume) = scan.next().await? {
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
            if let Some(departure) = disk.departure.filter(|_| is_gone)
                && !self.is_listed(id).await?
            {
                tasks.add(self.forget_disk(id, departure).await);
            }
        }
        tasks.0
    }

    async fn is_listed(&self, disk: DiskId) -> Result<bool> {
        let mut scan = select(self.context.catalog(), &[Selection::OnDisk(disk, None)]).await?;
        while let Some(volume) = scan.next().await? {
            if volume.row.files().any(|file| file.disk == disk) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Its files become strays in the same commit, so a crash leaves none that the catalog doesn't know.
    async fn delete_volume(&self, volume: &VolumeSummary) -> Result<bool> {
        assert!(!volume.is_open() && volume.is_empty, "only a closed volume's count of zero is final");
        let mut transaction = volume.guarded();
        transaction.delete(keys::damage(volume.id));
        transaction.delete(keys::volume_lease(volume.id));
        transaction.clear(keys::volume_usage(volume.id));
        transaction.clear(keys::volume_length(volume.id));
        // A successor is noted before its swap, so an entry that is read after the count of zero has them all.
        let entry: Option<IndexEntry> =
            rows::get(self.context.catalog(), index_keys::entry(volume.id)).await?;
        let stray = entry.and_then(|entry| entry.successors).map_or(Stray::Doomed, Stray::Emptied);
        for file in volume.row.files() {
            transaction.put_row(keys::stray(file.disk, file.name(volume.id)), &stray);
        }
        let deleted = !self.context.is_rolled_back()
            && commit_volume(&self.context, transaction, volume.id, VolumeChange::Delete).await?;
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
