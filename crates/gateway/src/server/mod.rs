//! The HTTP/1 server.

mod connection;
mod connections;
mod escape;
mod exchange;
mod forwarded;
mod listener;
mod socket;
mod tls;

pub use connections::Connections;
pub use escape::{escaped_name, unescaped_name_length};
pub(crate) use exchange::Upload;
pub use forwarded::Network;
pub use listener::{Plain, Server, Settings, Transport};
pub use tls::Tls;
