//! TLS towards PostgreSQL, with the meanings that libpq gives to `sslmode`.

use std::path::Path;
use std::sync::Arc;

use apus_trust::{Verifier, read_pem};
use parking_lot::Mutex;
use rustls::pki_types::PrivateKeyDer;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::address::invalid;
use crate::Result;

/// The URL's `sslmode`, `sslrootcert`, `sslcert` and `sslkey`.
#[derive(Default)]
pub struct TlsOptions {
    pub mode: Option<String>,
    pub roots: Option<String>,
    pub certificate: Option<String>,
    pub key: Option<String>,
}

/// How to connect, and how to try once more if the server won't have that.
#[derive(Clone, Copy)]
pub struct Modes {
    pub first: SslMode,
    pub second: Option<SslMode>,
}

/// Reads the files for each new connection, so that certificates can be replaced while a process runs.
#[derive(Clone)]
pub struct Tls(Arc<(TlsOptions, Mutex<MakeRustlsConnect>)>);

impl Tls {
    pub fn new(options: TlsOptions) -> Result<(Modes, Self)> {
        let (mode, connector) = options.build()?;
        Ok((mode, Self(Arc::new((options, Mutex::new(connector))))))
    }

    /// While the files are half replaced, it is the last that could be made.
    pub async fn connector(&self) -> MakeRustlsConnect {
        let (options, last) = &*self.0;
        if options.certificate.is_some() || options.roots.as_ref().is_some_and(|roots| roots != "system") {
            let shared = self.0.clone();
            match tokio::task::spawn_blocking(move || shared.0.build()).await {
                Ok(Ok((_, connector))) => *last.lock() = connector,
                Ok(Err(error)) => tracing::warn!(%error, "the certificates that were last read stay in use"),
                Err(_) => {}
            }
        }
        last.lock().clone()
    }
}

impl TlsOptions {
    fn build(&self) -> Result<(Modes, MakeRustlsConnect)> {
        let roots = self.roots.as_deref();
        let mode =
            self.mode.as_deref().unwrap_or(if roots == Some("system") { "verify-full" } else { "prefer" });
        let unreadable = |error| invalid(&format!("{error}"));
        let verifier = match (mode, roots) {
            ("disable", _) | ("allow" | "prefer" | "require", None) => Ok(Verifier::accepting_any()),
            ("verify-full", None | Some("system")) => Verifier::trusting(None),
            ("verify-ca", None) => return Err(invalid("sslmode=verify-ca needs sslrootcert=FILE")),
            (_, Some("system")) => return Err(invalid("sslrootcert=system needs sslmode=verify-full")),
            ("verify-full", Some(file)) => Verifier::trusting(Some(Path::new(file))),
            ("allow" | "prefer" | "require" | "verify-ca", Some(file)) => {
                Verifier::trusting(Some(Path::new(file))).map(Verifier::for_any_name)
            }
            _ => {
                return Err(invalid(
                    "sslmode must be disable, allow, prefer, require, verify-ca or verify-full",
                ));
            }
        };
        let unsuitable = |error| invalid(&format!("its TLS options can't be used: {error}"));
        let builder = verifier.map_err(unreadable)?.taking_old_forms().into_builder().map_err(unsuitable)?;
        let mut config = match (&self.certificate, &self.key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(certificate), Some(key)) => {
                let key = read_pem::<PrivateKeyDer>(Path::new(key)).map_err(unreadable)?.swap_remove(0);
                let chain = read_pem(Path::new(certificate)).map_err(unreadable)?;
                let key = builder.crypto_provider().key_provider.load_private_key(key).map_err(unsuitable)?;
                let pair = CertifiedKey::new(chain, key);
                // Any other fault is that webpki can't read the certificate, which is for the server to judge.
                if let Err(error @ rustls::Error::InconsistentKeys(_)) = pair.keys_match() {
                    return Err(unsuitable(error));
                }
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(pair)))
            }
            _ => return Err(invalid("sslcert and sslkey go together")),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        let (first, second) = match mode {
            "disable" => (SslMode::Disable, None),
            // libpq's `allow` starts without TLS, which would bare the connections that the first release encrypts.
            "allow" | "prefer" => (SslMode::Prefer, Some(SslMode::Disable)),
            _ => (SslMode::Require, None),
        };
        Ok((Modes { first, second }, MakeRustlsConnect::new(config)))
    }
}
