//! The HTTP/1 server.

mod connection;
mod escape;
mod exchange;
mod listener;
mod socket;
mod tls;

pub use escape::{escaped_name, unescaped_name_length};
pub(crate) use exchange::Upload;
pub use listener::{Plain, Server, Settings, Transport};
pub use tls::Tls;
