//! The heads of frames. Postcard numbers variants by position, so new ones go last.

use apus_volume::{CopyName, DiskId, Error, Label, Level, Purpose};
use serde::{Deserialize, Serialize};

/// The most copies in one page of a listing.
pub const LISTED_MAX: usize = 32 << 10;
/// A request that moves more than this travels apart from those that move less.
const SMALL_BYTES_MAX: usize = 256 << 10;
const MESSAGE_CHARACTERS_MAX: usize = 500;

/// Whom a process's requests serve. A storage node keeps memory for each, so neither starves the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traffic {
    Clients,
    Upkeep,
}

/// Each lane is a connection of its own, so a large transfer is never in a small one's way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// Small reads, and whatever else is quick.
    Quick,
    LargeReads,
    SmallWrites,
    LargeWrites,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Request {
    pub id: u64,
    pub disk: DiskId,
    pub operation: Operation,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Operation {
    Create {
        name: CopyName,
    },
    /// The payload is the batch.
    Append {
        name: CopyName,
        offset: u64,
        purpose: Purpose,
    },
    /// The reply's payload is the bytes.
    Read {
        name: CopyName,
        offset: u64,
        length: u32,
    },
    Seal {
        name: CopyName,
    },
    Delete {
        name: CopyName,
    },
    /// The reply's payload is a page of copies, in order.
    List {
        after: Option<CopyName>,
    },
    /// The reply's payload is the disk's space.
    Space,
    Stamp {
        epoch: u64,
    },
    /// As `OffersUpTo` level 1.
    Offers,
    /// The reply's payload is the disk's levels.
    Levels,
    RaiseLevel {
        level: Level,
    },
    /// Names no disk. The reply's payload is the node's offers, unless a disk has a higher level.
    OffersUpTo {
        level: Level,
    },
}

/// A disk as its node describes it, for salvage, which has no catalog to ask.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offer {
    pub label: Label,
    pub path: String,
    pub region: String,
    pub zone: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Reply {
    pub id: u64,
    pub outcome: Result<(), Failure>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Failure {
    Full,
    Missing,
    Failed(String),
    Unusable(String),
}

impl Traffic {
    pub(crate) const ALL: [Self; 2] = [Self::Clients, Self::Upkeep];
}

impl Lane {
    pub const ALL: [Self; 4] = [Self::Quick, Self::LargeReads, Self::SmallWrites, Self::LargeWrites];
}

impl Operation {
    /// The level from which nodes know it. An earlier node would hang up on all who share the connection.
    pub fn level(self) -> Level {
        match self {
            Self::Levels | Self::RaiseLevel { .. } | Self::OffersUpTo { .. } => Level::TWO,
            _ => Level::ONE,
        }
    }

    pub fn lane(self, payload_bytes: usize) -> Lane {
        match self {
            Self::Read { .. } | Self::List { .. } if self.reply_bytes() > SMALL_BYTES_MAX => Lane::LargeReads,
            Self::Read { .. } | Self::List { .. } | Self::Seal { .. } | Self::Space | Self::Levels => {
                Lane::Quick
            }
            _ if payload_bytes > SMALL_BYTES_MAX => Lane::LargeWrites,
            _ => Lane::SmallWrites,
        }
    }

    /// The most that the reply's payload takes, unless that is only a few bytes.
    pub fn reply_bytes(self) -> usize {
        match self {
            Self::Read { length, .. } => length as usize,
            Self::List { .. } => LISTED_MAX * size_of::<apus_volume::CopyFile>(),
            _ => 0,
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let shortened = |message: String| message.chars().take(MESSAGE_CHARACTERS_MAX).collect();
        match error {
            Error::Full => Self::Full,
            Error::Missing => Self::Missing,
            Error::Failed(message) => Self::Failed(shortened(message)),
            Error::Unusable(message) => Self::Unusable(shortened(message)),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Full => Self::Full,
            Failure::Missing => Self::Missing,
            Failure::Failed(message) => Self::Failed(message),
            Failure::Unusable(message) => Self::Unusable(message),
        }
    }
}
