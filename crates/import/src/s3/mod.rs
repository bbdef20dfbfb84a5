//! Copying buckets from any store that speaks S3, into one account of an Apus.

mod acl;
mod bucket;
mod contents;
mod copy;
mod extras;
mod import;
mod lifecycle;
mod listing;
mod parts;
mod plan;
mod settings;
mod verify;

pub(crate) use self::bucket::{Bucket, Options};
pub(crate) use self::copy::Order;
pub use self::import::{Connected, Import, Store};
pub(crate) use self::parts::count_of_parts;
