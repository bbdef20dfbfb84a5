use std::time::Duration;

use crate::PolicySettings;

/// The defaults suit any machine; tests shrink them to reach rare paths quickly.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Empty means one policy, named as Swift names its own.
    pub policies: Vec<PolicySettings>,
    /// For the bytes of recently read objects.
    pub cache_bytes: u64,
    /// For uploads on their way to the disks.
    pub upload_memory_bytes: usize,
    /// For large reads and read-ahead. Past it, a download holds one block at a time.
    pub download_memory_bytes: usize,
    /// An upload larger than this is cut into chunks.
    pub chunk_bytes: usize,
    /// A volume closes at this size, or sooner on a small disk.
    pub volume_bytes: u32,
    /// A volume takes no new batch after this long.
    pub volume_age: Duration,
    /// How long a disk may take over one operation before it counts as failed.
    pub disk_timeout: Duration,
    /// How long dead content, and an upload that shows no sign of life, are kept.
    pub grace: Duration,
    /// How long a closed volume waits before it is compacted, and an empty one before it is deleted.
    pub linger: Duration,
    /// How often upkeep looks for work.
    pub upkeep_interval: Duration,
    /// How long a disk may be away before its copies are made again elsewhere.
    pub repair_delay: Duration,
    /// How fast the auditor reads each disk. Zero turns it off.
    pub audit_bytes_per_second: u64,
    /// How often the catalog is written to the data disks, or less often if it is big. Zero turns that off.
    pub snapshot_interval: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            policies: Vec::new(),
            cache_bytes: 64 << 20,
            upload_memory_bytes: 64 << 20,
            download_memory_bytes: 32 << 20,
            chunk_bytes: 1 << 20,
            volume_bytes: 256 << 20,
            volume_age: Duration::from_secs(180),
            disk_timeout: Duration::from_secs(10),
            grace: Duration::from_secs(180),
            linger: Duration::from_secs(15),
            upkeep_interval: Duration::from_secs(5),
            repair_delay: Duration::from_secs(600),
            audit_bytes_per_second: 10 << 20,
            snapshot_interval: Duration::from_secs(900),
        }
    }
}
