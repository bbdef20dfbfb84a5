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

mod claims;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use apus_catalog::Transaction;
use apus_volume::{Disk, DiskId, Label, Level};
use bytes::Bytes;
use futures_util::future::join_all;
use parking_lot::Mutex;

use self::claims::{Claim, DataFolder, FolderState, unusable};
pub(crate) use self::claims::{Claims, mend_label};
use crate::disks::LevelledDisk;
use crate::rows::{self, DataFolderRow, Departure, DiskRow, PutRow, Row, keys};
use crate::{Context, Error, Result};

pub struct DataFolders {
    context: Arc<Context>,
    folders: Mutex<Vec<DataFolder>>,
}

impl DataFolders {
    pub(crate) fn new(context: Arc<Context>) -> Self {
        Self { context, folders: Mutex::default() }
    }

    /// Opens the disks in the claimed folders, and keeps the folders to watch.
    pub(crate) async fn open(&self, Claims(claims): Claims) -> Result<()> {
        for (data_folder, claim) in claims {
            let mut state = data_folder.state.clone().lock_owned().await;
            self.admit(&data_folder, claim, &mut state).await?;
            self.folders.lock().push(data_folder);
        }
        Ok(())
    }

    /// Takes one more folder, as a start with it would, and gives its disk. Asking again gives the same.
    pub(crate) async fn add(&self, path: &Path) -> Result<DiskId> {
        let (context, folders) = (&self.context, self.folders.lock().clone());
        let first =
            folders.first().ok_or(Error::Invalid("a proxy has no disks; run `apus storage` for them"))?;
        let own = match folders.iter().find(|data_folder| data_folder.path == path) {
            Some(own) => own.clone(),
            None => {
                let (place, timeout) = (&first.place, context.settings.disk_timeout);
                let (identity, paths) = (Some(&context.cluster), [path.to_owned()]);
                let claims = Claims::make(context.catalog(), identity, (&first.fs, &paths), place, timeout);
                let (own, claim) = claims.await?.0.remove(0);
                let mut state = own.state.clone().lock_owned().await;
                self.admit(&own, claim, &mut state).await?;
                self.folders.lock().extend(matches!(*state, FolderState::Disk(_)).then(|| own.clone()));
                own
            }
        };
        match &*own.state.lock().await {
            FolderState::Disk(disk) => Ok(disk.id()),
            FolderState::None(complaint) => Err(Error::Unusable(complaint.clone())),
        }
    }

    pub(crate) fn count(&self) -> usize {
        self.folders.lock().len()
    }

    /// This process's data folders that hold a disk. Ask before upkeep starts to watch them.
    pub fn with_disks(&self) -> Vec<PathBuf> {
        self.folders
            .lock()
            .iter()
            .filter(|data_folder| {
                data_folder.state.try_lock().is_ok_and(|it| matches!(*it, FolderState::Disk(_)))
            })
            .map(|data_folder| data_folder.path.clone())
            .collect()
    }

    pub fn has_any(&self) -> bool {
        self.count() > 0
    }

    /// Tells a lone node's catalog which folders may hold its log.
    pub(crate) async fn offer_to_catalog(&self) -> Result<()> {
        let (context, catalog) = (&self.context, self.context.catalog());
        let mut offered = Vec::new();
        let folders = if context.is_lone() { self.folders.lock().clone() } else { Vec::new() };
        for folder in folders {
            let mut departure = None;
            if let Some(known) = folder.known(catalog).await? {
                departure = rows::get(catalog, keys::departure(known.disk)).await?;
            }
            let is_leaving = departure == Some(Departure::Draining);
            offered.push(apus_catalog::DataFolder { path: folder.path.clone(), is_leaving });
        }
        catalog.use_folders(context.cluster.cluster, offered);
        Ok(())
    }

    /// Waits a while for the catalog's log to be on every disk that should hold it.
    pub async fn spread_log(&self) -> Result<()> {
        let (context, timeout) = (&self.context, self.context.settings.disk_timeout);
        if context.is_lone() && context.catalog.level() >= Level::TWO {
            // The labels come first.
            let members = context.disks.all();
            join_all(members.iter().map(|it| tokio::time::timeout(timeout, it.disk.raise_level(Level::TWO))))
                .await;
            self.offer_to_catalog().await?;
            let _ = tokio::time::timeout(timeout, context.catalog.await_copies()).await;
        }
        Ok(())
    }

