//! What upkeep notes in the catalog. None of it is needed to read an object.

use std::fmt;

use apus_catalog::{Level, Transaction};
use apus_volume::{CopyId, VolumeId};
use serde::{Deserialize, Serialize};

use super::{DamageRow, Encoded, PutRow, Row, keys, parse, v1, v2};

/// Random for each run of a process.
pub type ProcessId = [u8; 8];

/// A copy that its volume's row doesn't list. With this row, the catalog knows every file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stray {
    /// It is being made, and joins the list only if this row still says so.
    Filling,
    /// It goes once its replacements have been seen. Only its own node may list it again.
    Doomed,
    /// Doomed, as its volume was deleted. Its replacements are these volumes, which took records from it.
    Emptied(Vec<VolumeId>),
}

impl Row for Stray {
    const NAME: &'static str = "a stray copy's row";
    const LEVELS: &'static [Level] = &[Level::ONE, Level::TWO];

    fn encode(&self) -> Encoded {
        match self {
            Self::Filling => Encoded::new::<Self>(1, &v1::Stray::Filling),
            Self::Doomed => Encoded::new::<Self>(1, &v1::Stray::Doomed),
            Self::Emptied(all) => Encoded::new::<Self>(2, &v2::EmptiedStray { successors: all.clone() }),
        }
    }

    fn decode(version: u8, fields: &[u8]) -> Option<Self> {
        match version {
            1 => parse(fields).map(|stray| match stray {
                v1::Stray::Filling => Self::Filling,
                v1::Stray::Doomed => Self::Doomed,
            }),
            _ => parse(fields).map(|v2::EmptiedStray { successors }| Self::Emptied(successors)),
        }
    }
}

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
