use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::Context;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, lookup_host};
use tokio_rustls::TlsConnector;

use crate::{Trust, Url};

/// How long one of a host's addresses may be silent before the next is tried beside it, as RFC 8305 advises.
const HEAD_START: Duration = Duration::from_millis(250);

pub trait Duplex: AsyncRead + AsyncWrite + Send {}

impl<T: AsyncRead + AsyncWrite + Send> Duplex for T {}

pub type Stream = Pin<Box<dyn Duplex>>;

/// A URL made ready for connections.
pub struct Site {
    pub url: Url,
    /// Without them, the name is looked up for each connection.
    addresses: Option<Vec<SocketAddr>>,
    /// The address that worked last: `localhost` often has one on which nothing listens.
    preferred: AtomicUsize,
    tls: Option<(TlsConnector, ServerName<'static>)>,
}

impl Site {
    /// A site that follows its name, for a process that outlives the server's address.
    pub fn new(url: &Url, trust: &Trust) -> anyhow::Result<Arc<Self>> {
        Self::at(url, trust, None)
    }

    /// A site whose name is looked up now and never again, so that no lookup counts in a measurement.
    pub async fn resolve(url: &Url, trust: &Trust) -> anyhow::Result<Arc<Self>> {
        let found = lookup_host((url.host(), url.port())).await;
        Self::at(url, trust, Some(found.with_context(|| format!("can't find the host of {url}"))?.collect()))
    }

    fn at(url: &Url, trust: &Trust, addresses: Option<Vec<SocketAddr>>) -> anyhow::Result<Arc<Self>> {
        let tls = if url.is_secure() {
            Some((TlsConnector::from(trust.client_config()?), ServerName::try_from(url.host().to_owned())?))
        } else {
            None
        };
        Ok(Arc::new(Self { url: url.clone(), addresses, preferred: AtomicUsize::new(0), tls }))
    }

    /// Whether a resolved site runs on this machine: only an address of its own can be bound.
    pub fn is_local(&self) -> bool {
        self.addresses.iter().flatten().any(|address| std::net::UdpSocket::bind((address.ip(), 0)).is_ok())
    }

    /// A new connection, past its TLS handshake.
    pub async fn connect(&self) -> io::Result<Stream> {
        let socket = match self.addresses.as_deref() {
            Some([only]) => TcpStream::connect(only).await?,
            Some(addresses) => self.connect_to_any(addresses).await?,
            None => {
                let found = Vec::from_iter(lookup_host((self.url.host(), self.url.port())).await?);
                self.connect_to_any(&found).await?
            }
        };
        socket.set_nodelay(true)?;
        Ok(match &self.tls {
            // A handshake's state is large, and would otherwise swell every user's future.
            Some((tls, name)) => Box::pin(Box::pin(tls.connect(name.clone(), socket)).await?),
            None => Box::pin(socket),
        })
    }

    async fn connect_to_any(&self, addresses: &[SocketAddr]) -> io::Result<TcpStream> {
        let preferred = self.preferred.load(Ordering::Relaxed).min(addresses.len());
        let mut untried = (preferred..addresses.len()).chain(0..preferred);
        let (mut attempts, mut last_error) =
            (FuturesUnordered::new(), io::ErrorKind::AddrNotAvailable.into());
        loop {
            attempts.extend(
                untried
                    .next()
                    .map(|index| async move { (index, TcpStream::connect(addresses[index]).await) }),
            );
            match tokio::time::timeout(HEAD_START, attempts.next()).await {
                Ok(Some((index, Ok(socket)))) => {
                    self.preferred.store(index, Ordering::Relaxed);
                    return Ok(socket);
                }
                Ok(Some((_, Err(error)))) => last_error = error,
                Ok(None) => return Err(last_error),
                Err(_) => {}
            }
        }
    }
}
