//! Bytes that rot are never served, are mended from other copies, and failing that are named.

use apus_store::{Counter, Error, Job, Settings};
use apus_volume::fs::simulated::{Crash, Faults};
use fastrand::Rng;
use tokio::time::{Instant, sleep};

use super::{MINUTE, keeping, on_disks, settings};
use crate::fixture::{DISK_BYTES, Fixture, pattern};
use crate::world::Node;

impl Fixture {
    async fn damaged_names(&self) -> Vec<String> {
        self.status().await.damaged.iter().map(|object| object.name.clone()).collect()
    }
}

#[tokio::test(start_paused = true)]
async fn a_read_that_meets_a_flipped_bit_takes_another_copy_and_has_the_bad_one_mended() {
    let settings = Settings { audit_bytes_per_second: 0, ..settings() };
    let mut mended = 0;
    for disk in 0..2 {
        let fixture = Fixture::on(Node::new(0, 2, DISK_BYTES, settings.clone())).await;
        fixture.fill(0..6).await;
        fixture.flip_within(disk, &pattern(4, 32));
        assert_eq!(fixture.unreadable(0..6).await, []);
        fixture.upkeep_for(1).await;
        // A read goes to one copy first, and so meets the damage in only one of these rounds.
        if fixture.counted(Counter::RepairedCopies) == 1 {
            assert!(fixture.status().await.is_healthy() && fixture.serves_alone(disk, 0..6).await);
            mended += 1;
        }
    }
    assert_eq!(mended, 1);
}

#[tokio::test(start_paused = true)]
async fn the_auditor_finds_a_flip_anywhere_in_a_copy_that_nobody_reads() {
    for seed in 0..40 {
        let (fixture, mut random) = (on_disks(2).await, Rng::with_seed(seed));
        fixture.fill(0..4).await;
        let (file, bytes) = random.choice(fixture.volume_files(1)).unwrap();
        // Headers and descriptors lie at the start of a page.
        let offset = random.u64(..bytes / 4096) * 4096 + random.u64(..200);
        fixture.node.machine.flip_bit(&file, offset * 8);
        fixture.upkeep_for(1).await;
        assert_eq!(fixture.counted(Counter::RepairedCopies), 1, "seed {seed}");
        assert!(fixture.serves_alone(1, 0..4).await, "seed {seed}");
    }
}

#[tokio::test(start_paused = true)]
async fn copies_that_are_all_damaged_in_different_blocks_of_one_record_make_a_whole() {
    let settings = Settings { cache_bytes: 0, ..Settings::default() };
    let fixture = Fixture::on(Node::new(0, 2, 1 << 30, settings)).await;
    // Its records straddle the reads of a scan.
    let bytes = pattern(0, 9 << 20);
    fixture.put("name", bytes.clone()).await.unwrap();
    fixture.flip_within(0, &bytes[(3 << 20) + 1000..]);
    fixture.flip_within(1, &bytes[(4 << 20) - 1000..]);
    fixture.upkeep_for(3).await;
    assert!(fixture.status().await.is_healthy());
    fixture.serves_alone(0, 0..0).await;
    assert!(fixture.get("name").await.unwrap() == bytes);
}

#[tokio::test(start_paused = true)]
async fn with_one_copy_only_the_damaged_objects_fail_and_they_are_named_until_written_again() {
    let fixture = on_disks(1).await;
    fixture.fill(0..12).await;
    fixture.flip_within(0, &pattern(4, 32));
    fixture.flip_within(0, &pattern(6, 32));
    assert!(matches!(fixture.get("4").await, Err(Error::Damaged { .. })));
    fixture.upkeep_for(1).await;
    assert_eq!(fixture.unreadable(0..12).await, [4, 6]);
    let status = fixture.status().await;
    assert_eq!(status.damaged[0].to_string(), "AUTH_test/container/4");
    assert_eq!((fixture.damaged_names().await, status.is_healthy()), (vec!["4".into(), "6".into()], false));

    fixture.fill(4..5).await;
    assert_eq!(fixture.damaged_names().await, ["6"]);
    fixture.thin(6..7).await;
    fixture.upkeep_for(5).await;
    assert!(fixture.status().await.is_healthy());
}

