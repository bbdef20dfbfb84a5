//! Opening the store of a lone node, on its own folders.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use apus_catalog::Transaction;
use apus_volume::fs::Fs;
use apus_volume::{Disk, DiskId, Folder, Label};

use crate::rows::{self, DiskRow, Identity, Place, keys};
use crate::{Environment, Error, Result, Settings, Store};

pub(crate) const COPIES_BY_DEFAULT: usize = 3;

fn unusable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Unusable(format!("the data folder {} can't be used: {cause}", path.display()))
}

impl Store {
    /// Opens a store whose disks are the folders at `paths`. Blank folders become disks.
    pub async fn open_local(
        environment: Environment,
        settings: Settings,
        fs: Arc<dyn Fs>,
        paths: &[PathBuf],
    ) -> Result<Self> {
        let folders = claim_folders(&fs, paths).await?;
        let known = environment.identity().await?;
        folders.iter().try_for_each(|folder| check_owner(folder, known.as_ref()))?;
        let identity = match known {
            Some(identity) => identity,
            None => environment.found_cluster().await?,
        };
        for policy in &settings.policies {
            if let Some(copies) = policy.copies.filter(|&copies| usize::from(copies) > paths.len()) {
                return Err(Error::Unusable(format!(
                    "the storage policy {:?} keeps {copies} copies, which takes as many data folders, \
                     and there are {}; add folders or lower its copies",
                    policy.name,
                    paths.len()
                )));
            }
        }
        let default_copies = paths.len().clamp(1, COPIES_BY_DEFAULT) as u8;
        let store = Self::assemble(environment, settings, identity, default_copies).await?;
        for folder in folders {
            store.attach(folder, Place::default()).await?;
        }
        Ok(store)
    }

    pub(crate) async fn attach(&self, folder: Folder, place: Place) -> Result<()> {
        let context = self.context();
        let path = folder.path().to_owned();
        let fresh = Label { cluster: self.cluster_id(), disk: DiskId(context.entropy.bytes()), epoch: 0 };
        let disk = folder.into_disk(fresh).await.map_err(|error| unusable(&path, error))?;
        if let Some(twin) = context.disks.get(disk.id()) {
            return Err(unusable(&path, format!("it is a copy of {}; give only one of them", twin.row.path)));
        }
        let space = disk.space().await.map_err(|error| unusable(&path, error))?;
        let row = DiskRow { place, path: path.display().to_string(), capacity_bytes: space.capacity_bytes };
        if rows::get(self.catalog(), keys::disk(disk.id())).await?.as_ref() != Some(&row) {
            let mut transaction = Transaction::default();
            transaction.put(keys::disk(disk.id()), rows::encode(&row));
            self.commit(transaction).await?;
        }
        context.disks.insert(Arc::new(disk), row);
        Ok(())
    }
}

pub(crate) async fn claim_folders(fs: &Arc<dyn Fs>, paths: &[PathBuf]) -> Result<Vec<Folder>> {
    let mut folders = Vec::new();
    for path in paths {
        folders.push(Folder::claim(fs.clone(), path.clone()).await.map_err(|error| unusable(path, error))?);
    }
    Ok(folders)
}

pub(crate) fn check_owner(folder: &Folder, identity: Option<&Identity>) -> Result<()> {
    let Some(label) = folder.label() else { return Ok(()) };
    let cause = match identity {
        Some(identity) if identity.cluster == label.cluster => return Ok(()),
        Some(identity) => format!(
            "it belongs to another cluster ({}, and the catalog is of {}); give its own catalog, or another folder",
            label.cluster, identity.cluster
        ),
        None => format!(
            "it belongs to cluster {}, but the catalog is empty; give that cluster's catalog with --catalog, \
             or rebuild it with `apus salvage`",
            label.cluster
        ),
    };
    Err(unusable(folder.path(), cause))
}
