//! Disks that are taken as they are found: nothing is labelled, adopted or registered.

use std::path::Path;
use std::sync::Arc;

use apus_volume::fs::Fs;
use apus_volume::{Disk, Folder, Label};

use crate::rows::{self, DiskRow, FailureDomain, keys};
use crate::{Blobs, Environment, Error, Owners, Result, Settings};

#[derive(Clone)]
pub struct FoundDisk {
    pub disk: Arc<dyn Disk>,
    pub place: FailureDomain,
    pub path: String,
    /// Unknown for a disk that only the catalog told of.
    pub label: Option<Label>,
}

impl FoundDisk {
    /// `None` if the folder isn't a disk.
    pub async fn open(fs: Arc<dyn Fs>, path: &Path) -> Result<Option<Self>> {
        let unusable =
            |cause| Error::Unusable(format!("the data folder {} can't be used: {cause}", path.display()));
        let folder = Folder::claim(fs, path.to_owned()).await.map_err(unusable)?;
        let Some(label) = folder.label() else { return Ok(None) };
        let disk = Arc::new(folder.into_disk(label).await.map_err(unusable)?);
        Ok(Some(Self {
            disk,
            place: FailureDomain::default(),
            path: path.display().to_string(),
            label: Some(label),
        }))
    }
}

impl Blobs {
    /// Opens the disks only to check them against the catalog.
    pub async fn inspect(
        environment: Environment,
        settings: Settings,
        disks: &[FoundDisk],
        owners: Arc<dyn Owners>,
    ) -> Result<Self> {
        let empty =
            || Error::Unusable("the catalog is empty; name the right one, or run `apus salvage`".into());
        let identity = environment.cluster().await?.ok_or_else(empty)?;
        let policies = rows::get(&*environment.catalog, keys::policies()).await?.unwrap_or_default();
        let blobs = Self::without_disks(environment, settings, identity, policies, owners)?;
        blobs.take_as_found(disks)?;
        for label in disks.iter().filter_map(|found| found.label) {
            blobs.context.catalog.confirm_epoch(label.epoch).await?;
        }
        Ok(blobs)
    }

    pub fn take_as_found(&self, disks: &[FoundDisk]) -> Result<()> {
        let identity = &self.context.cluster;
        for FoundDisk { disk, place, path, label } in disks {
            if let Some(label) = label.filter(|label| label.cluster != identity.cluster) {
                return Err(Error::Unusable(format!(
                    "{path} belongs to another cluster ({}, not {}); leave it out",
                    label.cluster, identity.cluster
                )));
            }
            let row = DiskRow { place: place.clone(), path: path.clone(), capacity_bytes: 0 };
            self.context.disks.insert(disk.clone(), row);
        }
        Ok(())
    }
}
