//! Faults of coded volumes, and of volumes that are being coded.

use std::sync::Arc;
use std::time::Duration;

use apus_catalog::{Catalog, Memory};
use apus_store::{Counter, ErasureChange, Job, Settings};
use apus_volume::fs::simulated::{Crash, Faults};
use apus_volume::record::MAGIC;
use futures_util::future::join_all;
use tokio::time::sleep;

use super::coded::{OBJECTS, about_to_code, coded, gone};
use super::{MINUTE, settings};
use crate::fixture::{DISK_BYTES, Fixture, name, pattern};
use crate::world::{Hold, Node};

const BLOCK_BYTES: u64 = 64 << 10;

/// One closed volume, due to be coded as 4+2 on seven disks, that holds the object "only".
async fn with_one_volume(length: usize) -> Fixture {
    let settings = Settings { chunk_bytes: 4 << 20, volume_bytes: 1 << 20, ..settings() };
    let fixture = Fixture::on(Node::new(0, 7, 1 << 30, settings)).await;
    let change = ErasureChange { erasure: None, after: Some(Duration::ZERO) };
    fixture.store.set_policy_erasure("Policy-0", change, false).await.unwrap().unwrap();
    fixture.put("only", pattern(1, length)).await.unwrap();
    fixture.store.close_open_volumes().await.unwrap();
    fixture
}

impl Fixture {
    async fn assert_only_reads(&self, length: usize) {
        assert!(self.get("only").await.unwrap() == pattern(1, length));
    }

    fn flip_in_shard(&self, index: u8, offset: u64) -> bool {
        let shard = self.shards().into_iter().find(|shard| shard.2 == index);
        shard.is_some_and(|(path, ..)| self.node.machine.flip_bit(&path, offset * 8))
    }
}

