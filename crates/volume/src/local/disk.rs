use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;
use parking_lot::Mutex;
use quick_cache::sync::Cache;

use super::allowance::Allowance;
use super::jobs::Jobs;
use super::{Folder, Label};
use crate::fs::{File, Lock};
use crate::{
    BULK_READ_BYTES, Batch, CopyFile, CopyName, Disk, DiskId, DiskLevels, Error, Level, Purpose, Result,
    Space,
};

pub(super) const VOLUMES_FOLDER: &str = "volumes";

pub struct LocalDisk {
    id: DiskId,
    path: PathBuf,
    device: u64,
    volumes: Arc<Path>,
    label: Arc<Mutex<(Label, Level)>>,
    // Reads and writes queue apart, so that a flood of one can't starve the other.
    reads: Jobs,
    writes: Jobs,
    /// The unsealed copies. `None` while an append is under way, and for good if it fails.
    tails: Mutex<BTreeMap<CopyName, Option<Tail>>>,
    open_tails_max: usize,
    readers: Arc<Cache<CopyName, Arc<dyn File>>>,
    client_calls: AtomicU64,
    lock: Mutex<Option<Lock>>,
}

struct Tail {
    /// Closed between appends while there are too many tails. All that was written is flushed by then.
    file: Option<Arc<dyn File>>,
    offset: u64,
}

impl LocalDisk {
    pub(super) fn new(folder: Folder, label: Label, device: u64) -> Self {
        let allowance = Allowance::of(folder.fs.descriptors_per_disk());
        Self {
            device,
            open_tails_max: allowance.tails,
            id: label.disk,
            volumes: folder.path.join(VOLUMES_FOLDER).into(),
            label: Arc::new(Mutex::new((label, folder.level))),
            reads: Jobs::new(folder.fs.clone(), &folder.path, allowance.reads_at_once),
            writes: Jobs::new(folder.fs, &folder.path, allowance.writes_at_once),
            path: folder.path,
            tails: Mutex::default(),
            readers: Arc::new(Cache::new(allowance.readers)),
            client_calls: AtomicU64::new(0),
            lock: Mutex::new(Some(folder.lock)),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// False if the folder was unmounted or wiped, or now shows another disk.
    pub async fn is_in_place(&self) -> Result<bool> {
        let (id, path, volumes) = (self.id, self.path.clone(), self.volumes.clone());
        let look = self.reads.run(move |fs| match fs.space(&volumes) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            _ => Ok(Label::read(fs, &path)?.is_some_and(|label| label.disk == id)),
        });
        look.await
    }

    /// Neither the label's epoch nor its level ever goes back.
    async fn advance_label(&self, epoch: u64, level: Level) -> Result<()> {
        let (path, volumes, held) = (self.path.clone(), self.volumes.clone(), self.label.clone());
        let advance = self.writes.run(move |fs| {
            let mut held = held.lock();
            let (label, level) = (Label { epoch: epoch.max(held.0.epoch), ..held.0 }, level.max(held.1));
            if (label, level) != *held {
                // The bare mount point of an unmounted disk must not get its label.
                fs.space(&volumes)?;
                if matches!(Label::read(fs, &path), Ok(Some(found)) if found.disk != label.disk) {
                    return Err(Error::Failed("another disk has taken its place".into()));
                }
                label.write(level, fs, &path)?;
                *held = (label, level);
            }
            Ok(())
        });
        advance.await
    }

    /// Lets go of the folder, so that it can be unmounted or claimed anew. Every later call fails.
    pub async fn release(&self) {
        let held = (self.lock.lock().take(), std::mem::take(&mut *self.tails.lock()));
        let readers = self.readers.clone();
        self.reads.stop();
        // Closing a file can wait for its device.
        let close = self.writes.run(move |_| {
            readers.clear();
            drop(held);
            Ok(())
        });
        let _ = close.await;
        self.writes.stop();
    }
}

fn file_path(volumes: &Path, name: CopyName) -> PathBuf {
    volumes.join(format!("{}-{}.vol", name.volume, name.copy))
}

pub(super) fn parse_file_name(file_name: &str) -> Option<CopyName> {
    let (volume, copy) = file_name.strip_suffix(".vol")?.split_once('-')?;
    Some(CopyName { volume: volume.parse().ok()?, copy: copy.parse().ok()? })
}

#[async_trait]
impl Disk for LocalDisk {
    fn id(&self) -> DiskId {
        self.id
    }

    fn device(&self) -> Option<u64> {
        Some(self.device)
    }

    fn client_calls(&self) -> u64 {
        self.client_calls.load(Ordering::Relaxed)
    }

    async fn create(&self, name: CopyName) -> Result<()> {
        let volumes = self.volumes.clone();
        let create = self.writes.run(move |fs| {
            let file = fs.create(&file_path(&volumes, name))?;
            fs.flush_folder(&volumes)?;
            Ok(file)
        });
        let file = create.await?;
        let mut tails = self.tails.lock();
        let file = (tails.len() < self.open_tails_max).then_some(file);
        tails.insert(name, Some(Tail { file, offset: 0 }));
        Ok(())
    }

