//! Deleted space comes back, and nothing else goes.

use std::time::Duration;

use apus_catalog::{Catalog, Direction, Range};
use apus_store::{
    Attributes, Condition, ContainerName, Counter, Error, Job, NewObject, Settings, Versioning,
};
use apus_volume::fs::Fs;
use apus_volume::fs::simulated::{Crash, Faults};
use futures_util::future::join;
use tokio::time::sleep;

use super::{MINUTE, length_of, on_disks, settings};
use crate::fixture::{DISK_BYTES, Fixture, account, name, pattern};
use crate::world::{CatalogFaults, Node};

fn tenth(numbers: std::ops::Range<u64>) -> impl Iterator<Item = u64> + Clone {
    numbers.step_by(10)
}

fn the_rest(numbers: std::ops::Range<u64>) -> impl Iterator<Item = u64> {
    numbers.filter(|number| number % 10 != 0)
}

#[tokio::test(start_paused = true)]
async fn the_loop_frees_deleted_space_with_no_command_given() {
    let fixture = on_disks(2).await;
    fixture.store.start_upkeep();
    fixture.fill(0..600).await;
    fixture.thin(the_rest(0..600)).await;
    sleep(10 * MINUTE).await;

    let live_bytes: usize = tenth(0..600).map(length_of).sum();
    assert!(fixture.volume_bytes(0) < live_bytes as u64 * 3 / 2, "{:?}", fixture.status().await);
    assert_eq!(fixture.unreadable(tenth(0..600)).await, []);
    let moved_bytes = fixture.counted(Counter::CompactedBytes);
    sleep(30 * MINUTE).await;
    assert_eq!(fixture.counted(Counter::CompactedBytes), moved_bytes, "compaction comes to rest");
    assert_eq!(fixture.counted(Counter::FailedSteps), 0);

    fixture.thin(tenth(0..600)).await;
    sleep(10 * MINUTE).await;
    assert_eq!((fixture.volume_files(0), fixture.status().await.volumes), (Vec::new(), 0));
    fixture.store.close().await;
}

#[tokio::test(start_paused = true)]
async fn a_power_cut_at_any_call_of_compaction_loses_nothing_and_leaves_nothing() {
    for calls in 0.. {
        let mut fixture = Fixture::on(Node::new(calls.into(), 1, DISK_BYTES, settings())).await;
        fixture.fill(0..12).await;
        fixture.thin(2..12).await;
        fixture.store.close_open_volumes().await.unwrap();
        sleep(5 * MINUTE).await;
        fixture.node.machine.crash_after(calls, Crash::PowerCut);
        let work = async {
            for job in [Job::Sweep, Job::Compact, Job::Delete, Job::Delete] {
                let _ = fixture.store.upkeep(job).await;
                sleep(MINUTE).await;
            }
        };
        tokio::select! {
            biased;
            () = fixture.run.process.died() => {}
            () = work => return assert!(fixture.counted(Counter::DeletedVolumes) >= 2 && calls > 20),
        }
        fixture.restart(Crash::PowerCut).await.unwrap();
        assert_eq!(fixture.unreadable(0..2).await, [], "after {calls} calls");
        fixture.thin(0..2).await;
        fixture.upkeep_for(6).await;
        assert_eq!(fixture.volume_files(0), [], "after {calls} calls");
    }
}

#[tokio::test(start_paused = true)]
async fn compaction_never_undoes_a_write_that_races_with_it() {
    for lead_millis in (0..400).step_by(10) {
        let fixture = on_disks(1).await;
        fixture.fill(1..20).await;
        fixture.thin(3..20).await;
        fixture.store.close_open_volumes().await.unwrap();
        sleep(MINUTE).await;
        let delay_max = Duration::from_millis(30);
        fixture.set_faults(0, Faults { delay_max, ..Faults::default() });
        fixture.run.catalog.set_faults(CatalogFaults { delay_max, ..CatalogFaults::default() });
        let client = async {
            sleep(Duration::from_millis(lead_millis)).await;
            fixture.delete("1").await.unwrap();
            fixture.put("2", "new").await.unwrap();
        };
        join(fixture.store.upkeep(Job::Compact), client).await.0.unwrap();
        assert!(matches!(fixture.get("1").await, Err(Error::NoSuchObject)), "after {lead_millis} ms");
        assert_eq!(fixture.get("2").await.unwrap(), "new", "after {lead_millis} ms");
        fixture.delete("2").await.unwrap();
        fixture.upkeep_for(6).await;
        assert_eq!(fixture.status().await.volumes, 0, "after {lead_millis} ms");
    }
}

