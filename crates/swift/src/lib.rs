//! The Swift API, with a module for each feature.
//!
//! `api` routes a request and makes it a `Call`. Every feature then works through the same few typed
//! steps, which check the call's rights each time: `Call::admit`, `object::open`, `object::Destination`
//! and `object::delete`.

mod access;
mod account;
mod api;
mod bulk;
mod call;
mod container;
mod copy;
mod domain_remap;
mod etag_quoter;
mod filters;
mod imported;
mod info;
mod large;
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
mod settings;
mod symlink;
mod versions;
mod web;

use apus_gateway::header;

pub use api::Swift;
pub use filters::FromFilter;
pub use settings::{Digest, Settings};
