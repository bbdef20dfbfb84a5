//! How Apus reaches other servers.
//!
//! A [`Url`] and a [`Trust`] make a [`Site`], and a [`Pool`] sends it requests. Nothing here follows a redirect or
//! uses a proxy, so a request and its credentials reach the host that was named and no other.

mod http;
pub mod s3;
pub mod sign_in;
pub mod sigv4;
mod site;
mod trust;
mod url;

pub use self::http::{Answer, Content, Error, Headers, Pool, header_value};
pub use self::site::{Duplex, Site, Stream};
pub use self::trust::Trust;
pub use self::url::Url;
