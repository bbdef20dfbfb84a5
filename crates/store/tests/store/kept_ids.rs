//! Versions that come from another store with their own ids.

use std::time::Duration;

use apus_store::{
    Attributes, Condition, ContainerLock, Entry, Error, KeptId, Lock, NewObject, Object, PartChoice,
    Promotion, Query, Result, Timestamp, VersionId, Versioning,
};
use bytes::Bytes;
use futures_util::future::join;

use crate::fixture::{Fixture, name, pattern};
use crate::world::Hold;

const FOREIGN: &str = "9f0c6c4e-6f0e-4b53-8c57-0d5f1d2a7b11";

fn keeping(second: u64, shown: Option<&str>) -> Attributes {
    let mut attributes = Attributes::default();
    KeptId::new(Timestamp::from_seconds(second), shown).unwrap().request(&mut attributes);
    attributes
}

impl Fixture {
    async fn versioned() -> Self {
        let mut fixture = Self::new(1).await;
        fixture.set_versioning(Versioning::Enabled).await;
        fixture
    }

    async fn arrive(&self, attributes: Attributes, bytes: impl Into<Bytes>) -> Result<Object> {
        let (staged, new) = (self.store.stage_bytes(&self.container, bytes.into()), NewObject::default());
        let (name, new) = (name("key"), NewObject { attributes, ..new });
        Ok(self.store.publish(&self.container, &name, staged.await?, new, Condition::default()).await?.object)
    }

    /// Each version's second, then `*` if it is the latest and `n` if it is the null version.
    async fn history(&self) -> String {
        let query = Query { limit: 100, ..Query::default() };
        let entries = self.store.list_versions(&self.container, &query, None).await.unwrap();
        let word = |entry: &Entry<apus_store::ListedVersion>| {
            let Entry::Item { item, .. } = entry else { panic!("a flat listing has a folder") };
            let (latest, null) =
                ("*".repeat(item.is_latest.into()), "n".repeat(item.object.is_null_version().into()));
            format!("{}{latest}{null}", item.object.created.seconds())
        };
        Vec::from_iter(entries.iter().map(word)).join(" ")
    }
}

