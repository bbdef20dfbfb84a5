//! Objects.

pub mod acl;
mod attributes;
mod copy;
mod delete;
mod describe;
mod get;
mod open;
mod precondition;
pub mod protection;
mod put;
mod rename;
pub mod replica;
pub mod tagging;

pub use self::attributes::{CHECKSUM, REDIRECT_HEADER, checksum_of, etag, new_attributes};
pub use self::copy::{COPY_SOURCE, Recomputed, Source, copy, copy_result, early_version};
pub use self::delete::{delete, delete_many};
pub use self::describe::describe;
pub use self::get::{get, part_number};
pub use self::precondition::Precondition;
pub use self::put::{assign, check_framing, destination, put, write};
pub use self::rename::{RENAME_SOURCE, rename};
