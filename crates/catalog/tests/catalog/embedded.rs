//! What is particular to the embedded catalog: its folder, and damage to it.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::Path;

use apus_catalog::{Bytes, Catalog, Embedded, Entry, Error, Export, Rollback};
use futures_util::{FutureExt, stream};

use crate::steps::{attempt, bytes, commit, counter, disk_bytes, entries, eventually, get, keys, put};

fn refusal(dir: &Path) -> String {
    match Embedded::open(dir) {
        Err(Error::Unusable(message)) => message,
        other => panic!("expected a refusal, got {:?}", other.err()),
    }
}

/// Commits the rows `row1` to `row9` one by one, and gives the epoch after each, from none on.
async fn nine_commits(dir: &Path) -> Vec<u64> {
    let catalog = Embedded::open(dir).unwrap();
    let mut epochs = vec![catalog.epoch()];
    for n in 1..=9 {
        put(&catalog, format!("row{n}"), format!("value{n}")).await;
        epochs.push(catalog.epoch());
    }
    epochs
}

/// The journal's written part, and where the batch that holds `text` starts in it.
fn journal(dir: &Path, text: &str) -> (Vec<u8>, usize) {
    let mut written = vec![0; fs::metadata(dir.join("tree/0.jnl")).unwrap().len().min(4096) as usize];
    fs::File::open(dir.join("tree/0.jnl")).unwrap().read_exact_at(&mut written, 0).unwrap();
    let text_at = written.windows(text.len()).position(|window| window == text.as_bytes()).unwrap();
    let trailer = b"FJL\x03";
    let start = written[..text_at].windows(trailer.len()).rposition(|window| window == trailer).unwrap();
    (written, start + trailer.len())
}

#[tokio::test]
async fn everything_outlasts_closing_even_a_commit_that_was_still_waiting() {
    let dir = tempfile::tempdir().unwrap();
    let catalog = Embedded::open(&dir.path().join("new/folder")).unwrap();
    commit(&catalog, |t| t.add(bytes("n"), [1, -2, 3])).await;
    let epoch = catalog.epoch();
    let _ = attempt(&catalog, |t| t.put(bytes("a"), bytes("1"))).now_or_never();
    drop(catalog);

    let catalog = Embedded::open(&dir.path().join("new/folder")).unwrap();
    assert_eq!((get(&catalog, "a").await, counter(&catalog, "n").await), (Some(bytes("1")), [1, -2, 3]));
    assert_eq!((catalog.epoch(), catalog.rollback()), (epoch + 1, None));
}

#[tokio::test]
async fn no_commit_is_acknowledged_once_the_folder_is_removed() {
    let dir = tempfile::tempdir().unwrap();
    let catalog = Embedded::open(&dir.path().join("catalog")).unwrap();
    put(&catalog, "a", "1").await;
    fs::remove_dir_all(dir.path().join("catalog")).unwrap();
    for _ in 0..2 {
        let refusal = attempt(&catalog, |t| t.delete(bytes("a"))).await.unwrap_err().to_string();
        assert!(refusal.contains("its folder was removed"), "{refusal}");
    }
    assert_eq!(get(&catalog, "a").await, Some(bytes("1")));
}

#[test]
fn a_folder_in_use_is_named() {
    let dir = tempfile::tempdir().unwrap();
    let _first = Embedded::open(dir.path()).unwrap();
    assert!(refusal(dir.path()).contains(&format!("{} is in use by another process", dir.path().display())));
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let dir = tempfile::tempdir().unwrap();
    drop(Embedded::open(dir.path()).unwrap());
    let database = fjall::Database::builder(dir.path().join("tree")).open().unwrap();
    database.keyspace("catalog", Default::default).unwrap().insert("\0format", 7_u64.to_be_bytes()).unwrap();
    drop(database);
    assert!(refusal(dir.path()).contains("format 7"));
}

#[tokio::test]
async fn a_journal_that_lost_its_end_is_noticed_until_acknowledged() {
    let dir = tempfile::tempdir().unwrap();
    let epochs = nine_commits(dir.path()).await;
    let (mut written, start) = journal(dir.path(), "value9");
    written[start] = 0xff;
    fs::write(dir.path().join("tree/0.jnl"), written).unwrap();

    for _ in 0..2 {
        let catalog = Embedded::open(dir.path()).unwrap();
        assert_eq!(catalog.rollback(), Some(Rollback { kept: epochs[8], reached: epochs[9] }));
        assert_eq!(keys(&catalog, "row").await.len(), 8);
        put(&catalog, "later", "").await;
    }
    let catalog = Embedded::open(dir.path()).unwrap();
    catalog.acknowledge_rollback().await.unwrap();
    assert_eq!(catalog.rollback(), None);
    drop(catalog);
    assert_eq!(Embedded::open(dir.path()).unwrap().rollback(), None);
}

#[tokio::test]
async fn a_gap_between_two_journals_is_noticed() {
    let dir = tempfile::tempdir().unwrap();
    let epochs = nine_commits(dir.path()).await;
    let ((written, gap_start), (_, gap_end)) = (journal(dir.path(), "value4"), journal(dir.path(), "value6"));
    fs::write(dir.path().join("tree/0.jnl"), &written[..gap_start + 20]).unwrap();
    fs::write(dir.path().join("tree/1.jnl"), &written[gap_end..]).unwrap();

    let catalog = Embedded::open(dir.path()).unwrap();
    assert_eq!(keys(&catalog, "row").await.len(), 7);
    assert_eq!(catalog.rollback(), Some(Rollback { kept: epochs[3], reached: epochs[9] }));
}