#[tokio::test(start_paused = true)]
async fn an_only_copy_whose_headers_and_descriptors_rot_loses_no_object() {
    for flipped_offset in [5, 30] {
        let fixture = on_disks(1).await;
        fixture.fill(0..6).await;
        for number in [3, 4] {
            let (file, offset) = fixture.locate(0, &pattern(number, 32));
            fixture.node.machine.flip_bit(&file, (offset / 4096 * 4096 + flipped_offset) * 8);
        }
        fixture.upkeep_for(3).await;
        assert!(fixture.status().await.is_healthy(), "{:?}", fixture.status().await);
        assert_eq!(fixture.counted(Counter::DamagedCopies), 2);
        assert_eq!(fixture.unreadable(0..6).await, []);

        // The descriptors that were rebuilt lead compaction to their rows.
        fixture.thin([0, 1, 2, 5].into_iter()).await;
        fixture.upkeep_for(8).await;
        assert_eq!(
            (fixture.counted(Counter::DamagedCopies), fixture.unreadable(3..5).await),
            (2, Vec::new())
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_objects_of_an_only_copy_that_was_cut_short_or_lost_are_named() {
    let fixture = on_disks(1).await;
    fixture.fill(0..6).await;
    let (small, offset) = fixture.locate(0, &pattern(4, 32));
    fixture.node.machine.truncate(&small, offset);
    fixture.node.machine.lose_file(&fixture.locate(0, &pattern(3, 32)).0);
    assert_eq!(fixture.status().await.unreadable_volumes, 2);
    fixture.upkeep_for(1).await;
    assert_eq!(fixture.damaged_names().await, ["0", "3", "4", "5"]);
    assert_eq!(fixture.unreadable(0..6).await, [0, 3, 4, 5]);
}

#[tokio::test(start_paused = true)]
async fn the_auditor_keeps_to_its_rate_and_resumes_after_a_restart() {
    let settings = Settings { audit_bytes_per_second: 16 << 10, ..settings() };
    let mut fixture = Fixture::on(Node::new(0, 1, DISK_BYTES, settings)).await;
    fixture.fill(0..200).await;
    let stored_bytes = fixture.status().await.stored_bytes;
    let half = std::time::Duration::from_secs(stored_bytes / (32 << 10));
    tokio::time::timeout(half, fixture.store.upkeep(Job::Audit)).await.unwrap_err();

    fixture.restart(Crash::PowerCut).await.unwrap();
    let resumed = Instant::now();
    while fixture.store.upkeep(Job::Audit).await.unwrap() {}
    let audited_bytes = fixture.counted(Counter::AuditedBytes);
    assert!(
        (stored_bytes / 2..stored_bytes * 2 / 3).contains(&audited_bytes),
        "{audited_bytes} of {stored_bytes}"
    );
    assert!(resumed.elapsed().as_secs() >= audited_bytes / (16 << 10));

    sleep(10 * MINUTE).await;
    while fixture.store.upkeep(Job::Audit).await.unwrap() {}
    assert_eq!(fixture.counted(Counter::AuditedBytes), audited_bytes + stored_bytes);
}

#[tokio::test(start_paused = true)]
async fn a_disk_whose_label_is_damaged_or_gone_is_known_by_its_volumes() {
    let mut fixture = on_disks(1).await;
    fixture.fill(0..3).await;
    let label = fixture.node.disks[0].join("apus-disk");
    fixture.node.machine.flip_bit(&label, 200);
    fixture.restart(Crash::Kill).await.unwrap();
    assert_eq!(fixture.unreadable(0..3).await, []);
    fixture.node.machine.lose_file(&label);
    fixture.upkeep_for(1).await;
    assert_eq!((fixture.unreadable(0..3).await, fixture.status().await.disks.len()), (Vec::new(), 1));
}

#[tokio::test(start_paused = true)]
async fn a_read_that_meets_a_bad_sector_has_the_copy_mended_but_other_failures_are_no_damage() {
    let sound = Faults::default();
    // The second object's record fills the second page.
    let bad_sector = Faults { bad_offset: Some(6000), ..sound };
    let (hung, dead) = (Faults { hung: true, ..sound }, Faults { error_share: 1.0, ..sound });
    for (at_first, later, expected) in [
        (bad_sector, bad_sector, 1),
        (bad_sector, sound, 0),
        (bad_sector, hung, 0),
        (hung, hung, 0),
        (dead, dead, 0),
    ] {
        let mut mended = 0;
        // A read goes to one copy first, and so meets the fault in only one of these rounds.
        for disk in 0..2 {
            let settings = Settings { audit_bytes_per_second: 0, ..settings() };
            let fixture = Fixture::on(Node::new(0, 2, DISK_BYTES, settings)).await;
            fixture.fill(1..3).await;
            fixture.set_faults(disk, at_first);
            assert_eq!(fixture.unreadable(1..3).await, []);
            fixture.set_faults(disk, later);
            fixture.store.upkeep(Job::Tend).await.unwrap();
            fixture.set_faults(disk, sound);
            fixture.upkeep_for(2).await;
            mended += fixture.counted(Counter::RepairedCopies);
            assert!(fixture.status().await.is_healthy() && fixture.serves_alone(disk, 1..3).await);
        }
        assert_eq!(mended, expected, "{at_first:?}, then {later:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn no_object_is_named_while_a_disk_with_another_copy_is_awaited() {
    let fixture = on_disks(2).await;
    fixture.fill(1..3).await;
    fixture.flip_within(0, &pattern(1, 32));
    fixture.set_faults(1, Faults { unmounted: true, ..Faults::default() });
    fixture.upkeep_for(8).await;
    let status = fixture.status().await;
    assert!(status.damaged.is_empty() && status.unreadable_volumes == 1, "{status:?}");
    fixture.upkeep_for(4).await;
    assert_eq!(fixture.damaged_names().await, ["1"], "a disk that is lost is not waited for");

    fixture.set_faults(1, Faults::default());
    fixture.upkeep_for(3).await;
    assert!(fixture.status().await.is_healthy());
    assert_eq!(fixture.unreadable(1..3).await, []);
}

#[tokio::test(start_paused = true)]
async fn what_is_intact_leaves_a_damaged_only_copy_on_a_disk_that_takes_no_writes() {
    let mut fixture = keeping(1, 1).await;
    fixture.fill(1..3).await;
    fixture.flip_within(0, &pattern(1, 32));
    let disk = fixture.node.machine.add_disk(DISK_BYTES);
    fixture.node.disks.push(disk);
    fixture.restart(Crash::Kill).await.unwrap();
    fixture.set_faults(0, Faults { flush_error_share: 1.0, ..Faults::default() });
    fixture.fill(4..5).await;
    fixture.upkeep_for(14).await;
    assert_eq!(fixture.damaged_names().await, ["1"]);
    assert!(fixture.serves_alone(1, 2..3).await);
}
