//! What Swift's API and S3's both do, once. It knows no HTTP.
//!
//! A handler parses its request, gets a [`Permit`] from [`Service::authorize`], and hands that to the call that
//! does the work. Handlers never see the store, so one that forgets to authorize doesn't compile:
//!
//! ```compile_fail
//! fn forge() -> apus_service::Permit {
//!     apus_service::Permit::default()
//! }
//! ```

mod accounts;
pub mod acl;
pub mod archive;
mod authorize;
mod containers;
mod copy;
mod delete;
mod error;
pub mod links;
mod listing;
pub mod memory;
mod multipart;
mod open;
mod path;
mod permit;
mod put;
mod rename;
mod requester;
pub mod resolve;
mod restrictions;
mod service;
mod update;

pub use apus_auth::rights::{Intent, Operation, Standing};

pub use crate::copy::Digest;
pub use crate::error::{Error, Result};
pub use crate::listing::{Listed, Sheet};
pub use crate::open::{Chunks, Link, Opened, View};
pub use crate::path::{ContainerPath, ObjectPath, Place};
pub use crate::permit::Permit;
pub use crate::put::{Destination, Test, Upload, VersionPromise};
pub use crate::requester::{Caller, Protocol, Requester, Scope};
pub use crate::restrictions::{Rate, RateLimits, RateStep, ReadOnly, Restricted, Restrictions, quota};
pub use crate::service::Service;
