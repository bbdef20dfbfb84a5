//! Objects that are uploaded in parts.
//!
//! An upload is a row under its container, and each part a row under the upload's id that owns an
//! ordinary content. Every part's commit rewrites the upload's row, and completing and aborting both
//! compare and delete that row, so of any two that race only one wins. The completed object's own
//! content is the list of its parts. Parts that nothing needs are freed from a row of `Leftovers`.

mod complete;
mod layout;
mod parts;
mod uploads;
mod usage;

pub use self::complete::PartChoice;
pub(crate) use self::usage::CountOldParts;
