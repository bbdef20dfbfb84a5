use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use apus_catalog::{Catalog, Direction, Memory, Range, Transaction};
use apus_store::{
    Condition, Entry, Environment, Error, FoundDisk, Job, Order, Query, Result, SalvageOptions, Salvaged,
    Versioning, salvage,
};
use apus_volume::fs::simulated::Crash;
use bytes::Bytes;
use fastrand::Rng;

use crate::fixture::{Fixture, name, pattern};
use crate::world::Node;

impl Fixture {
    pub async fn salvage_from(&mut self, disks: usize, without_missing_disks: bool) -> Result<Salvaged> {
        self.node.machine.crash(Crash::PowerCut);
        let (run, target) = (self.node.start(), Arc::new(Memory::new()));
        let mut found = Vec::new();
        for path in &self.node.disks[..disks] {
            found.extend(FoundDisk::open(run.process.clone(), path).await?);
        }
        let scratch = Environment { catalog: Arc::new(Memory::new()), ..run.environment() };
        let options = SalvageOptions { order: Order::Epoch, without_missing_disks, progress: &|_, _| {} };
        let salvaged = salvage(scratch, self.node.settings.clone(), &found, &*target, options).await?;
        self.node.catalog = target;
        self.restart(Crash::PowerCut).await?;
        let found = self.store.lookup(&self.container.account, Some(&self.container.name), None).await?;
        self.container = found.container.unwrap();
        Ok(salvaged)
    }

    pub async fn lose_catalog(&mut self) -> Salvaged {
        self.salvage_from(self.node.disks.len(), false).await.unwrap()
    }

    pub async fn set_versioning(&mut self, wanted: Versioning) {
        let change = |_: &mut _, versioning: &mut _| {
            *versioning = wanted;
            Ok::<_, Error>(())
        };
        let updated = self.store.update_container(&self.container.account, &self.container.name, change);
        self.container = updated.await.unwrap();
    }

    pub async fn finish_upkeep(&self) {
        for _ in 0..4 {
            tokio::time::sleep(self.node.settings.grace + Duration::from_secs(1)).await;
            for job in Job::ALL.into_iter().filter(|&job| job != Job::Snapshot) {
                while self.store.upkeep(job).await.unwrap() {}
            }
        }
    }

    pub async fn assert_sound(&self) {
        let findings = self.store.check(|_| {}).await.unwrap();
        assert!(findings.is_sound() && findings.unknown_files.is_empty(), "{findings:#?}");
    }

    /// Flips a bit in the copy of `bytes` on one disk.
    fn spoil(&self, disk: usize, bytes: &[u8]) -> PathBuf {
        let machine = &self.node.machine;
        let holds = |(file, _): (PathBuf, u64)| {
            let start = machine.contents(&file)?.windows(32).position(|window| window == &bytes[..32])?;
            Some((file, start))
        };
        let (file, start) = machine.files(&self.node.disks[disk]).into_iter().find_map(holds).unwrap();
        assert!(machine.flip_bit(&file, start as u64 * 8));
        file
    }
}

