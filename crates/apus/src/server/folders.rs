//! Opening the store on the folders that the settings name.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use apus_catalog::Embedded;
use apus_store::{Environment, FoundDisk, Store};
use apus_volume::fs::{Fs, RealFs};

use crate::Settings;

const CATALOG_FOLDER: &str = "catalog";

pub(super) async fn open_store(settings: &Settings) -> Result<Store> {
    let folder = catalog_folder(settings)?;
    if !folder.exists() {
        refuse_disks_without(&folder, &settings.data).await?;
    }
    let data = settings.data.clone();
    let open = move || {
        data.iter().try_for_each(|folder| refuse_if_in_use(folder))?;
        anyhow::Ok(Embedded::open(&folder)?)
    };
    let catalog = tokio::task::spawn_blocking(open).await??;
    let environment = Environment::real(Arc::new(catalog))?;
    Ok(Store::open_local(environment, settings.for_store(), Arc::new(RealFs), &settings.data).await?)
}

/// The data folders that are disks, left as they are.
pub(crate) async fn find_disks(settings: &Settings) -> Result<Vec<FoundDisk>> {
    check_data(settings)?;
    let mut disks = Vec::new();
    for folder in &settings.data {
        let found = if folder.is_dir() { FoundDisk::open(Arc::new(RealFs), folder).await? } else { None };
        if found.is_none() {
            eprintln!("apus: {} holds no disk of Apus, and is left out", folder.display());
        }
        disks.extend(found);
    }
    ensure!(!disks.is_empty(), "no disk was found; name the node's data folders with --data");
    Ok(disks)
}

/// The store checks this too, but only once it has a catalog, whose own complaint would hide the cause.
pub(crate) fn refuse_if_in_use(folder: &Path) -> Result<()> {
    ensure!(
        !RealFs.lock_folder(folder).is_err_and(|error| error.kind() == ErrorKind::WouldBlock),
        "the data folder {} is in use by another process; stop that one, or choose another with --data",
        folder.display()
    );
    Ok(())
}

/// A new catalog, made while the real one's disk isn't mounted, could later be taken for it.
async fn refuse_disks_without(catalog: &Path, data: &[PathBuf]) -> Result<()> {
    for path in data.iter().filter(|path| path.is_dir()) {
        let claimed = apus_volume::Folder::claim(Arc::new(RealFs), path.clone()).await;
        ensure!(
            !claimed.is_ok_and(|folder| folder.label().is_some()),
            "the data folder {} holds a disk, but there is no catalog at {}; mount the catalog's disk, \
             give its folder with --catalog, or rebuild it with `apus salvage`",
            path.display(),
            catalog.display()
        );
    }
    Ok(())
}

pub(super) fn check_data(settings: &Settings) -> Result<()> {
    ensure!(!settings.data.is_empty(), "`data` is empty; list at least one folder");
    let has_no_blank = settings.data.iter().all(|folder| !folder.as_os_str().is_empty());
    ensure!(has_no_blank, "a folder in `data` has no name; write \".\" for the current one");
    Ok(())
}

/// Unless it is set, the catalog is in whichever data folder has one, so their order may change, and a new
/// one goes in the first.
pub(crate) fn catalog_folder(settings: &Settings) -> Result<PathBuf> {
    check_data(settings)?;
    if let Some(catalog) = &settings.catalog {
        ensure!(
            !catalog.is_empty() && !catalog.contains("://"),
            "`catalog` must be a folder, or a postgres:// URL"
        );
        return Ok(catalog.into());
    }
    let existing = settings.data.iter().find(|folder| folder.join(CATALOG_FOLDER).is_dir());
    Ok(existing.unwrap_or(&settings.data[0]).join(CATALOG_FOLDER))
}
