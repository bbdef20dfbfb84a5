//! The budgets that bound what uploads, downloads and the cache hold in memory.

mod budget;
mod downloads;

pub(crate) use self::budget::{Budget, Reservation, backed_by};
pub(crate) use self::downloads::{DownloadMemory, PIECE_BYTES};
