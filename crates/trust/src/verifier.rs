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

use super::{old_forms, read_pem};

/// Believes a certificate that is within its dates, names the server, and is trusted itself or signed by one that is.
#[derive(Debug)]
pub struct Verifier {
    provider: Arc<CryptoProvider>,
    /// `None` takes any certificate.
    trusted: Option<Vec<CertificateDer<'static>>>,
    authorities: RootCertStore,
    checks_name: bool,
    takes_old_forms: bool,
}

impl Verifier {
    /// This keeps out only those who merely listen.
    pub fn accepting_any() -> Self {
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is light to build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let authorities = RootCertStore::empty();
        Self { provider, trusted: None, authorities, checks_name: false, takes_old_forms: false }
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

    /// Also takes certificates of version 1, and names that are only common names, as libpq does.
    pub fn taking_old_forms(self) -> Self {
        Self { takes_old_forms: true, ..self }
    }

    fn has_common_name(&self, chain: (&[u8], &[CertificateDer<'_>]), name: &ServerName<'_>) -> bool {
        let authorities = chain.1.iter().map(|it| &**it).chain(self.trusted.iter().flatten().map(|it| &**it));
        self.takes_old_forms && old_forms::has_common_name(chain.0, authorities, name)
    }

    /// `None` unless the certificate is of version 1, whose key webpki doesn't read.
    fn verify_old_signature(
        &self,
        message: &[u8],
        certificate: &[u8],
        signature: &DigitallySignedStruct,
    ) -> Option<Result<HandshakeSignatureValid, Error>> {
        let signer = self.takes_old_forms.then(|| old_forms::of_version_1(certificate))??;
        let mut schemes = self.provider.signature_verification_algorithms.mapping.iter();
        let is_valid = schemes.any(|(scheme, algorithms)| {
            *scheme == signature.scheme
                && old_forms::has_signed(&signer, algorithms, message, signature.signature())
        });
        Some(is_valid.then(HandshakeSignatureValid::assertion).ok_or(CertificateError::BadSignature.into()))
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
        let algorithms = self.provider.signature_verification_algorithms.all;
        if let Some(old) = self.takes_old_forms.then(|| old_forms::of_version_1(certificate)).flatten() {
            if !old_forms::is_vouched_for(&old, (intermediates, trusted), algorithms, now) {
                return Err(CertificateError::UnknownIssuer.into());
            }
            if self.checks_name && !self.has_common_name((certificate, intermediates), name) {
                return Err(CertificateError::NotValidForName.into());
            }
            return Ok(ServerCertVerified::assertion());
        }
        let parsed = ParsedCertificate::try_from(certificate)?;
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
        if self.checks_name && !self.has_common_name((certificate, intermediates), name) {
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
        if let Some(verdict) = self.verify_old_signature(message, certificate, signature) {
            return verdict;
        }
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
        if let Some(verdict) = self.verify_old_signature(message, certificate, signature) {
            return verdict;
        }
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
