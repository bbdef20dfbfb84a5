//! The rows that came with feature level 2. Like those of `v1.rs`, they never change once released.

use std::collections::BTreeMap;

use apus_volume::{DiskId, Pointer, VolumeId};
use serde::{Deserialize, Serialize};

use super::{DiskRow, PolicyId, Scheme};
use crate::{Timestamp, first_version_rows};

first_version_rows! {
    at TWO;
    IndexEntry: "a volume's entry in the indexes",
    Mark: "a row of an index",
    Hint: "a hint",
    Layout: "the layout",
    Absences: "the list of lost disks",
    RepairRate: "the limit on repair",
    CensusRow: "the census's row",
}

/// What the indexes and counters now say of one volume, so that its next change can take that back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IndexEntry {
    pub stage: Stage,
    pub policy: PolicyId,
    /// The disk of each of its files.
    pub disks: Vec<DiskId>,
    /// How many whole copies would survive as many losses as its files do.
    pub copies: u8,
    /// Whether its policy asks for another number.
    pub is_off_policy: bool,
    /// These three are as they were last counted, and zero while it is open.
    pub length: u64,
    pub live_bytes: u64,
    pub garbage_percent: u8,
    /// The disks that placement would choose, and that have none of its files.
    pub wanted_on: Vec<DiskId>,
    /// Whether its files share a region, zone or node that they needn't.
    pub is_crowded: bool,
    /// Every volume to which one of its records was moved. `None` if those aren't all known.
    pub successors: Option<Vec<VolumeId>>,
    /// Set if its files are shards.
    pub scheme: Option<Scheme>,
    /// The length of each file, and when it closed. Both are zero while it is open.
    pub file_bytes: u64,
    pub closed: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    Open,
    /// Closed, with live records.
    Holding,
    /// Closed, with none.
    Empty,
}

/// The value of a row whose key says everything.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Mark;

/// Says that a volume's counts have changed. It is random, so that a check notices a later one.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Hint(pub [u8; 4]);

/// The disks by which the indexes judge where a volume belongs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout(pub Vec<(DiskId, DiskRow)>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CensusRow {
    /// Each policy's number of copies, when the census last looked.
    pub copies: Vec<u8>,
    pub pass: Pass,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Pass {
    UnderWay {
        after: Option<VolumeId>,
        /// Set if the layout or a policy has changed since it began.
        is_outdated: bool,
    },
    Finished {
        at: Timestamp,
        volumes: u64,
    },
}

/// The disks that are lost or released, and haven't come back.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Absences(pub BTreeMap<DiskId, Absence>);

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Absence {
    pub since: Timestamp,
    /// Whether an operator has taken the brakes off its repair.
    pub is_released: bool,
}

/// The bytes that each node may copy in a second. Zero sets no limit.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct RepairRate(pub u64);

/// Version 2 of a chunk's row.
#[derive(Serialize, Deserialize)]
pub struct Extent {
    pub first: u64,
    pub pointers: Vec<Pointer>,
}

/// Version 2 of a stray's row.
#[derive(Serialize, Deserialize)]
pub struct EmptiedStray {
    pub successors: Vec<VolumeId>,
}
