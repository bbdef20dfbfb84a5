//! Bytes in replicated volumes. It knows contents by their ids, and no account, container or object.
//!
//! [`Uploads`] takes bytes in, and adds the steps that make them live to its caller's transaction.
//! [`Downloads`] reads them, and the jobs of [`Upkeep`] look after them. Whatever it has to know about
//! the owners of bytes, it asks of [`Owners`].

mod activity;
mod blobs;
mod clock;
mod cluster;
mod conflicts;
mod context;
mod data_folders;
mod disks;
mod entropy;
pub mod erasure;
mod erasure_editor;
mod error;
mod found_disks;
mod hints;
mod local;
mod memory;
mod owners;
pub mod policy;
mod policy_editor;
mod progress;
pub mod rows;
mod settings;
mod transfer;
mod upkeep;
mod volumes;

pub use crate::activity::Activity;
pub use crate::blobs::Blobs;
pub use crate::clock::{Clock, ManualClock, SystemClock, Timestamp};
pub use crate::cluster::{ListedDisk, Membership, NodeRole, Reach, listed_disks, node_times, vouched_disks};
pub use crate::conflicts::{Attempts, ConflictQueue, contended};
pub use crate::context::{Context, Environment};
pub use crate::disks::{Disks, Member};
pub use crate::entropy::Entropy;
pub use crate::erasure_editor::{ErasureChange, ErasureEditor, ErasureRefusal};
pub use crate::error::{Error, Result};
pub use crate::found_disks::FoundDisk;
pub use crate::owners::{Described, Owner, Owners, PointerRow, PointerRows, Sought};
pub use crate::policy::PolicySettings;
pub use crate::policy_editor::PolicyEditor;
pub use crate::progress::Counter;
pub use crate::settings::Settings;
pub use crate::transfer::{
    Digest, Download, Downloads, Length, PartMap, StagedBytes, StoredBytes, Uploads, pieces,
};
pub use crate::upkeep::{
    DiskState, DiskStatus, Lease, Leases, PolicySpace, PolicyStatus, Portion, QueueOldChunks, RepairBrakes,
    Share, Status, StepOutcome, Throttle, Transfer, Transfers, Upkeep, UploadStalls,
};
pub use crate::volumes::index::{IndexCheck, IndexVolumes};
pub use crate::volumes::{
    FoundFiles, Placed, Scanned, Scanner, ShardFile, Stretch, VolumeScan, VolumeSummary, Volumes,
    unless_unreadable,
};
