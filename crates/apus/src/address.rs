//! Addresses to listen on, and why one can't be used.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::{Context, Result, anyhow};

pub(crate) async fn resolve(name: &str) -> Result<SocketAddr> {
    let unusable = || format!("cannot listen on {name:?}, which must be HOST:PORT, as in 127.0.0.1:8080");
    let addresses = tokio::net::lookup_host(name.trim()).await.with_context(unusable)?;
    // Clients that are told `localhost` all reach 127.0.0.1, and not all of them ::1.
    addresses.min_by_key(SocketAddr::is_ipv6).with_context(unusable)
}

/// `way_out` is the flag or setting that chooses another address.
pub(crate) fn refused(address: SocketAddr, error: &io::Error, way_out: &str) -> anyhow::Error {
    let cause = match error.kind() {
        ErrorKind::AddrInUse => "the port is already in use by another process".to_owned(),
        ErrorKind::AddrNotAvailable => "it is not an address of this machine".to_owned(),
        ErrorKind::PermissionDenied => "this user may not open that port".to_owned(),
        _ => error.to_string(),
    };
    anyhow!("cannot listen on {address}: {cause}; choose another with {way_out}")
}

/// Where a client on this machine reaches a server that listens at `address`.
pub(crate) fn from_this_machine(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    address
}
