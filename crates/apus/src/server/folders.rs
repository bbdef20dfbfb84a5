//! Opening the store on the folders that the settings name.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use apus_catalog::{Catalog, Embedded, Folders, Intent, Limits};
use apus_store::{Environment, FoundDisk, Roots, Store};
use apus_volume::fs::{Fs, RealFs};
use futures_util::future::join_all;
use tokio::task::spawn_blocking;

use crate::cluster::new_disk_id;
use crate::{Settings, root_keys};

const CATALOG_FOLDER: &str = "catalog";
/// A disk that the catalog gives up costs a checkpoint, and so gets longer than a brisk `disk_timeout`.
const CATALOG_PATIENCE_MIN: Duration = Duration::from_secs(2);

pub(super) async fn open_store(settings: &Settings, roots: Option<&Roots>) -> Result<Store> {
    let environment = Environment::real(Arc::new(open_catalog(settings, Intent::Create).await?))?;
    root_keys::check(roots, &*environment.catalog).await?;
    Ok(Store::open_local(environment, settings.for_store(), Arc::new(RealFs), &settings.data).await?)
}

/// A lone node's catalog, with its index rebuilt if need be.
pub(crate) async fn open_catalog(settings: &Settings, intent: Intent) -> Result<Embedded> {
    let (folders, patience) =
        (catalog_folders(settings)?, settings.store.disk_timeout.max(CATALOG_PATIENCE_MIN));
    if intent == Intent::Create {
        refuse_any_in_use(settings).await?;
    }
    let limits =
        Limits { patience, audit_bytes_per_second: settings.store.audit_rate.0, ..Limits::default() };
    Ok(spawn_blocking(move || Embedded::open_on(folders, limits, intent)).await??)
}

/// The data folders that are disks. A label that can't be read is written again from the `catalog`. Without
/// one, as for salvage, its disk gets a new id and is left as it is.
pub(crate) async fn find_disks(settings: &Settings, catalog: Option<&dyn Catalog>) -> Result<Vec<FoundDisk>> {
    check_data(settings)?;
    let mut disks = Vec::new();
    for folder in &settings.data {
        let mut found = Ok(None);
        if folder.is_dir() {
            let mut unlabelled = None;
            match catalog {
                Some(catalog) => FoundDisk::mend_label(Arc::new(RealFs), folder, catalog).await?,
                None => {
                    unlabelled = FoundDisk::open_unlabelled(Arc::new(RealFs), folder, new_disk_id()?).await
                }
            }
            found = match unlabelled {
                Some(disk) => Ok(Some(disk)),
                None => FoundDisk::open(Arc::new(RealFs), folder).await,
            };
        }
        match found {
            Ok(Some(disk)) => disks.push(disk),
            Ok(None) => eprintln!("apus: {} holds no disk of Apus, and is left out", folder.display()),
            Err(error) if has_failed(folder).await => eprintln!("apus: {error}; it is left out"),
            Err(error) => return Err(error.into()),
        }
    }
    ensure!(!disks.is_empty(), "no disk was found; name the node's data folders with --data");
    Ok(disks)
}

/// A folder that is in use, or of a newer format, hasn't.
async fn has_failed(folder: &Path) -> bool {
    let claimed = apus_volume::Folder::claim(Arc::new(RealFs), folder.into()).await;
    matches!(claimed, Err(apus_volume::Error::Failed(_)))
}

/// The store checks this too, but only once it has a catalog, whose own complaint would hide the cause.
pub(crate) async fn refuse_any_in_use(settings: &Settings) -> Result<()> {
    let looks = settings.data.iter().cloned().map(|folder| {
        tokio::time::timeout(CATALOG_PATIENCE_MIN, spawn_blocking(move || refuse_if_in_use(&folder)))
    });
    join_all(looks).await.into_iter().flatten().flatten().collect()
}

pub(super) fn refuse_if_in_use(folder: &Path) -> Result<()> {
    ensure!(
        !RealFs.lock_folder(folder).is_err_and(|error| error.kind() == ErrorKind::WouldBlock),
        "the data folder {} is in use by another process; stop that one, or choose another with --data",
        folder.display()
    );
    Ok(())
}

pub(super) fn check_data(settings: &Settings) -> Result<()> {
    ensure!(!settings.data.is_empty(), "`data` is empty; list at least one folder");
    let has_no_blank = settings.data.iter().all(|folder| !folder.as_os_str().is_empty());
    ensure!(has_no_blank, "a folder in `data` has no name; write \".\" for the current one");
    Ok(())
}

pub(crate) fn catalog_folders(settings: &Settings) -> Result<Folders> {
    check_data(settings)?;
    let is_folder = |catalog: &String| !catalog.is_empty() && !catalog.contains("://");
    ensure!(settings.catalog.iter().all(is_folder), "`catalog` must be a folder, or a postgres:// URL");
    Ok(Folders { catalog: settings.catalog.as_ref().map(PathBuf::from), data: settings.data.clone() })
}

/// Where a catalog goes that has no log to place it. Unless that is set, it is in whichever data folder has
/// one, or else in the first.
pub(crate) fn usual_catalog_folder(settings: &Settings) -> Result<PathBuf> {
    let Folders { catalog, data } = catalog_folders(settings)?;
    let existing = data.iter().find(|folder| folder.join(CATALOG_FOLDER).is_dir());
    let first = data.iter().find(|folder| folder.is_dir()).unwrap_or(&data[0]);
    Ok(catalog.unwrap_or_else(|| existing.unwrap_or(first).join(CATALOG_FOLDER)))
}
