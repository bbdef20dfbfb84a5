use std::fs::{self, OpenOptions};
use std::io::{self, IoSliceMut};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::fs::OFlags;
use rustix::io::{Errno, ReadWriteFlags};
use rustix::process::{Resource, getrlimit};

use super::{File, Fs, Job, Lock};
use crate::{ALIGNMENT_BYTES, Space};

/// The operating system's own files.
pub struct RealFs;

/// The disks share one descriptor in this many. Connections take half, and the catalog an eighth.
const DISKS_SHARE: usize = 4;

static LOCKED_FOLDERS: AtomicUsize = AtomicUsize::new(0);

struct FolderLock {
    _folder: fs::File,
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        LOCKED_FOLDERS.fetch_sub(1, Ordering::Relaxed);
    }
}

struct SubfolderLock(fs::File);

impl Drop for SubfolderLock {
    /// Closing isn't enough while a child process that is being started shares the descriptor.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// How many files and sockets this process may have open.
pub fn descriptor_limit() -> usize {
    getrlimit(Resource::Nofile).current.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX)
}

fn with_direct_writes(file: fs::File) -> io::Result<Arc<dyn File>> {
    match rustix::fs::fcntl_setfl(&file, OFlags::DIRECT) {
        // A file system without direct I/O answers EINVAL, and gets buffered writes.
        Ok(()) | Err(Errno::INVAL) => Ok(Arc::new(file)),
        Err(error) => Err(error.into()),
    }
}

fn read_directly(file: &fs::File, offset: u64, length: usize) -> io::Result<Vec<u8>> {
    rustix::fs::fcntl_setfl(file, OFlags::DIRECT)?;
    let lead = (offset % ALIGNMENT_BYTES as u64) as usize;
    let span = (lead + length).next_multiple_of(ALIGNMENT_BYTES);
    let mut buffer = vec![0; span + ALIGNMENT_BYTES];
    let start = buffer.as_ptr().addr().next_multiple_of(ALIGNMENT_BYTES) - buffer.as_ptr().addr();
    let mut filled = 0;
    while filled < lead + length {
        let at = offset - lead as u64 + filled as u64;
        match FileExt::read_at(file, &mut buffer[start + filled..start + span], at) {
            Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(bytes) => filled += bytes,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    buffer.truncate(start + lead + length);
    buffer.drain(..start + lead);
    Ok(buffer)
}

impl Fs for RealFs {
    fn spawn(&self, _: &Path, job: Job) {
        tokio::task::spawn_blocking(job);
    }

    fn descriptors_per_disk(&self) -> usize {
        descriptor_limit() / DISKS_SHARE / LOCKED_FOLDERS.load(Ordering::Relaxed).max(1)
    }

    fn create_folder(&self, path: &Path) -> io::Result<()> {
        let path = std::path::absolute(path)?;
        let missing = path.ancestors().take_while(|folder| !folder.exists()).count();
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
        path.ancestors().skip(1).take(missing).try_for_each(|parent| self.flush_folder(parent))
    }

    fn flush_folder(&self, path: &Path) -> io::Result<()> {
        fs::File::open(path)?.sync_all()
    }

    fn lock_folder(&self, path: &Path) -> io::Result<Lock> {
        let folder = fs::File::open(path)?;
        folder.try_lock()?;
        LOCKED_FOLDERS.fetch_add(1, Ordering::Relaxed);
        Ok(Box::new(FolderLock { _folder: folder }))
    }

    fn lock_subfolder(&self, path: &Path) -> io::Result<Lock> {
        let folder = fs::File::open(path)?;
        folder.try_lock()?;
        Ok(Box::new(SubfolderLock(folder)))
    }

    fn list(&self, path: &Path) -> io::Result<Vec<(String, u64)>> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(path)? {
            let entry = entry?;
            match entry.metadata() {
                Ok(metadata) => entries.push((entry.file_name().to_string_lossy().into(), metadata.len())),
                // It was deleted since the folder was read.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
        Ok(entries)
    }

    fn space(&self, path: &Path) -> io::Result<Space> {
        let usage = rustix::fs::statvfs(path)?;
        Ok(Space {
            capacity_bytes: usage.f_blocks.saturating_mul(usage.f_frsize),
            free_bytes: usage.f_bavail.saturating_mul(usage.f_frsize),
        })
    }

    fn mount_point(&self, path: &Path) -> io::Result<PathBuf> {
        let path = fs::canonicalize(path)?;
        let device = fs::metadata(&path)?.dev();
        let same = path
            .ancestors()
            .take_while(|folder| fs::metadata(folder).is_ok_and(|found| found.dev() == device));
        Ok(same.last().unwrap_or(&path).to_owned())
    }

    fn device(&self, path: &Path) -> io::Result<u64> {
        Ok(fs::metadata(path)?.dev())
    }

    fn create(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        with_direct_writes(OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?)
    }

    fn reopen(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        with_direct_writes(OpenOptions::new().write(true).open(path)?)
    }

    fn open(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        Ok(Arc::new(fs::File::open(path)?))
    }

    fn read_stored(&self, path: &Path, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let file = fs::File::open(path)?;
        match read_directly(&file, offset, length) {
            // There is no direct I/O, or the device's sectors are larger than our alignment.
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => {
                rustix::fs::fcntl_setfl(&file, OFlags::empty())?;
                let mut buffer = vec![0; length];
                file.read_exact_at(&mut buffer, offset).map(|()| buffer)
            }
            outcome => outcome,
        }
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }
}

impl File for fs::File {
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        match self.write_all_at(bytes, offset) {
            // A device with sectors larger than our alignment refuses only once it sees a write.
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => {
                rustix::fs::fcntl_setfl(self, OFlags::empty())?;
                self.write_all_at(bytes, offset)
            }
            outcome => outcome,
        }
    }

    fn flush(&self) -> io::Result<()> {
        self.sync_data()
    }

    fn has_name(&self) -> io::Result<bool> {
        Ok(self.metadata()?.nlink() > 0)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.read_exact_at(buffer, offset)
    }

    fn read_cached_at(&self, offset: u64, buffer: &mut [u8]) -> usize {
        // Any error here shows again in the blocking read that follows.
        rustix::io::preadv2(self, &mut [IoSliceMut::new(buffer)], offset, ReadWriteFlags::NOWAIT).unwrap_or(0)
    }
}
