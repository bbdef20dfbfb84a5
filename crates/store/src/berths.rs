//! A process's data folders, and the disks that come and go in them.
//!
//! | The folder | Was it a disk before? | It is |
//! |---|---|---|
//! | Has this cluster's label | | Opened |
//! | Is blank, or doesn't exist | No | Made a disk |
//! | Is blank, on the same mount point as before | Yes | Made a disk, which replaces the old one |
//! | Is blank, and its mount point is gone | Yes | Set aside |
//! | Doesn't exist, fails or hangs | Yes | Set aside |
//! | Has volumes, and a label that is damaged or gone | | Labelled again, if the catalog knows them |
//!
//! A folder that is set aside is left untouched, and tried again while the process runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use apus_catalog::{Catalog, Direction, Transaction};
use apus_volume::fs::Fs;
use apus_volume::{Disk, DiskId, Folder, Label, LocalDisk};
use futures_util::future::join_all;
use tokio::sync::Mutex;

use crate::rows::{self, BerthRow, Departure, DiskRow, Identity, Place, VolumeRow, keys};
use crate::upgrade::LevelledDisk;
use crate::{Error, Result, Store};

/// How many of a folder's volumes are looked up, to learn which disk it is.
const WITNESSES_MAX: usize = 32;

/// One data folder.
#[derive(Clone)]
pub(crate) struct Berth {
    fs: Arc<dyn Fs>,
    path: PathBuf,
    place: Place,
    /// Locked for as long as the folder is being looked at, so that one which hangs holds one thread.
    occupant: Arc<Mutex<Occupant>>,
}

enum Occupant {
    Disk(Arc<LocalDisk>),
    /// With the complaint that was last logged.
    None(String),
}

/// What was found in a folder, which is still unchanged.
enum Claim {
    Held { folder: Folder, known: Option<BerthRow>, mount_point: String },
    SetAside(Error),
}

/// The folders of a process that is starting.
pub(crate) struct Claims(Vec<(Berth, Claim)>);

fn unusable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Unusable(format!("the data folder {} can't be used: {cause}", path.display()))
}

