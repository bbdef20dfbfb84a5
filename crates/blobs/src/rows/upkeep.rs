//! What upkeep notes in the catalog. None of it is needed to read an object.

use std::fmt;

use apus_catalog::Transaction;
use apus_volume::{CopyId, VolumeId};
use serde::{Deserialize, Serialize};

use super::{DamageRow, PutRow, keys};

/// Random for each run of a process.
pub type ProcessId = [u8; 8];

impl DamageRow {
    /// Goes with a change to a volume's copies, after which what was thought lost may not be.
    pub fn reset(transaction: &mut Transaction, volume: VolumeId, copies: Vec<CopyId>) {
        match copies.is_empty() {
            true => transaction.delete(keys::damage(volume)),
            false => transaction.put_row(keys::damage(volume), &Self { copies, ..Self::default() }),
        }
    }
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
