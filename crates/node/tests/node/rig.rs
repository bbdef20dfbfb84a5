//! A server, and a network in memory whose bytes a test can see, change and hold up.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use apus_node::{Credentials, Network, Peers, RemoteDisk, Server, Stream, Traffic};
use apus_volume::{Batch, CopyFile, CopyId, CopyName, Disk, DiskId, Purpose, Result, Space, VolumeId};
use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::watch;

pub const SECRET: &str = "the secret of this test";
pub const DISK: DiskId = DiskId([7; 8]);
pub const COPIES_LISTED: u64 = 70_000;
pub const DISK_TIMEOUT: Duration = Duration::from_secs(600);

pub fn name(number: u64) -> CopyName {
    CopyName { volume: VolumeId(number.to_be_bytes()), copy: CopyId([1; 8]) }
}

pub fn credentials(secret: &str, tls: bool) -> Credentials {
    Credentials::new(secret, tls).unwrap()
}

/// Counts what it is asked to do. Its appends wait while it is stuck.
#[derive(Default)]
pub struct Witness {
    pub deletes: AtomicUsize,
    pub appended_bytes: AtomicUsize,
    pub stuck: watch::Sender<bool>,
}

#[async_trait]
impl Disk for Witness {
    fn id(&self) -> DiskId {
        DISK
    }

    async fn create(&self, _: CopyName) -> Result<()> {
        Ok(())
    }

    async fn append(&self, _: CopyName, _: u64, batch: Batch, _: Purpose) -> Result<()> {
        self.appended_bytes.fetch_add(batch.bytes().len(), Ordering::Relaxed);
        self.stuck.subscribe().wait_for(|stuck| !stuck).await.unwrap();
        Ok(())
    }

    async fn read(&self, _: CopyName, offset: u64, length: usize) -> Result<Vec<u8>> {
        Ok(vec![offset as u8; length])
    }

    async fn seal(&self, _: CopyName) -> Result<()> {
        Ok(())
    }

    async fn delete(&self, _: CopyName) -> Result<()> {
        self.deletes.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }

    async fn list(&self) -> Result<Vec<CopyFile>> {
        Ok((0..COPIES_LISTED).rev().map(|bytes| CopyFile { name: name(bytes), bytes }).collect())
    }

    async fn space(&self) -> Result<Space> {
        Ok(Space::default())
    }

    async fn stamp(&self, _: u64) -> Result<()> {
        Ok(())
    }
}

type Meddler = Box<dyn FnMut(&mut Vec<u8>) + Send>;

#[derive(Default)]
pub struct Wire {
    /// Every byte that a client sent, for each connection.
    pub sent: Mutex<Vec<Vec<u8>>>,
    /// Changes what clients send.
    pub meddler: Mutex<Option<Meddler>>,
    pub frozen: watch::Sender<bool>,
}

#[derive(Clone)]
pub struct Rig {
    pub server: Server,
    pub witness: Arc<Witness>,
    pub wire: Arc<Wire>,
}

impl Rig {
    pub fn new(tls: bool) -> Self {
        let (server, witness) =
            (Server::new(credentials(SECRET, tls), DISK_TIMEOUT), Arc::<Witness>::default());
        server.add_disk(witness.clone());
        Self { server, witness, wire: Arc::default() }
    }

    pub fn peers(&self, credentials: Credentials, traffic: Traffic) -> Peers {
        Peers::new(Arc::new(self.clone()), credentials, traffic)
    }

    /// The witness, as a new process without TLS sees it.
    pub fn disk(&self, traffic: Traffic) -> Arc<RemoteDisk> {
        Arc::new(self.peers(credentials(SECRET, false), traffic).disk(DISK, "node"))
    }
}

#[async_trait]
impl Network for Rig {
    async fn connect(&self, _: &str) -> io::Result<Box<dyn Stream>> {
        let ((client, near), (far, server)) = (tokio::io::duplex(1 << 16), tokio::io::duplex(1 << 16));
        let ((from_client, to_client), (from_server, to_server)) =
            (tokio::io::split(near), tokio::io::split(far));
        let mut sent = self.wire.sent.lock();
        sent.push(Vec::new());
        tokio::spawn(relay(self.wire.clone(), from_client, to_server, Some(sent.len() - 1)));
        tokio::spawn(relay(self.wire.clone(), from_server, to_client, None));
        tokio::spawn(self.server.clone().serve(Box::new(server), "a test"));
        Ok(Box::new(client))
    }
}

async fn relay(
    wire: Arc<Wire>,
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    recorded_as: Option<usize>,
) -> io::Result<()> {
    loop {
        let mut bytes = Vec::with_capacity(1 << 16);
        if from.read_buf(&mut bytes).await? == 0 {
            return to.shutdown().await;
        }
        wire.frozen.subscribe().wait_for(|frozen| !frozen).await.unwrap();
        if let Some(connection) = recorded_as {
            wire.sent.lock()[connection].extend_from_slice(&bytes);
            wire.meddler.lock().iter_mut().for_each(|meddle| meddle(&mut bytes));
        }
        to.write_all(&bytes).await?;
    }
}
