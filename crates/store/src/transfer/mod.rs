//! Objects' bytes on their way in and out, within a budget of memory.

mod budget;
mod download;
mod download_memory;
mod hasher;
mod pending;
mod upload;

pub(crate) use self::budget::{Budget, backed_by};
pub use self::download::Download;
pub(crate) use self::download_memory::{DownloadMemory, PIECE_BYTES};
pub(crate) use self::hasher::{Hasher, Md5};
pub(crate) use self::pending::swept;
pub use self::upload::{Length, Staged};
