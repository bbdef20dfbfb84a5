//! The HTTP/1 server.

mod answer;
mod buffers;
mod connection;
mod connections;
mod escape;
mod forwarded;
mod link;
mod listener;
mod long_head;
mod pace;
mod places;
mod refusal;
mod socket;
mod supervisor;
mod tls;
mod transport;
mod watch;

pub use connections::Connections;
pub use escape::{escaped_name, unescaped_name, unescaped_name_length};
pub use forwarded::Network;
pub use listener::{Server, Settings};
pub use tls::Tls;
pub use transport::{Plain, Transport};
