//! The keys of the volumes' indexes, and of the counters that sum the volumes up. Each index's key ends in a volume's id.

use apus_volume::{DiskId, VolumeId};
use bytes::Bytes;

use super::keys::key;
use super::{PolicyId, Scheme};

pub const ENTRIES: &[u8] = b"je";
pub const HINTS: &[u8] = b"jg";

pub const OPEN: &[u8] = b"jo";
pub const EMPTY: &[u8] = b"jz";
pub const OFF_POLICY: &[u8] = b"jq";
pub const ON_DISK: &[u8] = b"jv";
pub const WANTED: &[u8] = b"jr";
pub const WASTEFUL: &[u8] = b"jc";
pub const SMALL: &[u8] = b"jt";
pub const IN_FORM: &[u8] = b"jx";
/// Every index that follows from the entries.
pub const INDEXES: [&[u8]; 8] = [OPEN, EMPTY, OFF_POLICY, ON_DISK, WANTED, WASTEFUL, SMALL, IN_FORM];

pub const COUNTERS: &[u8] = b"J";

pub fn entry(volume: VolumeId) -> Bytes {
    key(&[ENTRIES, &volume.0])
}

pub fn hint(volume: VolumeId) -> Bytes {
    key(&[HINTS, &volume.0])
}

pub fn layout() -> Bytes {
    Bytes::from_static(b"jy")
}

pub fn census() -> Bytes {
    Bytes::from_static(b"jn")
}

/// Holds the progress of making the indexes.
pub fn backfill() -> Bytes {
    Bytes::from_static(b"jmvolumes")
}

/// Counts volumes, their lengths and their live bytes.
pub fn total() -> Bytes {
    key(&[COUNTERS, b"t"])
}

/// Counts the same as [`total`], of one disk's files.
pub fn total_on(disk: DiskId) -> Bytes {
    key(&[COUNTERS, b"d", &disk.0])
}

/// Counts the volumes that placement would give the disk, and those of them that are crowded.
pub fn total_wanted_on(disk: DiskId) -> Bytes {
    key(&[COUNTERS, b"r", &disk.0])
}

/// How keys name a policy's volumes that are coded in `scheme`, or else kept as copies.
pub fn form(policy: PolicyId, scheme: Option<Scheme>) -> [u8; 3] {
    scheme.map_or([policy.0, 0, 0], |Scheme { data, parity }| [policy.0, data, parity])
}

/// Counts the lengths, the live bytes and the bytes on disk of the volumes of one [`form`] that hold live records.
pub fn total_in(policy: PolicyId, scheme: Option<Scheme>) -> Bytes {
    key(&[COUNTERS, b"x", &form(policy, scheme)])
}

/// Counts the policy's volumes that hold live records and are worth so many copies, those of them that are
/// coded, and those of these that lack a shard.
pub fn total_with(policy: PolicyId, copies: u8) -> Bytes {
    key(&[COUNTERS, b"p", &[policy.0, copies]])
}
