//! How things are spelt in the catalog and in records' descriptors. docs/format.md has the layouts.

mod codec;
mod content;
mod descriptor;
mod disk;
mod key;
pub(crate) mod keys;
mod pages;
mod upkeep;
mod volume;

pub(crate) use self::codec::{decode, encode, get, get_raw};
pub(crate) use self::content::{ContentRow, ContentState};
pub(crate) use self::descriptor::{Descriptor, Publication, Role};
pub use self::disk::Place;
pub(crate) use self::disk::{DiskRow, Identity};
pub(crate) use self::key::Key;
pub(crate) use self::pages::Pages;
pub(crate) use self::upkeep::{AuditRow, BerthRow, Departure, FlawRow, LeaseRow, Loss, Stray};
pub(crate) use self::volume::{Class, CopyRow, VolumeRow, VolumeState, claim_record, release_record};
