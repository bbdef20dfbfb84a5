use std::ffi::OsString;
use std::sync::Arc;

use anyhow::{Context, ensure};
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

/// Which servers to believe over HTTPS. The default is those that the system's authorities vouch for.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Trust {
    /// Trust the certificates in this PEM file in place of the system's
    // Not a path, which clap would refuse when the variable is empty.
    #[arg(long, visible_alias = "os-cacert", env = "OS_CACERT", value_name = "FILE")]
    pub cacert: Option<OsString>,
    /// Accept any certificate
    #[arg(long)]
    pub insecure: bool,
}

impl Trust {
    pub fn client_config(&self) -> anyhow::Result<Arc<ClientConfig>> {
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is light to build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let algorithms = provider.signature_verification_algorithms;
        let mut verifier = Verifier { algorithms, chains: None, trusted: Vec::new() };
        if !self.insecure {
            verifier.trusted = match self.cacert.as_ref().filter(|path| !path.is_empty()) {
                Some(path) => CertificateDer::pem_file_iter(path)
                    .and_then(Iterator::collect)
                    .with_context(|| format!("can't read certificates from {}", path.display()))?,
                None => rustls_native_certs::load_native_certs().certs,
            };
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(verifier.trusted.iter().cloned());
            ensure!(!roots.is_empty(), "found no certificate to trust; name a PEM file with --cacert");
            verifier.chains =
                Some(WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build()?);
        }
        let config = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        Ok(Arc::new(
            config.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth(),
        ))
    }
}

#[derive(Debug)]
struct Verifier {
    algorithms: WebPkiSupportedAlgorithms,
    /// None accepts any certificate.
    chains: Option<Arc<WebPkiServerVerifier>>,
    trusted: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(chains) = &self.chains else { return Ok(ServerCertVerified::assertion()) };
        match chains.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            // `openssl req -x509` marks its certificate as an authority. Having checked its dates, webpki
            // refuses such a one from a server, even when it is the very certificate that is trusted.
            Err(Error::InvalidCertificate(CertificateError::Other(_)))
                if self.trusted.contains(certificate) =>
            {
                rustls::client::verify_server_name(&certificate.try_into()?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
