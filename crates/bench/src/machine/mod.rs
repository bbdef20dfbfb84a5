//! How busy the load machine was.

mod counters;
mod usage;

pub use usage::{Machine, Sampler, Usage};