#[tokio::test(start_paused = true)]
async fn a_reader_follows_its_object_through_compaction() {
    let fixture = on_disks(1).await;
    fixture.fill(0..30).await;
    let seen = [fixture.head("0").await.unwrap(), fixture.head("1").await.unwrap()];
    let before = fixture.volume_files(0);
    fixture.thin(2..30).await;
    fixture.upkeep_for(8).await;
    assert!(fixture.volume_files(0).iter().all(|file| !before.contains(file)));
    for (number, object) in (0..).zip(&seen) {
        let bytes = fixture.store.read(object, 0..u64::MAX).await.unwrap().into_bytes().await.unwrap();
        assert_eq!(bytes, pattern(number, length_of(number)));
    }
}

#[tokio::test(start_paused = true)]
async fn very_small_volumes_are_merged() {
    let settings = Settings { volume_bytes: 1 << 20, ..settings() };
    let fixture = Fixture::on(Node::new(0, 1, DISK_BYTES, settings)).await;
    let numbers = (0..30).filter(|number| number % 3 != 0);
    for number in numbers.clone() {
        fixture.fill(number..=number).await;
        fixture.store.close_open_volumes().await.unwrap();
    }
    assert_eq!(fixture.volume_files(0).len(), 20);
    fixture.upkeep_for(8).await;
    assert_eq!((fixture.volume_files(0).len(), fixture.unreadable(numbers).await), (1, Vec::new()));
}

#[tokio::test(start_paused = true)]
async fn small_volumes_are_merged_whatever_their_share_of_padding() {
    let settings = Settings { volume_bytes: 1 << 20, ..settings() };
    let fixture = Fixture::on(Node::new(0, 1, DISK_BYTES, settings)).await;
    // So that garbage is no large share of the store.
    fixture.put("large", pattern(0, 4 << 20)).await.unwrap();
    fixture.upkeep_for(8).await;
    let before = fixture.status().await.volumes;
    for volume in 0..20 {
        for object in 0..3 {
            fixture.put(&format!("{volume}-{object}"), "tiny").await.unwrap();
        }
        fixture.store.close_open_volumes().await.unwrap();
    }
    fixture.upkeep_for(16).await;
    assert!(fixture.status().await.volumes <= before + 2, "{:?}", fixture.status().await);
    assert_eq!(fixture.get("19-2").await.unwrap(), "tiny");
}

#[tokio::test(start_paused = true)]
async fn an_upload_that_a_crash_cut_short_is_swept() {
    let mut fixture = on_disks(1).await;
    let staged = fixture.store.stage_bytes(&fixture.container, pattern(0, 2 << 20)).await.unwrap();
    fixture.restart(Crash::Kill).await.unwrap();
    drop(staged);
    fixture.upkeep_for(2).await;
    assert!(fixture.volume_bytes(0) > 2 << 20, "the upload may be another process's, and only slow");
    fixture.upkeep_for(4).await;
    assert_eq!(fixture.volume_files(0), []);
}

#[tokio::test(start_paused = true)]
async fn an_expired_object_is_removed_unless_it_was_given_more_time() {
    let fixture = on_disks(1).await;
    let (store, container) = (&fixture.store, &fixture.container);
    let until =
        |seconds| Attributes { expires: Some(store.now().seconds() + seconds), ..Attributes::default() };
    for object in ["brief", "reprieved"] {
        let staged = store.stage_bytes(container, pattern(0, 9000)).await.unwrap();
        let new = NewObject { attributes: until(30), ..NewObject::default() };
        store.publish(container, &name(object), staged, new, Condition::default()).await.unwrap();
    }
    store.update_object(container, &name("reprieved"), None, |_| Ok::<_, Error>(until(600))).await.unwrap();
    fixture.upkeep_for(2).await;
    assert!(matches!(fixture.head("brief").await, Err(Error::NoSuchObject)));
    assert_eq!(store.container_usage(container).await.unwrap().bytes, 9000);
    fixture.upkeep_for(16).await;
    assert_eq!((fixture.counted(Counter::ExpiredObjects), fixture.volume_files(0)), (2, Vec::new()));
}

