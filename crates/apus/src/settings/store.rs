//! The settings of the store that an operator has reason to change.

use std::time::Duration;

use apus_store::PolicySettings;
use bytesize::ByteSize;
use serde::Deserialize;

/// A read needs a volume to linger only from its lookup to its first bytes.
const LINGERS_PER_GRACE: u32 = 12;

#[derive(Clone, Debug, Deserialize)]
#[serde(default)]
pub struct StoreSettings {
    /// For the bytes of recently read objects.
    pub cache_size: ByteSize,
    /// For uploads on their way to the disks.
    pub upload_memory: ByteSize,
    /// For large reads and read-ahead.
    pub download_memory: ByteSize,
    /// How long a disk may take over one operation before it counts as failed.
    #[serde(with = "humantime_serde")]
    pub disk_timeout: Duration,
    /// How much of each disk the auditor reads in a second.
    pub audit_rate: ByteSize,
    /// How often upkeep looks for work.
    #[serde(with = "humantime_serde")]
    pub upkeep_interval: Duration,
    /// How long the bytes of a deleted large object outlast a download that shows no sign of life.
    #[serde(with = "humantime_serde")]
    pub grace: Duration,
    /// How often the catalog is written to the data disks.
    #[serde(with = "humantime_serde")]
    pub snapshot_interval: Duration,
}

impl Default for StoreSettings {
    fn default() -> Self {
        let (defaults, shares) = (apus_store::Settings::default(), super::machine::shares());
        StoreSettings {
            cache_size: ByteSize(shares * defaults.cache_bytes),
            upload_memory: ByteSize(shares * defaults.upload_memory_bytes as u64),
            download_memory: ByteSize(shares * defaults.download_memory_bytes as u64),
            disk_timeout: defaults.disk_timeout,
            audit_rate: ByteSize(defaults.audit_bytes_per_second),
            upkeep_interval: defaults.upkeep_interval,
            grace: defaults.grace,
            snapshot_interval: defaults.snapshot_interval,
        }
    }
}

impl StoreSettings {
    pub(crate) fn with_policies(&self, policies: &[PolicySettings]) -> apus_store::Settings {
        let memory = |size: ByteSize| usize::try_from(size.0).unwrap_or(usize::MAX);
        apus_store::Settings {
            policies: policies.to_vec(),
            cache_bytes: self.cache_size.0,
            upload_memory_bytes: memory(self.upload_memory),
            download_memory_bytes: memory(self.download_memory),
            disk_timeout: self.disk_timeout,
            audit_bytes_per_second: self.audit_rate.0,
            upkeep_interval: self.upkeep_interval,
            grace: self.grace,
            snapshot_interval: self.snapshot_interval,
            linger: self.grace / LINGERS_PER_GRACE,
            ..apus_store::Settings::default()
        }
    }
}
