use apus_meter::Counter;

/// What erasure coding has done in this process, for metrics.
#[derive(Default)]
pub struct CodingActivity {
    /// Volumes that were written again in another form, and their lengths.
    pub recoded_volumes: Counter,
    pub recoded_bytes: Counter,
    /// All that this wrote to disks, whether or not it was kept.
    pub written_bytes: Counter,
    pub failed_read_backs: Counter,
    /// Reads that had to decode their bytes from other shards.
    pub degraded_reads: Counter,
}
