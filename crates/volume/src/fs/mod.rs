//! What a local disk asks of the operating system.

mod real;
#[cfg(feature = "simulation")]
pub mod simulated;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::real::{RealFs, descriptor_limit};
use crate::Space;

/// Work that may wait for a device.
pub type Job = Box<dyn FnOnce() + Send>;

/// Holds a lock until it is dropped.
pub type Lock = Box<dyn Send + Sync>;

/// Every method but [`Fs::spawn`] and [`Fs::descriptors_per_disk`] may block, and so is called only from a [`Job`].
pub trait Fs: Send + Sync + 'static {
    /// Runs `job`, which works in `folder`, where it holds up no async task.
    fn spawn(&self, folder: &Path, job: Job);

    /// How many files each of the folders that this process has locked may have open.
    fn descriptors_per_disk(&self) -> usize;

    /// Makes a folder and those above it, durably.
    fn create_folder(&self, path: &Path) -> io::Result<()>;

    /// Makes the folder's list of names durable.
    fn flush_folder(&self, path: &Path) -> io::Result<()>;

    /// Fails with `WouldBlock` if another process holds the folder.
    fn lock_folder(&self, path: &Path) -> io::Result<Lock>;

    /// As [`Fs::lock_folder`], for a folder that isn't a disk and takes no share of the descriptors.
    fn lock_subfolder(&self, path: &Path) -> io::Result<Lock> {
        self.lock_folder(path)
    }

    /// The name and size of each entry.
    fn list(&self, path: &Path) -> io::Result<Vec<(String, u64)>>;

    fn space(&self, path: &Path) -> io::Result<Space>;

    /// Where the file system that holds `path` is mounted.
    fn mount_point(&self, path: &Path) -> io::Result<PathBuf>;

    /// A number that the folders of one file system share, wherever it is mounted.
    fn device(&self, path: &Path) -> io::Result<u64>;

    /// Makes a new file, for writes of aligned batches. It fails if the file exists.
    fn create(&self, path: &Path) -> io::Result<Arc<dyn File>>;

    /// Opens a file that [`Fs::create`] made, for more such writes.
    fn reopen(&self, path: &Path) -> io::Result<Arc<dyn File>>;

    /// Opens a file for reading.
    fn open(&self, path: &Path) -> io::Result<Arc<dyn File>>;

    /// Exactly `length` bytes of a file as its device holds them, whatever the page cache has.
    fn read_stored(&self, path: &Path, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut buffer = vec![0; length];
        self.open(path)?.read_at(offset, &mut buffer)?;
        Ok(buffer)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    fn remove(&self, path: &Path) -> io::Result<()>;
}

pub trait File: Send + Sync {
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;

    /// Makes the file's bytes and length durable.
    fn flush(&self) -> io::Result<()>;

    /// False once the file is removed. It then still takes writes and flushes, and keeps nothing.
    fn has_name(&self) -> io::Result<bool>;

    /// Fills `buffer`, or fails with `UnexpectedEof`.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;

    /// Fills as much of the start of `buffer` as memory already holds. It never blocks.
    fn read_cached_at(&self, offset: u64, buffer: &mut [u8]) -> usize;
}
