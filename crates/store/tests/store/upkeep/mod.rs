//! Upkeep and faults of disks, one story at a time. The model test mixes them at random.

mod coded;
mod coded_faults;
mod cost;
mod damage;
mod disks;
mod extents;
mod returning;
mod space;
mod wide;

use std::path::PathBuf;
use std::time::Duration;

use apus_store::{Counter, Job, PolicySettings, Settings, Status};
use apus_volume::fs::simulated::Faults;
use tokio::time::sleep;

use crate::fixture::{DISK_BYTES, Fixture, pattern, small_settings};
use crate::world::Node;

const MINUTE: Duration = Duration::from_secs(60);

/// Every third object has several chunks.
fn length_of(number: u64) -> usize {
    if number.is_multiple_of(3) { 10_000 } else { 3000 }
}

/// Without snapshots, which would hold bytes of their own.
fn settings() -> Settings {
    Settings { snapshot_interval: Duration::ZERO, ..small_settings() }
}

async fn on_disks(disks: usize) -> Fixture {
    Fixture::on(Node::new(0, disks, DISK_BYTES, settings())).await
}

async fn keeping(copies: u8, disks: usize) -> Fixture {
    let policy = PolicySettings { name: "only".into(), copies: Some(copies), ..PolicySettings::default() };
    Fixture::on(Node::new(0, disks, DISK_BYTES, Settings { policies: vec![policy], ..settings() })).await
}

impl Fixture {
    async fn fill(&self, numbers: impl Iterator<Item = u64>) {
        for number in numbers {
            self.put(&number.to_string(), pattern(number, length_of(number))).await.unwrap();
        }
    }

    async fn thin(&self, numbers: impl Iterator<Item = u64>) {
        for number in numbers {
            self.delete(&number.to_string()).await.unwrap();
        }
    }

    /// The numbers that fail to read. Wrong bytes fail the test.
    async fn unreadable(&self, numbers: impl Iterator<Item = u64>) -> Vec<u64> {
        let mut failed = Vec::new();
        for number in numbers {
            match self.get(&number.to_string()).await {
                Ok(bytes) => assert!(bytes == pattern(number, length_of(number)), "{number} reads wrong"),
                Err(_) => failed.push(number),
            }
        }
        failed
    }

    /// Runs every job until it has no more to do, once for each minute.
    async fn upkeep_for(&self, minutes: u32) {
        for _ in 0..minutes {
            sleep(MINUTE).await;
            for job in Job::ALL {
                let mut steps = 0;
                while self.store.upkeep(job).await.unwrap_or(false) {
                    steps += 1;
                    assert!(steps < 100, "{job:?} never ends");
                }
            }
            while self.store.recode().await.unwrap_or(false) {}
        }
    }

    async fn status(&self) -> Status {
        self.store.status().await.unwrap()
    }

    fn counted(&self, counter: Counter) -> u64 {
        self.store.upkeep_progress().into_iter().find(|(which, _)| *which == counter).unwrap().1
    }

    fn set_faults(&self, disk: usize, faults: Faults) {
        self.node.machine.set_faults(&self.node.disks[disk], faults);
    }

    fn volume_files(&self, disk: usize) -> Vec<(PathBuf, u64)> {
        let mut files = self.node.machine.files(&self.node.disks[disk]);
        files.retain(|(path, _)| path.extension().is_some_and(|extension| extension == "vol"));
        files
    }

    fn volume_bytes(&self, disk: usize) -> u64 {
        self.volume_files(disk).iter().map(|(_, bytes)| bytes).sum()
    }

    /// The file of a disk that holds `bytes`, and where.
    fn locate(&self, disk: usize, bytes: &[u8]) -> (PathBuf, u64) {
        let find = |(path, _): (PathBuf, u64)| {
            let offset = memchr::memmem::find(&self.node.machine.contents(&path)?, &bytes[..32])?;
            Some((path, offset as u64))
        };
        self.volume_files(disk).into_iter().find_map(find).unwrap()
    }

    fn flip_within(&self, disk: usize, bytes: &[u8]) {
        let (file, offset) = self.locate(disk, bytes);
        assert!(self.node.machine.flip_bit(&file, (offset + 40) * 8));
    }

    /// Whether the disk alone can serve these objects.
    async fn serves_alone(&self, disk: usize, numbers: impl Iterator<Item = u64>) -> bool {
        let others = (0..self.node.disks.len()).filter(|&other| other != disk);
        let hidden: Vec<_> = others.flat_map(|other| self.volume_files(other)).collect();
        hidden.iter().for_each(|(file, _)| assert!(self.node.machine.truncate(file, 0)));
        self.unreadable(numbers).await.is_empty()
    }
}
