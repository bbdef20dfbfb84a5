//! What the Swift and S3 APIs share: the HTTP server, the middleware pipeline, ranges, conditions and limits.
//!
//! A [`Server`] hands each request to a [`Pipeline`], which runs any [`Middleware`] around an [`Api`].

pub mod acl;
pub mod archive;
mod body;
mod condition;
mod context;
mod expiry;
mod form;
pub mod header;
mod path;
mod pipeline;
mod range;
pub mod resolve;
mod restrictions;
mod server;

pub use body::Body;
pub use condition::{Conditions, Precedence, Validators, Verdict, unquote_etag};
pub use context::{Caller, Context, TransactionId};
pub use expiry::requested_expiry;
pub use form::{Form, FormPart};
pub use path::{ContainerPath, ObjectPath, Place};
pub use pipeline::{Api, Middleware, Next, Pipeline};
pub use range::{ByteRanges, Multipart, Selection, content_range};
pub use restrictions::{Intent, Rate, RateLimits, RateStep, ReadOnly, Restricted, Restrictions, quota};
pub use server::{
    Connections, Network, Plain, Server, Settings, Tls, Transport, escaped_name, unescaped_name_length,
};

pub type Request = http::Request<Body>;
pub type Response = http::Response<Body>;