    async fn append(&self, name: CopyName, offset: u64, batch: Batch, purpose: Purpose) -> Result<()> {
        self.client_calls.fetch_add(u64::from(purpose == Purpose::Client), Ordering::Relaxed);
        let (tail, stays_open) = {
            let mut tails = self.tails.lock();
            (tails.get_mut(&name).and_then(Option::take), tails.len() <= self.open_tails_max)
        };
        let Some(Tail { file, .. }) = tail.filter(|tail| tail.offset == offset) else {
            return Err(Error::Failed(format!("volume {} takes no append at {offset}", name.volume)));
        };
        let volumes = self.volumes.clone();
        let append = self.writes.run(move |fs| {
            let bytes = batch.bytes();
            // This also notices a folder that vanished, whose open files would still take writes.
            if fs.space(&volumes)?.usable_bytes(purpose) < bytes.len() as u64 {
                return Err(Error::Full);
            }
            let file = file.map_or_else(|| fs.reopen(&file_path(&volumes, name)), Ok)?;
            file.write_at(offset, bytes)?;
            file.flush()?;
            Ok(Tail { file: stays_open.then_some(file), offset: offset + bytes.len() as u64 })
        });
        let tail = append.await?;
        if let Some(unsealed) = self.tails.lock().get_mut(&name) {
            *unsealed = Some(tail);
        }
        Ok(())
    }

    async fn read(&self, name: CopyName, offset: u64, length: usize) -> Result<Vec<u8>> {
        let is_bulk = length >= BULK_READ_BYTES;
        self.client_calls.fetch_add(u64::from(!is_bulk), Ordering::Relaxed);
        let mut buffer = vec![0; length];
        // Copying megabytes, even from memory, would hold up the calling thread's other tasks.
        let cached = self.readers.get(&name).filter(|_| !is_bulk);
        let filled = cached.map_or(0, |file| file.read_cached_at(offset, &mut buffer));
        if filled == length {
            return Ok(buffer);
        }
        let (volumes, readers) = (self.volumes.clone(), self.readers.clone());
        let read = self.reads.run(move |fs| {
            // Looked up again, so that reads which wait for their turn hold no descriptor.
            let file = match readers.get(&name) {
                Some(file) => file,
                None => match fs.open(&file_path(&volumes, name)) {
                    Ok(file) => {
                        readers.insert(name, file.clone());
                        file
                    }
                    // Without its folder the disk has failed, which says nothing about the copy.
                    Err(error) if error.kind() == io::ErrorKind::NotFound => {
                        return fs.space(&volumes).map_err(Error::from).and(Err(Error::Missing));
                    }
                    Err(error) => return Err(error.into()),
                },
            };
            // A descriptor can outlast its mount, so after a failure the file is opened anew.
            let read = file.read_at(offset + filled as u64, &mut buffer[filled..]);
            read.inspect_err(|_| drop(readers.remove(&name)))?;
            Ok(buffer)
        });
        read.await
    }

    async fn read_stored(&self, name: CopyName, offset: u64, length: usize) -> Result<Vec<u8>> {
        let volumes = self.volumes.clone();
        let read =
            self.reads.run(move |fs| match fs.read_stored(&file_path(&volumes, name), offset, length) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    fs.space(&volumes).map_err(Error::from).and(Err(Error::Missing))
                }
                read => Ok(read?),
            });
        read.await
    }

    async fn seal(&self, name: CopyName) -> Result<()> {
        self.tails.lock().remove(&name);
        Ok(())
    }

    async fn delete(&self, name: CopyName) -> Result<()> {
        let tail = self.tails.lock().remove(&name);
        let (volumes, readers) = (self.volumes.clone(), self.readers.clone());
        let delete = self.writes.run(move |fs| {
            // The last close frees the file's blocks, which can take a while, so it happens here.
            drop((tail, readers.remove(&name)));
            match fs.remove(&file_path(&volumes, name)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                outcome => outcome?,
            }
            fs.flush_folder(&volumes)?;
            // A read may have opened it again meanwhile.
            drop(readers.remove(&name));
            Ok(())
        });
        delete.await
    }

    async fn list(&self) -> Result<Vec<CopyFile>> {
        let volumes = self.volumes.clone();
        let entries = self.reads.run(move |fs| Ok(fs.list(&volumes)?)).await?;
        let copies = entries.iter().filter_map(|(name, bytes)| Some((parse_file_name(name)?, *bytes)));
        Ok(copies.map(|(name, bytes)| CopyFile { name, bytes }).collect())
    }

    async fn space(&self) -> Result<Space> {
        let volumes = self.volumes.clone();
        self.reads.run(move |fs| Ok(fs.space(&volumes)?)).await
    }

    async fn stamp(&self, epoch: u64) -> Result<()> {
        self.advance_label(epoch, Level::ONE).await
    }

    async fn levels(&self) -> Result<DiskLevels> {
        let label = self.label.clone();
        // The lock is held while the label is written.
        self.reads.run(move |_| Ok(DiskLevels { label: label.lock().1, process: Level::NEWEST })).await
    }

    async fn raise_level(&self, level: Level) -> Result<()> {
        if level > Level::NEWEST {
            return Err(Error::Unusable(format!(
                "its process doesn't know feature level {level}; upgrade Apus"
            )));
        }
        self.advance_label(0, level).await
    }
}
