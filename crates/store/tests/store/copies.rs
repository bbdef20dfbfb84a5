//! Copies that share their source's bytes, and renaming.

use std::sync::Arc;
use std::time::Duration;

use apus_catalog::{Catalog, Direction, Level, Memory, Range, Transaction};
use apus_store::{
    AccountName, Condition, Counter, Error, NewObject, Object, PolicyId, Result, Staged, Versioning,
};
use bytes::Bytes;
use futures_util::future::join;

use crate::fixture::{DISK_BYTES, Fixture, name, pattern, small_settings};
use crate::world::{Hold, Node};

const CHUNK_BYTES: usize = 4096;

impl Fixture {
    async fn share(&self, source: &Object) -> Option<Staged> {
        let stored = (source, &self.container.account, self.container.policy);
        self.store.stage_shared(&self.container, stored, None).await.unwrap()
    }

    async fn publish_as(&self, object: &str, staged: Staged) -> Result<Object> {
        let (name, new) = (name(object), NewObject::default());
        Ok(self.store.publish(&self.container, &name, staged, new, Condition::default()).await?.object)
    }

    pub async fn copy(&self, from: &str, to: &str) -> Result<Object> {
        self.publish_as(to, self.share(&self.head(from).await?).await.unwrap()).await
    }

    pub async fn rename(&self, from: &str, to: &str) -> Result<Object> {
        let keep = |source: &Object| Ok::<_, Error>(source.attributes.clone());
        Ok(self.store.rename_object(&self.container, (&name(from), &name(to)), None, keep).await?.object)
    }

    /// Puts "object", whole or with a part for each two chunks.
    async fn put_source(&self, chunks: usize, is_multipart: bool) -> Bytes {
        let bytes = pattern(chunks as u64, chunks * CHUNK_BYTES);
        if !is_multipart {
            self.put("object", bytes.clone()).await.unwrap();
            return bytes;
        }
        let (upload, mut parts) = (self.begin("object").await, Vec::new());
        for (part, number) in bytes.chunks(2 * CHUNK_BYTES).zip(1..) {
            parts.push(self.part(&upload, number, bytes.slice_ref(part)).await.unwrap());
        }
        self.complete(&upload, &parts).await.unwrap();
        bytes
    }

    /// Of references, parts and leftovers.
    async fn assert_no_rows_are_left(&self) {
        for prefix in [b"g", b"p", b"w"] {
            assert_eq!(
                self.node.catalog.scan(Range::prefix(prefix), Direction::Forward, 1).await.unwrap(),
                []
            );
        }
    }
}

