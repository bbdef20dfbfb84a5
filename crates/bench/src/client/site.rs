use std::fmt;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, ensure};
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::Trust;

/// An absolute `http` or `https` URL.
#[derive(Clone, Debug, PartialEq)]
pub struct Url(http::Uri);

impl FromStr for Url {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let uri = text.trim().parse::<http::Uri>().ok();
        let uri =
            uri.filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.host() != Some(""));
        ensure!(
            !text.split('/').take(3).any(|part| part.contains('@')),
            "a URL can't carry a user or a password; pass them apart"
        );
        let url = Self(uri.with_context(|| format!("{text:?} isn't a URL such as http://host:8080/path"))?);
        let has_port = url.authority().len() > url.0.host().unwrap_or_default().len();
        ensure!(!has_port || url.0.port_u16().is_some(), "the port of {text:?} isn't a number up to 65535");
        Ok(url)
    }
}

impl fmt::Display for Url {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl Url {
    /// The host and port, as the `Host` header carries them.
    pub fn authority(&self) -> &str {
        self.0.authority().map_or("", http::uri::Authority::as_str)
    }

    /// The path and the query.
    pub fn target(&self) -> &str {
        self.0.path_and_query().map_or("/", http::uri::PathAndQuery::as_str)
    }

    /// The path, ready for `/more` to be appended.
    pub fn base_path(&self) -> &str {
        self.0.path().trim_end_matches('/')
    }

    fn host(&self) -> &str {
        self.0.host().unwrap_or_default().trim_matches(['[', ']'])
    }

    fn is_secure(&self) -> bool {
        self.0.scheme_str() == Some("https")
    }
}

pub trait Duplex: AsyncRead + AsyncWrite + Send {}

impl<T: AsyncRead + AsyncWrite + Send> Duplex for T {}

pub type Stream = Pin<Box<dyn Duplex>>;

/// A URL made ready for connections, so that no name is looked up while the clock runs.
pub struct Site {
    pub url: Url,
    addresses: Vec<SocketAddr>,
    /// The address that worked last: `localhost` often has one on which nothing listens.
    preferred: AtomicUsize,
    tls: Option<(TlsConnector, ServerName<'static>)>,
}

impl Site {
    pub async fn resolve(url: &Url, trust: &Trust) -> anyhow::Result<Arc<Self>> {
        let port = url.0.port_u16().unwrap_or(if url.is_secure() { 443 } else { 80 });
        let found = tokio::net::lookup_host((url.host(), port)).await;
        let addresses = found.with_context(|| format!("can't find the host of {url}"))?.collect();
        let tls = if url.is_secure() {
            Some((TlsConnector::from(trust.client_config()?), ServerName::try_from(url.host().to_owned())?))
        } else {
            None
        };
        Ok(Arc::new(Self { url: url.clone(), addresses, preferred: AtomicUsize::new(0), tls }))
    }

    /// Whether the server runs on this machine: only an address of its own can be bound.
    pub fn is_local(&self) -> bool {
        self.addresses.iter().any(|address| std::net::UdpSocket::bind((address.ip(), 0)).is_ok())
    }

    /// A new connection, past its TLS handshake. To stream bodies both ways, hand it to hyper.
    pub async fn connect(&self) -> io::Result<Stream> {
        let preferred = self.preferred.load(Ordering::Relaxed);
        let mut last_error = io::ErrorKind::AddrNotAvailable.into();
        for index in (preferred..self.addresses.len()).chain(0..preferred) {
            match TcpStream::connect(self.addresses[index]).await {
                Ok(socket) => {
                    self.preferred.store(index, Ordering::Relaxed);
                    socket.set_nodelay(true)?;
                    return Ok(match &self.tls {
                        // A handshake's state is large, and would otherwise swell every user's future.
                        Some((tls, name)) => Box::pin(Box::pin(tls.connect(name.clone(), socket)).await?),
                        None => Box::pin(socket),
                    });
                }
                Err(error) => last_error = error,
            }
        }
        Err(last_error)
    }
}

#[cfg(test)]
mod tests {
    use super::Url;

    #[test]
    fn a_url_splits_into_what_a_request_needs() {
        let url: Url = "https://[::1]:8080/v1/AUTH_a/?x=1".parse().unwrap();
        assert_eq!((url.host(), url.authority()), ("::1", "[::1]:8080"));
        assert_eq!((url.base_path(), url.target()), ("/v1/AUTH_a", "/v1/AUTH_a/?x=1"));
        assert_eq!("http://host".parse::<Url>().unwrap().target(), "/");
    }

    #[test]
    fn only_plain_web_urls_are_taken() {
        for text in ["host:8080", "ftp://host", "http://", "http://u:p@host/", "http://host:99999", "/v1"] {
            assert!(text.parse::<Url>().is_err(), "{text}");
        }
    }
}
