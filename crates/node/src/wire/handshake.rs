//! Opening a connection: greetings, TLS if it is on, and a proof of the secret from each end.
//!
//! Proofs and frame keys are derived from the secret, both greetings with their random numbers, and
//! the TLS session, so none is of use on another connection or to someone in the middle.

use std::io;
use std::time::Duration;

use apus_volume::Level;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::tls::Tls;
use super::{FrameReader, FrameWriter, Lane, Traffic};
use crate::Stream;

const MAGIC: [u8; 4] = *b"ApuN";
const VERSION: u8 = 1;
const PATIENCE: Duration = Duration::from_secs(3);
/// What a server sends in place of its proof to a client whose own was wrong.
const REFUSAL: [u8; 32] = [0; 32];

/// What every process of a cluster has to agree on.
#[derive(Clone)]
pub struct Credentials {
    key: [u8; 32],
    /// What a client may prove instead, while the secret is being changed.
    accepted: Option<[u8; 32]>,
    tls: Option<Tls>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConnectError {
    /// Trying again can help.
    #[error("{0}")]
    Unreachable(String),
    /// The two ends are set up differently, and the operator has to act.
    #[error("{0}")]
    Mismatch(String),
}

/// A connection whose other end knows the secret.
pub struct Session {
    /// The highest level that the storage node knows.
    pub node_level: Level,
    stream: Box<dyn Stream>,
    sending_key: [u8; 32],
    receiving_key: [u8; 32],
}

/// What follows the magic and the version: the TLS switch, two bytes, and a random number. A client's two are
/// its traffic and its lane. A node's are its level, which the first release leaves at zero, and a zero.
struct Greeting([u8; 35]);

/// A secret of one connection.
struct Transcript([u8; 32]);

impl From<io::Error> for ConnectError {
    fn from(error: io::Error) -> Self {
        Self::Unreachable(error.to_string())
    }
}

pub async fn within_patience<T>(
    opening: impl Future<Output = Result<T, ConnectError>>,
) -> Result<T, ConnectError> {
    let late = |_| ConnectError::Unreachable(format!("no answer within {PATIENCE:?}"));
    tokio::time::timeout(PATIENCE, opening).await.map_err(late)?
}

fn key_of(secret: &str) -> [u8; 32] {
    blake3::derive_key("Apus cluster secret, version 1", secret.as_bytes())
}

fn wrong_secret() -> ConnectError {
    ConnectError::Mismatch("its APUS_CLUSTER_SECRET differs from this one; give every node the same".into())
}

impl Credentials {
    pub fn new(secret: &str, tls: bool) -> io::Result<Self> {
        Ok(Self { key: key_of(secret), accepted: None, tls: tls.then(Tls::new).transpose()? })
    }

    pub fn also_accepting(self, secret: Option<&str>) -> Self {
        Self { accepted: secret.map(key_of), ..self }
    }

    pub(crate) async fn open(
        &self,
        mut stream: Box<dyn Stream>,
        traffic: Traffic,
        lane: Lane,
    ) -> Result<Session, ConnectError> {
        let (own, theirs) = self.greet(&mut stream, [traffic as u8, lane as u8]).await?;
        let (mut stream, binding) = match &self.tls {
            Some(tls) => tls.connect(stream).await?,
            None => (stream, [0; 32]),
        };
        let transcript = Transcript::of(&self.key, (&own, &theirs), binding);
        send(&mut stream, transcript.derive("client proof").as_bytes()).await?;
        if transcript.derive("server proof") != receive::<32>(&mut stream).await? {
            return Err(wrong_secret());
        }
        let node_level = Level::try_from(theirs.0[1]).unwrap_or(Level::ONE);
        Ok(transcript.session(stream, node_level, "requests", "replies"))
    }