impl Claims {
    /// Comes before any commit, which could carry a catalog that went backwards past what the disks saw.
    pub async fn make(
        catalog: &dyn Catalog,
        identity: Option<&Identity>,
        (fs, paths): (&Arc<dyn Fs>, &[PathBuf]),
        place: &Place,
        timeout: Duration,
    ) -> Result<Self> {
        let mut claims = Vec::new();
        for path in paths {
            let occupant = Arc::new(Mutex::new(Occupant::None(String::new())));
            let berth = Berth { fs: fs.clone(), path: path.clone(), place: place.clone(), occupant };
            let known = berth.known(catalog).await?;
            let was_disk = known.is_some();
            let claim = match tokio::time::timeout(timeout, berth.claim(catalog, identity, known)).await {
                Ok(claim) => claim?,
                Err(_) if was_disk => Claim::SetAside(unusable(path, "it gives no answer")),
                Err(_) => return Err(unusable(path, "it gives no answer")),
            };
            claims.push((berth, claim));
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
        self.0.iter().try_for_each(|(berth, claim)| match claim {
            Claim::SetAside(complaint) => Err(complaint.clone()),
            Claim::Held { known, .. } if known.is_none() || has_no_volume => Ok(()),
            Claim::Held { .. } => Err(unusable(
                &berth.path,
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

impl Berth {
    fn key(&self) -> bytes::Bytes {
        keys::berth(&self.place.node, &self.path)
    }

    async fn known(&self, catalog: &dyn Catalog) -> Result<Option<BerthRow>> {
        rows::get(catalog, self.key()).await
    }

    async fn claim(
        &self,
        catalog: &dyn Catalog,
        identity: Option<&Identity>,
        known: Option<BerthRow>,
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
        identity: Option<&Identity>,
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
            if let Some(copy) = row.and_then(|row| row.copies.into_iter().find(|copy| copy.id == name.copy)) {
                return Ok(Some(copy.disk));
            }
        }
        Ok(None)
    }
}

impl Occupant {
    fn complain(&mut self, error: &Error) {
        let complaint = error.to_string();
        if !matches!(self, Self::None(last) if *last == complaint) {
            tracing::error!("{complaint}");
        }
        *self = Self::None(complaint);
    }
}

impl Store {
    /// Opens the disks in the claimed folders, and keeps the folders to watch.
    pub(crate) async fn occupy(&self, Claims(claims): Claims) -> Result<()> {
        let mut berths = Vec::new();
        for (berth, claim) in claims {
            let mut occupant = berth.occupant.clone().lock_owned().await;
            self.admit(&berth, claim, &mut occupant).await?;
            berths.push(berth);
        }
        self.0.berths.get_or_init(|| berths);
        Ok(())
    }

    /// This process's data folders that hold a disk. Ask before upkeep starts to watch them.
    pub fn occupied_folders(&self) -> Vec<PathBuf> {
        let berths = self.0.berths.get().into_iter().flatten();
        berths
            .filter(|berth| berth.occupant.try_lock().is_ok_and(|it| matches!(*it, Occupant::Disk(_))))
            .map(|berth| berth.path.clone())
            .collect()
    }

    pub(crate) fn has_folders(&self) -> bool {
        self.0.berths.get().is_some_and(|berths| !berths.is_empty())
    }

    /// Lets go of disks that have left their folders, and opens those that have come.
    pub(crate) async fn watch_folders(&self) {
        let looks = self.0.berths.get().into_iter().flatten().filter_map(|berth| {
            let mut occupant = berth.occupant.clone().try_lock_owned().ok()?;
            let (store, berth) = (self.clone(), berth.clone());
            Some(tokio::spawn(async move {
                if let Err(error) = store.watch_folder(&berth, &mut occupant).await {
                    occupant.complain(&error);
                }
            }))
        });
        let looks: Vec<_> = looks.collect();
        let _ = tokio::time::timeout(self.context().settings.disk_timeout, join_all(looks)).await;
    }

    async fn watch_folder(&self, berth: &Berth, occupant: &mut Occupant) -> Result<()> {
        let (context, catalog) = (self.context(), self.catalog());
        if let Occupant::Disk(disk) = occupant {
            // A disk that was drained and then failed for long is forgotten, and has to join again.
            let is_forgotten = matches!(rows::get_raw(catalog, keys::disk(disk.id())).await, Ok(None));
            if !is_forgotten && !matches!(disk.is_in_place().await, Ok(false)) {
                return Ok(());
            }
            tracing::warn!(path = ?berth.path, disk = %disk.id(), "the disk has left its folder");
            context.disks.remove(disk.id());
            disk.release().await;
            *occupant = Occupant::None(String::new());
        }
        let claim = berth.claim(catalog, Some(&context.identity), berth.known(catalog).await?).await?;
        if let Claim::Held { folder, .. } = &claim {
            catalog.confirm_epoch(folder.label().map_or(0, |label| label.epoch)).await?;
        }
        self.admit(berth, claim, occupant).await
    }

    async fn admit(&self, berth: &Berth, claim: Claim, occupant: &mut Occupant) -> Result<()> {
        let (folder, known, mount_point) = match claim {
            Claim::Held { folder, known, mount_point } => (folder, known, mount_point),
            Claim::SetAside(complaint) => {
                occupant.complain(&complaint);
                return Ok(());
            }
        };
        let (context, path, was_blank) = (self.context(), &berth.path, folder.label().is_none());
        let fresh = Label { cluster: self.cluster_id(), disk: DiskId(context.entropy.bytes()), epoch: 0 };
        let opened = async {
            let disk = folder.into_disk(fresh).await?;
            disk.space().await.map(|space| (Arc::new(disk), space))
        };
        let (disk, space) = match opened.await.map_err(|error| unusable(path, error)) {
            Err(complaint) if known.is_some() => {
                occupant.complain(&complaint);
                return Ok(());
            }
            opened => opened?,
        };
        if let Some(twin) = context.disks.get(disk.id()).filter(|twin| twin.is_local()) {
            return Err(unusable(path, format!("it is a copy of {}; give only one of them", twin.row.path)));
        }

        let (place, capacity_bytes) = (berth.place.clone(), space.capacity_bytes);
        let row = DiskRow { place, path: path.display().to_string(), capacity_bytes };
        let replaced = known.as_ref().map(|known| known.disk).filter(|_| was_blank);
        self.register(berth, BerthRow { disk: disk.id(), mount_point }, &row, replaced).await?;
        context.disks.insert(LevelledDisk::around(disk.clone(), &context.catalog), row);
        *occupant = Occupant::Disk(disk);
        Ok(())
    }

    /// Commits nothing if nothing has changed, so that a node starts on a full disk too.
    async fn register(
        &self,
        berth: &Berth,
        found: BerthRow,
        row: &DiskRow,
        replaced: Option<DiskId>,
    ) -> Result<()> {
        let mut transaction = Transaction::freeing_space();
        for (key, value) in [(berth.key(), rows::encode(&found)), (keys::disk(found.disk), rows::encode(row))]
        {
            if rows::get_raw(self.catalog(), key.clone()).await?.as_ref() != Some(&value) {
                transaction.put(key, value);
            }
        }
        if rows::get(self.catalog(), keys::departure(found.disk)).await? == Some(Departure::Replaced) {
            transaction.delete(keys::departure(found.disk));
        }
        // The old disk may have been moved to another folder, and not replaced.
        if let Some(old) = replaced
            && let Some(DiskRow { place, path, .. }) = rows::get(self.catalog(), keys::disk(old)).await?
            && (&place.node, &path) == (&row.place.node, &row.path)
        {
            tracing::warn!(?path, %old, "a blank disk takes the place of the one that was here");
            transaction.put(keys::departure(old), rows::encode(&Departure::Replaced));
        }
        if !transaction.writes.is_empty() {
            self.commit(transaction).await?;
        }
        Ok(())
    }
}

fn check_owner(folder: &Folder, identity: Option<&Identity>) -> Result<()> {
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
