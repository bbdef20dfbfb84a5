use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{Batch, CopyId, DiskId, Error, Level, Result, VolumeId};

/// Only upkeep reads this much at once.
pub const BULK_READ_BYTES: usize = 2 << 20;

/// One copy of one volume.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CopyName {
    pub volume: VolumeId,
    pub copy: CopyId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CopyFile {
    pub name: CopyName,
    pub bytes: u64,
}

/// Whom a write serves, which decides how far into the disk's reserve it may go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Purpose {
    Client,
    /// Compaction has to write before it can free anything.
    Compaction,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Space {
    pub capacity_bytes: u64,
    pub free_bytes: u64,
}

impl Space {
    /// The room for writes of `purpose`. What even compaction leaves is for the catalog.
    pub fn usable_bytes(self, purpose: Purpose) -> u64 {
        let reserve_bytes = (self.capacity_bytes / 8).min(2 << 30);
        self.free_bytes.saturating_sub(match purpose {
            Purpose::Client => reserve_bytes,
            Purpose::Compaction => reserve_bytes / 2,
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DiskLevels {
    /// No file on the disk needs a higher level than its label has.
    pub label: Level,
    /// The highest that the process which holds the disk knows.
    pub process: Level,
}

/// A place for copies of volumes, on this machine or another. No method blocks the calling thread,
/// and none times out by itself.
#[async_trait]
pub trait Disk: Send + Sync + 'static {
    fn id(&self) -> DiskId;

    /// False while the disk's node is known not to answer, so that nobody waits to find that out.
    fn is_reachable(&self) -> bool {
        true
    }

    /// Grows with the reads and appends that look like clients', so that upkeep can make way for them.
    fn client_calls(&self) -> u64 {
        0
    }

    /// The same for this process's disks that share a file system. Unknown for a disk of another.
    fn device(&self) -> Option<u64> {
        None
    }

    /// Makes an empty copy, durably. It fails if the copy exists: a volume is never reopened.
    async fn create(&self, name: CopyName) -> Result<()>;

    /// Writes and flushes `batch` at the end of an unsealed copy, which `offset` must be. After
    /// a failure the copy takes no more appends, because a flush that failed can't be retried.
    async fn append(&self, name: CopyName, offset: u64, batch: Batch, purpose: Purpose) -> Result<()>;

    /// Exactly `length` bytes, unverified.
    async fn read(&self, name: CopyName, offset: u64, length: usize) -> Result<Vec<u8>>;

    /// As [`Disk::read`], but from the device and not the page cache, if the disk is this process's own.
    async fn read_stored(&self, name: CopyName, offset: u64, length: usize) -> Result<Vec<u8>> {
        self.read(name, offset, length).await
    }

    /// Ends a copy's appends.
    async fn seal(&self, name: CopyName) -> Result<()>;

    /// Removes a copy, durably. One that is already gone is no error.
    async fn delete(&self, name: CopyName) -> Result<()>;

    async fn list(&self) -> Result<Vec<CopyFile>>;

    async fn space(&self) -> Result<Space>;

    /// Notes on the disk, durably, that the catalog has reached `epoch`. The note never goes back.
    async fn stamp(&self, epoch: u64) -> Result<()>;

    async fn levels(&self) -> Result<DiskLevels> {
        Ok(DiskLevels::default())
    }

    /// Gives the label at least this level, durably, so that releases which don't know it refuse the disk.
    async fn raise_level(&self, level: Level) -> Result<()> {
        match level {
            Level::ONE => Ok(()),
            _ => Err(Error::Unusable(format!("the disk can't hold feature level {level}"))),
        }
    }
}
