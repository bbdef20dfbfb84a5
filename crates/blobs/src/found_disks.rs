//! Disks that are taken as they are found: nothing is labelled, adopted or registered.

use std::path::Path;
use std::sync::Arc;

use apus_catalog::Catalog;
use apus_volume::fs::Fs;
use apus_volume::{Disk, DiskId, Folder, Label};

use crate::rows::{self, DiskRow, FailureDomain, keys};
use crate::{Blobs, Environment, Error, Owners, Result, Settings};

#[derive(Clone)]
pub struct FoundDisk {
    pub disk: Arc<dyn Disk>,
    pub place: FailureDomain,
    pub path: String,
    /// Unknown for a disk that only the catalog told of, or whose label can't be read.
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

    /// For salvage: a folder that holds copies and whose label can't be read, as the new disk `id`.
    #[doc(hidden)]
    pub async fn open_unlabelled(fs: Arc<dyn Fs>, path: &Path, id: DiskId) -> Option<Self> {
        let disk = Arc::new(Folder::open_unlabelled(fs, path.to_owned(), id).await.ok()??);
        Some(Self { disk, place: FailureDomain::default(), path: path.display().to_string(), label: None })
    }

    /// Writes the folder's label again if it can't be read, and the catalog knows its copies.
    #[doc(hidden)]
    pub async fn mend_label(fs: Arc<dyn Fs>, path: &Path, catalog: &dyn Catalog) -> Result<()> {
        crate::data_folders::mend_label(fs, path, catalog).await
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
