use std::fmt;

use crate::Epoch;

/// A loss of acknowledged commits: some or all of those after `kept`, up to `reached`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rollback {
    pub kept: Epoch,
    pub reached: Epoch,
}

impl fmt::Display for Rollback {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kept, reached } = self;
        write!(formatter, "the catalog had reached epoch {reached}, but lost commits after epoch {kept}")
    }
}
