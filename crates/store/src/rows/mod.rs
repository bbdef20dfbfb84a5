//! How whatever has a name is spelt in the catalog and in records' descriptors. docs/format.md has the layouts.

mod account;
mod container;
mod control;
mod descriptor;
pub(crate) mod feed;
mod key;
pub(crate) mod keys;
mod leftovers;

mod lifecycle;
mod lock;
mod moving;
mod object;
mod part_list;
mod ring;
mod sealed;
mod sharing;
#[cfg(test)]
mod tests;
mod upload;
mod user;
mod v1;
mod v2;
mod v3;

pub(crate) use apus_blobs::rows::{
    chunk_descriptor, claim_record, decode, departures, get, get_raw, get_with_bytes, put_chunk,
    release_record,
};

pub use self::container::BINDING_PREFIX;
pub(crate) use self::control::{ControlRow, count_control_change};
pub(crate) use self::descriptor::{Descriptor, Publication, Role};
pub(crate) use self::key::Key;
pub(crate) use self::lifecycle::LifecycleRow;
pub(crate) use self::lock::has_lock_container;
pub(crate) use self::moving::MoveRow;
pub(crate) use self::part_list::{PartList, PartSpan};
pub(crate) use self::ring::{
    ClearRow, RingEntry, RingRow, SealedRing, ServiceKeyRow, SigningSecretRow, Stage,
};
pub(crate) use self::sealed::{BLANK_ETAG, ENVELOPE_OVERHEAD_BYTES, SealedFields, SealedRow};
pub(crate) use self::user::{DirectoryJournal, UserMark, UserRow};
pub(crate) use self::v1::{ExpiryRow, Leftovers, PartsCursor, SnapshotPage, SnapshotRow, UsersRevisionRow};
