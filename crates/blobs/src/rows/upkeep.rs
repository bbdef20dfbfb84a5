//! What upkeep notes in the catalog. None of it is needed to read an object.

use std::fmt;

use apus_catalog::Transaction;
use apus_volume::{CopyId, Pointer, VolumeId};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{encode, keys};
use crate::Timestamp;

/// Random for each run of a process.
pub type ProcessId = [u8; 8];

/// Keeps other processes from doing the same work.
#[derive(Serialize, Deserialize)]
pub struct LeaseRow {
    pub holder: ProcessId,
    pub renewed: Timestamp,
}

/// A copy that its volume's row doesn't list. With this row, the catalog knows every file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stray {
    /// It is being made, and joins the list only if this row still says so.
    Filling,
    /// It goes once its replacements have been seen. Only its own node may list it again.
    Doomed,
}

/// The damage that is known in a volume.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DamageRow {
    pub copies: Vec<CopyId>,
    /// When the last search ended for what no copy holds intact.
    pub searched: Option<Timestamp>,
    pub losses: Vec<Loss>,
}

impl DamageRow {
    /// Goes with a change to a volume's copies, after which what was thought lost may not be.
    pub fn reset(transaction: &mut Transaction, volume: VolumeId, copies: Vec<CopyId>) {
        match copies.is_empty() {
            true => transaction.delete(keys::damage(volume)),
            false => transaction.put(keys::damage(volume), encode(&Self { copies, ..Self::default() })),
        }
    }
}

/// A live record that no copy holds intact.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loss {
    pub pointer: Pointer,
    /// The row that points at it.
    pub row_key: Bytes,
    pub object: DamagedObject,
}

/// How far the auditor is with one disk.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum AuditRow {
    After(VolumeId),
    Finished(Timestamp),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct DamagedObject {
    /// Empty, as is `container`, for bytes that no object owns, such as an unfinished upload's.
    pub account: String,
    pub container: String,
    pub name: String,
}

impl fmt::Display for DamagedObject {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { account, container, name } = self;
        if account.is_empty() {
            name.fmt(formatter)
        } else {
            write!(formatter, "{account}/{container}/{name}")
        }
    }
}
