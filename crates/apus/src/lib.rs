//! An object store that speaks OpenStack Swift's API: its commands, its settings and the wiring of its parts.
//!
//! A program of your own can be the server, with tower layers in the pipeline:
//!
//! ```no_run
//! use apus::gateway::{Middleware, Response};
//!
//! let stamp = tower::util::MapResponseLayer::new(|mut response: Response| {
//!     response.headers_mut().insert("x-site", "north".parse().expect("a header value"));
//!     response
//! });
//! apus::Configuration::load(Some("apus.toml".as_ref()))?.serve(Middleware::default().before_auth(stamp))?;
//! # anyhow::Ok(())
//! ```
//!
//! [`Configuration::serve`] takes over the process. [`Server`] runs in your own runtime, and stops when you say.

mod address;
mod cluster;
pub mod commands;
mod process;
mod root_keys;
mod server;
mod settings;

pub use apus_auth as auth;
pub use apus_gateway as gateway;
pub use apus_s3 as s3;
pub use apus_store as store;
pub use apus_swift as swift;

pub use crate::server::{Server, serve, serve_proxy};
pub use crate::settings::{ClusterSettings, Configuration, Settings, StoreSettings, TlsSettings};
