//! Objects.

mod attributes;
mod copy;
mod delete;
mod describe;
mod get;
mod open;
mod put;

pub use self::attributes::{CHECKSUM, STORAGE_CLASS, checksum_of, etag, new_attributes};
pub use self::copy::{COPY_SOURCE, Source, copy, copy_result};
pub use self::delete::{delete, delete_many};
pub use self::describe::describe;
pub use self::get::{get, part_number};
pub use self::open::{admit, update};
pub use self::put::{Destination, Precondition, check_framing, put, stored};
