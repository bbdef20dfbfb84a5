//! Which form volumes get, what it costs, and what it survives.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use apus_blobs::erasure::ShardLayout;
use apus_catalog::{Level, Memory};
use apus_store::{
    ContainerName, DiskState, ErasureChange, Error, Membership, NodeRole, Place, PolicySpace, Settings, Store,
};
use apus_volume::fs::simulated::{Crash, Faults};
use tokio::time::sleep;

use super::{MINUTE, keeping, on_disks, settings};
use crate::fixture::{DISK_BYTES, Fixture, account, pattern};
use crate::world::{Network, Node};

pub const OBJECTS: u64 = 30;

pub fn gone() -> Faults {
    Faults { error_share: 1.0, ..Faults::default() }
}

/// Why it was refused, if it was.
async fn ask_for(store: &Store, erasure: &str, may_lower: bool) -> Option<String> {
    let change = ErasureChange { erasure: Some(erasure.parse().unwrap()), after: Some(Duration::ZERO) };
    let set = store.set_policy_erasure(&store.policies()[0].name, change, may_lower).await.unwrap();
    set.err().map(|refusal| refusal.0)
}

async fn space_of(store: &Store) -> PolicySpace {
    store.status_by_policy().await.unwrap().1.remove(0).space
}

/// With [`OBJECTS`] in volumes that are closed and due to be coded.
pub async fn about_to_code(disks: usize, erasure: &str) -> Fixture {
    let fixture = on_disks(disks).await;
    assert_eq!(ask_for(&fixture.store, erasure, false).await, None);
    fixture.fill(0..OBJECTS).await;
    fixture.store.close_open_volumes().await.unwrap();
    fixture
}

pub async fn coded(disks: usize, erasure: &str) -> Fixture {
    let fixture = about_to_code(disks, erasure).await;
    fixture.settle_as(erasure).await;
    fixture
}

impl Fixture {
    /// Each shard's file, with its layout and index.
    pub(super) fn shards(&self) -> Vec<(PathBuf, ShardLayout, u8)> {
        let files = (0..self.node.disks.len()).flat_map(|disk| self.volume_files(disk));
        let described = files.filter_map(|(path, _)| {
            let volume = path.file_name()?.to_str()?[..16].parse().unwrap();
            let (layout, index) = ShardLayout::parse(volume, &self.node.machine.contents(&path)?).unwrap()?;
            Some((path, layout, index))
        });
        described.collect()
    }

    /// Runs upkeep, after which every file is a shard of `scheme`, or with "off" a copy, and none is missing.
    pub(super) async fn settle_as(&self, scheme: &str) {
        self.upkeep_for(8).await;
        let (files, shards) =
            (self.status().await.disks.iter().map(|disk| disk.copies).sum::<u64>(), self.shards());
        assert_eq!(shards.len() as u64, if scheme == "off" { 0 } else { files });
        assert!(shards.iter().all(|(_, layout, _)| layout.scheme.to_string() == scheme));
        let status = self.status().await;
        assert!(status.is_healthy() && status.misplaced_volumes == 0, "{status:#?}");
        assert_eq!(space_of(&self.store).await.waiting_bytes, 0);
        self.assert_sound().await;
    }

    pub(super) async fn without_each_pair_of_disks(&self, read: impl AsyncFn()) {
        for first in 0..self.node.disks.len() {
            for second in 0..first {
                [first, second].into_iter().for_each(|disk| self.set_faults(disk, gone()));
                read().await;
                [first, second].into_iter().for_each(|disk| self.set_faults(disk, Faults::default()));
                // They are no longer shunned then.
                sleep(3 * MINUTE).await;
            }
        }
    }

    pub(super) async fn assert_all_read(&self) {
        assert_eq!(self.unreadable(0..OBJECTS).await, [0; 0]);
    }

    fn raw_bytes(&self) -> u64 {
        (0..self.node.disks.len()).map(|disk| self.volume_bytes(disk)).sum()
    }
}

#[tokio::test(start_paused = true)]
async fn seven_disks_hold_large_and_small_objects_at_little_over_half_of_three_copies_and_spare_any_two() {
    for (count, length) in [(1, 30_000_000), (100, 40_000), (100, 40 << 10)] {
        let settings = Settings { cache_bytes: 0, snapshot_interval: Duration::ZERO, ..Settings::default() };
        let fixture = Fixture::on(Node::new(0, 7, 16 << 30, settings)).await;
        let objects = Vec::from_iter((0..count).map(|number| (number.to_string(), pattern(number, length))));
        for (name, bytes) in &objects {
            fixture.put(name, bytes.clone()).await.unwrap();
        }
        // A new store codes by itself, after an hour. Padding is compacted away first, which takes another.
        fixture.upkeep_for(5).await;
        assert!(fixture.shards().is_empty() && space_of(&fixture.store).await.waiting_bytes > 0);
        for _ in 0..2 {
            sleep(60 * MINUTE).await;
            fixture.upkeep_for(5).await;
        }
        fixture.settle_as("4+2").await;
        let (raw_bytes, space) = (fixture.raw_bytes(), space_of(&fixture.store).await);
        assert!(raw_bytes * 10 <= count * length as u64 * 16, "{raw_bytes} bytes for {count} of {length}");
        assert_eq!((space.raw_bytes, space.failures_to_spare), (raw_bytes, 2));

        let read_all = async || {
            for (name, bytes) in &objects {
                assert!(fixture.get(name).await.unwrap() == bytes);
            }
        };
        read_all().await;
        assert_eq!(fixture.store.coding_activity().degraded_reads.total(), 0);
        fixture.without_each_pair_of_disks(read_all).await;
    }
}

