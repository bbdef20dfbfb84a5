//! TLS on the public port, with a certificate that can be renewed while the server runs.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{fs, io};

use parking_lot::RwLock;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::TcpStream;
use tokio::task::spawn_blocking;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use super::Transport;

const POLL_INTERVAL: Duration = Duration::from_secs(2);

pub struct Tls(Arc<RwLock<TlsAcceptor>>);

/// The certificate's file and the key's, or what they hold.
#[derive(Clone, PartialEq, Eq)]
struct Pair<T> {
    certificate: T,
    key: T,
}

impl Tls {
    /// Reads a PEM chain and its key, and from then on follows changes to them. Call it in a tokio runtime.
    pub fn open(certificate: &Path, key: &Path) -> io::Result<Self> {
        let files = Pair { certificate: certificate.to_owned(), key: key.to_owned() };
        let contents = files.read().map_err(io::Error::other)?;
        let acceptor = Arc::new(RwLock::new(files.acceptor(&contents).map_err(io::Error::other)?));
        tokio::spawn(follow(files, contents, Arc::downgrade(&acceptor)));
        Ok(Self(acceptor))
    }
}

impl Transport for Tls {
    type Stream = TlsStream<TcpStream>;
    const SECURE: bool = true;

    fn open(&self, stream: TcpStream) -> impl Future<Output = io::Result<Self::Stream>> + Send {
        self.0.read().accept(stream)
    }
}

/// Compares contents, since renewal may swap a link or keep a file's time. A pair that is half
/// written doesn't load, so the old one stays in use.
async fn follow(files: Pair<PathBuf>, contents: Pair<Vec<u8>>, acceptor: Weak<RwLock<TlsAcceptor>>) {
    let mut seen = Ok(contents);
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let reader = files.clone();
        let Ok(contents) = spawn_blocking(move || reader.read()).await else { return };
        let Some(acceptor) = acceptor.upgrade() else { return };
        if contents == seen {
            continue;
        }
        seen = contents;
        match seen.as_ref().map_err(String::clone).and_then(|contents| files.acceptor(contents)) {
            Ok(renewed) => {
                *acceptor.write() = renewed;
                tracing::info!("new connections use the changed TLS certificate");
            }
            Err(error) => tracing::warn!("keeping the previous TLS certificate: {error}"),
        }
    }
}

impl Pair<PathBuf> {
    fn read(&self) -> Result<Pair<Vec<u8>>, String> {
        let read = |what: &str, path: &Path| {
            let bytes = fs::read(path)
                .map_err(|error| format!("cannot read the TLS {what} {}: {error}", path.display()))?;
            Ok::<_, String>(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
        };
        Ok(Pair { certificate: read("certificate", &self.certificate)?, key: read("key", &self.key)? })
    }

    fn acceptor(&self, contents: &Pair<Vec<u8>>) -> Result<TlsAcceptor, String> {
        let (certificate_file, key_file) = (self.certificate.display(), self.key.display());
        let chain = CertificateDer::pem_slice_iter(&contents.certificate).collect::<Result<Vec<_>, _>>();
        let chain = chain
            .ok()
            .filter(|chain| !chain.is_empty())
            .ok_or_else(|| format!("{certificate_file} holds no certificate in PEM form"))?;
        let key = PrivateKeyDer::from_pem_slice(&contents.key)
            .map_err(|_| format!("{key_file} holds no private key in PEM form, or an encrypted one"))?;

        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is light to build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(|error| format!("{key_file} is not a usable key for {certificate_file}: {error}"))?;
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Arc::new(config).into())
    }
}
