//! Listings of buckets, objects, versions and unfinished uploads.

mod buckets;
mod objects;
mod page;
mod uploads;

pub use self::buckets::buckets;
pub use self::objects::{objects, versions};
pub use self::uploads::uploads;
