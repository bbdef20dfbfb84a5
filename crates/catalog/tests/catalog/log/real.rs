//! The log in front of the real index.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use apus_catalog::{Bytes, Catalog, Embedded, Folders, Intent, Limits};
use apus_volume::fs::RealFs;

use super::{label, offer};
use crate::steps::{attempt, bytes, commit, counter, entries, eventually, get, keys, put};

pub async fn create(data: &[PathBuf], catalog: Option<PathBuf>) -> Embedded {
    let catalog =
        Embedded::open_on(Folders { catalog, data: data.to_vec() }, Limits::default(), Intent::Create)
            .unwrap();
    for folder in data {
        label(Arc::new(RealFs), folder).await.unwrap();
    }
    offer(&catalog, data).await;
    catalog
}

fn open(data: &[PathBuf]) -> Embedded {
    Embedded::open_on(Folders { catalog: None, data: data.to_vec() }, Limits::default(), Intent::Existing)
        .unwrap()
}

fn copy(from: &Path, to: &Path) {
    assert!(std::process::Command::new("cp").arg("-a").args([from, to]).status().unwrap().success());
}

async fn fill(catalog: &Embedded, rows: std::ops::Range<u32>) {
    for first in rows.step_by(500) {
        commit(catalog, |t| {
            (first..first + 500)
                .for_each(|n| t.put(bytes(format!("row{n:05}")), Bytes::from(vec![n as u8; 4000])));
            t.delete(bytes(format!("row{:05}", first / 2)));
            t.add(bytes("n"), [1, 0, 0]);
        })
        .await;
    }
}

#[tokio::test]
async fn an_index_is_rebuilt_whole_from_a_checkpoint_and_a_long_log() {
    let dir = tempfile::tempdir().unwrap();
    let data = [dir.path().join("a")];
    let catalog = create(&data, None).await;
    fill(&catalog, 0..6000).await;
    eventually("it has a checkpoint", async || catalog.log_status().unwrap().checkpoints > 1).await;
    drop(catalog);
    // Nobody has named its folders, so it takes no more checkpoints.
    let catalog = open(&data);
    fill(&catalog, 6000..16_000).await;
    let expected = entries(catalog.export().await.unwrap()).await;
    drop(catalog);

    fs::remove_dir_all(data[0].join("catalog")).unwrap();
    for rebuilds in [1, 0] {
        let catalog = open(&data);
        assert_eq!((catalog.log_status().unwrap().rebuilds, catalog.rollback()), (rebuilds, None));
        assert!(entries(catalog.export().await.unwrap()).await == expected);
    }
    commit(&open(&data), |t| t.add(bytes("n"), [1, 0, 0])).await;
    assert_eq!(counter(&open(&data), "n").await, [33, 0, 0]);
}

#[tokio::test]
async fn an_index_that_a_crash_left_behind_catches_up_and_a_closed_one_needs_no_log() {
    let dir = tempfile::tempdir().unwrap();
    let (data, crashed) = ([dir.path().join("a")], [dir.path().join("crashed")]);
    let catalog = create(&data, None).await;
    put(&catalog, "a", "1").await;
    copy(&data[0], &crashed[0]);
    drop(catalog);
    for catalog in [open(&crashed), Embedded::open(&data[0].join("catalog")).unwrap()] {
        assert_eq!((get(&catalog, "a").await, catalog.rollback()), (Some(bytes("1")), None));
        assert_eq!(catalog.log_status().map_or(0, |log| log.rebuilds), 0);
    }
}

fn flip_a_bit_in_each_table(catalog: &Path) {
    for table in fs::read_dir(catalog.join("tree/keyspaces/1/tables")).unwrap() {
        let file = fs::File::options().read(true).write(true).open(table.unwrap().path()).unwrap();
        let (mut byte, place) = ([0], file.metadata().unwrap().len() / 3);
        if place > 100_000 {
            file.read_exact_at(&mut byte, place).unwrap();
            file.write_all_at(&[byte[0] ^ 1], place).unwrap();
        }
    }
}

#[tokio::test]
async fn a_flipped_bit_in_a_table_has_the_index_rebuilt_under_its_reader() {
    let dir = tempfile::tempdir().unwrap();
    let data = [dir.path().join("a")];
    fill(&create(&data, None).await, 500..1000).await;
    flip_a_bit_in_each_table(&data[0].join("catalog"));
    let catalog = open(&data);
    let all =
        async || catalog.scan(apus_catalog::Range::prefix(b""), apus_catalog::Direction::Forward, 1000).await;
    eventually("every row reads", async || all().await.is_ok_and(|rows| rows.len() == 500)).await;
    assert_eq!(catalog.log_status().unwrap().rebuilds, 1);
}

