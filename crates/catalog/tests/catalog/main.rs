//! One contract for every catalog, and what is particular to each.
#![allow(clippy::unwrap_used)]

mod contract;
mod disk_faults;
mod embedded;
mod fence;
mod levels;
mod log;
mod long_transactions;
mod postgres;
mod races;
mod standby;
mod steps;
mod subject;
