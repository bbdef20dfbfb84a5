//! The one judge of servers' certificates, for HTTPS and for PostgreSQL.

use std::path::Path;
use std::sync::Arc;

use anyhow::ensure;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WantsClientCert, verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, ConfigBuilder, DigitallySignedStruct, Error, RootCertStore,
    SignatureScheme,
};

use super::read_pem;

/// Believes a certificate that is within its dates, names the server, and is trusted itself or signed by one that is.
#[derive(Debug)]
pub struct Verifier {
    provider: Arc<CryptoProvider>,
    /// `None` takes any certificate.
    trusted: Option<Vec<CertificateDer<'static>>>,
    authorities: RootCertStore,
    checks_name: bool,
}

impl Verifier {
    /// This keeps out only those who merely listen.
    pub fn accepting_any() -> Self {
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is light to build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        Self { provider, trusted: None, authorities: RootCertStore::empty(), checks_name: false }
    }

    /// Trusts the certificates in a PEM file, or else the system's.
    pub fn trusting(file: Option<&Path>) -> anyhow::Result<Self> {
        let trusted = match file {
            Some(file) => read_pem(file)?,
            None => rustls_native_certs::load_native_certs().certs,
        };
        let mut authorities = RootCertStore::empty();
        authorities.add_parsable_certificates(trusted.iter().cloned());
        let holder = file.map_or("the system".into(), Path::to_string_lossy);
        ensure!(!authorities.is_empty(), "{holder} has no usable certificate");
        Ok(Self { trusted: Some(trusted), authorities, checks_name: true, ..Self::accepting_any() })
    }

    pub fn for_any_name(self) -> Self {
        Self { checks_name: false, ..self }
    }

    /// A client's configuration, up to the choice of its own certificate.
    pub fn into_builder(self) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>, Error> {
        let builder = ClientConfig::builder_with_provider(self.provider.clone());
        Ok(builder
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(self)))
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(trusted) = &self.trusted else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(certificate)?;
        let algorithms = self.provider.signature_verification_algorithms.all;
        match verify_server_cert_signed_by_trust_anchor(
            &parsed,
            &self.authorities,
            intermediates,
            now,
            algorithms,
        ) {
            // Having checked its dates, webpki refuses even the very certificate that is trusted: if its issuer is
            // not, or if it is marked as an authority, as `openssl req -x509` does.
            Err(Error::InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::Other(_)))
                if trusted.contains(certificate) => {}
            verdict => verdict?,
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