/// Without the read-back, the copies would be deleted for shards that can't spare two disks.
#[tokio::test(start_paused = true)]
async fn a_shard_that_its_disk_spoils_never_replaces_the_copies() {
    for index in 0..6 {
        let fixture = with_one_volume(100_000).await;
        let slow = Faults { delay_max: Duration::from_secs(1), ..Faults::default() };
        (0..7).for_each(|disk| fixture.set_faults(disk, slow));
        let spoil = async {
            while !fixture.flip_in_shard(index, 5000) {
                sleep(Duration::from_millis(20)).await;
            }
        };
        let (outcome, ()) = tokio::join!(fixture.store.recode(), spoil);
        (0..7).for_each(|disk| fixture.set_faults(disk, Faults::default()));
        fixture.store.upkeep(Job::Delete).await.unwrap();
        fixture.without_each_pair_of_disks(async || fixture.assert_only_reads(100_000).await).await;
        assert!(outcome.is_err() && fixture.shards().is_empty());
        fixture.settle_as("4+2").await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_power_cut_at_any_call_of_coding_loses_nothing_even_with_the_catalog() {
    for calls in 0.. {
        let mut fixture = with_one_volume(100_000).await;
        fixture.node.machine.crash_after(calls, Crash::PowerCut);
        let work = async {
            let _ = fixture.store.recode().await;
            fixture.store.upkeep(Job::Delete).await
        };
        tokio::select! {
            biased;
            () = fixture.run.process.died() => {}
            _ = work => {}
        }
        if fixture.run.process.is_alive() {
            return assert!(calls > 50 && fixture.shards().len() == 6);
        }
        match calls % 2 {
            0 => fixture.restart(Crash::PowerCut).await.unwrap(),
            _ => drop(fixture.salvage_from(7, false).await.unwrap()),
        }
        fixture.assert_only_reads(100_000).await;
        assert!(fixture.store.check(|_| {}).await.unwrap().is_sound(), "{calls}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_reader_that_stalls_while_its_volume_is_coded_finds_the_shards() {
    let mut fixture = with_one_volume(100_000).await;
    fixture.restart(Crash::Kill).await.unwrap();
    let (file, _) = (0..7).flat_map(|disk| fixture.volume_files(disk)).next().unwrap();
    let volume = file.file_name().unwrap().to_str().unwrap()[..16].parse().unwrap();
    fixture.run.catalog.hold_next(Hold::RowOf(volume), 600 * MINUTE);
    let code = async {
        sleep(MINUTE).await;
        fixture.settle_as("4+2").await;
    };
    tokio::join!(fixture.assert_only_reads(100_000), code);
}

/// The deleted object's record makes up the number.
#[tokio::test(start_paused = true)]
async fn a_record_that_one_copy_shows_as_padding_is_coded_from_another() {
    for spoilt in 0..3 {
        let settings = Settings { chunk_bytes: 4 << 20, volume_bytes: 1 << 20, ..settings() };
        let fixture = Fixture::on(Node::new(0, 7, 1 << 30, settings)).await;
        let change = ErasureChange { erasure: None, after: Some(Duration::ZERO) };
        fixture.store.set_policy_erasure("Policy-0", change, false).await.unwrap().unwrap();
        let (store, container, mut batch) = (&fixture.store, &fixture.container, Vec::new());
        for (object, length) in [("large", 200_000), ("deleted", 50), ("last", 50)] {
            let staged = store.stage_bytes(container, pattern(1, length)).await.unwrap();
            batch.push(async move {
                let (new, condition) = Default::default();
                store.publish(container, &name(object), staged, new, condition).await.unwrap();
            });
        }
        join_all(batch).await;
        fixture.delete("deleted").await.unwrap();
        fixture.store.close_open_volumes().await.unwrap();

        let (file, _) = (0..7).flat_map(|disk| fixture.volume_files(disk)).nth(spoilt).unwrap();
        let bytes = fixture.node.machine.contents(&file).unwrap();
        let start = memchr::memmem::rfind(&bytes, &MAGIC).unwrap();
        assert!(
            !start.is_multiple_of(4096) && bytes.len() - start < 4096,
            "the record ends a page that it doesn't begin"
        );
        for bit in (start * 8..bytes.len() * 8).filter(|bit| bytes[bit / 8] >> (bit % 8) & 1 == 1) {
            assert!(fixture.node.machine.flip_bit(&file, bit as u64));
        }
        assert!(fixture.store.recode().await.unwrap());
        fixture.settle_as("4+2").await;
        assert!(fixture.get("last").await.unwrap() == pattern(1, 50));
    }
}

#[tokio::test(start_paused = true)]
async fn rot_in_every_shard_is_mended_block_by_block() {
    let fixture = with_one_volume(1_600_000).await;
    fixture.settle_as("4+2").await;
    (0..6).for_each(|index| assert!(fixture.flip_in_shard(index, 5000 + u64::from(index / 2) * BLOCK_BYTES)));
    fixture.assert_only_reads(1_600_000).await;
    let findings = fixture.store.check(|_| {}).await.unwrap();
    assert_eq!((findings.damaged_copies.len(), findings.damaged_objects.len()), (6, 0));
    fixture.upkeep_for(4).await;
    fixture.settle_as("4+2").await;
    fixture.without_each_pair_of_disks(async || fixture.assert_only_reads(1_600_000).await).await;
}

#[tokio::test(start_paused = true)]
async fn the_auditor_finds_rot_in_parity_headers_and_checksums() {
    let fixture = with_one_volume(100_000).await;
    fixture.settle_as("4+2").await;
    let file_bytes = fixture.shards()[0].1.file_bytes();
    for (repaired, (index, offset)) in
        (1..).zip([(5, 5000), (0, 9), (4, file_bytes - 4096), (1, file_bytes - 9)])
    {
        assert!(fixture.flip_in_shard(index, offset));
        fixture.settle_as("4+2").await;
        assert_eq!(fixture.counted(Counter::RepairedCopies), repaired);
    }
}

#[tokio::test(start_paused = true)]
async fn rot_beyond_the_parity_is_named_and_never_served() {
    let fixture = with_one_volume(100_000).await;
    fixture.settle_as("4+2").await;
    [0, 4, 5].into_iter().for_each(|index| assert!(fixture.flip_in_shard(index, 5000)));
    assert!(fixture.get("only").await.is_err());
    fixture.upkeep_for(7).await;
    assert_eq!(fixture.status().await.damaged[0].name, "only");
    assert_eq!(fixture.store.check(|_| {}).await.unwrap().damaged_objects.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_disk_that_hangs_holds_up_no_read_for_long() {
    let fixture = coded(7, "4+2").await;
    fixture.set_faults(0, Faults { hung: true, ..Faults::default() });
    tokio::time::timeout(fixture.node.settings.disk_timeout / 2, fixture.assert_all_read()).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn shards_are_rebuilt_after_lost_disks_and_rebalanced_onto_new_ones() {
    let mut fixture = coded(8, "4+2").await;
    (0..2).for_each(|disk| fixture.set_faults(disk, gone()));
    assert!(fixture.status().await.short_volumes > 0);
    fixture.upkeep_for(12).await;
    assert_eq!(fixture.status().await.short_volumes, 0);
    (2..4).for_each(|disk| fixture.set_faults(disk, gone()));
    fixture.assert_all_read().await;

    (0..4).for_each(|disk| fixture.set_faults(disk, Faults::default()));
    fixture.node.disks.push(fixture.node.machine.add_disk(DISK_BYTES));
    fixture.restart(Crash::Kill).await.unwrap();
    fixture.settle_as("4+2").await;
    assert!(fixture.volume_bytes(8) > 0);
    fixture.without_each_pair_of_disks(async || fixture.assert_all_read().await).await;
}

#[tokio::test(start_paused = true)]
async fn replaced_copies_stay_while_a_shard_is_missing_and_serve_if_too_many_are() {
    let fixture = with_one_volume(100_000).await;
    assert!(fixture.store.recode().await.unwrap());
    let (shards, files) =
        (fixture.shards(), || (0..7).map(|disk| fixture.volume_files(disk).len()).sum::<usize>());
    fixture.node.machine.lose_file(&shards[0].0);
    fixture.store.upkeep(Job::Delete).await.unwrap();
    assert_eq!(files(), 5 + 3);
    shards[1..].iter().for_each(|(path, ..)| assert!(fixture.node.machine.lose_file(path)));
    fixture.store.upkeep(Job::Delete).await.unwrap();
    fixture.assert_only_reads(100_000).await;
}

#[tokio::test(start_paused = true)]
async fn replaced_copies_stay_on_full_disks_that_repair_cannot_use() {
    let fixture = with_one_volume(100_000).await;
    assert!(fixture.store.recode().await.unwrap());
    let (shards, full) = (fixture.shards(), Faults { ballast_bytes: 900 << 20, ..Faults::default() });
    assert!(fixture.node.machine.lose_file(&shards[0].0));
    (0..7).for_each(|disk| fixture.set_faults(disk, full));
    sleep(MINUTE).await;
    fixture.store.upkeep(Job::Delete).await.unwrap();
    // Only two disks hold no shard, so at least one of the three copies is in nobody's way.
    assert!((0..7).map(|disk| fixture.volume_files(disk).len()).sum::<usize>() > 5);
}

#[tokio::test(start_paused = true)]
async fn replaced_shards_serve_if_their_copies_are_lost() {
    let fixture = coded(7, "4+2").await;
    let change = ErasureChange { erasure: Some("off".parse().unwrap()), after: None };
    fixture.store.set_policy_erasure("Policy-0", change, false).await.unwrap().unwrap();
    assert!(fixture.store.recode().await.unwrap());
    let kept = Vec::from_iter(fixture.shards().into_iter().filter(|shard| shard.2 >= 2).map(|shard| shard.0));
    for (path, _) in
        (0..7).flat_map(|disk| fixture.volume_files(disk)).filter(|(path, _)| !kept.contains(path))
    {
        fixture.node.machine.lose_file(&path);
    }
    fixture.upkeep_for(1).await;
    fixture.assert_all_read().await;
}

#[tokio::test(start_paused = true)]
async fn salvage_reads_shards_with_two_disks_missing_and_a_header_destroyed() {
    let mut fixture = coded(8, "4+2").await;
    fixture.store.snapshot().await.unwrap();
    fixture.fill(OBJECTS..2 * OBJECTS).await;
    fixture.settle_as("4+2").await;
    fixture.node.disks.truncate(6);
    fixture.volume_files(0).iter().for_each(|(path, _)| assert!(fixture.node.machine.flip_bit(path, 80)));
    assert!(fixture.salvage_from(6, false).await.is_err());
    let salvaged = fixture.salvage_from(6, true).await.unwrap();
    assert_eq!((salvaged.from_snapshot, salvaged.newer), (OBJECTS, OBJECTS));
    assert_eq!(fixture.unreadable(0..2 * OBJECTS).await, [0; 0]);
    assert!(salvaged.damaged.is_empty() && salvaged.volumes_with_gaps.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_catalog_from_before_the_coding_is_not_accepted_in_place_of_salvage() {
    let mut fixture = about_to_code(7, "4+2").await;
    let older = Arc::new(Memory::new());
    older.import(fixture.node.catalog.export().await.unwrap()).await.unwrap();
    fixture.settle_as("4+2").await;
    sleep(MINUTE).await;
    fixture.node.catalog = older;
    fixture.restart(Crash::Kill).await.unwrap();
    let findings = fixture.store.check(|_| {}).await.unwrap();
    assert!(findings.rollback.is_some() && fixture.store.accept_rollback(&findings).await.is_err());
    fixture.salvage_from(7, false).await.unwrap();
    fixture.assert_all_read().await;
}

#[tokio::test(start_paused = true)]
async fn a_check_calls_no_file_damaged_whose_disk_stops_answering() {
    for scheme in [None, Some("4+2")] {
        let fixture = with_one_volume(100_000).await;
        if let Some(scheme) = scheme {
            fixture.settle_as(scheme).await;
        }
        fixture.put("second", "bytes").await.unwrap();
        let hang_all =
            |_: &_| (0..7).for_each(|it| fixture.set_faults(it, Faults { hung: true, ..Faults::default() }));
        let findings = fixture.store.check(hang_all).await.unwrap();
        assert!(findings.damaged_copies.is_empty() && !findings.absent_disks.is_empty(), "{findings:?}");
    }
}
