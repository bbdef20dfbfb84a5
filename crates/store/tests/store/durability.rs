//! What an answer promises, one fault at a time.

use apus_store::Error;
use apus_volume::fs::simulated::{Crash, Faults};

use crate::fixture::{DISK_BYTES, Fixture, pattern, small_settings};
use crate::world::{CatalogFaults, Node};

#[tokio::test(start_paused = true)]
async fn acknowledged_writes_and_deletes_outlast_power_cuts() {
    let mut fixture = Fixture::new(1).await;
    for round in 0..8 {
        fixture.put("small", pattern(round, 100)).await.unwrap();
        fixture.put("large", pattern(round, 20_000)).await.unwrap();
        fixture.put("gone", "soon").await.unwrap();
        fixture.delete("gone").await.unwrap();
        fixture.restart(Crash::PowerCut).await.unwrap();
        assert_eq!(fixture.get("small").await.unwrap(), pattern(round, 100));
        assert_eq!(fixture.get("large").await.unwrap(), pattern(round, 20_000));
        assert!(matches!(fixture.get("gone").await, Err(Error::NoSuchObject)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_power_cut_at_any_call_of_an_overwrite_leaves_the_old_object_or_the_new() {
    let (old, new) = (pattern(1, 9000), pattern(2, 9000));
    for calls in 0.. {
        let mut fixture = Fixture::on(Node::new(calls.into(), 1, DISK_BYTES, small_settings())).await;
        fixture.put("name", old.clone()).await.unwrap();
        fixture.node.machine.crash_after(calls, Crash::PowerCut);
        let acknowledged = tokio::select! {
            biased;
            () = fixture.run.process.died() => false,
            put = fixture.put("name", new.clone()) => put.is_ok(),
        };
        fixture.restart(Crash::PowerCut).await.unwrap();
        let found = fixture.get("name").await.unwrap();
        assert!(found == new || (found == old && !acknowledged), "after {calls} calls");
        if acknowledged {
            break;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_whose_flushes_fail_is_refused() {
    let fixture = Fixture::new(1).await;
    fixture.put("name", "old").await.unwrap();
    let faults = Faults { flush_error_share: 1.0, ..Faults::default() };
    fixture.node.machine.set_faults(&fixture.node.disks[0], faults);
    assert!(matches!(fixture.put("name", "new").await, Err(Error::Unavailable(_))));
    assert_eq!(fixture.get("name").await.unwrap(), "old");
}

#[tokio::test(start_paused = true)]
async fn a_commit_with_no_answer_is_reported_as_unknown() {
    let fixture = Fixture::new(1).await;
    fixture.put("name", "old").await.unwrap();
    fixture.run.catalog.set_faults(CatalogFaults { unknown_share: 1.0, ..CatalogFaults::default() });
    assert!(matches!(fixture.put("name", "new").await, Err(Error::UnknownOutcome(_))));
}

#[tokio::test(start_paused = true)]
async fn an_overwrite_is_later_than_what_it_replaces_though_the_clock_went_back() {
    let fixture = Fixture::new(1).await;
    let first = fixture.put("name", "old").await.unwrap();
    fixture.node.clock.jump(-3600);
    assert!(fixture.put("name", "new").await.unwrap().created > first.created);
}
