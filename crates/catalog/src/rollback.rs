use std::fmt;

use crate::Epoch;

/// A loss of acknowledged commits: some or all of those after `kept`, up to `reached`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Rollback {
    pub kept: Epoch,
    pub reached: Epoch,
}

impl Rollback {
    /// Covers this loss and an earlier one.
    pub(crate) fn and(self, earlier: Option<Self>) -> Self {
        let earlier = earlier.unwrap_or(self);
        Self { kept: self.kept.min(earlier.kept), reached: self.reached.max(earlier.reached) }
    }
}

impl fmt::Display for Rollback {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kept, reached } = self;
        write!(formatter, "the catalog had reached epoch {reached}, but lost commits after epoch {kept}")
    }
}
