//! The answering side: a storage node's disks, served to whoever knows the secret.

mod connection;
mod disks;

use std::fmt::Display;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use apus_volume::Disk;
use apus_volume::fs::descriptor_limit;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::Instant;

use self::connection::Memory;
use self::disks::Disks;
use crate::wire::within_patience;
use crate::{ConnectError, Credentials, Offer, Stream};

const HANDSHAKES_MAX: usize = 1024;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// Whoever is refused tries again and again.
const COMPLAINT_INTERVAL: Duration = Duration::from_secs(10);

/// Answers a connection that began with an HTTP request, and ends within a bounded time.
pub type HttpHandler = Box<dyn Fn(TcpStream) -> Pin<Box<dyn Future<Output = ()> + Send>> + Send + Sync>;

/// A handle on a storage server. Clones share it.
#[derive(Clone)]
pub struct Server(Arc<Shared>);

struct Shared {
    credentials: Credentials,
    disks: Arc<Disks>,
    memory: Memory,
    complained: Mutex<Option<Instant>>,
    http: OnceLock<HttpHandler>,
}

impl Server {
    /// A request that its disk hasn't finished within `disk_timeout` fails.
    pub fn new(credentials: Credentials, disk_timeout: Duration) -> Self {
        let disks = Arc::new(Disks::new(disk_timeout));
        let (complained, http) = Default::default();
        Self(Arc::new(Shared { credentials, disks, memory: Memory::new(), complained, http }))
    }

    /// Lets probes and scrapes share the port. Only the first call counts.
    pub fn answer_http(&self, handler: HttpHandler) {
        self.0.http.get_or_init(|| handler);
    }

    pub fn add_disk(&self, disk: Arc<dyn Disk>) {
        self.0.disks.add(disk);
    }

    /// Serves these disks in place of all others.
    pub fn set_disks(&self, disks: Vec<Arc<dyn Disk>>) {
        self.0.disks.set(disks);
    }

    pub fn offer(&self, offer: Offer) {
        self.0.disks.offer(offer);
    }

    /// Serves until it is dropped, which closes every connection.
    pub async fn listen(self, listener: TcpListener) {
        let mut connections = JoinSet::new();
        // Whoever hasn't proved itself yet can't take the descriptors that the disks need.
        let strangers = Arc::new(Semaphore::new((descriptor_limit() / 16).clamp(4, HANDSHAKES_MAX)));
        while let Ok(turn) = strangers.clone().acquire_owned().await {
            match listener.accept().await.and_then(|client| client.0.set_nodelay(true).map(|()| client)) {
                Ok((stream, from)) => drop(connections.spawn(self.clone().sort_out(turn, stream, from))),
                Err(error) => {
                    self.complain(format_args!("cannot accept a connection: {error}"));
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            }
            while connections.try_join_next().is_some() {}
        }
    }

    /// A node's greeting begins with another letter than GET and HEAD do. Whoever speaks HTTP keeps its `turn`.
    async fn sort_out(self, turn: impl Send, stream: TcpStream, from: impl Display) {
        if let Some(answer) = self.0.http.get() {
            let mut first = [0];
            if within_patience(async { Ok(stream.peek(&mut first).await?) }).await.is_err() {
                return;
            }
            if matches!(first, [b'G' | b'H']) {
                return answer(stream).await;
            }
        }
        self.serve_holding(turn, Box::new(stream), from).await;
    }

    /// Serves one connection until it ends.
    pub async fn serve(self, stream: Box<dyn Stream>, from: impl Display) {
        self.serve_holding((), stream, from).await;
    }

    /// Gives `turn` up once the handshake has ended.
    async fn serve_holding(self, turn: impl Send, stream: Box<dyn Stream>, from: impl Display) {
        let accepted = within_patience(self.0.credentials.accept(stream)).await;
        drop(turn);
        match accepted {
            Ok((session, traffic, lane)) => {
                let allowance = self.0.memory.allowance(traffic, lane);
                match connection::serve(session, &self.0.disks, allowance).await {
                    Err(error) if error.kind() == std::io::ErrorKind::InvalidData => {
                        self.complain(format_args!("closed the connection from {from}: {error}"));
                    }
                    outcome => tracing::debug!(%from, ?outcome, "a connection ended"),
                }
            }
            Err(ConnectError::Mismatch(cause)) => self.complain(format_args!("refused {from}: {cause}")),
            Err(ConnectError::Unreachable(cause)) => tracing::debug!(%from, cause, "a handshake failed"),
        }
    }

    fn complain(&self, complaint: impl Display) {
        let mut complained = self.0.complained.lock();
        if complained.is_none_or(|last| last.elapsed() >= COMPLAINT_INTERVAL) {
            *complained = Some(Instant::now());
            tracing::warn!("{complaint}");
        }
    }
}
