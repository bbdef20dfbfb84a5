//! The Swift API, with a module for each feature.
//!
//! `api` routes a request and makes it a `Call`. A handler parses that, gets a permit with `Call::admit`, has the
//! object service do the work, and renders the answer.

mod access;
mod account;
mod acl;
mod api;
mod bulk;
mod call;
mod container;
mod domain_remap;
mod etag_quoter;
mod facts;
mod filters;
mod format;
mod imported;
mod info;
mod limits;
mod listing;
mod metadata;
mod object;
mod path;
mod query;
mod quota;
mod recognise;
mod refusal;
mod reply;
mod report;
mod settings;
mod sysmeta;
mod versioning;
mod web;

pub use api::Swift;
use apus_gateway::header;
pub use call::FromFilter;
pub use settings::{Digest, Settings};
