//! The feature level in the catalog and on the disks.

use std::sync::Arc;

use apus_catalog::{Catalog, Level, Memory};
use apus_store::Job;
use apus_volume::fs::simulated::{Crash, Faults};

use crate::fixture::{DISK_BYTES, Fixture, small_settings};
use crate::world::Node;

/// With an object, whose volume is open.
async fn at_level_one(seed: u64) -> Fixture {
    let mut node = Node::new(seed, 3, DISK_BYTES, small_settings());
    node.catalog = Arc::new(Memory::at_level(Level::ONE));
    let fixture = Fixture::on(node).await;
    fixture.put("name", "bytes").await.unwrap();
    fixture
}

/// The versions of the labels, as they are written.
fn labels(fixture: &Fixture) -> String {
    let label = |disk: &std::path::PathBuf| fixture.node.machine.contents(&disk.join("apus-disk")).unwrap();
    fixture.node.disks.iter().map(|disk| char::from(label(disk)["apus-disk ".len()])).collect()
}

#[tokio::test(start_paused = true)]
async fn nothing_but_finishing_raises_the_level() {
    let mut fixture = at_level_one(0).await;
    fixture.store.snapshot().await.unwrap();
    fixture.store.upkeep(Job::Tend).await.unwrap();
    assert_eq!(fixture.store.upgrade().await.unwrap().obstacle(), None);
    let refusal = fixture.store.require_level(Level::TWO).await.unwrap_err();
    assert!(refusal.needs_upgrade() && refusal.to_string().contains("`apus upgrade finish`"), "{refusal}");
    fixture.store.close().await;
    fixture.restart(Crash::Kill).await.unwrap();
    assert_eq!((fixture.store.level(), &*labels(&fixture)), (Level::ONE, "111"));

    fixture.store.finish_upgrade().await.unwrap();
    fixture.store.require_level(Level::TWO).await.unwrap();
    assert_eq!(labels(&fixture), "222");
}

#[tokio::test(start_paused = true)]
async fn a_label_rises_before_the_next_append_to_a_volume_that_was_open_already() {
    let mut fixture = at_level_one(0).await;
    // As when another process finishes, and reaches no disk.
    fixture.node.catalog.raise_level(Level::TWO).await.unwrap();
    assert_eq!(labels(&fixture), "111");
    fixture.put("name", "newer").await.unwrap();
    fixture.restart(Crash::PowerCut).await.unwrap();
    assert_eq!(labels(&fixture), "222");
}

#[tokio::test(start_paused = true)]
async fn a_disk_that_was_away_gets_the_level_when_it_is_back_and_keeps_it_through_damage() {
    let mut fixture = at_level_one(0).await;
    let (machine, disk) = (fixture.node.machine.clone(), fixture.node.disks[2].clone());
    machine.set_faults(&disk, Faults { unmounted: true, ..Faults::default() });
    let upgrade = fixture.store.finish_upgrade().await.unwrap();
    assert_eq!((upgrade.level, upgrade.disks_behind), (Level::TWO, vec![disk.display().to_string()]));
    fixture.store.upkeep(Job::Tend).await.unwrap();
    machine.set_faults(&disk, Faults::default());
    assert_eq!(labels(&fixture), "221");
    fixture.store.upkeep(Job::Tend).await.unwrap();
    assert_eq!(labels(&fixture), "222");

    assert!(machine.flip_bit(&disk.join("apus-disk"), 200));
    fixture.restart(Crash::Kill).await.unwrap();
    assert_eq!(labels(&fixture), "222");
}

#[tokio::test(start_paused = true)]
async fn a_power_cut_at_any_call_of_finishing_leaves_no_label_ahead_of_the_catalog() {
    for calls in 0.. {
        let mut fixture = at_level_one(calls.into()).await;
        fixture.node.machine.crash_after(calls, Crash::PowerCut);
        let finished = tokio::select! {
            biased;
            () = fixture.run.process.died() => false,
            upgrade = fixture.store.finish_upgrade() => upgrade.is_ok(),
        };
        fixture.restart(Crash::PowerCut).await.unwrap();
        assert!(fixture.store.level() == Level::TWO || labels(&fixture) == "111", "after {calls} calls");
        assert!(!finished || labels(&fixture) == "222");
        fixture.store.finish_upgrade().await.unwrap();
        assert_eq!((&*labels(&fixture), fixture.get("name").await.unwrap()), ("222", "bytes".into()));
        if finished {
            break;
        }
    }
}
