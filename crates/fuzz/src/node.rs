//! A lone node in memory, holding one of each kind of thing.

use std::path::PathBuf;
use std::sync::Arc;

use apus_catalog::Memory;
use apus_store::{
    AccountName, Attributes, Condition, Container, ContainerName, Entropy, Environment, Error, ManualClock,
    NewObject, ObjectName, PartChoice, Result, Settings, Store, Timestamp, UploadId, Versioning,
};
use apus_volume::fs::simulated::Machine;
use bytes::Bytes;

pub const CONTAINERS: [&str; 2] = ["bucket", "versioned"];

pub struct Node {
    pub machine: Machine,
    pub disk: PathBuf,
    pub catalog: Arc<Memory>,
    pub clock: Arc<ManualClock>,
    pub unfinished_upload: Option<UploadId>,
}

pub fn account() -> AccountName {
    AccountName::new("AUTH_test").unwrap()
}

/// Every object is a run of this byte.
pub const FILLER: u8 = b'x';

impl Node {
    pub async fn filled() -> (Self, Store) {
        let (machine, clock) = (Machine::new(0), ManualClock::new(Timestamp::from_seconds(1_800_000_000)));
        let mut node = Self {
            disk: machine.add_disk(64 << 20),
            machine,
            catalog: Arc::default(),
            clock: clock.into(),
            unfinished_upload: None,
        };
        let store = node.open(0).await.unwrap();
        node.unfinished_upload = Some(fill(&store).await.unwrap());
        (node, store)
    }

    pub async fn open(&self, run: u64) -> Result<Store> {
        let environment = Environment {
            catalog: self.catalog.clone(),
            clock: self.clock.clone(),
            entropy: Entropy::from_seed(run),
        };
        let settings = Settings { cache_bytes: 0, chunk_bytes: 256, ..Settings::default() };
        Store::open_local(environment, settings, self.machine.start(), std::slice::from_ref(&self.disk)).await
    }
}

async fn fill(store: &Store) -> Result<UploadId> {
    let plain = container(store, CONTAINERS[0], Versioning::Off).await?;
    let versioned = container(store, CONTAINERS[1], Versioning::Enabled).await?;
    let bytes = |length| Bytes::from(vec![FILLER; length]);
    for (container, name, length) in
        [(&plain, "small", 10), (&plain, "folder/large", 400), (&versioned, "o", 10)]
    {
        let attributes = Attributes {
            expires: (length > 10).then(|| store.now().seconds() + 60),
            ..Attributes::default()
        };
        let (staged, new) = (
            store.stage_bytes(container, bytes(length)).await?,
            NewObject { attributes, ..NewObject::default() },
        );
        store.publish(container, &ObjectName::new(name)?, staged, new, Condition::default()).await?;
    }
    store.delete_object(&versioned, &ObjectName::new("o")?, Condition::default()).await?;

    let name = ObjectName::new("parts")?;
    let upload = store.begin_upload(&plain, &name, Attributes::default()).await?;
    let part = store.put_part(&upload, 1, store.stage_bytes(&plain, bytes(10)).await?, Bytes::new()).await?;
    let choices = [PartChoice { number: 1, etag: part.etag }];
    let complete =
        store.complete_upload(&plain, &name, (upload.id, &choices), Condition::default(), |_, _| {
            Ok::<_, Error>(Attributes::default())
        });
    complete.await?;
    let unfinished = store.begin_upload(&plain, &name, Attributes::default()).await?;
    store.put_part(&unfinished, 1, store.stage_bytes(&plain, bytes(10)).await?, Bytes::new()).await?;
    Ok(unfinished.id)
}

async fn container(store: &Store, name: &str, wanted: Versioning) -> Result<Container> {
    let (account, name) = (account(), ContainerName::new(name)?);
    let put = store.put_container(&account, &name, None, |_, versioning| {
        *versioning = wanted;
        Ok::<_, Error>(())
    });
    Ok(put.await?.container)
}
