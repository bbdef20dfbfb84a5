//! Stores with more volumes than upkeep reads one by one: its cost follows its work, and its sums are right.

use std::sync::Arc;

use apus_catalog::{Catalog, Level, Memory, Transaction};
use apus_store::{Counter, Job, PolicySettings, Settings, Status};
use apus_volume::fs::simulated::{Crash, Faults};
use tokio::time::sleep;

use super::{MINUTE, settings};
use crate::fixture::{DISK_BYTES, Fixture, pattern};
use crate::world::Node;

const VOLUMES: u64 = 600;

/// Two copies on three disks, and a volume for each object.
async fn with_volumes(count: u64, level: Level) -> Fixture {
    let policy = PolicySettings { name: "only".into(), copies: Some(2), ..PolicySettings::default() };
    let settings =
        Settings { policies: vec![policy], volume_bytes: 1, audit_bytes_per_second: 0, ..settings() };
    let mut node = Node::new(0, 3, DISK_BYTES, settings);
    node.catalog = Arc::new(Memory::at_level(level));
    let fixture = Fixture::on(node).await;
    for number in 0..count {
        fixture.put(&number.to_string(), pattern(number, 100)).await.unwrap();
    }
    fixture.store.close_open_volumes().await.unwrap();
    fixture
}

impl Fixture {
    /// How many rows and counters one step of every job and a status read.
    async fn reads_of_a_round(&self) -> usize {
        self.run.catalog.take_reads();
        for job in Job::ALL {
            self.store.upkeep(job).await.unwrap();
        }
        self.status().await;
        self.run.catalog.take_reads()
    }

    /// The status, once it is known to equal what reading every volume gives.
    async fn checked_status(&self) -> Status {
        let counted = self.status().await;
        let (key, mut hiding, mut restoring) =
            ("jmvolumes".into(), Transaction::default(), Transaction::default());
        let done = self.node.catalog.get(std::slice::from_ref(&key)).await.unwrap().pop().flatten().unwrap();
        hiding.delete(key.clone());
        #[expect(clippy::disallowed_methods, reason = "these bytes were read from the catalog")]
        restoring.put(key, done);
        let _ = self.node.catalog.commit(hiding).await.unwrap();
        assert_eq!(counted, self.status().await);
        let _ = self.node.catalog.commit(restoring).await.unwrap();
        assert_eq!(self.store.check(|_| {}).await.unwrap().contradictions, [""; 0]);
        counted
    }
}

#[tokio::test(start_paused = true)]
async fn idle_upkeep_and_status_read_no_more_in_a_larger_store() {
    let mut reads = Vec::new();
    for count in [VOLUMES, 2 * VOLUMES] {
        let fixture = with_volumes(count, Level::NEWEST).await;
        fixture.upkeep_for(1).await;
        reads.push(fixture.reads_of_a_round().await);
    }
    assert!(reads[0] == reads[1] && reads[0] < 200, "{reads:?}");
}

#[tokio::test(start_paused = true)]
async fn freeing_one_volume_reads_few_others() {
    let fixture = with_volumes(2 * VOLUMES, Level::NEWEST).await;
    fixture.upkeep_for(1).await;
    fixture.delete("0").await.unwrap();
    let mut reads = fixture.reads_of_a_round().await;
    sleep(MINUTE / 3).await;
    reads += fixture.reads_of_a_round().await;
    assert_eq!(fixture.counted(Counter::DeletedVolumes), 1);
    assert_eq!((0..3).map(|disk| fixture.volume_files(disk).len() as u64).sum::<u64>(), 4 * VOLUMES - 2);
    assert!(reads < 500, "{reads}");
}

#[tokio::test(start_paused = true)]
async fn the_counters_follow_deletes_faults_new_disks_and_new_policies() {
    let mut fixture = with_volumes(VOLUMES, Level::NEWEST).await;
    fixture.thin(0..20).await;
    fixture.upkeep_for(2).await;
    assert_eq!(fixture.checked_status().await.volumes, VOLUMES - 20);

    fixture.set_faults(0, Faults { unmounted: true, ..Faults::default() });
    fixture.fill(0..6).await;
    fixture.upkeep_for(1).await;
    assert!(fixture.checked_status().await.short_volumes > VOLUMES / 2);
    fixture.set_faults(0, Faults::default());
    fixture.upkeep_for(3).await;
    assert_eq!(fixture.checked_status().await.misplaced_volumes, 0);

    let disk = fixture.node.machine.add_disk(DISK_BYTES);
    fixture.node.disks.push(disk);
    fixture.restart(Crash::Kill).await.unwrap();
    fixture.store.upkeep(Job::Close).await.unwrap();
    assert!(fixture.checked_status().await.misplaced_volumes > VOLUMES / 3);
    fixture.upkeep_for(1).await;
    assert_eq!(fixture.checked_status().await.misplaced_volumes, 0);

    fixture.store.set_policy_copies("only", 3, false).await.unwrap();
    let status = fixture.checked_status().await;
    assert_eq!(status.short_volumes, status.volumes);
    fixture.upkeep_for(1).await;
    assert!(fixture.checked_status().await.is_healthy());
}

#[tokio::test(start_paused = true)]
async fn the_census_finds_what_lost_hints_would_have_said() {
    let mut fixture = with_volumes(VOLUMES, Level::NEWEST).await;
    fixture.upkeep_for(1).await;
    fixture.thin(0..20).await;
    fixture.restart(Crash::Kill).await.unwrap();
    fixture.upkeep_for(3).await;
    assert_eq!(fixture.checked_status().await.volumes, VOLUMES - 20);
}

#[tokio::test(start_paused = true)]
async fn upkeep_works_at_level_one_and_an_upgrade_indexes_what_it_left() {
    let fixture = with_volumes(VOLUMES, Level::ONE).await;
    fixture.thin(0..20).await;
    fixture.upkeep_for(2).await;
    assert_eq!(fixture.counted(Counter::DeletedVolumes), 20);

    fixture.thin(20..40).await;
    fixture.store.finish_upgrade().await.unwrap();
    fixture.fill(1..3).await;
    fixture.store.backfill().await.unwrap();
    fixture.upkeep_for(4).await;
    assert_eq!(fixture.checked_status().await.volumes, VOLUMES - 38);
    assert_eq!((0..3).map(|disk| fixture.volume_files(disk).len() as u64).sum::<u64>(), 2 * (VOLUMES - 38));
    assert!(fixture.reads_of_a_round().await < 200);
}

#[tokio::test(start_paused = true)]
async fn check_notices_a_row_that_an_index_lacks() {
    let fixture = with_volumes(1, Level::NEWEST).await;
    let marks = apus_blobs::rows::Pages::new(&*fixture.node.catalog, apus_catalog::Range::prefix(b"jv"));
    let mut transaction = Transaction::default();
    transaction.delete(marks.all().await.unwrap().remove(0).0);
    let _ = fixture.node.catalog.commit(transaction).await.unwrap();
    let findings = fixture.store.check(|_| {}).await.unwrap();
    assert_eq!(findings.contradictions, ["the indexes of volumes differ from their entries"]);
}
