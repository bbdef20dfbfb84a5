//! Version 1 of each row. Nothing here may change: a new field or variant belongs to a new version.
//!
//! A type that has had no other version serves as the row itself. The types that come from outside this
//! module are ids, or part of the released API, and so are fixed as well.

use std::borrow::Cow;

use apus_catalog::Epoch;
use apus_volume::{ClusterId, CopyId, DiskId, Pointer, VolumeId};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{ContentId, DamagedObject, FailureDomain, Policy, PolicyId, ProcessId};
use crate::{Timestamp, first_version_rows};

first_version_rows! {
    ClusterRow: "the cluster's row",
    Vec<Policy>: "the row of storage policies",
    DiskRow: "a disk's row",
    DataFolderRow: "a data folder's row",
    Departure: "a disk's departure",
    Heartbeat: "a heartbeat",
    ContentRow: "a content's row",
    ChunkDescriptor: "a chunk's descriptor",
    LeaseRow: "a lease",
    DamageRow: "a volume's list of damage",
    AuditRow: "the auditor's row",
    UnknownFiles: "a disk's count of unknown files",
}

/// Made once, by the first process to open a catalog.
#[derive(Clone, Serialize, Deserialize)]
pub struct ClusterRow {
    pub cluster: ClusterId,
    /// Signs tokens, so that they outlast a restart and work on every proxy.
    pub secret: [u8; 32],
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DiskRow {
    pub place: FailureDomain,
    /// The folder, as its node last opened it.
    pub path: String,
    pub capacity_bytes: u64,
}

/// What a data folder held when it was last opened.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DataFolderRow {
    pub disk: DiskId,
    pub mount_point: String,
}

/// Why a disk gets no new copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Departure {
    Draining,
    /// Another disk has its folder, so there is no point in waiting for it.
    Replaced,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Heartbeat {
    /// Readers only look for a change, so clocks needn't agree.
    pub at: Timestamp,
    pub count: u64,
    pub disks: Vec<DiskId>,
}

#[derive(Serialize, Deserialize)]
pub struct Volume<'a> {
    pub state: VolumeState,
    pub policy: PolicyId,
    pub class: Class,
    pub created: Timestamp,
    pub copies: Cow<'a, [CopyRow]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum VolumeState {
    Open,
    /// No commit can add a pointer into it, so its length is final and its live bytes only fall.
    Closed {
        since: Timestamp,
    },
}

/// Records of different classes go to different volumes, so neither delays nor fragments the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Class {
    Small,
    Large,
    /// Records that compaction moved. They have outlived their neighbours, and tend to stay.
    Compacted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CopyRow {
    pub disk: DiskId,
    pub id: CopyId,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ContentRow {
    /// When it entered its state, or was last renewed by its upload or by a download.
    pub touched: Timestamp,
}

/// The owner's descriptor, in the one role that this crate writes.
#[derive(Serialize, Deserialize)]
pub struct ChunkDescriptor {
    pub content: ContentId,
    pub offset: u64,
    pub epoch: Epoch,
    pub role: ChunkRole,
}

#[derive(Serialize, Deserialize)]
pub enum ChunkRole {
    Chunk,
}

/// Keeps other processes from doing the same work.
#[derive(Serialize, Deserialize)]
pub struct LeaseRow {
    pub holder: ProcessId,
    pub renewed: Timestamp,
}

#[derive(Serialize, Deserialize)]
pub enum Stray {
    Filling,
    Doomed,
}

/// The damage that is known in a volume.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DamageRow {
    pub copies: Vec<CopyId>,
    /// When the last search ended for what no copy holds intact.
    pub searched: Option<Timestamp>,
    pub losses: Vec<Loss>,
}

/// A live record that no copy holds intact.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loss {
    pub pointer: Pointer,
    /// The row that points at it.
    pub row_key: Bytes,
    pub object: DamagedObject,
}

/// How far the auditor is with one disk.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum AuditRow {
    After(VolumeId),
    Finished(Timestamp),
}

/// How many of a disk's files the catalog doesn't know.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnknownFiles(pub u64);