/// With chunks of 1 MiB these would be 2 MiB and 1 GiB.
#[tokio::test(start_paused = true)]
async fn a_copy_or_a_rename_of_1024_chunks_costs_what_one_of_two_does() {
    for is_multipart in [false, true] {
        let mut costs = Vec::new();
        for chunks in [2, 1024] {
            let fixture = Fixture::new(1).await;
            let bytes = fixture.put_source(chunks, is_multipart).await;
            fixture.store.close_open_volumes().await.unwrap();
            fixture.put("opens a volume", "").await.unwrap();
            let (catalog, flushed) = (&fixture.run.catalog, &fixture.store.activity().flushed_bytes);
            let (before, ..) = (flushed.total(), catalog.take_reads(), catalog.take_steps());
            let copy = fixture.copy("object", "copy").await.unwrap();
            fixture.rename("copy", "renamed").await.unwrap();
            costs.push((flushed.total() - before, catalog.take_reads() + catalog.take_steps()));

            assert_eq!(copy.etag, fixture.head("object").await.unwrap().etag);
            assert!(fixture.get("renamed").await.unwrap() == bytes);
            let usage = fixture.store.container_usage(&fixture.container).await.unwrap();
            assert_eq!((usage.objects, usage.bytes), (3, 2 * bytes.len() as u64));
            assert_eq!(fixture.store.activity().sharing().1.total(), 2 * bytes.len() as u64);
        }
        let [(small_bytes, small_rows), (large_bytes, large_rows)] = costs[..] else { unreachable!() };
        assert!(
            small_bytes.max(large_bytes) <= 2 * 4096 && small_rows == large_rows && large_rows < 60,
            "{costs:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn bytes_stay_until_their_last_holder_goes_whichever_that_is_and_through_salvage() {
    let orders = [["object", "copy", "second"], ["copy", "second", "object"], ["second", "object", "copy"]];
    for (order, case) in orders.into_iter().flat_map(|order| (0..4).map(move |case| (order, case))) {
        let (mut fixture, is_multipart, is_salvaged) = (Fixture::new(1).await, case & 1 > 0, case & 2 > 0);
        let bytes = fixture.put_source(5, is_multipart).await;
        fixture.copy("object", "copy").await.unwrap();
        fixture.copy("copy", "second").await.unwrap();
        fixture.copy("second", "second").await.unwrap();
        if is_salvaged {
            assert_eq!(fixture.lose_catalog().await.newer, 3);
        }
        for (gone, object) in order.into_iter().enumerate() {
            for left in &order[gone..] {
                assert!(fixture.get(left).await.unwrap() == bytes, "{order:?}, case {case}");
            }
            fixture.delete(object).await.unwrap();
            fixture.finish_upkeep().await;
            fixture.assert_sound().await;
        }
        assert_eq!(fixture.store.status().await.unwrap().stored_bytes, 0, "{order:?}, case {case}");
        fixture.assert_no_rows_are_left().await;
    }
}

#[tokio::test(start_paused = true)]
async fn salvage_leaves_a_source_deleted_though_compaction_moved_its_last_record() {
    for is_multipart in [false, true] {
        let mut fixture = Fixture::new(1).await;
        let bytes = fixture.put_source(2, is_multipart).await;
        fixture.put("garbage", pattern(9, 3 * CHUNK_BYTES)).await.unwrap();
        fixture.copy("object", "copy").await.unwrap();
        for object in ["object", "garbage"] {
            fixture.delete(object).await.unwrap();
        }
        fixture.store.snapshot().await.unwrap();
        fixture.copy("copy", "newer").await.unwrap();
        fixture.finish_upkeep().await;
        assert!(
            fixture
                .store
                .upkeep_progress()
                .iter()
                .any(|&(it, bytes)| it == Counter::CompactedBytes && bytes > 0)
        );

        fixture.lose_catalog().await;
        fixture.finish_upkeep().await;
        assert!(matches!(fixture.get("object").await, Err(Error::NoSuchObject)));
        for object in ["copy", "newer"] {
            assert!(fixture.get(object).await.unwrap() == bytes);
            fixture.assert_sound().await;
            fixture.delete(object).await.unwrap();
            fixture.finish_upkeep().await;
        }
        fixture.assert_no_rows_are_left().await;
    }
}

#[tokio::test(start_paused = true)]
async fn versions_of_one_name_share_parts_and_all_come_back_from_salvage() {
    let mut fixture = Fixture::new(1).await;
    fixture.set_versioning(Versioning::Enabled).await;
    let bytes = fixture.put_source(3, true).await;
    fixture.copy("object", "object").await.unwrap();
    fixture.copy("object", "object").await.unwrap();
    assert_eq!(fixture.lose_catalog().await.newer, 3);
    fixture.finish_upkeep().await;
    assert!(fixture.get("object").await.unwrap() == bytes);
    fixture.assert_sound().await;
}

#[tokio::test(start_paused = true)]
async fn a_copy_of_what_has_gone_meanwhile_is_refused() {
    let fixture = Fixture::new(1).await;
    fixture.put_source(2, false).await;
    fixture.copy("object", "copy").await.unwrap();
    for source in ["copy", "object"] {
        let staged = fixture.share(&fixture.head(source).await.unwrap()).await.unwrap();
        fixture.delete(source).await.unwrap();
        assert!(matches!(fixture.publish_as("late", staged).await, Err(Error::Invalid(Staged::SOURCE_GONE))));
    }
}

#[tokio::test(start_paused = true)]
async fn only_large_objects_of_one_account_and_policy_are_shared_and_only_from_level_two() {
    let mut node = Node::new(0, 1, DISK_BYTES, small_settings());
    node.catalog = Arc::new(Memory::at_level(Level::ONE));
    let fixture = Fixture::on(node).await;
    let small = fixture.put("small", pattern(1, CHUNK_BYTES)).await.unwrap();
    let large = fixture.put("large", pattern(1, CHUNK_BYTES + 1)).await.unwrap();
    assert!(fixture.share(&large).await.is_none());
    assert!(fixture.rename("small", "other").await.unwrap_err().needs_upgrade());

    fixture.store.finish_upgrade().await.unwrap();
    assert!(fixture.share(&large).await.is_some() && fixture.share(&small).await.is_none());
    let (own, other) = (&fixture.container.account, &AccountName::new("AUTH_other").unwrap());
    for (account, policy) in [(other, fixture.container.policy), (own, PolicyId(1))] {
        assert!(
            fixture
                .store
                .stage_shared(&fixture.container, (&large, account, policy), None)
                .await
                .unwrap()
                .is_none()
        );
    }
}

#[tokio::test(start_paused = true)]
async fn check_names_a_copy_that_has_lost_its_reference() {
    let fixture = Fixture::new(1).await;
    fixture.put_source(2, false).await;
    fixture.copy("object", "copy").await.unwrap();
    let (catalog, mut loss) = (&fixture.node.catalog, Transaction::default());
    loss.delete(catalog.scan(Range::prefix(b"g"), Direction::Forward, 1).await.unwrap().remove(0).0);
    let _ = catalog.commit(loss).await.unwrap();
    let findings = fixture.store.check(|_| {}).await.unwrap();
    assert_eq!(Vec::from_iter(findings.damaged_objects.iter().map(|it| &it.name)), ["copy"]);
}

#[tokio::test(start_paused = true)]
async fn of_two_renames_one_wins_and_a_rename_takes_what_replaced_its_source() {
    for length in [10, 3 * CHUNK_BYTES] {
        let fixture = Fixture::new(1).await;
        let source = fixture.put("source", pattern(1, length)).await.unwrap();
        let (winner, loser, renamed) =
            match join(fixture.rename("source", "a"), fixture.rename("source", "b")).await {
                (Ok(renamed), Err(Error::NoSuchObject)) => ("a", "b", renamed),
                (Err(Error::NoSuchObject), Ok(renamed)) => ("b", "a", renamed),
                outcomes => panic!("{outcomes:?}"),
            };
        assert_eq!((renamed.created, renamed.etag), (source.created, source.etag));
        assert!(fixture.head(loser).await.is_err() && fixture.head("source").await.is_err());

        fixture.run.catalog.hold_next(Hold::NewPointer, Duration::from_secs(2));
        let replace = async {
            tokio::time::sleep(Duration::from_secs(1)).await;
            fixture.put(winner, pattern(2, length)).await.unwrap()
        };
        join(fixture.rename(winner, "last"), replace).await.0.unwrap();
        assert!(
            fixture.get("last").await.unwrap() == pattern(2, length) && fixture.head(winner).await.is_err()
        );
        fixture.assert_sound().await;
    }
}