    /// Lets go of disks that have left their folders, and opens those that have come.
    pub(crate) async fn watch(self: &Arc<Self>) {
        let data_folders = self.folders.lock().clone();
        let looks = data_folders.into_iter().filter_map(|data_folder| {
            let mut state = data_folder.state.clone().try_lock_owned().ok()?;
            let folders = self.clone();
            Some(tokio::spawn(async move {
                if let Err(error) = folders.watch_folder(&data_folder, &mut state).await {
                    state.complain(&error);
                }
            }))
        });
        let looks: Vec<_> = looks.collect();
        let _ = tokio::time::timeout(self.context.settings.disk_timeout, join_all(looks)).await;
    }

    async fn watch_folder(&self, data_folder: &DataFolder, state: &mut FolderState) -> Result<()> {
        let (context, catalog) = (&self.context, self.context.catalog());
        if let FolderState::Disk(disk) = state {
            // A disk that was drained and then failed for long is forgotten, and has to join again.
            let is_forgotten = matches!(rows::get_raw(catalog, keys::disk(disk.id())).await, Ok(None));
            if !is_forgotten && !matches!(disk.is_in_place().await, Ok(false)) {
                return Ok(());
            }
            tracing::warn!(path = ?data_folder.path, disk = %disk.id(), "the disk has left its folder");
            context.disks.remove(disk.id());
            disk.release().await;
            *state = FolderState::None(String::new());
        }
        let claim =
            data_folder.claim(catalog, Some(&context.cluster), data_folder.known(catalog).await?).await?;
        if let Claim::Held { folder, .. } = &claim {
            catalog.confirm_epoch(folder.label().map_or(0, |label| label.epoch)).await?;
        }
        self.admit(data_folder, claim, state).await
    }

    async fn admit(&self, data_folder: &DataFolder, claim: Claim, state: &mut FolderState) -> Result<()> {
        let (folder, known, mount_point) = match claim {
            Claim::Held { folder, known, mount_point } => (folder, known, mount_point),
            Claim::SetAside(complaint) => {
                state.complain(&complaint);
                return Ok(());
            }
        };
        let (context, path, was_blank) = (&self.context, &data_folder.path, folder.label().is_none());
        let fresh =
            Label { cluster: context.cluster.cluster, disk: DiskId(context.entropy.bytes()), epoch: 0 };
        let opened = async {
            let disk = folder.into_disk(fresh).await?;
            disk.space().await.map(|space| (Arc::new(disk), space))
        };
        let (disk, space) = match opened.await.map_err(|error| unusable(path, error)) {
            Err(complaint) if known.is_some() => {
                state.complain(&complaint);
                return Ok(());
            }
            opened => opened?,
        };
        if let Some(twin) = context.disks.get(disk.id()).filter(|twin| twin.is_local()) {
            return Err(unusable(path, format!("it is a copy of {}; give only one of them", twin.row.path)));
        }

        let (place, capacity_bytes) = (data_folder.place.clone(), space.capacity_bytes);
        let row = DiskRow { place, path: path.display().to_string(), capacity_bytes };
        let replaced = known.as_ref().map(|known| known.disk).filter(|_| was_blank);
        self.register(data_folder, DataFolderRow { disk: disk.id(), mount_point }, &row, replaced).await?;
        context.disks.insert(LevelledDisk::around(disk.clone(), &context.catalog), row);
        *state = FolderState::Disk(disk);
        Ok(())
    }

    /// Commits nothing if nothing has changed, so that a node starts on a full disk too.
    async fn register(
        &self,
        data_folder: &DataFolder,
        found: DataFolderRow,
        row: &DiskRow,
        replaced: Option<DiskId>,
    ) -> Result<()> {
        let mut transaction = Transaction::freeing_space();
        self.put_if_changed(&mut transaction, data_folder.key(), &found).await?;
        self.put_if_changed(&mut transaction, keys::disk(found.disk), row).await?;
        if rows::get(self.context.catalog(), keys::departure(found.disk)).await? == Some(Departure::Replaced)
        {
            transaction.delete(keys::departure(found.disk));
        }
        // The old disk may have been moved to another folder, and not replaced.
        if let Some(old) = replaced
            && let Some(DiskRow { place, path, .. }) =
                rows::get(self.context.catalog(), keys::disk(old)).await?
            && (&place.node, &path) == (&row.place.node, &row.path)
        {
            tracing::warn!(?path, %old, "a blank disk takes the place of the one that was here");
            transaction.put_row(keys::departure(old), &Departure::Replaced);
        }
        if !transaction.writes.is_empty() {
            self.context.commit(transaction).await?;
        }
        Ok(())
    }

    async fn put_if_changed(&self, transaction: &mut Transaction, key: Bytes, row: &impl Row) -> Result<()> {
        if rows::get_raw(self.context.catalog(), key.clone()).await? != Some(row.encode().into_bytes()) {
            transaction.put_row(key, row);
        }
        Ok(())
    }
}
