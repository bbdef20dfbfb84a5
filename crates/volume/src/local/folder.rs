use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::disk::{VOLUMES_FOLDER, parse_file_name};
use super::jobs::Jobs;
use super::{Label, LocalDisk};
use crate::fs::{Fs, Lock};
use crate::{CopyName, DiskId, Error, Level, Result};

/// A data folder that this process holds and has looked at, but not yet changed.
pub struct Folder {
    pub(super) fs: Arc<dyn Fs>,
    pub(super) path: PathBuf,
    pub(super) lock: Lock,
    label: Option<Label>,
    pub(super) level: Level,
}

impl Folder {
    /// Locks the folder at `path`, making it if need be, and reads its label.
    pub async fn claim(fs: Arc<dyn Fs>, path: PathBuf) -> Result<Self> {
        let jobs = Jobs::new(fs.clone(), &path, 1);
        jobs.run(move |_| {
            fs.create_folder(&path)?;
            let lock = fs.lock_folder(&path).map_err(|error| {
                match error.kind() {
                io::ErrorKind::WouldBlock => Error::Unusable(
                    "it is in use by another process, or given twice; stop that process or use another folder"
                        .into(),
                ),
                _ => error.into(),
            }
            })?;
            let (label, level) = Label::read_with_level(&*fs, &path)?.unzip();
            if label.is_none() && fs.list(&path.join(VOLUMES_FOLDER)).is_ok_and(|files| !files.is_empty()) {
                return Err(Error::Failed("it holds volumes, but its label is gone".into()));
            }
            Ok(Self { fs, path, lock, label, level: level.unwrap_or_default() })
        })
        .await
    }

    /// Where the file system that holds the folder at `path` is mounted, or `None` if there is no folder.
    pub async fn mount_point(fs: Arc<dyn Fs>, path: PathBuf) -> Result<Option<PathBuf>> {
        let jobs = Jobs::new(fs, &path, 1);
        jobs.run(move |fs| match fs.mount_point(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            found => Ok(Some(found?)),
        })
        .await
    }

    /// The copies in the folder at `path`, whatever became of its label.
    pub async fn copies(fs: Arc<dyn Fs>, path: PathBuf) -> Result<Vec<CopyName>> {
        let jobs = Jobs::new(fs, &path, 1);
        let entries = jobs.run(move |fs| Ok(fs.list(&path.join(VOLUMES_FOLDER))?)).await?;
        Ok(entries.iter().filter_map(|(name, _)| parse_file_name(name)).collect())
    }

    /// Gives the folder at `path` this label in place of one that is damaged or gone.
    pub async fn restore_label(fs: Arc<dyn Fs>, path: PathBuf, label: Label, level: Level) -> Result<()> {
        let jobs = Jobs::new(fs, &path, 1);
        jobs.run(move |fs| {
            let _lock = fs.lock_folder(&path)?;
            match Label::read(fs, &path) {
                Ok(None) | Err(Error::Failed(_)) => label.write(level, fs, &path),
                readable => readable.map(drop),
            }
        })
        .await
    }

    /// Opens a folder that holds copies and whose label is damaged or gone, for reading, as the disk `id`.
    /// `None` if it is any other folder.
    pub async fn open_unlabelled(fs: Arc<dyn Fs>, path: PathBuf, id: DiskId) -> Result<Option<LocalDisk>> {
        if Self::copies(fs.clone(), path.clone()).await.unwrap_or_default().is_empty() {
            return Ok(None);
        }
        let jobs = Jobs::new(fs.clone(), &path, 1);
        jobs.run(move |_| {
            if !matches!(Label::read(&*fs, &path), Ok(None) | Err(Error::Failed(_))) {
                return Ok(None);
            }
            let (lock, device) = (fs.lock_folder(&path)?, fs.device(&path)?);
            let folder = Self { fs, path, lock, label: None, level: Level::ONE };
            Ok(Some(LocalDisk::new(folder, Label::unknown(id), device)))
        })
        .await
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// `None` if the folder isn't a disk yet.
    pub fn label(&self) -> Option<Label> {
        self.label
    }

    /// Opens the disk, first giving the folder `fresh` as its label if it has none.
    pub async fn into_disk(self, fresh: Label) -> Result<LocalDisk> {
        let jobs = Jobs::new(self.fs.clone(), &self.path, 1);
        jobs.run(move |fs| {
            // A bare mount point must not pass for the disk, nor a disk that just came for a blank one.
            if Label::read(fs, &self.path)?.map(|label| label.disk) != self.label.map(|label| label.disk) {
                return Err(Error::Failed("it was mounted or unmounted while it was being opened".into()));
            }
            fs.create_folder(&self.path.join(VOLUMES_FOLDER))?;
            let label = match self.label {
                Some(label) => label,
                None => fresh.write(self.level, fs, &self.path).map(|()| fresh)?,
            };
            let device = fs.device(&self.path)?;
            Ok(LocalDisk::new(self, label, device))
        })
        .await
    }
}
