//! Disks that fail, hang, vanish, join and leave.

use apus_catalog::Catalog;
use apus_store::{Counter, DiskState, DiskStatus, Error, Job};
use apus_volume::fs::Fs;
use apus_volume::fs::simulated::{Crash, Faults};
use tokio::time::sleep;

use super::{MINUTE, keeping, on_disks};
use crate::fixture::{DISK_BYTES, Fixture, pattern};

impl Fixture {
    async fn disk_status(&self, disk: usize) -> DiskStatus {
        let mut disks = self.status().await.disks.into_iter();
        disks.find(|status| self.node.disks[disk].to_str() == Some(&status.path)).unwrap()
    }

    /// Brings compaction to rest, so that only repair moves anything from then on.
    async fn fill_and_settle(&self, numbers: std::ops::Range<u64>) {
        self.fill(numbers).await;
        self.upkeep_for(12).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_disk_that_fails_in_any_way_is_set_aside_and_after_the_delay_its_copies_are_made_up() {
    let sound = Faults::default();
    for faults in [
        Faults { error_share: 1.0, ..sound },
        Faults { flush_error_share: 1.0, ..sound },
        Faults { hung: true, ..sound },
        Faults { unmounted: true, ..sound },
    ] {
        let fixture = keeping(2, 3).await;
        fixture.fill_and_settle(0..90).await;
        fixture.store.start_upkeep();
        fixture.set_faults(0, faults);
        fixture.fill(90..100).await;
        assert_eq!(fixture.unreadable(0..100).await, [], "{faults:?}");

        sleep(9 * MINUTE).await;
        let (status, disk) = (fixture.status().await, fixture.disk_status(0).await);
        assert!(disk.state == DiskState::Away && status.short_volumes > 0, "{faults:?}");
        assert_eq!(fixture.counted(Counter::RepairedCopies), 0, "{faults:?}");
        sleep(3 * MINUTE).await;
        assert!(fixture.status().await.is_healthy(), "{faults:?}");
        assert_eq!(fixture.disk_status(0).await.state, DiskState::Lost, "{faults:?}");

        fixture.set_faults(0, sound);
        sleep(10 * MINUTE).await;
        let disk = fixture.disk_status(0).await;
        assert!(disk.state == DiskState::Up && disk.copies > 0, "{faults:?}");
        assert_eq!(
            (fixture.volume_files(0).len() as u64, disk.unknown_files),
            (disk.copies, 0),
            "{faults:?}"
        );
        assert_eq!(fixture.unreadable(0..100).await, [], "{faults:?}");
        fixture.store.close().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_replaced_disk_is_filled_at_once_with_or_without_a_restart() {
    for restarts in [true, false] {
        let mut fixture = on_disks(3).await;
        fixture.fill_and_settle(0..60).await;
        fixture.node.machine.replace_disk(&fixture.node.disks[1]);
        if restarts {
            fixture.restart(Crash::PowerCut).await.unwrap();
        }
        let status = fixture.status().await;
        assert_eq!(status.short_volumes, status.volumes);
        fixture.upkeep_for(2).await;
        let status = fixture.status().await;
        assert!(status.is_healthy() && status.disks.len() == 3, "{status:?}");
        assert!(fixture.serves_alone(1, 0..60).await);
    }
}

#[tokio::test(start_paused = true)]
async fn a_mount_that_is_missing_at_the_start_is_left_alone_and_taken_up_when_it_comes() {
    let mut fixture = on_disks(3).await;
    fixture.fill(0..20).await;
    fixture.set_faults(2, Faults { unmounted: true, ..Faults::default() });
    fixture.restart(Crash::PowerCut).await.unwrap();
    fixture.fill(20..40).await;
    fixture.upkeep_for(15).await;
    assert_eq!(fixture.run.process.list(&fixture.node.disks[2]).unwrap(), []);
    assert!(!fixture.status().await.is_healthy());

    fixture.set_faults(2, Faults::default());
    fixture.upkeep_for(2).await;
    assert!(fixture.status().await.is_healthy());
    assert!(fixture.serves_alone(2, 0..40).await);
}

#[tokio::test(start_paused = true)]
async fn a_node_starts_without_a_disk_that_fails_or_hangs_but_not_without_all() {
    let mut fixture = on_disks(2).await;
    fixture.fill(0..5).await;
    for faults in
        [Faults { error_share: 1.0, ..Faults::default() }, Faults { hung: true, ..Faults::default() }]
    {
        fixture.set_faults(0, faults);
        fixture.restart(Crash::Kill).await.unwrap();
        assert_eq!(fixture.unreadable(0..5).await, []);
    }
    (0..2).for_each(|disk| fixture.set_faults(disk, Faults { unmounted: true, ..Faults::default() }));
    let refusal = fixture.restart(Crash::Kill).await.unwrap_err().to_string();
    assert!(refusal.contains("nothing is mounted on /disk-0"), "{refusal}");
}

#[tokio::test(start_paused = true)]
async fn the_most_endangered_volume_is_repaired_first() {
    let fixture = on_disks(3).await;
    fixture.fill_and_settle(0..150).await;
    let machine = &fixture.node.machine;
    fixture.volume_files(0).iter().for_each(|(file, _)| assert!(machine.lose_file(file)));
    let (last, _) = fixture.volume_files(1).pop().unwrap();
    machine.lose_file(&last);
    fixture.store.upkeep(Job::Inventory).await.unwrap();

    let slow = Faults { delay_max: MINUTE / 600, ..Faults::default() };
    (0..3).for_each(|disk| fixture.set_faults(disk, slow));
    let one_repaired = async {
        while fixture.counted(Counter::RepairedCopies) == 0 {
            sleep(MINUTE / 60_000).await;
        }
    };
    tokio::select! {
        biased;
        () = one_repaired => {}
        _ = fixture.store.upkeep(Job::Repair) => panic!("it ended early"),
    }
    let volume = last.file_name().unwrap().to_str().unwrap().split_once('-').unwrap().0;
    let copies = (0..3).flat_map(|disk| fixture.volume_files(disk));
    assert_eq!(copies.filter(|(file, _)| file.to_str().unwrap().contains(volume)).count(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_power_cut_at_any_call_of_repair_leaves_no_file_unknown_and_no_copy_short() {
    for calls in 0.. {
        let mut fixture = on_disks(2).await;
        fixture.fill(1..3).await;
        fixture.flip_within(0, &pattern(1, 32));
        fixture.store.upkeep(Job::Audit).await.unwrap();
        fixture.node.machine.crash_after(calls, Crash::PowerCut);
        let work = async {
            let _ = fixture.store.upkeep(Job::Repair).await;
            let _ = fixture.store.upkeep(Job::Delete).await;
        };
        tokio::select! {
            biased;
            () = fixture.run.process.died() => {}
            () = work => if fixture.run.process.is_alive() { return assert!(calls > 20) },
        }
        fixture.restart(Crash::PowerCut).await.unwrap();
        fixture.upkeep_for(3).await;
        assert_eq!(fixture.volume_files(0).len(), 1, "after {calls} calls");
        assert!(fixture.serves_alone(0, 1..3).await, "after {calls} calls");
    }
}

#[tokio::test(start_paused = true)]
async fn a_copy_that_was_being_made_at_the_point_of_a_rollback_is_left_alone() {
    let fixture = on_disks(2).await;
    fixture.fill(1..3).await;
    fixture.flip_within(0, &pattern(1, 32));
    fixture.store.upkeep(Job::Audit).await.unwrap();
    fixture.set_faults(0, Faults { delay_max: MINUTE / 600, ..Faults::default() });
    let begun = async {
        while fixture.volume_files(0).len() < 2 {
            sleep(MINUTE / 60_000).await;
        }
    };
    tokio::select! {
        biased;
        () = begun => {}
        _ = fixture.store.upkeep(Job::Repair) => panic!("it ended early"),
    }
    let catalog = &fixture.node.catalog;
    catalog.confirm_epoch(catalog.epoch() + 10).await.unwrap();
    fixture.store.accept_rollback(&fixture.store.check(|_| {}).await.unwrap()).await.unwrap();
    fixture.upkeep_for(3).await;
    assert_eq!(fixture.disk_status(0).await.unknown_files, 1);
}

#[tokio::test(start_paused = true)]
async fn a_new_disk_gets_its_share_and_nothing_else_moves() {
    let mut fixture = keeping(2, 3).await;
    fixture.fill_and_settle(0..900).await;
    let disk = fixture.node.machine.add_disk(DISK_BYTES);
    fixture.node.disks.push(disk);
    fixture.restart(Crash::Kill).await.unwrap();
    assert!(fixture.status().await.misplaced_volumes > 0);
    fixture.upkeep_for(2).await;

    let (status, copies) = (fixture.status().await, fixture.disk_status(3).await.copies);
    assert_eq!((status.misplaced_volumes, fixture.counted(Counter::RebalancedCopies)), (0, copies));
    assert!((status.volumes / 3..status.volumes * 2 / 3).contains(&copies), "{copies} of {}", status.volumes);
    assert_eq!(fixture.unreadable(0..900).await, []);
}

#[tokio::test(start_paused = true)]
async fn a_drained_disk_may_be_pulled_and_is_then_forgotten() {
    let mut fixture = keeping(2, 3).await;
    fixture.fill(0..90).await;
    let ids = [fixture.disk_status(0).await.id, fixture.disk_status(1).await.id];
    assert!(matches!(fixture.store.drain(&ids).await, Err(Error::Invalid(_))));
    fixture.store.drain(&ids[..1]).await.unwrap();
    let disk = fixture.disk_status(0).await;
    assert!(disk.draining && !disk.may_be_pulled() && fixture.status().await.is_healthy());

    fixture.fill(90..120).await;
    fixture.upkeep_for(2).await;
    fixture.fill(120..150).await;
    assert!(fixture.disk_status(0).await.may_be_pulled() && fixture.volume_files(0).is_empty());
    fixture.node.disks.remove(0);
    fixture.restart(Crash::Kill).await.unwrap();
    assert!(fixture.status().await.is_healthy());
    fixture.upkeep_for(12).await;
    assert_eq!(fixture.status().await.disks.len(), 2);
    assert!(fixture.serves_alone(0, 0..150).await);
}

#[tokio::test(start_paused = true)]
async fn a_spare_copy_goes_only_if_the_one_that_stays_is_sound() {
    for disk in 0..2 {
        let mut fixture = keeping(2, 2).await;
        fixture.fill(1..3).await;
        fixture.flip_within(disk, &pattern(1, 32));
        fixture.node.settings.policies[0].copies = Some(1);
        fixture.node.settings.audit_bytes_per_second = 0;
        fixture.restart(Crash::Kill).await.unwrap();
        fixture.store.set_policy_copies("only", 1, true).await.unwrap();
        fixture.upkeep_for(2).await;
        assert_eq!(fixture.volume_files(0).len() + fixture.volume_files(1).len(), 1);
        assert_eq!(fixture.unreadable(1..3).await, []);
    }
}

#[tokio::test(start_paused = true)]
async fn compaction_does_not_trade_a_copy_that_is_only_away_for_none() {
    let fixture = on_disks(2).await;
    fixture.fill(0..12).await;
    fixture.thin(2..12).await;
    fixture.set_faults(1, Faults { unmounted: true, ..Faults::default() });
    fixture.upkeep_for(8).await;
    assert_eq!(fixture.counted(Counter::CompactedBytes), 0);
    fixture.upkeep_for(4).await;
    assert!(fixture.counted(Counter::CompactedBytes) > 0, "a disk that is lost is not waited for");
}

#[tokio::test(start_paused = true)]
async fn only_copies_leave_a_disk_that_takes_no_writes_but_serves_reads() {
    for (drains, minutes) in [(true, 4), (false, 14)] {
        let fixture = keeping(1, 2).await;
        fixture.fill_and_settle(0..90).await;
        let disk = fixture.disk_status(0).await;
        assert!(disk.live_bytes > 0);
        fixture.set_faults(0, Faults { flush_error_share: 1.0, ..Faults::default() });
        fixture.fill(90..100).await;
        if drains {
            fixture.store.drain(&[disk.id]).await.unwrap();
        }
        fixture.upkeep_for(minutes).await;
        let disk = fixture.disk_status(0).await;
        assert_eq!((disk.state, disk.live_bytes, disk.may_be_pulled()), (DiskState::Lost, 0, drains));
        assert!(fixture.status().await.is_healthy() && fixture.serves_alone(1, 0..100).await);
    }
}
