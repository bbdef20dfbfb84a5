//! TLS 1.3 between nodes, with no certificates to issue or renew.
//!
//! A server shows a raw public key (RFC 7250) that it made at its start, and a client takes any.
//! What authenticates the two is their proofs of the secret, which cover a value that only the two
//! ends of this very TLS session can compute (RFC 9266).

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use ring::rand::SystemRandom;
use ring::signature::Ed25519KeyPair;
use rustls::client::Resumption;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use rustls::server::AlwaysResolvesServerRawPublicKeys;
use rustls::sign::CertifiedKey;
use rustls::version::TLS13;
use rustls::{
    ClientConfig, ConnectionCommon, DigitallySignedStruct, Error, PeerIncompatible, ServerConfig,
    SignatureScheme,
};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::Stream;

/// An encrypted stream, and the value that identifies its session.
type Bound = (Box<dyn Stream>, [u8; 32]);

#[derive(Clone)]
pub struct Tls {
    connector: TlsConnector,
    acceptor: TlsAcceptor,
}

#[derive(Debug)]
struct AnyKey(WebPkiSupportedAlgorithms);

impl Tls {
    pub fn new() -> io::Result<Self> {
        Self::configure().map_err(io::Error::other)
    }

    pub async fn connect(&self, stream: Box<dyn Stream>) -> io::Result<Bound> {
        // An address keeps the name out of the handshake, and nothing compares it.
        let stream = self.connector.connect(ServerName::from(Ipv4Addr::UNSPECIFIED), stream).await?;
        let binding = binding(stream.get_ref().1)?;
        Ok((Box::new(stream), binding))
    }

    pub async fn accept(&self, stream: Box<dyn Stream>) -> io::Result<Bound> {
        let stream = self.acceptor.accept(stream).await?;
        let binding = binding(stream.get_ref().1)?;
        Ok((Box::new(stream), binding))
    }

    fn configure() -> Result<Self, Error> {
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is light to build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let pair = Ed25519KeyPair::generate_pkcs8(&SystemRandom::new());
        let pair = pair.map_err(|_| Error::FailedToGetRandomBytes)?;
        let private = PrivatePkcs8KeyDer::from(pair.as_ref().to_vec());
        let key = provider.key_provider.load_private_key(private.into())?;
        let public = key.public_key().ok_or(Error::General("a key has no public half".into()))?.to_vec();
        let shown = Arc::new(CertifiedKey::new(vec![public.into()], key));

        let mut server = ServerConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[&TLS13])?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(AlwaysResolvesServerRawPublicKeys::new(shown)));
        server.send_tls13_tickets = 0;
        let verifier = Arc::new(AnyKey(provider.signature_verification_algorithms));
        let mut client = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&TLS13])?
            .dangerous()
            .with_custom_certificate_verifier(verifier)
            .with_no_client_auth();
        client.resumption = Resumption::disabled();
        Ok(Self { connector: Arc::new(client).into(), acceptor: Arc::new(server).into() })
    }
}

fn binding<Side>(connection: &ConnectionCommon<Side>) -> io::Result<[u8; 32]> {
    connection.export_keying_material([0; 32], b"EXPORTER-Channel-Binding", None).map_err(io::Error::other)
}

impl ServerCertVerifier for AnyKey {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Err(PeerIncompatible::Tls12NotOffered.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        key: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature_with_raw_key(message, &key.as_ref().into(), signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        vec![SignatureScheme::ED25519]
    }

    fn requires_raw_public_keys(&self) -> bool {
        true
    }
}
