use apus_catalog::Transaction;
use apus_volume::{CopyId, CopyName, DiskId, Pointer, VolumeId};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{PolicyId, codec, keys};
use crate::Timestamp;

/// How the row of an open volume starts.
const OPEN: Bytes = {
    const BYTES: &[u8] = &[codec::VERSION, 0];
    Bytes::from_static(BYTES)
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VolumeRow {
    pub state: VolumeState,
    pub policy: PolicyId,
    pub class: Class,
    pub created: Timestamp,
    pub copies: Vec<CopyRow>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum VolumeState {
    Open,
    /// No commit can add a pointer into it, so its length is final and its live bytes only fall.
    Closed {
        since: Timestamp,
    },
}

/// Records of different classes go to different volumes, so neither delays nor fragments the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Class {
    Small,
    Large,
    /// Records that compaction moved. They have outlived their neighbours, and tend to stay.
    Compacted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CopyRow {
    pub disk: DiskId,
    pub id: CopyId,
}

impl CopyRow {
    pub fn name(self, volume: VolumeId) -> CopyName {
        CopyName { volume, copy: self.id }
    }
}

/// Goes with every write that adds a pointer: the volume must still be open.
pub fn claim_record(transaction: &mut Transaction, pointer: Pointer) {
    transaction.check_starts_with(keys::volume(pointer.volume), OPEN);
    transaction.add(keys::volume_usage(pointer.volume), [pointer.stored_bytes() as i64, 1, 0]);
    transaction.raise(keys::volume_length(pointer.volume), pointer.end() as i64);
}

/// Goes with every write that removes a pointer.
pub fn release_record(transaction: &mut Transaction, pointer: Pointer) {
    transaction.add(keys::volume_usage(pointer.volume), [-(pointer.stored_bytes() as i64), -1, 0]);
}
