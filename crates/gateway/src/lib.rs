//! What the Swift and S3 APIs share: the HTTP server, the middleware pipeline, ranges, conditions and limits.
//!
//! A [`Server`] hands each request to a [`Pipeline`], which runs any [`Middleware`] around an [`Api`].

pub mod archive;
mod body;
mod condition;
mod context;
#[doc(hidden)]
pub mod download;
mod exchange;
mod expiry;
mod form;
pub mod header;

mod pipeline;
mod range;

mod server;
#[doc(hidden)]
pub mod web;

pub use apus_service::{
    Caller, ContainerPath, Intent, ObjectPath, Place, Rate, RateLimits, RateStep, ReadOnly, Restricted,
    Restrictions, quota, resolve,
};
pub use body::Body;
pub use condition::{Conditions, Precedence, Validators, Verdict, unquote_etag};
pub use context::{Context, Relayed, TransactionId};
pub use expiry::requested_expiry;
pub use form::{Form, FormPart};

pub use pipeline::{Api, Middleware, Next, Pipeline};
pub use range::{ByteRanges, Multipart, Selection, content_range};

pub use server::{
    Connections, Network, Plain, Server, Settings, Tls, Transport, escaped_name, unescaped_name,
    unescaped_name_length,
};

/// Where Swift's ACLs are stored. They hold in both APIs.
pub mod acl {
    pub use apus_service::acl::{ACCOUNT, PROJECT_DOMAIN, READ, WRITE, stored};
}

pub type Request = http::Request<Body>;
pub type Response = http::Response<Body>;
