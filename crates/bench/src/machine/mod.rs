//! How busy the load machine was, and what that says about the limit of a run.

mod counters;
mod limit;
mod usage;

pub use limit::{Limit, find_limit};
pub use usage::{Machine, Sampler, Usage};
