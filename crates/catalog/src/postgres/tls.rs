//! TLS towards PostgreSQL, with the meanings that libpq gives to `sslmode`.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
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

impl TlsOptions {
    pub fn build(&self) -> Result<(SslMode, MakeRustlsConnect)> {
        let roots = self.roots.as_deref();
        let mode =
            self.mode.as_deref().unwrap_or(if roots == Some("system") { "verify-full" } else { "prefer" });
        let trusted = match (mode, roots) {
            ("disable", _) | ("allow" | "prefer" | "require", None) => None,
            ("verify-full", None | Some("system")) => Some(rustls_native_certs::load_native_certs().certs),
            ("verify-ca", None) => return Err(invalid("sslmode=verify-ca needs sslrootcert=FILE")),
            (_, Some("system")) => return Err(invalid("sslrootcert=system needs sslmode=verify-full")),
            ("allow" | "prefer" | "require" | "verify-ca" | "verify-full", Some(file)) => {
                Some(read_pem(file)?)
            }
            _ => return Err(invalid("sslmode must be disable, prefer, require, verify-ca or verify-full")),
        };
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is light to build")]
        let provider = rustls::crypto::ring::default_provider();
        let mut authorities = RootCertStore::empty();
        authorities.add_parsable_certificates(trusted.iter().flatten().cloned());
        let algorithms = provider.signature_verification_algorithms;
        let verifier = Verifier { trusted, authorities, checks_name: mode == "verify-full", algorithms };

        let unsuitable = |error| invalid(&format!("its TLS options can't be used: {error}"));
        let builder =
            ClientConfig::builder_with_provider(Arc::new(provider)).with_safe_default_protocol_versions();
        let builder =
            builder.map_err(unsuitable)?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match (&self.certificate, &self.key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(certificate), Some(key)) => {
                let key = read_pem::<PrivateKeyDer>(key)?.swap_remove(0);
                builder.with_client_auth_cert(read_pem(certificate)?, key).map_err(unsuitable)?
            }
            _ => return Err(invalid("sslcert and sslkey go together")),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        let mode = match mode {
            "disable" => SslMode::Disable,
            "allow" | "prefer" => SslMode::Prefer,
            _ => SslMode::Require,
        };
        Ok((mode, MakeRustlsConnect::new(config)))
    }
}

/// Gives at least one item.
fn read_pem<T: PemObject>(file: &str) -> Result<Vec<T>> {
    let text = std::fs::read(file).map_err(|error| invalid(&format!("can't read {file}: {error}")))?;
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
    let items = T::pem_slice_iter(text).collect::<std::result::Result<Vec<T>, _>>().ok();
    items.filter(|items| !items.is_empty()).ok_or_else(|| {
        invalid(&format!(
            "{file} doesn't hold the certificate or unencrypted key that it should, as PEM text"
        ))
    })
}

#[derive(Debug)]
struct Verifier {
    /// `None` takes any certificate, which keeps out only those who merely listen.
    trusted: Option<Vec<CertificateDer<'static>>>,
    authorities: RootCertStore,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

type Verdict<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        if let Some(trusted) = &self.trusted {
            let parsed = ParsedCertificate::try_from(certificate)?;
            // A self-signed certificate is trusted by listing it, though it isn't a valid end of a chain.
            if !trusted.contains(certificate) {
                let (authorities, algorithms) = (&self.authorities, self.algorithms.all);
                verify_server_cert_signed_by_trust_anchor(&parsed, authorities, chain, now, algorithms)?;
            }
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
