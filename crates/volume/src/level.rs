use std::fmt;

use serde::{Deserialize, Serialize};

/// A feature level: which formats a store may hold. It is the catalog's format and each label's version, so
/// a release that doesn't know a level refuses both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "u8", try_from = "u8")]
pub struct Level(u8);

impl Level {
    /// What the first release reads.
    pub const ONE: Self = Self(1);
    pub const TWO: Self = Self(2);
    /// The highest that this build knows, and the one at which a new store starts.
    pub const NEWEST: Self = Self::TWO;

    /// `None` unless this build knows a level with that number.
    pub fn known(number: impl TryInto<u8>) -> Option<Self> {
        Self::try_from(number.try_into().ok()?).ok().filter(|&level| level <= Self::NEWEST)
    }

    pub const fn number(self) -> u8 {
        self.0
    }
}

impl Default for Level {
    fn default() -> Self {
        Self::ONE
    }
}

impl From<Level> for u8 {
    fn from(level: Level) -> Self {
        level.number()
    }
}

/// Takes the levels of later releases too, which other processes may run.
impl TryFrom<u8> for Level {
    type Error = &'static str;

    fn try_from(number: u8) -> Result<Self, Self::Error> {
        if number == 0 { Err("levels start at 1") } else { Ok(Self(number)) }
    }
}

impl fmt::Display for Level {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number().fmt(formatter)
    }
}
