use std::io;
use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde::Deserialize;
use socket2::SockRef;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::sleep;

use super::connection::{self, Site};
use super::link::UNSENT_BYTES_SLOW;
use super::pace::now;
use super::supervisor::Orders;
use super::watch::Watch;
use super::{Connections, Network, Transport};
use crate::{Api, Pipeline};

/// The kernel lowers this to `net.core.somaxconn`.
const BACKLOG: u32 = 65_535;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// How often connections' alarms are looked at: eight times in a time-out, within these bounds.
const TICK_MIN: Duration = Duration::from_millis(10);
const TICK_MAX: Duration = Duration::from_millis(250);
/// A request that stalls inside a TLS record costs up to 100 KiB. So beyond this many, or half the connections if
/// that is more, those that are behind don't wait for the time-out.
const TLS_REQUESTS_SPARED: u32 = 5000;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// How long a client may take to send a request's head, or pause while it sends or receives a body.
    #[serde(with = "humantime_serde")]
    pub client_timeout: Duration,
    /// Clients beyond this many wait in the listen queue, while those that have fallen behind make way.
    pub max_connections: NonZeroU32,
    /// The reverse proxies whose forwarded headers count.
    pub trusted_proxies: Vec<Network>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            client_timeout: Duration::from_mins(1),
            max_connections: const { NonZeroU32::new(10_000).unwrap() },
            trusted_proxies: Vec::new(),
        }
    }
}

/// A listening socket that is ready to serve.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    settings: Settings,
    connections: Arc<Connections>,
}

impl Server {
    /// Starts listening. Call it inside a tokio runtime.
    pub fn bind(address: SocketAddr, settings: Settings) -> io::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        // Accepted sockets inherit these, which saves system calls.
        socket.set_nodelay(true)?;
        SockRef::from(&socket).set_tcp_notsent_lowat(UNSENT_BYTES_SLOW)?;
        socket.bind(address)?;
        let listener = socket.listen(BACKLOG)?;
        let connections = Arc::new(Connections::new(settings.max_connections.get()));
        Ok(Self { address: listener.local_addr()?, listener, settings, connections })
    }

    pub fn connections(&self) -> Arc<Connections> {
        Arc::clone(&self.connections)
    }

    /// The address, with the port that the system chose if it was 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `shutdown` completes, then closes idle connections and waits for running requests.
    ///
    /// Run it as a spawned task: `block_on` would hand every new connection over from another thread.
    pub async fn run<A: Api, T: Transport>(self, pipeline: Pipeline<A>, transport: T, shutdown: impl Future) {
        let Self { listener, address, settings, connections } = self;
        let Settings { client_timeout, trusted_proxies, .. } = settings;
        let orders = Orders::default();
        let site = Arc::new(Site {
            pipeline,
            transport,
            address,
            connections,
            orders,
            client_timeout,
            trusted_proxies,
        });
        let (places, _ending) = (&site.connections.places, Ending(&site.connections, &site.orders));

        let tick = async {
            loop {
                sleep((client_timeout / 8).clamp(TICK_MIN, TICK_MAX)).await;
                let now = now();
                places.holders(|watch| watch.is_ringing(now)).iter().for_each(|watch| watch.wake());
                if T::SECURE {
                    places.thin_out(TLS_REQUESTS_SPARED.max(places.limit() / 2) as usize, now);
                }
                if apus_service::memory::is_short() {
                    let hoarders =
                        places.holders(|watch| watch.has_borrowed.load(Relaxed) && watch.is_behind(now));
                    hoarders.iter().for_each(|watch| watch.ask_to_leave());
                }
            }
        };
        let accept = async {
            loop {
                let (stream, client) = next_client(&listener).await;
                let (site, watch) = (Arc::clone(&site), Arc::new(Watch::new()));
                let place = places.take(Arc::clone(&watch)).await;
                tokio::spawn(async move {
                    connection::serve(stream, client, &site, &watch).await;
                    drop(place);
                });
            }
        };

        let mut tick = pin!(tick);
        tokio::select! {
            () = accept => {}
            () = &mut tick => {}
            _ = shutdown => {}
        }
        drop(listener);
        site.orders.is_stopping.store(true, Relaxed);
        wake_all(&site.connections);
        tokio::select! {
            () = tick => {}
            () = places.all_free() => {}
        }
    }
}

/// Ends the connections of a server that is dropped while it runs.
struct Ending<'a>(&'a Connections, &'a Orders);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.1.has_ended.store(true, Relaxed);
        wake_all(self.0);
    }
}

fn wake_all(connections: &Connections) {
    connections.places.holders(|_| true).iter().for_each(|watch| watch.wake());
}

async fn next_client(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    let mut has_warned = false;
    loop {
        match listener.accept().await {
            Ok(client) => return client,
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            // Most likely the process is out of file descriptors, and closing connections will free some.
            Err(error) => {
                if !std::mem::replace(&mut has_warned, true) {
                    tracing::warn!(%error, "cannot accept connections; clients wait until that passes");
                }
                sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}
