use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use crate::Epoch;
use crate::embedded::layout;

pub const FILE_NAME: &str = "witness";

/// A file that holds the last acknowledged epoch, so that a log or a journal which lost its end is noticed.
///
/// It is written after each flush and seldom flushed itself: it may lag, but never leads. Its lock keeps
/// other processes out of the folder.
pub struct Witness(File);

impl Witness {
    pub fn lock(dir: &Path) -> io::Result<Self> {
        let unusable =
            |error: io::Error| io::Error::other(format!("can't write to {}: {error}", dir.display()));
        std::fs::create_dir_all(dir).map_err(unusable)?;
        let file =
            File::options().read(true).write(true).create(true).truncate(false).open(dir.join(FILE_NAME));
        let file = file.map_err(unusable)?;
        match file.try_lock() {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::Error(error)) => Err(unusable(error)),
            Err(TryLockError::WouldBlock) => Err(io::Error::new(
                io::ErrorKind::WouldBlock,
                format!(
                    "{} is in use by another process; stop that one, or choose another folder",
                    dir.display()
                ),
            )),
        }
    }

    /// Zero if the file is missing or damaged.
    pub fn read(dir: &Path) -> io::Result<Epoch> {
        let mut bytes = [0; 16];
        match File::open(dir.join(FILE_NAME)).and_then(|file| file.read_exact_at(&mut bytes, 0)) {
            Err(error) if !matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::UnexpectedEof) => {
                Err(error)
            }
            _ => Ok(layout::decode_witness(&bytes)),
        }
    }

    /// Files that were removed still take writes and flushes, and keep nothing.
    pub fn require_in_place(&self) -> io::Result<()> {
        match self.0.metadata()?.nlink() {
            0 => Err(io::Error::new(io::ErrorKind::NotFound, "its folder was removed")),
            _ => Ok(()),
        }
    }

    /// Also notices a disk that was unmounted, or mounted over the folder.
    pub fn require_at(&self, dir: &Path) -> io::Result<()> {
        self.require_in_place()?;
        let (held, found) = (self.0.metadata()?, dir.join(FILE_NAME).metadata()?);
        let is_same = (held.dev(), held.ino()) == (found.dev(), found.ino());
        if is_same { Ok(()) } else { Err(io::Error::other("another folder has taken its place")) }
    }

    pub fn record(&self, epoch: Epoch, flush: bool) -> io::Result<()> {
        self.require_in_place()?;
        let written = self.0.write_all_at(&layout::encode_witness(epoch), 0);
        match written.and_then(|()| if flush { self.0.sync_data() } else { Ok(()) }) {
            // Some file systems need room even to overwrite, and deletes must go on.
            Err(error) if error.kind() == io::ErrorKind::StorageFull => Ok(()),
            outcome => outcome,
        }
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        let _ = self.0.sync_data();
        // Closing isn't enough while a child process that is being started shares the descriptor.
        let _ = self.0.unlock();
    }
}
