//! What an operator sees of a running node: the admin API, the console, metrics and the access log.
//!
//! [`Admin::around`] goes outside a whole pipeline. It answers the paths under `/_apus/`, which no Swift
//! path or S3 bucket can have, and counts and logs every request.

mod access_log;
mod admin;
pub mod api;
mod checks;
mod client;
mod console;
mod front;
mod metrics;
mod node;

mod routes;
mod settings;
mod shared;
mod status;
mod storage_probes;
mod traffic;

pub use admin::Admin;
pub use client::{Client, ClientError};
pub use front::Front;
pub use node::{Deliveries, Node};
pub use settings::{AccessLogSettings, AuditLogSettings, ConsoleSettings, LogFormat, MetricsSettings};

pub use storage_probes::StorageProbes;

/// Starts every path that this crate answers.
const ROOT: &str = "/_apus/";
