use std::time::Duration;

use apus_store::{Counter, ErasureChange, Job, NewObject, Settings};
use apus_volume::fs::simulated::{Crash, Faults};
use tokio::time::{Instant, sleep};

use super::{REPAIR_DELAY, Site, brakes_of, settings};
use crate::fixture::{DISK_BYTES, Fixture, pattern};
use crate::world::Node;

const VOLUMES: u64 = 20;

impl Site {
    /// With its last nodes lost, and repair done.
    async fn after_losing(zones: &str, lost: usize) -> Self {
        let mut site = Self::in_zones(zones).await;
        site.fill(VOLUMES, &NewObject::default()).await;
        site.lose(lost).await;
        site
    }

    async fn lose(&mut self, count: usize) {
        for (node, _) in self.members.split_off(self.members.len() - count) {
            node.machine.crash(Crash::PowerCut);
        }
        sleep(2 * REPAIR_DELAY).await;
        self.repair().await;
    }

    /// Gives the fewest copies that any volume then has.
    async fn repair(&self) -> u8 {
        self.run(&[Job::Close, Job::Repair, Job::Rebalance]).await;
        self.store().health().await.policies[0].actual_copies
    }

    fn copied_bytes(&self) -> u64 {
        let counts = self.members.iter().flat_map(|(_, store)| store.upkeep_progress());
        counts.filter(|(counter, _)| *counter == Counter::CopiedBytes).map(|(_, count)| count).sum()
    }
}

#[tokio::test(start_paused = true)]
async fn a_lost_zone_is_not_copied_until_it_is_released() {
    let site = Site::after_losing("aabbcc", 2).await;
    assert_eq!((site.copied_bytes(), site.repair().await), (0, 2));
    assert_eq!(brakes_of(site.store()).await, ["repair_outage"]);
    assert_eq!(site.store().release_repair().await.unwrap().len(), 2);
    assert_eq!((site.repair().await, brakes_of(site.store()).await), (3, Vec::new()));
}

#[tokio::test(start_paused = true)]
async fn nor_are_its_shards_made_again() {
    let mut site = Site::in_zones("aabbccdd").await;
    let change = ErasureChange { erasure: Some("2+2".parse().unwrap()), after: Some(Duration::ZERO) };
    site.store().set_policy_erasure("Policy-0", change, false).await.unwrap().ok().unwrap();
    site.fill(VOLUMES, &NewObject::default()).await;
    sleep(2 * REPAIR_DELAY).await;
    for _ in 0..2 {
        site.run(&[Job::Close]).await;
        for (_, store) in &site.members {
            while store.recode().await.unwrap() {}
            store.close_open_volumes().await.unwrap();
        }
    }
    assert_eq!(site.store().health().await.policies[0].space.waiting_bytes, 0);

    site.lose(2).await;
    assert_eq!((site.copied_bytes(), site.repair().await), (0, 2));
    site.store().release_repair().await.unwrap();
    assert_eq!(site.repair().await, 3);
}

#[tokio::test(start_paused = true)]
async fn a_lost_zone_is_copied_after_six_hours() {
    let site = Site::after_losing("aabbcc", 2).await;
    for (hours, copies) in [(5, 2), (1, 3)] {
        site.members.iter().for_each(|(node, _)| node.clock.jump(hours * 3600));
        assert_eq!(site.repair().await, copies);
    }
}

#[tokio::test(start_paused = true)]
async fn in_an_outage_a_volume_with_one_copy_left_gets_a_second_and_no_third() {
    let site = Site::after_losing("aaaaaa", 2).await;
    assert!(site.copied_bytes() > 0);
    assert_eq!((site.repair().await, brakes_of(site.store()).await), (2, vec!["repair_outage"]));
}

#[tokio::test(start_paused = true)]
async fn one_node_or_one_disk_is_repaired_at_once() {
    for zones in ["aabbcc", "abcd"] {
        assert_eq!(Site::after_losing(zones, 1).await.repair().await, 3, "{zones}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_release_does_not_cover_the_next_outage() {
    let mut site = Site::after_losing("aabbccdd", 2).await;
    site.store().release_repair().await.unwrap();
    assert_eq!(site.repair().await, 3);
    site.lose(2).await;
    assert_eq!((site.repair().await, brakes_of(site.store()).await), (2, vec!["repair_outage"]));
}

#[tokio::test(start_paused = true)]
async fn disks_that_are_nearly_full_get_no_lost_copies_until_released() {
    let mut site = Site::in_zones("aaaa").await;
    site.fill(VOLUMES, &NewObject::default()).await;
    for (node, _) in &site.members {
        let ballast_bytes = DISK_BYTES / 1000 * 855;
        node.machine.set_faults(&node.disks[0], Faults { ballast_bytes, ..Faults::default() });
    }
    site.lose(1).await;
    assert_eq!((site.copied_bytes(), brakes_of(site.store()).await), (0, vec!["repair_full"]));
    site.store().release_repair().await.unwrap();
    assert_eq!(site.repair().await, 3);
}

#[tokio::test(start_paused = true)]
async fn a_disk_that_is_added_is_filled_at_the_rate_that_was_set() {
    let settings = Settings { chunk_bytes: 1 << 20, volume_bytes: 1 << 20, ..settings() };
    let fixture = Fixture::on(Node::new(0, 1, DISK_BYTES, settings)).await;
    fixture.put("object", pattern(0, 5 << 20)).await.unwrap();
    assert!(fixture.store.limit_repair(1000).await.is_err());
    fixture.store.limit_repair(1 << 20).await.unwrap();

    let folder = fixture.node.machine.add_disk(DISK_BYTES);
    let disk = fixture.store.add_disk(&folder).await.unwrap();
    assert_eq!(fixture.store.add_disk(&folder).await.unwrap(), disk);
    fixture.store.upkeep(Job::Close).await.unwrap();
    let began = Instant::now();
    while fixture.store.upkeep(Job::Repair).await.unwrap() {}
    // The time is simulated, and only the limit makes it pass.
    assert!(began.elapsed() > Duration::from_millis(4900));
    let health = fixture.store.health().await;
    assert_eq!((health.policies[0].actual_copies, health.repair_bytes_per_second), (2, 1 << 20));
}
