//! One contract for every catalog, and what is particular to each.
#![allow(clippy::unwrap_used)]

mod contract;
mod disk_faults;
mod embedded;
mod postgres;
mod races;
mod steps;
mod subject;
