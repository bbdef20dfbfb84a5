use std::io;
use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use serde::Deserialize;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::connection::{self, Endpoints};
use super::socket::TICKS_PER_TIMEOUT;
use super::{Connections, Network};
use crate::{Api, Pipeline};

/// The kernel lowers this to `net.core.somaxconn`.
const BACKLOG: u32 = 65_535;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
const MIN_TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// How long a client may take to send a request's head, or pause while it sends or receives a body.
    #[serde(with = "humantime_serde")]
    pub client_timeout: Duration,
    /// Clients beyond this many wait in the listen queue.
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

/// What lies between TCP and HTTP: nothing, or TLS.
pub trait Transport: Send + Sync + 'static {
    type Stream: AsyncRead + AsyncWrite + Send + Unpin;
    const SECURE: bool;

    fn open(&self, stream: TcpStream) -> impl Future<Output = io::Result<Self::Stream>> + Send;
}

/// HTTP without TLS.
pub struct Plain;

impl Transport for Plain {
    type Stream = TcpStream;
    const SECURE: bool = false;

    async fn open(&self, stream: TcpStream) -> io::Result<TcpStream> {
        Ok(stream)
    }
}

/// A listening socket that is ready to serve.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    settings: Settings,
    connections: Arc<Connections>,
}

/// What a server's connections share.
pub(super) struct Site<A> {
    pub pipeline: Pipeline<A>,
    pub ticks: AtomicU32,
    pub connections: Arc<Connections>,
    pub trusted_proxies: Vec<Network>,
}

impl Server {
    /// Starts listening. Call it inside a tokio runtime.
    pub fn bind(address: SocketAddr, settings: Settings) -> io::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        // Accepted sockets inherit this, which saves a system call for each.
        socket.set_nodelay(true)?;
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
        let shared =
            Arc::new((Site { pipeline, ticks: AtomicU32::new(0), connections, trusted_proxies }, transport));
        let Site { ticks, connections, .. } = &shared.0;
        // Its value says whether the server is stopping. Each tick also sends it, so that stalled
        // connections wake and notice: no request ever sets a timer.
        let (pulse, _) = watch::channel(false);

        let tick = async {
            loop {
                sleep((client_timeout / TICKS_PER_TIMEOUT).max(MIN_TICK)).await;
                ticks.fetch_add(1, Ordering::Relaxed);
                pulse.send_modify(|_| {});
            }
        };
        let accept = async {
            loop {
                let (stream, client) = next_client(&listener).await;
                let Some(place) = connections.take_place(&pulse).await else { break };
                let (shared, pulse) = (Arc::clone(&shared), pulse.subscribe());
                tokio::spawn(async move {
                    let (site, transport) = &*shared;
                    if let Ok(Ok(stream)) = timeout(client_timeout, transport.open(stream)).await {
                        let endpoints = Endpoints { client, server: address, secure: T::SECURE };
                        connection::serve(stream, endpoints, site, pulse).await;
                    }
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
        pulse.send_replace(true);
        tokio::select! {
            () = tick => {}
            () = connections.all_closed() => {}
        }
    }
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
