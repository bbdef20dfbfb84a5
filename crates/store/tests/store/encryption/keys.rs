//! Roots, the ring, and what needs neither.

use std::sync::Arc;

use apus_catalog::{Catalog, Level, Memory};
use apus_store::{
    Condition, Encryption, EncryptionRefusal, Error, Length, NewObject, Object, Protection, Result, Roots,
    Secret,
};
use apus_volume::fs::simulated::Crash;
use bytes::Bytes;
use md5::{Digest, Md5};

use super::{MARK, marked, marked_attributes};
use crate::fixture::{DISK_BYTES, Fixture, name, small_settings};
use crate::world::Node;

impl Fixture {
    async fn put_with(&self, object: &str, bytes: Bytes, wish: Encryption) -> Result<Object> {
        let (key, length) =
            (self.store.data_key(&self.container, &wish).await?, Length::Exactly(bytes.len() as u64));
        let body = futures_util::stream::iter([Ok::<_, Error>(bytes)]);
        let staged = self.store.stage_in((self.container.policy, key), length, body).await?;
        let new = NewObject { attributes: marked_attributes(), ..NewObject::default() };
        Ok(self
            .store
            .publish(&self.container, &name(object), staged, new, Condition::default())
            .await?
            .object)
    }
}

fn refusal<T>(outcome: Result<T>) -> Option<EncryptionRefusal> {
    EncryptionRefusal::of(&outcome.err()?)
}

#[tokio::test(start_paused = true)]
async fn salvage_needs_no_key_and_no_snapshot_and_brings_back_what_every_key_sealed() {
    let mut fixture = Fixture::encrypted_in_small_chunks().await;
    fixture.put_with("first", marked(9000), Encryption::default()).await.unwrap();
    fixture.node.set_root(2, Some(1));
    fixture.restart(Crash::PowerCut).await.unwrap();
    fixture.store.rotate_root().await.unwrap();
    fixture.store.add_kms_key("shop").await.unwrap();
    fixture.put_with("named", marked(9000), Encryption::kms("arn:aws:kms:shop")).await.unwrap();
    let parts = fixture.put_in_parts("parts", &[marked(4480), marked(4520)]).await;
    for bytes in [MARK.as_bytes(), &Md5::digest(marked(9000)), &parts.etag.0] {
        assert!(!fixture.disks_hold(bytes) && !fixture.catalog_holds(bytes).await);
    }

    fixture.node.set_root(2, None);
    assert_eq!(fixture.lose_catalog().await.newer, 3);
    for object in ["first", "named", "parts"] {
        assert!(fixture.get(object).await.unwrap() == marked(9000), "{object}");
        assert_eq!(fixture.head(object).await.unwrap().attributes, marked_attributes());
    }
    assert_eq!(fixture.head("parts").await.unwrap().kind, parts.kind);
    // The ring is saved again, so the next salvage does without its old records.
    fixture.store.encrypt().await.unwrap();
    fixture.finish_upkeep().await;
    fixture.assert_sound().await;
    fixture.lose_catalog().await;
    assert_eq!(fixture.head("named").await.unwrap().protection(), Some(Protection::Kms("arn:aws:kms:shop")));
    // The former root opens old records of the ring, and isn't let in by them.
    fixture.node.set_root(1, None);
    assert!(matches!(fixture.restart(Crash::PowerCut).await, Err(Error::Unusable(_))));
}

#[tokio::test(start_paused = true)]
async fn a_wrong_or_missing_root_is_refused_and_a_process_without_one_stores_and_shows_nothing() {
    let mut fixture = Fixture::encrypted_in_small_chunks().await;
    fixture.put("object", marked(100)).await.unwrap();
    fixture.node.set_root(2, None);
    let (catalog, epoch) = (fixture.node.catalog.clone(), fixture.node.catalog.epoch());
    for roots in [fixture.node.roots.as_ref(), None] {
        assert!(matches!(Roots::check(roots, &*catalog).await, Err(Error::Unusable(_))));
    }
    assert_eq!(catalog.epoch(), epoch);

    fixture.node.roots = None;
    fixture.restart(Crash::PowerCut).await.unwrap();
    assert!(matches!(fixture.head("object").await, Err(Error::Unavailable(_))));
    assert!(matches!(fixture.put("other", marked(100)).await, Err(Error::Unavailable(_))));
    fixture.finish_upkeep().await;
    fixture.assert_sound().await;
}

#[tokio::test(start_paused = true)]
async fn a_catalog_that_loses_a_key_gets_it_back_from_a_process_that_uses_it() {
    let mut fixture = Fixture::encrypted_in_small_chunks().await;
    let (catalog, key) = (fixture.node.catalog.clone(), Bytes::from_static(b"iring"));
    let older = catalog.get(std::slice::from_ref(&key)).await.unwrap().remove(0).unwrap();
    fixture.store.rotate_root().await.unwrap();
    let writes = vec![apus_catalog::Write::Put { key, value: older }];
    let outcome = catalog.commit(apus_catalog::Transaction { writes, ..Default::default() }).await;
    assert_eq!(outcome.unwrap(), apus_catalog::Outcome::Committed);
    fixture.put("object", marked(100)).await.unwrap();
    fixture.store.encrypt().await.unwrap();
    fixture.restart(Crash::PowerCut).await.unwrap();
    assert!(fixture.get("object").await.unwrap() == marked(100));
}

#[tokio::test(start_paused = true)]
async fn a_customers_key_works_without_a_root_and_what_needs_one_is_refused() {
    let (fixture, key) = (Fixture::new(1).await, Secret([7; 32]));
    for wish in [Encryption::managed(), Encryption::kms("shop")] {
        assert_eq!(
            refusal(fixture.put_with("object", marked(100), wish).await),
            Some(EncryptionRefusal::NoRoot)
        );
    }
    let (body, md5) = (Bytes::from("the customer's own bytes"), Md5::digest("the customer's own bytes"));
    let stored = fixture.put_with("object", body.clone(), Encryption::customer(key.clone())).await.unwrap();
    assert!(stored.etag.0[..] != md5[..] && !fixture.disks_hold(&body));
    let names = (&name("object"), &name("renamed"));
    let keep = |object: &Object| Ok::<_, Error>(object.attributes.clone());
    fixture.store.rename_object(&fixture.container, names, None, keep).await.unwrap();

    assert_eq!(refusal(fixture.get("renamed").await), Some(EncryptionRefusal::NeedsCustomerKey));
    let mut object = fixture.head("renamed").await.unwrap();
    assert_eq!(refusal(object.unlock(Some(&Secret([8; 32])))), Some(EncryptionRefusal::WrongCustomerKey));
    object.unlock(Some(&key)).unwrap();
    assert_eq!(object.etag, stored.etag);
    assert!(fixture.store.read(&object, 0..99).await.unwrap().into_bytes().await.unwrap() == body);
}

#[tokio::test(start_paused = true)]
async fn a_store_at_level_one_refuses_every_kind_with_the_way_out() {
    let mut node = Node::new(0, 1, DISK_BYTES, small_settings());
    node.catalog = Arc::new(Memory::at_level(Level::ONE));
    let mut fixture = Fixture::on(node).await;
    let refused = fixture.put_with("object", marked(100), Encryption::customer(Secret([7; 32]))).await;
    assert!(refused.unwrap_err().needs_upgrade());
    fixture.node.set_root(1, None);
    assert!(fixture.restart(Crash::PowerCut).await.unwrap_err().to_string().contains("apus upgrade finish"));
}
