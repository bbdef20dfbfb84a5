//! Finding out what a data folder holds, without changing it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use apus_catalog::{Catalog, Direction};
use apus_volume::fs::Fs;
use apus_volume::{DiskId, Folder, Label, LocalDisk};
use tokio::sync::Mutex;

use crate::rows::{self, ClusterRow, DataFolderRow, FailureDomain, VolumeRow, keys};
use crate::{Error, Result};

/// How many of a folder's volumes are looked up, to learn which disk it is.
const WITNESSES_MAX: usize = 32;

/// One data folder.
#[derive(Clone)]
pub(super) struct DataFolder {
    pub fs: Arc<dyn Fs>,
    pub path: PathBuf,
    pub place: FailureDomain,
    /// Locked for as long as the folder is being looked at, so that one which hangs holds one thread.
    pub state: Arc<Mutex<FolderState>>,
}

pub(super) enum FolderState {
    Disk(Arc<LocalDisk>),
    /// With the complaint that was last logged.
    None(String),
}

impl FolderState {
    pub fn complain(&mut self, error: &Error) {
        let complaint = error.to_string();
        if !matches!(self, Self::None(last) if *last == complaint) {
            tracing::error!("{complaint}");
        }
        *self = Self::None(complaint);
    }
}

/// What was found in a folder, which is still unchanged.
pub(super) enum Claim {
    Held { folder: Folder, known: Option<DataFolderRow>, mount_point: String },
    SetAside(Error),
}

/// The folders of a process that is starting.
pub(crate) struct Claims(pub(super) Vec<(DataFolder, Claim)>);

pub(super) fn unusable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Unusable(format!("the data folder {} can't be used: {cause}", path.display()))
}

impl Claims {
    /// Comes before any commit, which could carry a catalog that went backwards past what the disks saw.
    pub async fn make(
        catalog: &dyn Catalog,
        identity: Option<&ClusterRow>,
        (fs, paths): (&Arc<dyn Fs>, &[PathBuf]),
        place: &FailureDomain,
        timeout: Duration,
    ) -> Result<Self> {
        let mut claims = Vec::new();
        for path in paths {
            let state = Arc::new(Mutex::new(FolderState::None(String::new())));
            let data_folder = DataFolder { fs: fs.clone(), path: path.clone(), place: place.clone(), state };
            let known = data_folder.known(catalog).await?;
            let was_disk = known.is_some();
            let claim = match tokio::time::timeout(timeout, data_folder.claim(catalog, identity, known)).await
            {
                Ok(claim) => claim?,
                Err(_) if was_disk => Claim::SetAside(unusable(path, "it gives no answer")),
                Err(_) => return Err(unusable(path, "it gives no answer")),
            };
            claims.push((data_folder, claim));
        }
        let claims = Self(claims);
        catalog.confirm_epoch(claims.labels().map(|label| label.epoch).max().unwrap_or(0)).await?;
        if let Some(rollback) = catalog.rollback() {
            tracing::error!(
                "{rollback}; upkeep waits, and deletes nothing, until `apus check` has reconciled it"
            );
        }
        Ok(claims)
    }

    /// How many folders are about to become disks for the first time.
    pub fn new_disks(&self) -> usize {
        let is_new = |claim: &Claim| matches!(claim, Claim::Held { folder, known: None, .. } if folder.label().is_none());
        self.0.iter().filter(|(_, claim)| is_new(claim)).count()
    }

    /// A lone node that finds none of its disks is far likelier to be misconfigured than to have lost them all.
    pub async fn require_a_disk(&self, catalog: &dyn Catalog) -> Result<()> {
        if self.labels().next().is_some() {
            return Ok(());
        }
        let has_no_volume = catalog.scan(keys::volumes(), Direction::Forward, 1).await?.is_empty();
        self.0.iter().try_for_each(|(data_folder, claim)| match claim {
            Claim::SetAside(complaint) => Err(complaint.clone()),
            Claim::Held { known, .. } if known.is_none() || has_no_volume => Ok(()),
            Claim::Held { .. } => Err(unusable(
                &data_folder.path,
                "it held a disk and is now blank, and no other folder holds one; \
                 bring the disks back, or start afresh with a new catalog",
            )),
        })
    }