#[tokio::test]
async fn a_vanished_tree_is_noticed() {
    let dir = tempfile::tempdir().unwrap();
    let epochs = nine_commits(dir.path()).await;
    fs::remove_dir_all(dir.path().join("tree")).unwrap();
    assert_eq!(
        Embedded::open(dir.path()).unwrap().rollback(),
        Some(Rollback { kept: 0, reached: epochs[9] })
    );
}

#[tokio::test]
async fn a_commit_torn_before_it_was_acknowledged_is_no_loss() {
    let dir = tempfile::tempdir().unwrap();
    nine_commits(dir.path()).await;
    let witness = fs::read(dir.path().join("witness")).unwrap();
    put(&Embedded::open(dir.path()).unwrap(), "torn", "torn value").await;
    let (written, start) = journal(dir.path(), "torn value");
    fs::write(dir.path().join("tree/0.jnl"), &written[..start + 30]).unwrap();
    fs::write(dir.path().join("witness"), witness).unwrap();

    let catalog = Embedded::open(dir.path()).unwrap();
    assert_eq!((catalog.rollback(), keys(&catalog, "").await.len()), (None, 9));
}

#[tokio::test]
async fn a_last_batch_whose_end_was_written_and_whose_middle_was_not_is_dropped() {
    for was_acknowledged in [false, true] {
        let dir = tempfile::tempdir().unwrap();
        nine_commits(dir.path()).await;
        let witness = fs::read(dir.path().join("witness")).unwrap();
        put(&Embedded::open(dir.path()).unwrap(), "torn", "torn value".repeat(150)).await;
        let (mut written, start) = journal(dir.path(), "torn value");
        written[start + 512..start + 1024].fill(0);
        fs::write(dir.path().join("tree/0.jnl"), written).unwrap();
        if !was_acknowledged {
            fs::write(dir.path().join("witness"), witness).unwrap();
        }
        let catalog = Embedded::open(dir.path()).unwrap();
        assert_eq!((catalog.rollback().is_some(), keys(&catalog, "").await.len()), (was_acknowledged, 9));
    }
}

#[tokio::test]
async fn no_flipped_bit_in_a_journal_entry_loses_a_row_silently() {
    let dir = tempfile::tempdir().unwrap();
    nine_commits(dir.path()).await;
    let ((written, start), (_, end)) = (journal(dir.path(), "value5"), journal(dir.path(), "value6"));
    for at in start..end {
        let copy = tempfile::tempdir().unwrap();
        fs::copy(dir.path().join("witness"), copy.path().join("witness")).unwrap();
        fs::write(dir.path().join("tree/0.jnl"), "").unwrap();
        let copied =
            std::process::Command::new("cp").arg("-r").arg(dir.path().join("tree")).arg(copy.path()).status();
        assert!(copied.unwrap().success());
        let mut damaged = written.clone();
        damaged[at] ^= 1 << (at % 3);
        fs::write(copy.path().join("tree/0.jnl"), damaged).unwrap();

        match Embedded::open(copy.path()) {
            Ok(catalog) if catalog.rollback().is_none() => {
                assert_eq!(keys(&catalog, "row").await.len(), 9, "byte {}", at - start);
                assert_eq!(get(&catalog, "row5").await, Some(bytes("value5")), "byte {}", at - start);
            }
            Ok(_) | Err(Error::Unusable(_)) => {}
            Err(error) => panic!("byte {}: {error}", at - start),
        }
    }
}

#[tokio::test]
async fn an_import_that_was_cut_short_does_not_open() {
    let dir = tempfile::tempdir().unwrap();
    let pages = [Ok(vec![Entry::Row { key: bytes("a"), value: vec![1; 2 << 20].into() }]), Err(Error::Full)];
    Embedded::open(dir.path()).unwrap().import(Export::new(1, stream::iter(pages))).await.unwrap_err();
    assert!(refusal(dir.path()).contains("cut short"));
}

#[tokio::test]
async fn deleted_rows_give_their_space_back_journal_included() {
    let dir = tempfile::tempdir().unwrap();
    let catalog = Embedded::open(dir.path()).unwrap();
    let key = |n: u32| bytes(format!("row{n:05}"));
    let value = Bytes::from(vec![7; 2000]);
    for first in (0..20_000).step_by(1000) {
        commit(&catalog, |t| (first..first + 1000).for_each(|n| t.put(key(n), value.clone()))).await;
    }
    let export = catalog.export().await.unwrap();
    assert!(disk_bytes(&dir.path().join("tree")) > 40_000_000);
    for first in (0..20_000).step_by(1000) {
        commit(&catalog, |t| (first + 1..first + 1000).for_each(|n| t.delete(key(n)))).await;
    }
    let journal_is_new = async || !dir.path().join("tree/0.jnl").exists();
    eventually("the journal is replaced", journal_is_new).await;
    assert_eq!(entries(export).await.len(), 20_000);
    eventually("the space comes back", async || disk_bytes(&dir.path().join("tree")) < 4_000_000).await;
    drop(catalog);

    let catalog = Embedded::open(dir.path()).unwrap();
    assert_eq!((catalog.rollback(), keys(&catalog, "").await.len()), (None, 20));
}
