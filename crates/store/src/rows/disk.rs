use apus_volume::ClusterId;
use serde::{Deserialize, Serialize};

/// Made once, by the first process to open a catalog.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub cluster: ClusterId,
    /// Signs tokens, so that they outlast a restart and work on every proxy.
    pub secret: [u8; 32],
}

/// The failure domains that a disk is in. All empty on a lone node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub region: String,
    pub zone: String,
    /// The address at which the node serves its disks.
    pub node: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct DiskRow {
    pub place: Place,
    /// The folder, as its node last opened it.
    pub path: String,
    pub capacity_bytes: u64,
}
