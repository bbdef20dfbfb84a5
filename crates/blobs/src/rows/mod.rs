//! How disks, volumes, contents and upkeep are spelt in the catalog. docs/format.md has the layouts.

mod codec;
mod content;
mod disk;
pub mod keys;
mod pages;
mod policy;
mod upkeep;
mod volume;

pub use self::codec::{decode, encode, get, get_raw};
pub use self::content::{ContentId, ContentRow, ContentState, chunk_descriptor, put_chunk};
pub use self::disk::{
    ClusterRow, DataFolderRow, Departure, DiskRow, FailureDomain, departures, describe_disk,
};
pub use self::pages::Pages;
pub use self::policy::{Policy, PolicyId};
pub use self::upkeep::{AuditRow, DamageRow, DamagedObject, LeaseRow, Loss, ProcessId, Stray};
pub use self::volume::{Class, CopyRow, VolumeRow, VolumeState, claim_record, release_record};
