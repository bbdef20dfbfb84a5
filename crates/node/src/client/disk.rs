use std::sync::Arc;

use apus_volume::{
    Batch, CopyFile, CopyName, Disk, DiskId, DiskLevels, Error, Level, Purpose, Result, Space,
};
use async_trait::async_trait;
use bytes::Bytes;
use serde::de::DeserializeOwned;

use super::Peer;
use crate::wire::{LISTED_MAX, Offer, Operation};

/// A disk of a storage node. No request is ever sent twice.
pub struct RemoteDisk {
    id: DiskId,
    peer: Arc<Peer>,
}

impl RemoteDisk {
    pub(super) fn new(id: DiskId, peer: Arc<Peer>) -> Self {
        Self { id, peer }
    }

    async fn tell(&self, operation: Operation) -> Result<()> {
        self.peer.call(self.id, operation, Bytes::new()).await.map(drop)
    }

    /// The disks that its node offers for salvage.
    pub(super) async fn offers(&self) -> Result<Vec<Offer>> {
        match self.peer.level().await? {
            Level::ONE => self.ask(Operation::Offers).await,
            _ => self.ask(Operation::OffersUpTo { level: Level::NEWEST }).await,
        }
    }

    async fn ask<T: DeserializeOwned>(&self, operation: Operation) -> Result<T> {
        postcard::from_bytes(&self.peer.call(self.id, operation, Bytes::new()).await?)
            .map_err(|_| malformed())
    }
}

fn malformed() -> Error {
    Error::Failed("the storage node's answer is malformed".into())
}

#[async_trait]
impl Disk for RemoteDisk {
    fn id(&self) -> DiskId {
        self.id
    }

    fn is_reachable(&self) -> bool {
        self.peer.is_reachable()
    }

    async fn create(&self, name: CopyName) -> Result<()> {
        self.tell(Operation::Create { name }).await
    }

    async fn append(&self, name: CopyName, offset: u64, batch: Batch, purpose: Purpose) -> Result<()> {
        let operation = Operation::Append { name, offset, purpose };
        self.peer.call(self.id, operation, batch.bytes().clone()).await.map(drop)
    }

    async fn read(&self, name: CopyName, offset: u64, length: usize) -> Result<Vec<u8>> {
        let operation = Operation::Read { name, offset, length: length.try_into().unwrap_or(u32::MAX) };
        let bytes = self.peer.call(self.id, operation, Bytes::new()).await?;
        if bytes.len() == length { Ok(bytes) } else { Err(malformed()) }
    }

    async fn seal(&self, name: CopyName) -> Result<()> {
        self.tell(Operation::Seal { name }).await
    }

    async fn delete(&self, name: CopyName) -> Result<()> {
        self.tell(Operation::Delete { name }).await
    }

    async fn list(&self) -> Result<Vec<CopyFile>> {
        let mut files: Vec<CopyFile> = Vec::new();
        loop {
            let after = files.last().map(|file| file.name);
            let page: Vec<CopyFile> = self.ask(Operation::List { after }).await?;
            files.extend(&page);
            if page.len() < LISTED_MAX {
                return Ok(files);
            }
        }
    }

    async fn space(&self) -> Result<Space> {
        self.ask(Operation::Space).await
    }

    async fn stamp(&self, epoch: u64) -> Result<()> {
        self.tell(Operation::Stamp { epoch }).await
    }

    async fn levels(&self) -> Result<DiskLevels> {
        match self.peer.level().await? {
            Level::ONE => Ok(DiskLevels::default()),
            _ => self.ask(Operation::Levels).await,
        }
    }

    async fn raise_level(&self, level: Level) -> Result<()> {
        self.tell(Operation::RaiseLevel { level }).await
    }
}
