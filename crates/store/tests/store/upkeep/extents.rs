//! Large objects settle into few rows, and compaction into few volumes.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use apus_blobs::rows::{Pages, keys};
use apus_catalog::{Level, Memory};
use apus_store::{Counter, Job, Settings};
use bytes::Bytes;
use futures_util::future::join3;
use tokio::time::sleep;

use super::{MINUTE, on_disks, settings};
use crate::fixture::{DISK_BYTES, Fixture, pattern};
use crate::world::{CatalogFaults, Node};

const WINDOW: u64 = 64 << 20;
const CHUNK: usize = 4096;

impl Fixture {
    async fn chunk_rows(&self) -> usize {
        Pages::new(&*self.node.catalog, keys::chunks()).all().await.unwrap().len()
    }

    async fn reads_as(&self, name: &str, bytes: &Bytes, range: Range<u64>) -> bool {
        let read = self.store.read(&self.head(name).await.unwrap(), range.clone()).await.unwrap();
        read.into_bytes().await.unwrap() == bytes[range.start as usize..range.end as usize]
    }

    async fn is_sound(&self) -> bool {
        self.store.check(|_| {}).await.unwrap().is_sound()
    }
}

#[tokio::test(start_paused = true)]
async fn each_window_becomes_one_row_and_reads_cross_them() {
    // A chunk straddles the windows' border.
    let settings = Settings { chunk_bytes: 1_000_000, volume_bytes: 16 << 20, ..settings() };
    let fixture = Fixture::on(Node::new(0, 1, 1 << 30, settings)).await;
    let bytes = pattern(0, 71_500_000);
    fixture.put("large", bytes.clone()).await.unwrap();
    assert_eq!(fixture.chunk_rows().await, 72);
    assert!(fixture.store.upkeep(Job::Sweep).await.unwrap());
    assert_eq!(fixture.chunk_rows().await, 2);

    for start in [0, 1, 999_999, WINDOW - 1, WINDOW, WINDOW + 1, 67_999_999, 68_000_000, 71_499_990] {
        assert!(fixture.reads_as("large", &bytes, start..start + 10).await, "{start}");
    }
    assert!(fixture.reads_as("large", &bytes, 0..71_500_000).await && fixture.is_sound().await);
    fixture.delete("large").await.unwrap();
    fixture.upkeep_for(6).await;
    assert_eq!((fixture.chunk_rows().await, fixture.volume_files(0)), (0, Vec::new()));
}

#[tokio::test(start_paused = true)]
async fn an_upgrade_folds_old_objects_and_leaves_uploads_that_are_under_way() {
    let mut node = Node::new(0, 1, DISK_BYTES, settings());
    node.catalog = Arc::new(Memory::at_level(Level::ONE));
    let fixture = Fixture::on(node).await;
    // Enough for several pages of the backfill.
    for number in 0..300 {
        fixture.put(&number.to_string(), pattern(number, 4 * CHUNK - 1)).await.unwrap();
    }
    fixture.upkeep_for(1).await;
    let staged = fixture.store.stage_bytes(&fixture.container, pattern(0, 6 * CHUNK - 1)).await.unwrap();
    assert_eq!(fixture.chunk_rows().await, 300 * 4 + 5);

    fixture.store.finish_upgrade().await.unwrap();
    fixture.store.backfill().await.unwrap();
    fixture.upkeep_for(1).await;
    assert_eq!(fixture.chunk_rows().await, 300 + 5);
    drop(staged);
    fixture.upkeep_for(5).await;
    assert_eq!(fixture.chunk_rows().await, 300);
    assert!(fixture.get("299").await.unwrap() == pattern(299, 4 * CHUNK - 1) && fixture.is_sound().await);
}

#[tokio::test(start_paused = true)]
async fn folding_compaction_and_a_reader_may_race() {
    for lead_millis in (0..600).step_by(20) {
        let fixture = on_disks(1).await;
        let bytes = pattern(0, 12 * CHUNK - 1);
        fixture.put("large", bytes.clone()).await.unwrap();
        fixture.store.close_open_volumes().await.unwrap();
        sleep(MINUTE).await;
        let delay_max = Duration::from_millis(30);
        fixture.run.catalog.set_faults(CatalogFaults { delay_max, ..CatalogFaults::default() });
        let lead = Duration::from_millis(lead_millis);
        let fold = async {
            sleep(lead).await;
            fixture.store.upkeep(Job::Sweep).await.unwrap();
        };
        let read = async {
            for start in 0..20 {
                assert!(fixture.reads_as("large", &bytes, start * 1000..bytes.len() as u64).await);
            }
        };
        join3(fixture.store.upkeep(Job::Compact), fold, read).await.0.unwrap();
        fixture.upkeep_for(2).await;
        assert!(fixture.counted(Counter::CompactedBytes) > bytes.len() as u64, "after {lead:?}");
        assert!(fixture.chunk_rows().await == 1 && fixture.is_sound().await, "after {lead:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_extents_records_are_copied_once() {
    let fixture =
        Fixture::on(Node::new(0, 1, DISK_BYTES, Settings { volume_bytes: 1 << 20, ..settings() })).await;
    let bytes = pattern(0, 50 * CHUNK);
    fixture.put("large", bytes.clone()).await.unwrap();
    fixture.put("doomed", pattern(1, 50 * CHUNK)).await.unwrap();
    fixture.delete("doomed").await.unwrap();
    fixture.upkeep_for(12).await;
    assert!(fixture.volume_bytes(0) < 55 * CHUNK as u64, "{:?}", fixture.status().await);
    assert!(fixture.chunk_rows().await == 1 && fixture.get("large").await.unwrap() == bytes);
}

#[tokio::test(start_paused = true)]
async fn compactions_volume_outgrows_and_outlasts_those_of_clients() {
    let fixture = on_disks(1).await;
    fixture.store.start_upkeep();
    // Each volume has one record, and is half padding.
    let numbers = 0..60;
    for number in numbers.clone() {
        fixture.put(&number.to_string(), pattern(number, 100)).await.unwrap();
        fixture.put("doomed", pattern(number, CHUNK)).await.unwrap();
        fixture.delete("doomed").await.unwrap();
        sleep(MINUTE / 4).await;
        for _ in 0..8 {
            fixture.put("doomed", pattern(number, CHUNK)).await.unwrap();
        }
    }
    let longest = fixture.volume_files(0).into_iter().map(|(_, bytes)| bytes).max().unwrap();
    assert!(longest > 2 * u64::from(fixture.node.settings.volume_bytes), "{longest}");
    fixture.store.close().await;
}
