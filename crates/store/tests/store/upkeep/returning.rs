//! Copies that were replaced, and whose replacements are then lost.

use apus_store::{Counter, Job};
use apus_volume::fs::simulated::{Crash, Faults};

use super::{keeping, on_disks};
use crate::fixture::{DISK_BYTES, Fixture, pattern};

impl Fixture {
    /// Until the disk is given up, and upkeep has done without it.
    async fn send_away(&self, disk: usize) {
        self.set_faults(disk, Faults { unmounted: true, ..Faults::default() });
        self.upkeep_for(20).await;
    }

    async fn bring_back(&mut self, disk: usize, wiped: &[usize]) {
        wiped.iter().for_each(|&other| self.node.machine.replace_disk(&self.node.disks[other]));
        self.set_faults(disk, Faults::default());
        self.restart(Crash::PowerCut).await.unwrap();
    }

    fn holder_of(&self, bytes: &[u8]) -> usize {
        (0..self.node.disks.len()).find(|&disk| self.holds(disk, bytes)).unwrap()
    }

    fn holds(&self, disk: usize, bytes: &[u8]) -> bool {
        let mut files = self.volume_files(disk).into_iter();
        files.any(|(file, _)| {
            memchr::memmem::find(&self.node.machine.contents(&file).unwrap(), bytes).is_some()
        })
    }

    fn copies_of(&self, bytes: &[u8]) -> usize {
        (0..self.node.disks.len()).filter(|&disk| self.holds(disk, bytes)).count()
    }
}

#[tokio::test(start_paused = true)]
async fn a_returning_disk_keeps_the_last_copy_of_what_repair_replaced() {
    let mut fixture = on_disks(4).await;
    fixture.fill(1..2).await;
    let holder = fixture.holder_of(&pattern(1, 32));
    fixture.send_away(holder).await;
    assert!(fixture.counted(Counter::RepairedCopies) > 0);

    let others: Vec<_> = (0..4).filter(|&disk| disk != holder).collect();
    fixture.bring_back(holder, &others).await;
    fixture.store.upkeep(Job::Delete).await.unwrap();
    assert_eq!(fixture.unreadable(1..2).await, []);
    fixture.upkeep_for(3).await;
    assert!(fixture.status().await.is_healthy());
    assert_eq!(fixture.copies_of(&pattern(1, 32)), 3);
}

#[tokio::test(start_paused = true)]
async fn a_returning_disk_keeps_the_last_copy_of_what_compaction_moved() {
    let mut fixture = on_disks(3).await;
    fixture.fill(0..30).await;
    fixture.thin(3..30).await;
    fixture.send_away(0).await;
    assert!(fixture.counted(Counter::CompactedVolumes) > 0 && fixture.counted(Counter::DeletedVolumes) > 0);

    fixture.bring_back(0, &[1, 2]).await;
    fixture.upkeep_for(5).await;
    assert_eq!(fixture.unreadable(0..3).await, []);
    assert!(fixture.status().await.is_healthy());
    fixture.thin(0..3).await;
    fixture.upkeep_for(8).await;
    assert_eq!(fixture.volume_files(0), []);
}

#[tokio::test(start_paused = true)]
async fn a_replaced_copy_stays_while_its_replacements_are_listed_but_missing() {
    let fixture = keeping(2, 3).await;
    fixture.fill(1..2).await;
    let holder = fixture.holder_of(&pattern(1, 32));
    fixture.send_away(holder).await;
    for (file, _) in (0..3).filter(|&disk| disk != holder).flat_map(|disk| fixture.volume_files(disk)) {
        fixture.node.machine.lose_file(&file);
    }
    fixture.set_faults(holder, Faults::default());
    for job in [Job::Tend, Job::Delete] {
        fixture.store.upkeep(job).await.unwrap();
    }
    assert_eq!(fixture.copies_of(&pattern(1, 32)), 1);
    fixture.upkeep_for(3).await;
    assert!(fixture.status().await.is_healthy());
    assert_eq!(fixture.copies_of(&pattern(1, 32)), 2);
}

#[tokio::test(start_paused = true)]
async fn a_damaged_last_copy_gives_up_what_it_has_intact() {
    let mut fixture = keeping(2, 3).await;
    fixture.fill(1..3).await;
    let holder = fixture.holder_of(&pattern(1, 32));
    fixture.send_away(holder).await;
    fixture.flip_within(holder, &pattern(1, 32));
    let others: Vec<_> = (0..3).filter(|&disk| disk != holder).collect();
    fixture.bring_back(holder, &others).await;
    fixture.upkeep_for(3).await;
    assert_eq!(fixture.unreadable(1..3).await, [1]);
    assert_eq!(fixture.status().await.damaged.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_disk_that_was_forgotten_brings_back_a_last_copy() {
    let mut fixture = keeping(2, 3).await;
    fixture.fill(1..2).await;
    let holder = fixture.holder_of(&pattern(1, 32));
    let path = fixture.node.disks[holder].to_str().unwrap();
    let id = fixture.status().await.disks.iter().find(|disk| disk.path == path).unwrap().id;
    fixture.store.drain(&[id]).await.unwrap();
    fixture.send_away(holder).await;
    assert_eq!(fixture.status().await.disks.len(), 2);

    let others: Vec<_> = (0..3).filter(|&disk| disk != holder).collect();
    fixture.bring_back(holder, &others).await;
    fixture.upkeep_for(3).await;
    assert_eq!(fixture.unreadable(1..2).await, []);
}

#[tokio::test(start_paused = true)]
async fn compaction_never_leaves_a_record_with_fewer_copies() {
    let fixture = on_disks(3).await;
    fixture.fill(1..12).await;
    fixture.thin(2..12).await;
    fixture.set_faults(0, Faults { ballast_bytes: DISK_BYTES, ..Faults::default() });
    fixture.upkeep_for(8).await;
    assert_eq!(fixture.copies_of(&pattern(1, 32)), 3);
    assert_eq!(fixture.status().await.short_volumes, 0);

    fixture.set_faults(0, Faults::default());
    fixture.upkeep_for(8).await;
    assert!(fixture.counted(Counter::CompactedVolumes) > 0);
    assert_eq!(fixture.copies_of(&pattern(1, 32)), 3);
}