#[tokio::test(start_paused = true)]
async fn a_deleted_account_is_reaped_whole_and_its_name_is_free_again() {
    let mut fixture = on_disks(1).await;
    fixture.fill(0..300).await;
    let versioned = ContainerName::new("versioned").unwrap();
    let enable = |_: &mut _, versioning: &mut _| {
        *versioning = Versioning::Enabled;
        Ok::<_, Error>(())
    };
    fixture.container =
        fixture.store.put_container(&account(), &versioned, None, enable).await.unwrap().container;
    fixture.fill((0..4).chain(0..4)).await;
    fixture.thin(0..2).await;
    fixture.store.delete_account(&account()).await.unwrap();
    fixture.upkeep_for(8).await;

    assert_eq!(fixture.volume_files(0), []);
    let rows = fixture.node.catalog.scan(Range::prefix(b""), Direction::Forward, 1000).await.unwrap();
    let kinds: Vec<_> = rows.iter().map(|(key, _)| key[0]).filter(|kind| !b"dij".contains(kind)).collect();
    assert_eq!(kinds, b"");
    assert!(fixture.store.put_account(&account(), |_| Ok::<_, Error>(())).await.unwrap());
}

#[tokio::test(start_paused = true)]
async fn a_full_disk_refuses_puts_serves_reads_and_is_freed_by_scattered_deletes() {
    let settings = Settings { chunk_bytes: 16 << 10, ..settings() };
    let fixture = Fixture::on(Node::new(0, 1, 4 << 20, settings)).await;
    let mut count = 0;
    let refusal = loop {
        match fixture.put(&count.to_string(), pattern(count, length_of(count))).await {
            Ok(_) => count += 1,
            Err(error) => break error,
        }
    };
    assert!(matches!(refusal, Error::Full), "{refusal}");
    assert_eq!(fixture.unreadable(0..count).await, []);

    fixture.thin((0..count).step_by(5)).await;
    fixture.upkeep_for(20).await;
    fixture.fill(count..count + count / 5).await;
    assert_eq!(fixture.unreadable((0..count).filter(|number| number % 5 != 0)).await, []);
}

#[tokio::test(start_paused = true)]
async fn a_file_that_the_catalog_does_not_know_is_reported_and_kept() {
    let fixture = on_disks(1).await;
    let stranger = fixture.node.disks[0].join("volumes/0123456789abcdef-0123456789abcdef.vol");
    fixture.run.process.create(&stranger).unwrap();
    fixture.fill(0..5).await;
    fixture.thin(0..5).await;
    fixture.upkeep_for(8).await;
    assert_eq!(fixture.volume_files(0), [(stranger, 0)]);
    assert_eq!(fixture.status().await.disks[0].unknown_files, 1);
}

#[tokio::test(start_paused = true)]
async fn a_catalog_restored_from_a_backup_is_noticed_and_nothing_is_deleted_until_that_is_accepted() {
    let mut fixture = on_disks(1).await;
    fixture.fill(1..2).await;
    fixture.thin(1..2).await;
    // In the backup the open volume is empty, and it then gets objects.
    let backup = fixture.node.catalog.fork();
    fixture.fill(2..6).await;
    fixture.store.upkeep(Job::Tend).await.unwrap();
    let files = fixture.volume_files(0);

    fixture.node.catalog = backup.into();
    for _ in 0..2 {
        fixture.restart(Crash::Kill).await.unwrap();
        fixture.upkeep_for(10).await;
        let status = fixture.status().await;
        assert!(status.rollback.is_some() && !status.is_healthy());
        assert_eq!(fixture.volume_files(0), files);
        // Later commits carry the epoch past the lost one.
        for _ in 0..30 {
            fixture.store.put_account(&account(), |_| Ok::<_, Error>(())).await.unwrap();
        }
    }
    fixture.node.catalog.acknowledge_rollback().await.unwrap();
    fixture.restart(Crash::Kill).await.unwrap();
    fixture.upkeep_for(3).await;
    assert!(fixture.status().await.is_healthy());
    assert_eq!(fixture.counted(Counter::DeletedVolumes), 1);
}
