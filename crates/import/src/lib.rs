//! Moving in from another store: [`Import`] copies accounts over Swift's API, and [`s3::Import`] buckets over S3's.
//! [`config`] translates Swift's settings, and [`minio`] MinIO's users and policies.
//!
//! An import keeps no state of its own. It compares the two sides' listings and makes up the difference, so
//! resuming after a kill and catching up with changes are the same thing as starting.

mod account;
mod bridge;
mod census;
mod compare;
pub mod config;
mod container;
mod evidence;
mod import;
mod listing;
pub mod minio;
mod object;
mod plan;
mod properties;
mod remote;
mod run;
pub mod s3;
mod tally;
mod time;
mod workers;

pub use import::Import;
pub use remote::Side;
pub use tally::{Summary, Tally};
