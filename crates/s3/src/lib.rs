//! The S3 API, on the same users and objects as Swift's. A bucket is a container.
//!
//! [`S3::beside`] puts it on one port with another API. A request's signature is checked, its operation
//! is picked in `route`, and the handler authorizes it, calls the store and renders the answer.

mod access;
mod address;
mod api;
mod bucket;
mod call;
mod checksum;
mod error;
mod form;
mod limits;
mod listing;
mod multipart;
mod object;
mod payload;
mod query;
mod reply;
mod route;
mod settings;
mod signature;
mod tagging;
mod time;
mod xml;

pub use api::{Beside, Foundation, S3};
pub use settings::Settings;
