//! Counters and histograms that threads update without waiting for each other.

mod histogram;
mod sharded;

pub use histogram::{BOUNDS_MICROSECONDS, Distribution, Histogram};
pub use sharded::{Counter, Sharded};
