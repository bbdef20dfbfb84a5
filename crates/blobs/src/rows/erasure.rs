//! The rows of erasure coding, which came with feature level 2. Their fields never change once released.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Class, CopyRow, PolicyId};
use crate::{Timestamp, first_version_rows};

first_version_rows! {
    at TWO;
    ErasureRules: "the row of the policies' erasure coding",
}

apus_volume::id_type!(
    /// Random for each time that a volume is coded. Shards are combined only with others of the same id.
    CodingId, 8
);

/// How many shards hold a volume's bytes, and how many more hold their parity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Scheme {
    pub data: u8,
    pub parity: u8,
}

/// How a volume is coded, and where its shards are.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coding {
    pub id: CodingId,
    pub scheme: Scheme,
    /// How many of the volume's bytes the shards hold.
    pub length: u64,
    /// One for each index, unless salvage found none or a replaced file was listed again.
    pub shards: Vec<Shard>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// The data shards come first.
    pub index: u8,
    pub file: CopyRow,
}

/// Version 2 of a volume's row. Only a closed volume is coded, and its first byte says so as version 1's does.
#[derive(Serialize, Deserialize)]
pub(super) struct CodedVolume {
    pub is_closed: bool,
    pub since: Timestamp,
    pub policy: PolicyId,
    pub class: Class,
    pub created: Timestamp,
    pub coding: Coding,
}

/// What a policy asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Erasure {
    Off,
    /// The scheme follows the disks and their failure domains.
    Auto,
    Fixed(Scheme),
}

/// A policy without a rule codes nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ErasureRules(pub Vec<ErasureRule>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ErasureRule {
    pub policy: PolicyId,
    pub erasure: Erasure,
    /// How long a volume stays in copies once it has closed.
    pub after: Duration,
    pub author: Author,
}

/// Who chose a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Author {
    Nobody,
    Settings,
    Command,
}

impl Scheme {
    /// One routine commit can replace so many files.
    pub const SHARDS_MAX: u8 = 16;

    /// `None` unless there are at least two of each, and not too many in all.
    pub fn new(data: u8, parity: u8) -> Option<Self> {
        (data >= 2 && parity >= 2 && data.saturating_add(parity) <= Self::SHARDS_MAX)
            .then_some(Self { data, parity })
    }

    pub fn shards(self) -> u8 {
        self.data + self.parity
    }

    /// How many whole copies survive as many losses.
    pub fn copies_worth(self) -> u8 {
        self.parity + 1
    }

    /// The bytes on disk for each byte of a volume.
    pub fn overhead(self) -> f64 {
        f64::from(self.shards()) / f64::from(self.data)
    }
}

impl Coding {
    pub(super) fn is_valid(&self) -> bool {
        Scheme::new(self.scheme.data, self.scheme.parity).is_some()
            && (1..=u32::MAX.into()).contains(&self.length)
            && self.shards.iter().all(|shard| shard.index < self.scheme.shards())
    }
}

impl ErasureRule {
    pub const AFTER_BY_DEFAULT: Duration = Duration::from_hours(1);

    pub fn new(policy: PolicyId, erasure: Erasure) -> Self {
        Self { policy, erasure, after: Self::AFTER_BY_DEFAULT, author: Author::Nobody }
    }
}

impl ErasureRules {
    pub fn get(&self, policy: PolicyId) -> Option<ErasureRule> {
        self.0.iter().copied().find(|rule| rule.policy == policy)
    }

    pub fn set(&mut self, rule: ErasureRule) {
        self.0.retain(|other| other.policy != rule.policy);
        self.0.push(rule);
    }
}

impl fmt::Display for Scheme {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}+{}", self.data, self.parity)
    }
}

impl fmt::Display for Erasure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Off => formatter.write_str("off"),
            Self::Auto => formatter.write_str("auto"),
            Self::Fixed(scheme) => scheme.fmt(formatter),
        }
    }
}

impl FromStr for Erasure {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let fixed = || {
            let (data, parity) = text.split_once('+')?;
            Scheme::new(data.parse().ok()?, parity.parse().ok()?).map(Self::Fixed)
        };
        match text {
            "off" => Ok(Self::Off),
            "auto" => Ok(Self::Auto),
            _ => fixed().ok_or(
                "erasure is off, auto, or data and parity shards such as 4+2: at least 2 of each, and at most 16 in all",
            ),
        }
    }
}
