//! Counting and logging requests. With bodies that are small or in memory, that allocates nothing, and
//! updates only what belongs to the running thread.

mod counters;
mod history;
mod visit;

pub(crate) use self::counters::{Protocol, Traffic};
pub(crate) use self::visit::Observer;
