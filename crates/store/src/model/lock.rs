//! What keeps a version from being destroyed.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lock {
    pub retention: Option<Retention>,
    /// `None` if it was never set, which S3 tells from off.
    pub legal_hold: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retention {
    pub mode: RetentionMode,
    /// In Unix time. It may lie past the last `Timestamp`.
    pub until_millis: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RetentionMode {
    /// A caller with the right to bypass it may shorten it, or destroy the version.
    Governance,
    /// Nobody may.
    Compliance,
}
