//! Records go into volumes on several disks, and come back verified.

mod closing;
mod failed_reads;
mod found;
pub(crate) mod index;
mod open_volume;
mod read;
mod read_shards;
mod scan;
mod spread;
mod summary;
mod write_queue;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use apus_volume::record::Span;
use apus_volume::{CopyName, Pointer, VolumeId};
use bytes::Bytes;
use parking_lot::Mutex;
use quick_cache::sync::Cache;

pub(crate) use self::found::Form;
pub use self::found::FoundFiles;
pub(crate) use self::open_volume::limit_bytes;
pub use self::read::unless_unreadable;
use self::read::{Location, RecordWeigher};
pub(crate) use self::scan::ShardSet;
pub use self::scan::{Scanned, Scanner, ShardFile, Stretch};
pub use self::summary::{VolumeScan, VolumeSummary};
pub use self::write_queue::Placed;
use self::write_queue::WriteQueue;
use crate::memory::Budget;
use crate::rows::{Class, PolicyId};
use crate::{Context, Member};

const LOCATED_VOLUMES_MAX: usize = 32 << 10;
const DECODING_BYTES_MAX: usize = 64 << 20;
const TYPICAL_RECORD_BYTES: u64 = 4096;

pub struct Volumes {
    context: Arc<Context>,
    spread: spread::Spread,
    queues: Mutex<BTreeMap<(PolicyId, Class), WriteQueue>>,
    /// Where each volume's copies last were. A read that fails asks the catalog again.
    locations: Cache<VolumeId, Arc<Location>>,
    /// The data of whole records. Those bytes never change, so no entry is ever stale.
    cache: Cache<Pointer, Bytes, RecordWeigher>,
    /// For the larger entries, which a client that stalls keeps in memory after the cache has let them go.
    cache_memory: Budget,
    /// For the other shards' bytes, from which reads decode theirs.
    decoding_memory: Budget,
    /// Copies in which a read met damage, waiting for repair.
    pub(crate) suspects: Mutex<BTreeSet<CopyName>>,
    /// Reads that ended in an error, which may be the copy's fault, the disk's or the network's.
    failed_reads: Mutex<BTreeMap<CopyName, (Arc<Member>, Span)>>,
}

impl Volumes {
    pub(crate) fn new(context: Arc<Context>) -> Self {
        let cache_bytes = context.settings.cache_bytes;
        Self {
            spread: spread::Spread::default(),
            queues: Mutex::default(),
            locations: Cache::new(LOCATED_VOLUMES_MAX),
            cache: Cache::with_weighter(
                (cache_bytes / TYPICAL_RECORD_BYTES) as usize,
                cache_bytes,
                RecordWeigher,
            ),
            cache_memory: Budget::new(cache_bytes.saturating_mul(2) as usize),
            decoding_memory: Budget::new(DECODING_BYTES_MAX),
            suspects: Mutex::default(),
            failed_reads: Mutex::default(),
            context,
        }
    }

    /// Makes the next read ask the catalog where the volume's copies are.
    pub fn forget_location(&self, volume: VolumeId) {
        self.locations.remove(&volume);
    }
}
