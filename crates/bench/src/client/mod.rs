//! An HTTP/1.1 client that allocates nothing for a request, so that it costs less than the server it loads.

mod body;
mod connection;
mod response;

pub use body::{Body, BodyCheck, scramble};
pub use connection::{Client, Failure};
