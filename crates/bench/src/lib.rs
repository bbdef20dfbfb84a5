//! The load generator behind `apus bench`: a client of any Swift or S3 service.

pub mod client;
pub mod sign_in;
