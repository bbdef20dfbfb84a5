//! One contract for every catalog, and what is particular to each.
#![allow(clippy::unwrap_used)]

mod contract;
mod races;
mod steps;
mod subject;