#[tokio::test(start_paused = true)]
async fn three_zones_spare_a_zone() {
    let settings = Settings { chunk_bytes: 1 << 20, volume_bytes: 16 << 20, ..settings() };
    let (network, catalog, mut zones) = (Network::new(0, Duration::ZERO), Arc::default(), Vec::new());
    for (number, disks) in [(0, 3), (1, 3), (2, 6)] {
        let mut node = Node::new(number, disks, 1 << 30, settings.clone());
        node.catalog = Arc::clone(&catalog);
        let (run, address) = (node.start(), number.to_string());
        let membership = Membership {
            role: NodeRole::ProxyAndStorage,
            place: Place { zone: address.clone(), node: address.clone(), ..Place::default() },
            reach: network.reach(&run, &address),
            fs: run.process.clone(),
            folders: node.disks.clone(),
        };
        let store = Store::join(run.environment(), settings.clone(), membership).await.unwrap();
        network.serve(&address, &run, &store);
        store.start_upkeep();
        let name = ContainerName::new("container").unwrap();
        let written = store.put_container(&account(), &name, None, |_, _| Ok::<_, Error>(())).await;
        zones.push(Fixture { node, run, store, container: written.unwrap().container });
    }
    sleep(MINUTE / 4).await;
    let (store, bytes) = (&zones[0].store, pattern(1, 30_000_000));
    let refusal = ask_for(store, "8+3", false).await.unwrap();
    assert!(refusal.contains("needs 11 disks with at most 3 in any zone, which takes 4 zones"), "{refusal}");
    assert_eq!(ask_for(store, "6+3", false).await, None);
    zones[0].put("large", bytes.clone()).await.unwrap();
    store.close_open_volumes().await.unwrap();
    sleep(5 * MINUTE).await;

    let space = space_of(store).await;
    assert_eq!((space.waiting_bytes, space.failures_to_spare), (0, 3));
    assert_eq!((space.domain.as_deref(), space.failures_to_spare_without_domain), (Some("zone"), Some(0)));
    assert!(zones.iter().map(Fixture::raw_bytes).sum::<u64>() * 10 <= 30_000_000 * 16);
    for (number, zone) in zones.iter().enumerate() {
        let reader = &zones[(number + 1) % 3];
        (0..zone.node.disks.len()).for_each(|disk| zone.set_faults(disk, gone()));
        assert!(reader.get("large").await.unwrap() == bytes);
        assert_eq!(space_of(&reader.store).await.failures_to_spare, 0);
        (0..zone.node.disks.len()).for_each(|disk| zone.set_faults(disk, Faults::default()));
        sleep(MINUTE).await;
    }
}

#[tokio::test(start_paused = true)]
async fn old_data_follows_a_policy_in_either_direction() {
    let fixture = coded(9, "4+2").await;
    assert_eq!(ask_for(&fixture.store, "6+3", false).await, None);
    fixture.settle_as("6+3").await;
    assert!(
        ask_for(&fixture.store, "off", false).await.unwrap().contains("survive 2 lost disks instead of 3")
    );
    for erasure in ["2+2", "off", "3+2"] {
        assert_eq!(ask_for(&fixture.store, erasure, true).await, None);
        fixture.settle_as(erasure).await;
        fixture.assert_all_read().await;
    }
    // Four copies survive more than the scheme does.
    fixture.store.set_policy_copies("Policy-0", 4, false).await.unwrap();
    fixture.settle_as("off").await;
    assert!(fixture.store.health().await.warnings.iter().any(|warning| warning.kind == "erasure_hindered"));
    fixture.assert_all_read().await;
}