#[tokio::test(start_paused = true)]
async fn salvage_brings_back_every_upload_but_no_delete_from_before_the_snapshot() {
    for seed in 0..12 {
        let (mut fixture, mut random) = (Fixture::new(1 + seed as usize % 3).await, Rng::with_seed(seed));
        // `None` is a name that must stay gone. A name deleted since the last snapshot isn't listed.
        let mut expected = BTreeMap::<String, Option<Bytes>>::new();
        let mut deleted = Vec::new();
        for step in 0..80 {
            let object = format!("object-{}", random.u8(..12));
            match random.u8(..20) {
                _ if step == 0 => drop(fixture.put("first", "").await.unwrap()),
                0 => {
                    fixture.store.snapshot().await.unwrap();
                    for object in deleted.drain(..) {
                        expected.entry(object).or_insert(None);
                    }
                }
                1 => fixture.finish_upkeep().await,
                2 => {
                    fixture
                        .set_versioning([Versioning::Enabled, Versioning::Suspended][random.usize(..2)])
                        .await
                }
                3..7 => {
                    fixture.delete(&object).await.unwrap();
                    expected.remove(&object);
                    deleted.push(object);
                }
                _ => {
                    let bytes = pattern(random.u64(..), [0, 100, 4096, 20_000][random.usize(..4)]);
                    fixture.put(&object, bytes.clone()).await.unwrap();
                    expected.insert(object, Some(bytes));
                }
            }
        }
        // The second time, the snapshot is from before a salvage, or gone.
        for round in 0..2 {
            fixture.lose_catalog().await;
            fixture.finish_upkeep().await;
            fixture.assert_sound().await;
            for (object, bytes) in expected.iter().filter(|(_, bytes)| bytes.is_some() || round == 0) {
                assert_eq!(fixture.get(object).await.ok(), *bytes, "seed {seed}, round {round}, {object}");
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn salvage_keeps_versions_parts_metadata_and_the_token_secret() {
    let mut fixture = Fixture::new(2).await;
    fixture.set_versioning(Versioning::Enabled).await;
    let mut wholes = Vec::new();
    for seed in [10, 20] {
        let upload = fixture.begin("object").await;
        let parts = [
            fixture.part(&upload, 1, pattern(seed, 9000)).await.unwrap(),
            fixture.part(&upload, 5, pattern(seed + 1, 10)).await.unwrap(),
        ];
        let object = fixture.complete(&upload, &parts).await.unwrap();
        wholes.push((object.version_id(), [pattern(seed, 9000), pattern(seed + 1, 10)].concat()));
        if seed == 10 {
            fixture.store.snapshot().await.unwrap();
        }
    }
    let (secret, created) = (fixture.store.token_secret(), fixture.container.created);

    let salvaged = fixture.lose_catalog().await;
    fixture.finish_upkeep().await;
    assert_eq!((salvaged.from_snapshot, salvaged.newer, salvaged.bare_containers.len()), (1, 1, 0));
    assert_eq!((fixture.store.token_secret(), fixture.container.created), (secret, created));
    assert_eq!(fixture.get("object").await.unwrap(), wholes[1].1);
    for (id, bytes) in wholes {
        let version = fixture.store.version(&fixture.container, &name("object"), id).await.unwrap().unwrap();
        assert_eq!(
            fixture.store.read(&version, 0..u64::MAX).await.unwrap().into_bytes().await.unwrap(),
            bytes
        );
    }
    fixture.assert_sound().await;
}

#[tokio::test(start_paused = true)]
async fn salvage_leaves_a_name_one_null_version() {
    let mut fixture = Fixture::new(1).await;
    fixture.put("object", "first").await.unwrap();
    fixture.set_versioning(Versioning::Enabled).await;
    fixture.put("object", "second").await.unwrap();
    fixture.store.snapshot().await.unwrap();
    fixture.set_versioning(Versioning::Suspended).await;
    let third = fixture.put("object", "third").await.unwrap();
    fixture.set_versioning(Versioning::Enabled).await;
    fixture.put("object", "fourth").await.unwrap();

    fixture.lose_catalog().await;
    let all = Query { limit: 10, ..Query::default() };
    let versions = fixture.store.list_versions(&fixture.container, &all, None).await.unwrap();
    let nulls = versions.iter().filter_map(|entry| match entry {
        Entry::Item { item, .. } if item.object.is_null_version() => Some(item.object.etag),
        _ => None,
    });
    assert_eq!((versions.len(), Vec::from_iter(nulls)), (4, vec![third.etag]));
    fixture.assert_sound().await;
}

#[tokio::test(start_paused = true)]
async fn salvage_skips_the_loser_of_a_race_and_a_torn_upload() {
    let mut fixture = Fixture::new(1).await;
    let (container, raced) = (fixture.container.clone(), name("raced"));
    let create = async |seed| {
        let staged = fixture.store.stage_bytes(&container, pattern(seed, 100)).await?;
        fixture.store.publish(&container, &raced, staged, Default::default(), Condition::absent()).await
    };
    let outcomes = futures_util::future::join_all((0..8).map(create)).await;
    let winner = outcomes.iter().position(Result::is_ok).unwrap();
    fixture.put("torn", pattern(20, 100)).await.unwrap();
    fixture.put("torn", pattern(21, 100)).await.unwrap();
    fixture.spoil(0, &pattern(21, 100));

    let salvaged = fixture.lose_catalog().await;
    assert_eq!(fixture.get("raced").await.unwrap(), pattern(winner as u64, 100));
    assert_eq!(fixture.get("torn").await.unwrap(), pattern(20, 100));
    assert_eq!(salvaged.incomplete.iter().map(|object| &object.name).collect::<Vec<_>>(), ["torn"]);
    assert_eq!(
        (salvaged.snapshot_taken, salvaged.bare_containers),
        (None, vec!["AUTH_test/container".into()])
    );
    let listed =
        fixture.store.list_objects(&fixture.container, &Query { limit: 10, ..Query::default() }).await;
    assert!(matches!(listed.unwrap()[..], [Entry::Item { .. }, Entry::Item { .. }]));
}

#[tokio::test(start_paused = true)]
async fn salvage_goes_on_without_a_disk_only_when_told_to() {
    let mut fixture = Fixture::new(2).await;
    fixture.put("object", pattern(1, 10_000)).await.unwrap();
    fixture.store.snapshot().await.unwrap();
    let refusal = fixture.salvage_from(1, false).await.unwrap_err().to_string();
    assert!(refusal.contains(fixture.node.disks[1].to_str().unwrap()), "{refusal}");

    assert_eq!(fixture.salvage_from(1, true).await.unwrap().missing_disks.len(), 1);
    assert_eq!(fixture.get("object").await.unwrap(), pattern(1, 10_000));
}

#[tokio::test(start_paused = true)]
async fn salvage_misses_a_disk_that_was_still_empty_at_the_snapshot() {
    let mut fixture = Fixture::new(8).await;
    fixture.store.snapshot().await.unwrap();
    let Node { machine, disks, .. } = &mut fixture.node;
    disks.sort_by_key(|disk| Reverse(machine.files(disk).len()));
    let refusal = fixture.salvage_from(7, false).await.unwrap_err().to_string();
    assert!(refusal.contains(fixture.node.disks[7].to_str().unwrap()), "{refusal}");
}

#[tokio::test(start_paused = true)]
async fn snapshots_come_on_schedule_and_each_frees_the_last() {
    let fixture = Fixture::new(1).await;
    fixture.put("object", "bytes").await.unwrap();
    for _ in 0..3 {
        assert!(!fixture.store.upkeep(Job::Snapshot).await.unwrap());
        tokio::time::sleep(fixture.node.settings.snapshot_interval).await;
        assert!(fixture.store.upkeep(Job::Snapshot).await.unwrap());
    }
    fixture.finish_upkeep().await;
    assert_eq!(fixture.node.catalog.scan(Range::prefix(b"n"), Direction::Forward, 9).await.unwrap().len(), 1);
    fixture.assert_sound().await;
}

#[tokio::test(start_paused = true)]
async fn check_names_damaged_copies_and_only_the_objects_that_no_copy_holds() {
    let fixture = Fixture::new(2).await;
    for (seed, object, length) in
        [(1, "mendable", 100), (2, "small", 100), (3, "large", 10_000), (4, "sound", 100)]
    {
        fixture.put(object, pattern(seed, length)).await.unwrap();
    }
    fixture.assert_sound().await;
    let file = fixture.spoil(1, &pattern(1, 100));
    let findings = fixture.store.check(|_| {}).await.unwrap();
    let [copy] = &findings.damaged_copies[..] else { panic!("{findings:#?}") };
    assert!(file.starts_with(&copy.folder) && file.to_str().unwrap().contains(&copy.name.copy.to_string()));
    assert!(findings.damaged_objects.is_empty() && !findings.is_sound());
    fixture.finish_upkeep().await;
    fixture.assert_sound().await;

    for disk in 0..2 {
        fixture.spoil(disk, &pattern(2, 100));
        fixture.spoil(disk, &pattern(3, 100));
    }
    let findings = fixture.store.check(|_| {}).await.unwrap();
    assert_eq!(
        findings.damaged_objects.iter().map(|object| &object.name).collect::<Vec<_>>(),
        ["large", "small"]
    );
}

#[tokio::test(start_paused = true)]
async fn check_notices_a_lost_row_and_then_accepts_no_rollback() {
    for (prefix, damaged) in [(b"k", 1), (b"o", 0)] {
        let fixture = Fixture::new(1).await;
        fixture.put("large", pattern(1, 10_000)).await.unwrap();
        let catalog = &fixture.node.catalog;
        let mut loss = Transaction::default();
        loss.delete(catalog.scan(Range::prefix(prefix), Direction::Forward, 1).await.unwrap().remove(0).0);
        let _ = catalog.commit(loss).await.unwrap();

        let findings = fixture.store.check(|_| {}).await.unwrap();
        assert_eq!(findings.damaged_objects.len(), damaged);
        assert!(!findings.contradictions.is_empty());

        catalog.confirm_epoch(catalog.epoch() + 1).await.unwrap();
        assert!(fixture.store.accept_rollback(&findings).await.is_err() && catalog.rollback().is_some());
    }
}
