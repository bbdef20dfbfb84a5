//! A store on simulated disks and a catalog in memory. Use it under `#[tokio::test(start_paused = true)]`.

use apus_store::{
    AccountName, Condition, Container, ContainerName, Encryption, Error, Length, NewObject, Object,
    ObjectName, Result, Settings, Staged, Store, Upload,
};
use apus_volume::fs::simulated::Crash;
use bytes::Bytes;

use crate::world::{Node, Run};

pub const DISK_BYTES: u64 = 64 << 20;

pub struct Fixture {
    pub node: Node,
    pub run: Run,
    pub store: Store,
    /// The container that `put`, `get` and `delete` use.
    pub container: Container,
}

/// Tiny chunks and volumes, and no cache, so that every read meets the disks.
pub fn small_settings() -> Settings {
    Settings { cache_bytes: 0, chunk_bytes: 4096, volume_bytes: 64 << 10, ..Settings::default() }
}

pub fn account() -> AccountName {
    AccountName::new("AUTH_test").unwrap()
}

pub fn name(text: &str) -> ObjectName {
    ObjectName::new(text).unwrap()
}

/// Bytes that differ for each seed and at each offset.
pub fn pattern(seed: u64, length: usize) -> Bytes {
    let mut bytes = vec![0; length];
    blake3::Hasher::new().update(&seed.to_le_bytes()).finalize_xof().fill(&mut bytes);
    bytes.into()
}

/// With the upload's key, if it has one.
pub async fn stage_part(
    store: &Store,
    (container, upload): (&Container, &Upload),
    bytes: Bytes,
) -> Result<Staged> {
    let key = store.data_key(container, &Encryption::of_part(upload, None)).await?;
    let length = Length::Exactly(bytes.len() as u64);
    store.stage_in((container.policy, key), length, futures_util::stream::iter([Ok(bytes)])).await
}

impl Fixture {
    /// With one copy on each disk, up to three.
    pub async fn new(disks: usize) -> Self {
        Self::on(Node::new(0, disks, DISK_BYTES, small_settings())).await
    }

    pub async fn on(mut node: Node) -> Self {
        let run = node.start();
        let store = node.open(&run).await.unwrap();
        let (account, name) = (account(), ContainerName::new("container").unwrap());
        let written = store.put_container(&account, &name, None, |_, _| Ok::<_, Error>(())).await;
        Self { node, run, store, container: written.unwrap().container }
    }

    pub async fn restart(&mut self, crash: Crash) -> Result<()> {
        self.node.machine.crash(crash);
        self.run = self.node.start();
        self.store = self.node.open(&self.run).await?;
        Ok(())
    }

    pub async fn put(&self, object: &str, bytes: impl Into<Bytes>) -> Result<Object> {
        let staged = self.store.stage_bytes(&self.container, bytes.into()).await?;
        let (name, new) = (name(object), NewObject::default());
        Ok(self.store.publish(&self.container, &name, staged, new, Condition::default()).await?.object)
    }

    pub async fn head(&self, object: &str) -> Result<Object> {
        let Container { account, name: container, .. } = &self.container;
        self.store
            .lookup(account, Some(container), Some(&name(object)))
            .await?
            .object
            .ok_or(Error::NoSuchObject)
    }

    pub async fn get(&self, object: &str) -> Result<Bytes> {
        self.store.read(&self.head(object).await?, 0..u64::MAX).await?.into_bytes().await
    }

    pub async fn delete(&self, object: &str) -> Result<()> {
        self.store.delete_object(&self.container, &name(object), Condition::default()).await.map(drop)
    }
}