#[tokio::test(start_paused = true)]
async fn automatic_coding_follows_the_disks_and_leaves_one_to_spare() {
    for (disks, scheme) in
        [(4, None), (5, Some("2+2")), (6, Some("2+2")), (9, Some("4+2")), (10, Some("6+3"))]
    {
        assert_eq!(space_of(&on_disks(disks).await.store).await.scheme.as_deref(), scheme);
    }
    let mut fixture = about_to_code(6, "auto").await;
    fixture.settle_as("2+2").await;
    fixture.node.disks.push(fixture.node.machine.add_disk(DISK_BYTES));
    fixture.restart(Crash::Kill).await.unwrap();
    fixture.settle_as("4+2").await;
    let ids = Vec::from_iter(fixture.status().await.disks.iter().map(|disk| disk.id));
    for (drained, scheme) in [(1, "4+2"), (2, "2+2"), (4, "off")] {
        fixture.store.drain(&ids[..drained]).await.unwrap();
        fixture.settle_as(scheme).await;
        assert!((0..drained).all(|disk| fixture.volume_files(disk).is_empty()));
    }
    fixture.assert_all_read().await;
}

#[tokio::test(start_paused = true)]
async fn a_policy_that_names_its_copies_or_is_from_level_one_is_not_coded_until_asked() {
    assert_eq!(space_of(&keeping(3, 7).await.store).await.erasure, "off");
    let mut node = Node::new(0, 7, DISK_BYTES, settings());
    node.catalog = Arc::new(Memory::at_level(Level::ONE));
    let mut fixture = Fixture::on(node).await;
    fixture.fill(0..OBJECTS).await;
    let change = ErasureChange { erasure: Some("4+2".parse().unwrap()), after: None };
    assert!(fixture.store.set_policy_erasure("Policy-0", change, false).await.unwrap_err().needs_upgrade());
    fixture.store.finish_upgrade().await.unwrap();
    fixture.store.backfill().await.unwrap();
    fixture.restart(Crash::Kill).await.unwrap();
    fixture.upkeep_for(5).await;
    sleep(120 * MINUTE).await;
    fixture.settle_as("off").await;
    assert_eq!(ask_for(&fixture.store, "4+2", false).await, None);
    fixture.settle_as("4+2").await;
    fixture.assert_all_read().await;
}

#[tokio::test(start_paused = true)]
async fn what_the_disks_cannot_place_is_refused() {
    let fixture = coded(6, "4+2").await;
    assert!(
        ask_for(&fixture.store, "6+3", false).await.unwrap().contains("6+3 needs 9 disks, and there are 6")
    );
    let refusal = fixture.store.drain(&[fixture.status().await.disks[0].id]).await.unwrap_err();
    assert!(refusal.to_string().contains("too few for the shards"));
    assert!(ask_for(&keeping(4, 7).await.store, "4+2", true).await.unwrap().contains("4 copies survive 3"));
}

#[tokio::test(start_paused = true)]
async fn a_drain_that_would_wait_for_a_lost_disk_is_refused() {
    for erasure in ["4+2", "auto"] {
        let fixture = about_to_code(7, erasure).await;
        fixture.settle_as("4+2").await;
        fixture.set_faults(0, gone());
        fixture.upkeep_for(13).await;
        let disks = fixture.status().await.disks;
        let in_state = |state: DiskState| [disks.iter().find(|disk| disk.state == state).unwrap().id];
        let refusal = fixture.store.drain(&in_state(DiskState::Up)).await.unwrap_err();
        assert!(refusal.to_string().contains("the lost disks first"), "{refusal}");
        fixture.store.drain(&in_state(DiskState::Lost)).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn settings_neither_lower_a_policys_parity_nor_undo_a_command() {
    let store = on_disks(10).await.store;
    let follow = async |erasure: &str| {
        let change = ErasureChange { erasure: Some(erasure.parse().unwrap()), after: None };
        store.follow_erasure_settings("Policy-0", change).await?;
        Ok::<_, Error>(space_of(&store).await.erasure)
    };
    for (asked, kept) in [("4+2", "4+2"), ("6+3", "6+3"), ("4+2", "6+3"), ("off", "6+3")] {
        assert_eq!(follow(asked).await.unwrap(), kept);
    }
    assert!(follow("8+4").await.unwrap_err().to_string().contains("needs 12 disks"));
    assert_eq!(ask_for(&store, "2+2", true).await, None);
    assert_eq!(follow("6+3").await.unwrap(), "2+2");
}

#[tokio::test(start_paused = true)]
async fn compaction_frees_what_is_deleted_from_coded_volumes() {
    let fixture = coded(7, "4+2").await;
    let before = fixture.raw_bytes();
    fixture.thin((0..OBJECTS).filter(|number| number % 5 > 0)).await;
    fixture.upkeep_for(6).await;
    fixture.settle_as("4+2").await;
    assert!(fixture.raw_bytes() < before / 2);
    assert_eq!(fixture.unreadable((0..OBJECTS).step_by(5)).await, [0; 0]);
    fixture.thin((0..OBJECTS).step_by(5)).await;
    fixture.upkeep_for(6).await;
    assert_eq!(fixture.raw_bytes(), 0);
}
