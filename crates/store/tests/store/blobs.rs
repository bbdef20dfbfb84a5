//! What `blobs` promises to the layer above it, tried with rows and descriptors of a made-up owner.

use std::sync::Arc;

use apus_blobs::rows::{self, ContentId, Encoded, PutRow, Row, parse};
use apus_blobs::{Blobs, Described, Digest, Owner, Owners, PointerRow, Sought, StagedBytes};
use apus_catalog::{Catalog, Level, Memory, Transaction};
use apus_store::{DamagedObject, Length, PolicyId, Result, Settings};
use apus_volume::Pointer;
use apus_volume::fs::simulated::Faults;
use bytes::Bytes;
use futures_util::stream::{self, BoxStream};

use crate::fixture::{DISK_BYTES, pattern, small_settings};
use crate::world::Node;

/// Version 2 adds the lock.
#[derive(Debug, PartialEq)]
struct Note {
    text: String,
    lock: Option<u8>,
}

impl Row for Note {
    const NAME: &'static str = "a note";
    const LEVELS: &'static [Level] = &[Level::ONE, Level::TWO];

    fn encode(&self) -> Encoded {
        match self.lock {
            None => Encoded::new::<Self>(1, &self.text),
            Some(lock) => Encoded::new::<Self>(2, &(&self.text, lock)),
        }
    }

    fn decode(version: u8, fields: &[u8]) -> Option<Self> {
        match version {
            1 => parse(fields).map(|text| Self { text, lock: None }),
            2 => parse(fields).map(|(text, lock)| Self { text, lock: Some(lock) }),
            _ => None,
        }
    }
}

fn note(lock: Option<u8>) -> Note {
    Note { text: "text".into(), lock }
}

/// Writing asks nothing of the owners.
pub struct Unasked;

impl Owners for Unasked {
    fn describe(&self, _: &[u8]) -> Result<Described> {
        unreachable!()
    }

    fn name_in(&self, _: &[u8]) -> Result<Option<DamagedObject>> {
        unreachable!()
    }

    fn pointer_in(&self, _: &[u8]) -> Result<Option<(ContentId, Pointer)>> {
        unreachable!()
    }

    fn repoint(&self, _: &mut Transaction, _: &PointerRow, _: Pointer) -> Result<()> {
        unreachable!()
    }

    fn search<'a>(&'a self, _: &'a dyn Catalog, _: &'a Sought<'a>) -> BoxStream<'a, Result<Vec<Owner>>> {
        unreachable!()
    }
}

pub struct NoDigest;

impl Digest for NoDigest {
    type Output = ();

    async fn update(&mut self, _: Bytes) -> Result<()> {
        Ok(())
    }

    async fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

/// At level 1, with memory for two chunks.
async fn open() -> (Node, Blobs) {
    let settings = Settings { upload_memory_bytes: 8192, ..small_settings() };
    let mut node = Node::new(0, 1, DISK_BYTES, settings.clone());
    node.catalog = Arc::new(Memory::at_level(Level::ONE));
    let run = node.start();
    let blobs =
        Blobs::open_local(run.environment(), settings, run.process, &node.disks, Arc::new(Unasked)).await;
    (node, blobs.unwrap())
}

async fn stage(blobs: &Blobs) -> StagedBytes {
    let body = stream::iter([Result::<_>::Ok(pattern(0, 4096))]);
    blobs.uploads.stage(PolicyId(0), Length::Exactly(4096), body, NoDigest).await.unwrap().0
}

#[tokio::test(start_paused = true)]
async fn a_row_needs_a_higher_level_only_while_it_holds_what_is_new() {
    let (node, blobs) = open().await;
    let key = Bytes::from("note");
    let write = async |note: Note| {
        let (mut steps, mut whole) = (Transaction::default(), Transaction::default());
        steps.put_row(key.clone(), &note);
        whole.join(steps);
        blobs.context.commit(whole).await
    };
    let read = async || {
        let (note, stored) =
            rows::get_with_bytes::<Note>(&*node.catalog, key.clone()).await.unwrap().unwrap();
        (note, stored[0])
    };

    assert!(write(note(None)).await.unwrap());
    assert!(write(note(Some(7))).await.unwrap_err().needs_upgrade());
    assert_eq!(read().await, (note(None), 1));

    node.catalog.raise_level(Level::TWO).await.unwrap();
    assert!(write(note(Some(7))).await.unwrap());
    assert_eq!(read().await, (note(Some(7)), 2));
    assert!(write(note(None)).await.unwrap());
    assert_eq!(read().await, (note(None), 1));
}

#[tokio::test(start_paused = true)]
async fn a_descriptor_of_a_higher_level_reaches_no_disk() {
    let (node, blobs) = open().await;
    let (staged, descriptor) = (stage(&blobs).await, note(Some(7)).encode());
    let files = node.machine.files(&node.disks[0]);
    assert!(blobs.uploads.write_tail(&staged, &descriptor).await.err().unwrap().needs_upgrade());
    assert_eq!(node.machine.files(&node.disks[0]), files);

    node.catalog.raise_level(Level::TWO).await.unwrap();
    let mut transaction = Transaction::default();
    blobs.uploads.write_tail(&staged, &descriptor).await.unwrap().claim(&mut transaction);
    assert_eq!(transaction.level_min, Level::TWO);
}

#[tokio::test(start_paused = true)]
async fn bytes_that_failed_to_make_way_for_others_can_no_longer_be_published() {
    let (node, blobs) = open().await;
    let (mut waiting, _other) = (stage(&blobs).await, stage(&blobs).await);
    node.machine.set_faults(&node.disks[0], Faults { flush_error_share: 1.0, ..Faults::default() });
    assert!(waiting.outlast(&blobs.uploads, stage(&blobs)).await.is_err());
    node.machine.set_faults(&node.disks[0], Faults::default());
    assert!(blobs.uploads.check_still_pending(&waiting).await.is_err());
}
