//! The load generator behind `apus bench`: a client of any Swift or S3 service.
//!
//! A `workload`, read by `files`, is a series of stages, which the `engine` drives against an `endpoint` while
//! `machine` watches the local hardware. Each measured stage becomes a run in `results`, which `report`
//! presents. [`doctor`] examines a machine before it is measured.

mod client;
mod command;
pub mod doctor;
mod endpoint;
mod engine;
mod figures;
mod files;
mod machine;
mod progress;
mod report;
mod results;
mod source;
mod values;
mod workload;

pub use command::{Command, run};
