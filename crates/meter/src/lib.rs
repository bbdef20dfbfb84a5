//! Counters, histograms and a lock that threads use without waiting for each other.

mod histogram;
mod read_mostly;
mod sharded;

pub use histogram::{BOUNDS_MICROSECONDS, Distribution, Histogram};
pub use read_mostly::ReadMostly;
pub use sharded::{Counter, Sharded};
