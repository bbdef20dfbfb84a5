//! Contents on their way in and out, within a budget of memory.

mod download;
mod intake;
mod pending;
pub mod pieces;
mod reader;
mod sealing;
mod upload;

pub use self::download::{Download, Downloads, PartMap, StoredBytes};
pub use self::intake::{Digest, Length};
pub use self::upload::{StagedBytes, Uploads};
