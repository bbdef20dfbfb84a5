//! How things are spelt in the catalog and in records' descriptors. docs/format.md has the layouts.

mod codec;
mod content;
mod descriptor;
mod disk;
pub(crate) mod keys;
mod volume;

pub(crate) use self::codec::{decode, encode, get, get_raw};
pub(crate) use self::content::ContentState;
pub(crate) use self::descriptor::{Descriptor, Publication, Role};
pub use self::disk::Place;
pub(crate) use self::disk::{DiskRow, Identity};
pub(crate) use self::volume::{Class, CopyRow, VolumeRow, VolumeState, claim_record, release_record};