#[tokio::test(start_paused = true)]
async fn neither_the_order_of_arrival_nor_a_repeat_changes_the_history() {
    for order in [[1, 2, 3], [1, 3, 2], [2, 1, 3], [2, 3, 1], [3, 1, 2], [3, 2, 1]] {
        for marker in [2, 3] {
            let fixture = Fixture::versioned().await;
            for second in order.repeat(2) {
                let attributes = keeping(second, None);
                let arrived = match second == marker {
                    true => fixture.store.keep_marker(&fixture.container, &name("key"), attributes).await,
                    false => fixture.arrive(attributes, pattern(second, 5000)).await,
                };
                assert_eq!(arrived.unwrap().created.seconds(), second);
            }
            assert_eq!(fixture.history().await, "3* 2 1");
            assert_eq!(fixture.get("key").await.ok(), (marker != 3).then(|| pattern(3, 5000)));
            fixture.assert_sound().await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_id_that_is_taken_is_never_given_to_other_content() {
    let fixture = Fixture::versioned().await;
    let (one, other) =
        join(fixture.arrive(keeping(5, None), "a"), fixture.arrive(keeping(5, None), "a")).await;
    assert!(one.unwrap().is_same_content(&other.unwrap()));
    for refused in [
        fixture.arrive(keeping(5, None), "b").await,
        fixture.arrive(keeping(5, Some(FOREIGN)), "a").await,
        fixture.store.keep_marker(&fixture.container, &name("key"), keeping(5, None)).await,
    ] {
        assert!(matches!(refused, Err(Error::Invalid(KeptId::TAKEN))), "{refused:?}");
    }
    assert_eq!(fixture.get("key").await.unwrap(), "a");
}

#[tokio::test(start_paused = true)]
async fn without_versioning_only_a_later_null_version_arrives() {
    let mut fixture = Fixture::new(1).await;
    let refused = fixture.arrive(keeping(5, None), "a").await;
    assert!(matches!(refused, Err(Error::Invalid(KeptId::NEEDS_VERSIONING))));
    for (second, is_kept) in [(5, true), (5, true), (7, true), (6, false)] {
        assert_eq!(fixture.arrive(keeping(second, Some("null")), "a").await.is_ok(), is_kept);
    }
    assert_eq!(fixture.history().await, "7*n");

    fixture.set_versioning(Versioning::Enabled).await;
    for (second, history) in [(6, "7*n 6"), (8, "8*n 7 6"), (9, "9*n 8 7 6")] {
        fixture.arrive(keeping(second, Some("null")), "a").await.unwrap();
        assert_eq!(fixture.history().await, history);
    }
    fixture.assert_sound().await;
}

#[tokio::test(start_paused = true)]
async fn a_locked_version_keeps_its_lock_and_its_name() {
    let mut fixture = Fixture::versioned().await;
    let enable = |properties: &mut apus_store::Properties, _: &mut _| {
        ContainerLock::default().store(&mut properties.system);
        Ok::<_, Error>(())
    };
    let locked = fixture.store.update_container(&fixture.container.account, &fixture.container.name, enable);
    fixture.container = locked.await.unwrap();
    let (mut attributes, held) = (keeping(5, Some("null")), Lock { retention: None, legal_hold: Some(true) });
    held.request(&mut attributes);
    fixture.arrive(attributes, "a").await.unwrap();

    assert_eq!(fixture.arrive(keeping(5, Some("null")), "a").await.unwrap().lock(), held);
    fixture.arrive(keeping(6, Some("null")), "b").await.unwrap();
    assert_eq!(fixture.history().await, "6* 5n");
}

#[tokio::test(start_paused = true)]
async fn a_repeated_upload_in_parts_leaves_none_behind() {
    let fixture = Fixture::versioned().await;
    let (store, container, key) = (&fixture.store, &fixture.container, name("key"));
    fixture.arrive(keeping(9, None), "later").await.unwrap();
    for _ in 0..2 {
        let upload = store.begin_upload(container, &key, keeping(5, None)).await.unwrap();
        let staged = store.stage_bytes(container, pattern(1, 5000)).await.unwrap();
        let etag = store.put_part(&upload, 1, staged, Bytes::new()).await.unwrap().etag;
        let choice = (upload.id, &[PartChoice { number: 1, etag }][..]);
        let finish = |upload: &apus_store::Upload, _: &[_]| Ok::<_, Error>(upload.attributes.clone());
        store.complete_upload(container, &key, choice, Condition::default(), finish).await.unwrap();
        assert!(matches!(store.upload(container, &key, upload.id).await, Err(Error::NoSuchUpload)));
    }
    assert_eq!(fixture.history().await, "9* 5");
    fixture.assert_sound().await;
}

#[tokio::test(start_paused = true)]
async fn a_version_that_arrives_while_the_latest_is_deleted_is_next_in_line() {
    let fixture = Fixture::versioned().await;
    fixture.arrive(keeping(1, None), "a").await.unwrap();
    let (key, latest) = (name("key"), fixture.arrive(keeping(3, None), "c").await.unwrap().version_id());
    fixture.run.catalog.hold_next(Hold::Deletion, Duration::from_secs(2));
    let arrive = async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        fixture.arrive(keeping(2, None), "b").await.unwrap();
    };
    join(fixture.store.delete_version(&fixture.container, &key, latest, Promotion::Newest), arrive)
        .await
        .0
        .unwrap();
    assert_eq!(fixture.history().await, "2* 1");
}

#[tokio::test(start_paused = true)]
async fn salvage_gives_each_version_its_id_and_its_place() {
    for (versioning, has_snapshot) in [(Versioning::Enabled, true), (Versioning::Suspended, false)] {
        let mut fixture = Fixture::versioned().await;
        fixture.set_versioning(versioning).await;
        fixture.arrive(keeping(2, Some("null")), "null").await.unwrap();
        fixture.arrive(keeping(9, None), "latest").await.unwrap();
        if has_snapshot {
            fixture.store.snapshot().await.unwrap();
        }
        fixture.arrive(keeping(5, Some(FOREIGN)), pattern(5, 9000)).await.unwrap();
        fixture.arrive(keeping(1, None), "oldest").await.unwrap();

        fixture.lose_catalog().await;
        assert_eq!(fixture.history().await, "9* 5 2n 1");
        let found =
            fixture.store.foreign_version(&fixture.container, &name("key"), FOREIGN).await.unwrap().unwrap();
        assert_eq!(found.version_id(), VersionId::At(Timestamp::from_seconds(5)));
        let read = fixture.store.read(&found, 0..found.size).await.unwrap();
        assert_eq!(read.into_bytes().await.unwrap(), pattern(5, 9000));
        fixture.assert_sound().await;
    }
}
