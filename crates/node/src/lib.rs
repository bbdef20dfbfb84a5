//! The storage server and the remote disk: [`apus_volume::Disk`] across a network.
//!
//! A process keeps a few connections to each storage node, and many requests share each one. Both
//! ends prove that they know the cluster's secret. docs/format.md has the layouts.

mod client;
mod network;
mod server;
mod wire;

pub use crate::client::{Peers, RemoteDisk};
pub use crate::network::{Network, Stream, Tcp};
pub use crate::server::{HttpHandler, Server};
pub use crate::wire::{ConnectError, Credentials, Offer, Traffic};
