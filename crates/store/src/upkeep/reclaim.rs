//! The end of a volume's life: closing it, and deleting it once nothing points into it.

use std::collections::{BTreeMap, BTreeSet};

use apus_catalog::Transaction;
use apus_volume::DiskId;

use super::fleet::{DiskState, Fleet, Standing};
use super::{Counter, Survey, Surveyed, Tasks};
use crate::rows::{self, Departure, Pages, Stray, keys};
use crate::{Result, Store};

impl Store {
    pub(super) async fn close_abandoned(&self) -> Result<bool> {
        let (fleet, settings) = (Fleet::observe(self).await?, &self.context().settings);
        let (mut survey, mut closed) = (Survey::new(self.catalog()), false);
        while let Some(volume) = survey.next().await? {
            // A writer that lives closes its own volumes before this.
            let is_old =
                self.now().since(volume.row.created) > settings.volume_age + 2 * settings.upkeep_interval;
            let is_leaving =
                |&copy| matches!(fleet.standing(&volume, copy), Standing::Leaving | Standing::Lost);
            let holds_space_back = fleet.is_tight(&volume) && volume.is_empty && volume.length > 0;
            if volume.is_open() && (is_old || holds_space_back || volume.row.copies.iter().any(is_leaving)) {
                self.close_volume(volume.id).await?;
                closed = true;
            }
        }
        Ok(closed)
    }

    pub(super) async fn delete_unused(&self) -> Result<bool> {
        let fleet = Fleet::observe(self).await?;
        let (mut survey, mut tasks) = (Survey::new(self.catalog()), Tasks::new());
        let (mut empty_since, mut used_disks) = (BTreeMap::new(), BTreeSet::new());
        while let Some(volume) = survey.next().await? {
            used_disks.extend(volume.row.copies.iter().map(|copy| copy.disk));
            if volume.is_open() || !volume.is_empty {
                continue;
            }
            // A read that has only just looked its object up still finds the bytes.
            let since =
                self.0.upkeep.empty_since.lock().get(&volume.id).copied().unwrap_or_else(|| self.now());
            empty_since.insert(volume.id, since.min(self.now()));
            if self.now().since(since) >= self.context().settings.linger {
                tasks.add(self.delete_volume(&volume).await);
            }
        }
        *self.0.upkeep.empty_since.lock() = empty_since;

        tasks.add(self.clear_strays(&fleet).await);
        for (&id, disk) in &fleet.0 {
            let is_gone = disk.state == DiskState::Lost
                && (disk.is_overdue || disk.departure == Some(Departure::Replaced));
            if let Some(departure) = disk.departure.filter(|_| is_gone && !used_disks.contains(&id)) {
                tasks.add(self.forget_disk(id, departure).await);
            }
        }
        tasks.0
    }

    /// Its files become strays in the same commit, so a crash leaves none that the catalog doesn't know.
    async fn delete_volume(&self, volume: &Surveyed) -> Result<bool> {
        let mut transaction = volume.guarded();
        transaction.delete(keys::volume(volume.id));
        transaction.delete(keys::flaw(volume.id));
        transaction.delete(keys::volume_lease(volume.id));
        transaction.clear(keys::volume_usage(volume.id));
        transaction.clear(keys::volume_length(volume.id));
        for copy in &volume.row.copies {
            transaction.put(keys::stray(copy.disk, copy.name(volume.id)), rows::encode(&Stray::Doomed));
        }
        let deleted = !self.is_rolled_back() && self.commit(transaction).await?;
        self.count(Counter::DeletedVolumes, deleted.into());
        Ok(deleted)
    }

    /// Drops the rows of a disk that was drained or replaced, holds nothing, and is gone.
    async fn forget_disk(&self, id: DiskId, departure: Departure) -> Result<bool> {
        let mut pages = Pages::new(self.catalog(), keys::strays(id));
        loop {
            let mut transaction = Transaction::default();
            transaction.check(keys::departure(id), Some(rows::encode(&departure)));
            let page = pages.next().await?;
            let is_last = page.is_none();
            match page {
                Some(page) => page.into_iter().for_each(|(key, _)| transaction.delete(key)),
                None => [keys::disk, keys::departure, keys::audit, keys::unknown_files]
                    .iter()
                    .for_each(|key| transaction.delete(key(id))),
            }
            let committed = self.commit(transaction).await?;
            if is_last || !committed {
                return Ok(committed);
            }
        }
    }
}
