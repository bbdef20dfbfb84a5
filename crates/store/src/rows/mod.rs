//! How whatever has a name is spelt in the catalog and in records' descriptors. docs/format.md has the layouts.

mod container;
mod descriptor;
mod key;
pub(crate) mod keys;
mod leftovers;
mod lifecycle;
mod object;
mod part_list;
mod upload;

pub(crate) use apus_blobs::rows::{
    chunk_descriptor, claim_record, decode, departures, encode, get, get_raw, put_chunk, release_record,
};

pub(crate) use self::descriptor::{Descriptor, Publication, Role};
pub(crate) use self::key::Key;
pub(crate) use self::leftovers::Leftovers;
pub(crate) use self::lifecycle::LifecycleRow;
pub(crate) use self::part_list::{PartList, PartSpan};