#[tokio::test]
async fn with_no_log_a_flipped_bit_in_a_table_is_reported_and_no_write_hangs() {
    let dir = tempfile::tempdir().unwrap();
    let catalog = Embedded::open(dir.path()).unwrap();
    let value = Bytes::from(vec![7; 1 << 20]);
    let grow =
        async |n: u32| attempt(&catalog, |t| t.put(bytes(format!("row{}", n % 4)), value.clone())).await;
    let (mut rows, tables) = (0.., dir.path().join("tree/keyspaces/1/tables"));
    // The first table may be too small to damage, and the last still be unwritten.
    while fs::read_dir(&tables).unwrap().count() < 3 {
        let _ = grow(rows.next().unwrap()).await.unwrap();
    }
    flip_a_bit_in_each_table(dir.path());
    let refusal = loop {
        if let Err(error) = grow(rows.next().unwrap()).await
            && catalog.damage().is_some()
        {
            break error.to_string();
        }
        // Writes are refused at 29 tables, and a memtable takes more rows while its flush is late.
        assert!(rows.start < 10_000, "the damage was never met");
    };
    assert!(refusal.contains("can't be merged") && refusal.contains("apus salvage"), "{refusal}");
}

#[tokio::test]
async fn an_index_whose_disk_is_removed_moves_to_another() {
    let dir = tempfile::tempdir().unwrap();
    let data = ["a", "b"].map(|name| dir.path().join(name));
    let catalog = create(&data, None).await;
    put(&catalog, "before", "").await;
    fs::rename(&data[0], dir.path().join("pulled")).unwrap();
    eventually("it moves", async || catalog.folder().await.is_ok_and(|it| it.starts_with(&data[1]))).await;
    put(&catalog, "after", "").await;
    drop(catalog);
    assert!(!data[0].exists());

    fs::rename(dir.path().join("pulled"), &data[0]).unwrap();
    let catalog = open(&data);
    assert_eq!((keys(&catalog, "").await.len(), catalog.rollback()), (2, None));
    assert!(!data[0].join("catalog").exists());
}

#[tokio::test]
async fn an_index_moves_to_a_disk_that_was_added_while_it_ran() {
    let dir = tempfile::tempdir().unwrap();
    let data = ["a", "b"].map(|name| dir.path().join(name));
    let catalog = create(&data[..1], None).await;
    label(Arc::new(RealFs), &data[1]).await.unwrap();
    offer(&catalog, &data).await;
    put(&catalog, "before", "").await;
    fs::rename(&data[0], dir.path().join("pulled")).unwrap();
    eventually("it moves", async || catalog.folder().await.is_ok_and(|it| it.starts_with(&data[1]))).await;
    put(&catalog, "after", "").await;
    assert_eq!((keys(&catalog, "").await.len(), catalog.rollback()), (2, None));
}

#[tokio::test]
async fn another_stores_catalog_in_a_data_folder_is_left_alone() {
    let dir = tempfile::tempdir().unwrap();
    let data = ["a", "b"].map(|name| dir.path().join(name));
    let (catalog, theirs) = (create(&data, None).await, data[1].join("catalog"));
    // Further on than the other, which so passes for an index that was left behind.
    for key in ["1", "2", "3", "4"] {
        put(&catalog, key, "").await;
    }
    drop(catalog);
    put(&Embedded::open(&theirs).unwrap(), "theirs", "kept").await;
    assert_eq!(keys(&open(&data), "").await.len(), 4);
    assert_eq!(get(&Embedded::open(&theirs).unwrap(), "theirs").await, Some(bytes("kept")));
}

#[tokio::test]
async fn a_flipped_bit_in_the_indexs_version_has_it_rebuilt() {
    let dir = tempfile::tempdir().unwrap();
    let data = [dir.path().join("a")];
    put(&create(&data, None).await, "a", "1").await;
    let file = data[0].join("catalog/tree/version");
    let mut version = fs::read(&file).unwrap();
    version[3] ^= 1;
    fs::write(&file, version).unwrap();
    assert_eq!(get(&open(&data), "a").await, Some(bytes("1")));
}

#[tokio::test]
async fn a_look_at_a_pulled_disk_alone_is_refused_and_so_outranks_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let data = ["a", "b"].map(|name| dir.path().join(name));
    put(&create(&data, None).await, "before", "").await;
    put(&open(&data[..1]), "after", "").await;
    for _ in 0..2 {
        let folders = Folders { catalog: None, data: data[1..].to_vec() };
        let refusal = Embedded::open_on(folders, Limits::default(), Intent::Inspect).err().unwrap();
        assert!(refusal.to_string().contains("give all the node's folders"), "{refusal}");
    }
    let catalog = open(&data);
    assert_eq!((keys(&catalog, "").await.len(), catalog.rollback()), (2, None));
}
