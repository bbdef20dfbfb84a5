//! The S3 API, on the same users and objects as Swift's. A bucket is a container.
//!
//! [`S3::beside`] puts it on one port with another API. A request's signature is checked, and its operation
//! is picked in `route`. The handler gets a permit, has the object service do the work, and renders the answer.

mod acl;
mod address;
mod api;
mod blank;
mod bucket;
mod call;
mod checksum;
mod cross_origin;
mod document;
mod encryption;
mod error;
mod facts;
mod form;
mod iam;
mod keep_alive;
mod kept_id;
mod limits;
mod listing;
mod lock;
mod multipart;
mod object;
mod payload;
mod query;
mod reply;
mod route;
mod settings;
mod signature;
mod storage_class;
mod tags;
mod time;
mod unsupported;
mod website;
mod xml;

#[doc(hidden)]
pub use address::is_bucket_name;
pub use api::{Beside, Foundation, S3};
pub use settings::Settings;
