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
mod assign;
mod audit;
mod authorize;
mod billing;
mod changes;
mod conditions;
mod containers;
mod copy;
mod delete;
pub mod directory;
mod error;
mod explain;
pub mod feed;
pub mod guards;
mod judge;
mod kept_id;
pub mod links;
mod listing;
mod lock;
pub mod memory;
mod multipart;
mod office;
mod open;
mod path;
mod permit;
mod put;
mod rename;
mod requester;
pub mod resolve;
mod restrictions;
mod service;
mod sessions;
pub mod targets;
mod update;

pub use apus_auth::rights::{Intent, Operation, Standing};

pub use crate::audit::Sink as AuditSink;
pub use crate::conditions::{Asked, JudgedLater, ListingOf};
pub use crate::copy::Digest;
pub use crate::error::{Error, Result};
pub use crate::explain::Supposed;
pub use crate::kept_id::AHEAD_SECONDS_MAX;
pub use crate::listing::{Listed, Sheet};
pub use crate::office::Office;
pub use crate::open::{Chunks, Link, Opened, View};
pub use crate::path::{ContainerPath, ObjectPath, Place};
pub use crate::permit::Permit;
pub use crate::put::{Destination, Test, Upload, VersionPromise};
pub use crate::requester::{Caller, Origin, Protocol, Requester, Scope};
pub use crate::restrictions::{Rate, RateLimits, RateStep, ReadOnly, Restricted, Restrictions, quota};
pub use crate::service::Service;
