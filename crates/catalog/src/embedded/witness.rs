use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use super::layout;
use crate::{Epoch, Error, Result};

/// A file that holds the last flushed epoch, so that a journal which lost its end is noticed.
///
/// It is written after each flush and isn't flushed itself: it may lag the journal, but never leads
/// it. Its lock keeps other processes out of the folder.
pub struct Witness(File);

impl Witness {
    pub fn lock(dir: &Path) -> Result<Self> {
        let unusable =
            |error: io::Error| Error::Unusable(format!("can't write to {}: {error}", dir.display()));
        std::fs::create_dir_all(dir).map_err(unusable)?;
        let file =
            File::options().read(true).write(true).create(true).truncate(false).open(dir.join("witness"));
        let file = file.map_err(unusable)?;
        match file.try_lock() {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::Error(error)) => Err(unusable(error)),
            Err(TryLockError::WouldBlock) => Err(Error::Unusable(format!(
                "{} is in use by another process; stop that one, or choose another folder",
                dir.display()
            ))),
        }
    }

    /// Zero if the file is new or damaged.
    pub fn epoch(&self) -> Epoch {
        let mut bytes = [0; 16];
        match self.0.read_exact_at(&mut bytes, 0).map(|()| layout::decode(&bytes)) {
            Ok(Ok([epoch, inverse])) if epoch == !inverse => epoch,
            _ => 0,
        }
    }

    /// Files that were removed still take writes and flushes, and keep nothing.
    pub fn require_in_place(&self) -> io::Result<()> {
        match self.0.metadata()?.nlink() {
            0 => Err(io::Error::new(io::ErrorKind::NotFound, "its folder was removed")),
            _ => Ok(()),
        }
    }

    pub fn record(&self, epoch: Epoch) {
        if let Err(error) = self.0.write_all_at(&layout::encode([epoch, !epoch]), 0) {
            tracing::warn!("can't write the catalog's witness file: {error}");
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
