//! TLS on the public port, with a certificate that can be renewed while the server runs.

use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};
use std::time::Duration;
use std::{fs, io};

use futures_util::TryFutureExt;
use parking_lot::RwLock;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncBufRead, AsyncRead, AsyncReadExt, AsyncWrite, Join, ReadBuf, Take, join};
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::Notify;
use tokio::task::spawn_blocking;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use super::Transport;
use super::link::Link;

const POLL_INTERVAL: Duration = Duration::from_secs(2);
/// How much a client may send before it yields any plain text: a handshake, or the largest record. rustls alone
/// would buffer 64 KiB of a handshake's message, also after the handshake.
const UNDECODED_BYTES_MAX: u64 = 20 * 1024;

pub struct Tls {
    acceptor: Arc<RwLock<TlsAcceptor>>,
    reload: Arc<Notify>,
    expiry: Arc<AtomicU64>,
}

type BoundedStream = TlsStream<Join<Take<OwnedReadHalf>, OwnedWriteHalf>>;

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
        let (acceptor, expiry) = files.acceptor(&contents).map_err(io::Error::other)?;
        let (acceptor, expiry) = (Arc::new(RwLock::new(acceptor)), Arc::new(AtomicU64::new(expiry)));
        let reload = Arc::new(Notify::new());
        let in_use = (Arc::downgrade(&acceptor), Arc::clone(&expiry));
        tokio::spawn(follow(files, contents, in_use, Arc::clone(&reload)));
        Ok(Self { acceptor, reload, expiry })
    }

    /// When the certificate that is in use expires, in Unix seconds, or 0 if that can't be read.
    #[doc(hidden)]
    pub fn expiry(&self) -> Arc<AtomicU64> {
        Arc::clone(&self.expiry)
    }

    /// A function that has the files read at once, and the outcome logged even if they have not changed.
    #[doc(hidden)]
    pub fn reloader(&self) -> impl Fn() + Send + Sync + use<> {
        let reload = Arc::clone(&self.reload);
        move || reload.notify_one()
    }
}

impl Transport for Tls {
    type Stream = TlsStream<TcpStream>;
    const SECURE: bool = true;

    fn open(&self, stream: TcpStream) -> impl Future<Output = io::Result<Self::Stream>> + Send {
        self.acceptor.read().accept(stream)
    }

    fn link(
        &self,
        stream: TcpStream,
    ) -> impl Future<Output = io::Result<Link<impl AsyncRead + AsyncWrite + Send + Unpin>>> + Send {
        let (input, output) = stream.into_split();
        let handshake = self.acceptor.read().accept(join(input.take(UNDECODED_BYTES_MAX), output));
        // A session's state is large, and a connection's future would have room for it several times over.
        Box::pin(handshake).map_ok(|stream| {
            let mut stream = Box::new(stream);
            allow_another_record(&mut stream);
            Link::new(stream, |stream| Some(stream.get_ref().0.writer().as_ref()), poll_read_records)
        })
    }
}

/// Reads as the stream itself would, but renews the limit after each record.
fn poll_read_records(
    mut stream: Pin<&mut Box<BoundedStream>>,
    context: &mut Context<'_>,
    buffer: &mut ReadBuf<'_>,
) -> Poll<io::Result<()>> {
    let filled = buffer.filled().len();
    while buffer.remaining() > 0 {
        let length = match stream.as_mut().poll_fill_buf(context) {
            Poll::Ready(Ok(text @ [_, ..])) => {
                let text = &text[..text.len().min(buffer.remaining())];
                buffer.put_slice(text);
                text.len()
            }
            // The next read finds the end, or fails, again.
            _ if buffer.filled().len() > filled => break,
            outcome => return outcome.map_ok(drop),
        };
        stream.as_mut().consume(length);
        allow_another_record(&mut stream);
    }
    Poll::Ready(Ok(()))
}

fn allow_another_record(stream: &mut BoundedStream) {
    stream.get_mut().0.reader_mut().set_limit(UNDECODED_BYTES_MAX);
}

/// Compares contents, since renewal may swap a link or keep a file's time. A pair that is half
/// written doesn't load, so the old one stays in use.
async fn follow(
    files: Pair<PathBuf>,
    contents: Pair<Vec<u8>>,
    (acceptor, expiry): (Weak<RwLock<TlsAcceptor>>, Arc<AtomicU64>),
    reload: Arc<Notify>,
) {
    let mut seen = Ok(contents);
    loop {
        let was_asked = tokio::time::timeout(POLL_INTERVAL, reload.notified()).await.is_ok();
        let reader = files.clone();
        let Ok(contents) = spawn_blocking(move || reader.read()).await else { return };
        let Some(acceptor) = acceptor.upgrade() else { return };
        if contents == seen && !was_asked {
            continue;
        }
        seen = contents;
        match seen.as_ref().map_err(String::clone).and_then(|contents| files.acceptor(contents)) {
            Ok((renewed, expiry_seconds)) => {
                expiry.store(expiry_seconds, Relaxed);
                *acceptor.write() = renewed;
                tracing::info!(
                    "new connections use the TLS certificate that is now in {}",
                    files.certificate.display()
                );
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

    /// With the certificate's expiry.
    fn acceptor(&self, contents: &Pair<Vec<u8>>) -> Result<(TlsAcceptor, u64), String> {
        let (certificate_file, key_file) = (self.certificate.display(), self.key.display());
        let chain = CertificateDer::pem_slice_iter(&contents.certificate).collect::<Result<Vec<_>, _>>();
        let chain = chain
            .ok()
            .filter(|chain| !chain.is_empty())
            .ok_or_else(|| format!("{certificate_file} holds no certificate in PEM form"))?;
        let expiry = apus_trust::expiry_unix_seconds(&chain[0]).unwrap_or(0);
        let key = PrivateKeyDer::from_pem_slice(&contents.key)
            .map_err(|_| format!("{key_file} holds no private key in PEM form, or an encrypted one"))?;

        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is light to build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(|error| format!("{key_file} is not a usable key for {certificate_file}: {error}"))?;
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok((Arc::new(config).into(), expiry))
    }
}
