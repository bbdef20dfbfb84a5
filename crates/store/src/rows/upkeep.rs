//! What upkeep notes in the catalog. None of it is needed to read an object.

use apus_catalog::Transaction;
use apus_volume::{CopyId, DiskId, Pointer, VolumeId};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{encode, keys};
use crate::{DamagedObject, Timestamp};

/// Keeps other processes from doing the same work.
#[derive(Serialize, Deserialize)]
pub(crate) struct LeaseRow {
    pub holder: [u8; 8],
    pub renewed: Timestamp,
}

/// A copy that its volume's row doesn't list. With this row, the catalog knows every file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Stray {
    /// It is being made, and joins the list only if this row still says so.
    Filling,
    /// It goes once its replacements have been seen. Only its own node may list it again.
    Doomed,
}

/// The damage that is known in a volume.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FlawRow {
    pub copies: Vec<CopyId>,
    /// When the last search ended for what no copy holds intact.
    pub searched: Option<Timestamp>,
    pub losses: Vec<Loss>,
}

impl FlawRow {
    /// Goes with a change to a volume's copies, after which what was thought lost may not be.
    pub fn reset(transaction: &mut Transaction, volume: VolumeId, copies: Vec<CopyId>) {
        match copies.is_empty() {
            true => transaction.delete(keys::flaw(volume)),
            false => transaction.put(keys::flaw(volume), encode(&Self { copies, ..Self::default() })),
        }
    }
}

/// A live record that no copy holds intact.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Loss {
    pub pointer: Pointer,
    /// The row that points at it.
    pub holder: Bytes,
    pub object: DamagedObject,
}

/// Why a disk gets no new copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Departure {
    Draining,
    /// Another disk has its folder, so there is no point in waiting for it.
    Replaced,
}

/// What a data folder held when it was last opened.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct BerthRow {
    pub disk: DiskId,
    pub mount_point: String,
}

/// How far the auditor is with one disk.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum AuditRow {
    After(VolumeId),
    Finished(Timestamp),
}
