//! Drives one stage of a workload: many users on a few threads, each thread with an event loop of its own.

mod interrupt;
mod recorder;
mod schedule;
mod stage;

pub use interrupt::{interrupted, pause, watch_for_interrupts};
pub use stage::{Engine, Outcome, Plan, User};
