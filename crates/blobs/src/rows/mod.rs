//! How disks, volumes, contents and upkeep are spelt in the catalog. docs/format.md has the layouts.

mod chunk;
mod codec;
mod content;
mod disk;
mod erasure;
pub mod index_keys;
pub mod keys;
mod pages;
mod policy;
mod references;
mod upkeep;
mod v1;
mod v2;
mod volume;

pub use self::chunk::{Chunk, ChunkRow, put_chunk};
pub(crate) use self::chunk::{EXTENT_CHUNKS_MAX, extent_key, fold_chunks, later_windows, release_chunks};
pub use self::codec::{Encoded, PutRow, Row, decode, get, get_raw, get_with_bytes, parse};
pub use self::content::{ContentId, ContentState, chunk_descriptor};
pub use self::disk::{FailureDomain, departures, describe_disk};
pub use self::erasure::{Author, Coding, CodingId, Erasure, ErasureRule, ErasureRules, Scheme, Shard};
pub use self::pages::Pages;
pub use self::policy::{Policy, PolicyId};
pub use self::references::References;
pub use self::upkeep::{DamagedObject, ProcessId, Stray};
pub use self::v1::{
    AuditRow, Class, ClusterRow, ContentRow, CopyRow, DamageRow, DataFolderRow, Departure, DiskRow,
    Heartbeat, LeaseRow, Loss, UnknownFiles, VolumeState,
};
pub use self::v2::{Absence, Absences, CensusRow, Hint, IndexEntry, Layout, Mark, Pass, RepairRate, Stage};
pub use self::volume::{VolumeRow, claim_record, release_record};