    pub fn labels(&self) -> impl Iterator<Item = Label> {
        self.0.iter().filter_map(
            |(_, claim)| if let Claim::Held { folder, .. } = claim { folder.label() } else { None },
        )
    }
}

impl DataFolder {
    pub fn key(&self) -> bytes::Bytes {
        keys::data_folder(&self.place.node, &self.path)
    }

    pub async fn known(&self, catalog: &dyn Catalog) -> Result<Option<DataFolderRow>> {
        rows::get(catalog, self.key()).await
    }

    pub async fn claim(
        &self,
        catalog: &dyn Catalog,
        identity: Option<&ClusterRow>,
        known: Option<DataFolderRow>,
    ) -> Result<Claim> {
        let (folder, mount_point) = match self.hold(catalog, identity, known.is_some()).await? {
            Ok(held) => held,
            Err(error) if known.is_none() || matches!(error, apus_volume::Error::Unusable(_)) => {
                return Err(unusable(&self.path, error));
            }
            Err(error) => return Ok(Claim::SetAside(unusable(&self.path, error))),
        };
        check_owner(&folder, identity)?;
        let former = known.as_ref().map(|known| Path::new(&known.mount_point));
        if let Some(former) =
            former.filter(|former| **former != mount_point && former.starts_with(&mount_point))
            && folder.label().is_none()
        {
            let cause = format!(
                "nothing is mounted on {}; mount its disk, or a blank one in its place",
                former.display()
            );
            return Ok(Claim::SetAside(unusable(&self.path, cause)));
        }
        Ok(Claim::Held { folder, known, mount_point: mount_point.display().to_string() })
    }

    /// The outer error is the catalog's, and the inner one the folder's.
    async fn hold(
        &self,
        catalog: &dyn Catalog,
        identity: Option<&ClusterRow>,
        was_disk: bool,
    ) -> Result<apus_volume::Result<(Folder, PathBuf)>> {
        let mount_point = || async {
            let gone = "it held a disk, and is gone; mount that disk, or make the folder to replace it";
            Folder::mount_point(self.fs.clone(), self.path.clone())
                .await?
                .ok_or(apus_volume::Error::Failed(gone.into()))
        };
        let claim = || async {
            if was_disk {
                mount_point().await?;
            }
            Ok((Folder::claim(self.fs.clone(), self.path.clone()).await?, mount_point().await?))
        };
        let held = claim().await;
        if let (Err(apus_volume::Error::Failed(_)), Some(identity)) = (&held, identity)
            && let Some(disk) = self.recognise(catalog).await?
        {
            let label = Label { cluster: identity.cluster, disk, epoch: 0 };
            if Folder::restore_label(self.fs.clone(), self.path.clone(), label, catalog.level()).await.is_ok()
            {
                tracing::warn!(path = ?self.path, %disk, "the disk's label could not be read, and was written again");
                return Ok(claim().await);
            }
        }
        Ok(held)
    }

    /// Copies' ids are random, so one that the catalog lists tells which disk it is on.
    async fn recognise(&self, catalog: &dyn Catalog) -> Result<Option<DiskId>> {
        let copies = Folder::copies(self.fs.clone(), self.path.clone()).await.unwrap_or_default();
        for name in copies.into_iter().take(WITNESSES_MAX) {
            let row: Option<VolumeRow> = rows::get(catalog, keys::volume(name.volume)).await?;
            if let Some(copy) = row.and_then(|row| row.files().find(|copy| copy.id == name.copy)) {
                return Ok(Some(copy.disk));
            }
        }
        Ok(None)
    }
}

/// Writes a lone node's label again if it can't be read, and the catalog knows the folder's copies.
pub(crate) async fn mend_label(fs: Arc<dyn Fs>, path: &Path, catalog: &dyn Catalog) -> Result<()> {
    let identity: Option<ClusterRow> = rows::get(catalog, keys::identity()).await?;
    let state = Arc::new(Mutex::new(FolderState::None(String::new())));
    let folder = DataFolder { fs, path: path.into(), place: FailureDomain::default(), state };
    folder.hold(catalog, identity.as_ref(), true).await.map(drop)
}

fn check_owner(folder: &Folder, identity: Option<&ClusterRow>) -> Result<()> {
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
