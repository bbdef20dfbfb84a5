//! The record format, volume files and the local disk.
//!
//! A volume is an append-only sequence of checksummed records, copied whole to several disks. This
//! crate knows how records lie in a file and how files lie on a disk, and nothing of what they mean.

mod batch;
mod disk;
mod error;
pub mod fs;
mod id;
mod level;
mod local;
pub mod record;

pub use crate::batch::{ALIGNMENT_BYTES, Batch};
pub use crate::disk::{BULK_READ_BYTES, CopyFile, CopyName, Disk, DiskLevels, Purpose, Space};
pub use crate::error::{Error, Result};
pub use crate::id::{ClusterId, CopyId, DiskId, VolumeId};
pub use crate::level::Level;
pub use crate::local::{Folder, Label, LocalDisk};
pub use crate::record::Pointer;
