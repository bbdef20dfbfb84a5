//! Disks whose labels can't be read. Each comes with a new id, which the rebuilt catalog keeps. Its label is
//! written again by the next process that opens it.

use std::collections::BTreeSet;

use apus_blobs::rows::{ClusterRow, DiskRow, Pages, PutRow};
use apus_catalog::Transaction;
use apus_volume::DiskId;

use super::restore::Known;
use super::{Salvage, adopt};
use crate::rows::{self, keys};
use crate::{Error, FoundDisk, Result};

impl Salvage<'_> {
    /// Drops the ids that the snapshot knows those disks by, and gives them.
    pub async fn rename_unlabelled(&self, disks: &[FoundDisk], known: &Known) -> Result<BTreeSet<DiskId>> {
        let (scratch, mut former, mut writes) =
            (self.store.catalog(), BTreeSet::new(), Transaction::default());
        for FoundDisk { disk, place, path, .. } in disks.iter().filter(|found| found.label.is_none()) {
            // Copies' ids are random, so one that the snapshot lists tells which disk it is on.
            let by_copy = known.volumes.iter().find_map(|(volume, row)| {
                let own = self.files.get(volume)?.files().find(|file| file.disk == disk.id())?;
                row.files().find(|listed| listed.id == own.id).map(|listed| listed.disk)
            });
            for (key, stored) in Pages::new(scratch, keys::disks()).all().await? {
                let (id, row) = (DiskId(keys::last_id(&key)?), rows::decode::<DiskRow>(&stored)?);
                let is_same =
                    by_copy.map_or(row.path == *path && row.place.node == place.node, |it| it == id);
                if is_same && self.store.context().disks.get(id).is_none() {
                    former.insert(id);
                    writes.delete(key);
                    writes.put_row(apus_blobs::rows::keys::disk(disk.id()), &row);
                }
            }
        }
        adopt::write(&self.store, writes).await?;
        Ok(former)
    }

    /// Only such a disk can have brought a foreign snapshot along.
    pub async fn require_own_snapshot(&self, disks: &[FoundDisk]) -> Result<()> {
        let restored = rows::get::<ClusterRow>(self.store.catalog(), keys::identity()).await?;
        let mut labels = disks.iter().filter_map(|found| found.label);
        if restored.is_some_and(|restored| labels.any(|label| label.cluster != restored.cluster)) {
            return Err(Error::Unusable(
                "a data folder whose label can't be read holds a snapshot of another cluster; leave it out"
                    .into(),
            ));
        }
        Ok(())
    }
}
