//! Encryption at rest, on simulated disks.

mod applying;
mod keys;
mod pieces;

use apus_catalog::{Catalog, Entry};
use apus_store::{Attributes, Condition, Error, Object, Part, PartChoice, Settings, Upload};
use bytes::Bytes;

use crate::fixture::{DISK_BYTES, Fixture, name, small_settings, stage_part};
use crate::world::Node;

const MARK: &str = "a mark that no disk may hold";

fn marked(length: usize) -> Bytes {
    MARK.bytes().cycle().take(length).collect()
}

fn marked_attributes() -> Attributes {
    let metadata = || [("name", MARK)].into_iter().collect();
    Attributes {
        content_type: MARK.into(),
        headers: metadata(),
        user: metadata(),
        system: metadata(),
        expires: None,
    }
}

impl Fixture {
    async fn encrypted(settings: Settings) -> Self {
        let mut node = Node::new(0, 1, DISK_BYTES, Settings { volume_bytes: 16 << 20, ..settings });
        node.set_root(1, None);
        Self::on(node).await
    }

    async fn encrypted_in_small_chunks() -> Self {
        Self::encrypted(small_settings()).await
    }

    async fn put_in_parts(&self, object: &str, bodies: &[Bytes]) -> Object {
        let (store, container, name) = (&self.store, &self.container, name(object));
        let (upload, mut choices) =
            (store.begin_upload(container, &name, marked_attributes()).await.unwrap(), Vec::new());
        for (number, body) in (1..).zip(bodies) {
            let staged = stage_part(store, (container, &upload), body.clone()).await.unwrap();
            choices.push(PartChoice {
                number,
                etag: store.put_part(&upload, number, staged, MARK.into()).await.unwrap().etag,
            });
        }
        let finish = |upload: &Upload, _: &[Part]| Ok::<_, Error>(upload.attributes.clone());
        store
            .complete_upload(container, &name, (upload.id, &choices), Condition::default(), finish)
            .await
            .unwrap()
    }

    fn disks_hold(&self, bytes: &[u8]) -> bool {
        let machine = &self.node.machine;
        let mut files = self.node.disks.iter().flat_map(|disk| machine.files(disk));
        files.any(|(file, _)| memchr::memmem::find(&machine.contents(&file).unwrap(), bytes).is_some())
    }

    async fn catalog_holds(&self, bytes: &[u8]) -> bool {
        let mut export = self.node.catalog.export().await.unwrap();
        while let Some(page) = export.next_page().await.unwrap() {
            let holds = |entry| matches!(entry, Entry::Row { value, .. } if memchr::memmem::find(&value, bytes).is_some());
            if page.into_iter().any(holds) {
                return true;
            }
        }
        false
    }
}
