//! What the store says of itself when a write couldn't commit.

use std::time::Duration;

use apus_catalog::Catalog;
use apus_store::{Error, Length, ObjectName, Problem, Settings};
use apus_volume::fs::simulated::Faults;
use bytes::Bytes;
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use tokio::time::sleep;

use crate::fixture::{DISK_BYTES, Fixture, pattern, small_settings};
use crate::world::{Hold, Node};

const HOUR: Duration = Duration::from_hours(1);

fn kinds(problems: &[Problem]) -> Vec<&str> {
    problems.iter().map(|problem| &*problem.kind).collect()
}

impl Fixture {
    async fn expect_unready(&self, kind: &str) {
        let (readiness, health) = (self.store.readiness().await, self.store.health().await);
        assert_eq!(kinds(&readiness.problems), [kind]);
        assert!(!health.healthy && kinds(&health.problems).contains(&kind), "{health:?}");
    }

    async fn expect_recovery(&self) {
        sleep(2 * HOUR).await;
        assert!(self.store.readiness().await.is_ready() && self.store.health().await.healthy);
    }
}

#[tokio::test(start_paused = true)]
async fn askers_share_one_commit_and_none_joins_one_that_hangs() {
    let fixture = Fixture::new(1).await;
    let epoch = fixture.node.catalog.epoch();
    assert!(join_all((0..100).map(|_| fixture.store.readiness())).await.iter().all(|it| it.is_ready()));
    assert_eq!(fixture.node.catalog.epoch(), epoch + 1);

    sleep(HOUR).await;
    fixture.run.catalog.hold_next(Hold::Answer, HOUR);
    for _ in 0..10 {
        fixture.expect_unready("catalog").await;
        sleep(Duration::from_secs(10)).await;
    }
    assert_eq!(fixture.node.catalog.epoch(), epoch + 2);
    fixture.expect_recovery().await;
}

#[tokio::test(start_paused = true)]
async fn a_catalog_that_hangs_altogether_still_gets_a_status() {
    let fixture = Fixture::new(1).await;
    fixture.run.catalog.pause(HOUR);
    fixture.expect_unready("catalog").await;
    assert!(fixture.store.health().await.status.is_none());
    fixture.expect_recovery().await;
}

#[tokio::test(start_paused = true)]
async fn readiness_takes_as_many_disks_with_room_as_a_write_does() {
    let sound = Faults::default();
    for (faults, kind) in [
        (Faults { ballast_bytes: DISK_BYTES, ..sound }, "disks_full"),
        (Faults { hung: true, ..sound }, "too_few_disks"),
        (Faults { unmounted: true, ..sound }, "too_few_disks"),
    ] {
        let fixture = Fixture::new(3).await;
        let set_faults =
            |disk: usize, faults| fixture.node.machine.set_faults(&fixture.node.disks[disk], faults);
        set_faults(0, faults);
        assert!(fixture.store.readiness().await.is_ready(), "{faults:?}");
        set_faults(1, faults);
        sleep(HOUR).await;
        fixture.expect_unready(kind).await;
        fixture.put("refused", "bytes").await.unwrap_err();
        (0..2).for_each(|disk| set_faults(disk, sound));
        fixture.expect_recovery().await;
    }
}

#[tokio::test(start_paused = true)]
async fn uploads_that_get_no_memory_make_the_store_unready() {
    let settings = Settings { upload_memory_bytes: 8192, ..small_settings() };
    let fixture = Fixture::on(Node::new(0, 1, DISK_BYTES, settings)).await;
    let mut hoard = Vec::new();
    for seed in 0..2 {
        hoard.push(fixture.store.stage_bytes(&fixture.container, pattern(seed, 4096)).await.unwrap());
    }
    let watch = async {
        assert!(fixture.store.readiness().await.is_ready());
        sleep(Duration::from_secs(30)).await;
        fixture.expect_unready("uploads_stalled").await;
        drop(hoard);
    };
    tokio::join!(fixture.put("waiting", pattern(2, 4096)), watch).0.unwrap();
    fixture.expect_recovery().await;
}

#[tokio::test(start_paused = true)]
async fn uploads_that_stall_after_their_last_byte_give_their_memory_to_others() {
    let settings = Settings { upload_memory_bytes: 8192, ..small_settings() };
    let fixture = Fixture::on(Node::new(0, 1, DISK_BYTES, settings)).await;
    let before_trailer = async |seed| {
        let trailer = stream::once(sleep(Duration::from_mins(2))).map(|()| Bytes::new());
        let body = stream::iter([pattern(seed, 4096)]).chain(trailer).map(Ok::<_, Error>);
        let staged = fixture.store.stage(&fixture.container, Length::Exactly(4096), body).await.unwrap();
        let name = ObjectName::new(&format!("stalled-{seed}")).unwrap();
        let (new, condition) = Default::default();
        fixture.store.publish(&fixture.container, &name, staged, new, condition).await.unwrap();
    };
    let other = async {
        sleep(Duration::from_secs(1)).await;
        let put = tokio::time::timeout(Duration::from_mins(1), fixture.put("other", pattern(2, 4096)));
        put.await.expect("it doesn't wait for the others' clients").unwrap();
    };
    tokio::join!(before_trailer(0), before_trailer(1), other);
    for seed in 0..2 {
        assert_eq!(fixture.get(&format!("stalled-{seed}")).await.unwrap(), pattern(seed, 4096));
    }
}
