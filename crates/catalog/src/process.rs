use serde::{Deserialize, Serialize};

use crate::Level;

/// A process that is connected to a catalog.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Process {
    /// What it calls itself, or else where its connection comes from.
    pub name: String,
    /// The first release doesn't tell.
    pub version: Option<String>,
    /// The highest that it knows.
    pub level: Level,
}
