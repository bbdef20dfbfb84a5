//! The arithmetic and the rules of erasure coding. Nothing here reads a disk or the catalog.
//!
//! A closed volume is cut into contiguous data shards, so a record is still read from one disk, and its
//! pointer stays as it is. docs/format.md has the matrix and the layout of a shard's file.

mod activity;
mod domains;
mod layout;
mod matrix;

pub use self::activity::CodingActivity;
pub(crate) use self::domains::Domains;
pub(crate) use self::layout::{HEADER_BYTES, shard_file_id};
pub use self::layout::{ShardLayout, may_name_a_shard};
pub use self::matrix::derive_shard;