    /// The client goes first, so a stranger learns nothing to test guesses of the secret against.
    pub(crate) async fn accept(
        &self,
        mut stream: Box<dyn Stream>,
    ) -> Result<(Session, Traffic, Lane), ConnectError> {
        let (own, theirs) = self.greet(&mut stream, [Level::NEWEST.number(), 0]).await?;
        let (mut stream, binding) = match &self.tls {
            Some(tls) => tls.accept(stream).await?,
            None => (stream, [0; 32]),
        };
        let proof = receive::<32>(&mut stream).await?;
        let mut transcripts = [self.key]
            .into_iter()
            .chain(self.accepted)
            .map(|key| Transcript::of(&key, (&theirs, &own), binding));
        let Some(transcript) = transcripts.find(|transcript| transcript.derive("client proof") == proof)
        else {
            send(&mut stream, &REFUSAL).await?;
            return Err(wrong_secret());
        };
        let kind = Traffic::ALL.get(usize::from(theirs.0[1])).zip(Lane::ALL.get(usize::from(theirs.0[2])));
        let (&traffic, &lane) = kind.ok_or(ConnectError::Mismatch("it asks for an unknown lane".into()))?;
        send(&mut stream, transcript.derive("server proof").as_bytes()).await?;
        Ok((transcript.session(stream, Level::NEWEST, "replies", "requests"), traffic, lane))
    }

    /// This end's greeting, and the other's.
    async fn greet(
        &self,
        stream: &mut Box<dyn Stream>,
        kind: [u8; 2],
    ) -> Result<(Greeting, Greeting), ConnectError> {
        let mut own = Greeting([0; 35]);
        own.0[..3].copy_from_slice(&[self.tls.is_some().into(), kind[0], kind[1]]);
        getrandom::fill(&mut own.0[3..]).map_err(io::Error::from)?;
        send(stream, &[&MAGIC[..], &[VERSION], &own.0].concat()).await?;

        let [magic @ .., version] = receive::<5>(stream).await?;
        if magic != MAGIC {
            return Err(ConnectError::Unreachable("it doesn't speak the protocol of storage nodes".into()));
        }
        if version != VERSION {
            return Err(ConnectError::Mismatch(format!(
                "it speaks version {version} of the protocol, and this Apus version {VERSION}; upgrade the older"
            )));
        }
        let theirs = Greeting(receive(stream).await?);
        if theirs.0[0] != own.0[0] {
            let (there, here) = if self.tls.is_some() { ("off", "on") } else { ("on", "off") };
            return Err(ConnectError::Mismatch(format!(
                "APUS_CLUSTER_TLS is {there} there and {here} here; give every node the same"
            )));
        }
        Ok((own, theirs))
    }
}

impl Transcript {
    fn of(key: &[u8; 32], (client, server): (&Greeting, &Greeting), binding: [u8; 32]) -> Self {
        let said = [&[VERSION][..], &client.0, &server.0, &binding].concat();
        Self(blake3::keyed_hash(key, &said).into())
    }
    /// Comparing the result takes constant time.
    fn derive(&self, purpose: &str) -> blake3::Hash {
        blake3::keyed_hash(&self.0, purpose.as_bytes())
    }

    fn session(&self, stream: Box<dyn Stream>, node_level: Level, sending: &str, receiving: &str) -> Session {
        Session {
            node_level,
            stream,
            sending_key: self.derive(sending).into(),
            receiving_key: self.derive(receiving).into(),
        }
    }
}

impl Session {
    /// The reader fails once the other end has been silent for `patience`.
    pub fn into_halves(self, patience: Duration) -> (FrameReader, FrameWriter) {
        let (reading, writing) = tokio::io::split(self.stream);
        (FrameReader::new(reading, self.receiving_key, patience), FrameWriter::new(writing, self.sending_key))
    }
}

async fn send(stream: &mut Box<dyn Stream>, bytes: &[u8]) -> io::Result<()> {
    stream.write_all(bytes).await?;
    stream.flush().await
}

async fn receive<const N: usize>(stream: &mut Box<dyn Stream>) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes).await.map(|_| bytes)
}
