//! The embedded catalog on a disk that fails or fills. Each test runs again in a process of its own,
//! where it can have a small file system or a limit on files.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use apus_catalog::{Bytes, Catalog, Embedded, Error, Outcome};
use rustix::process::{Resource, Rlimit, setrlimit};

use crate::steps::{attempt, bytes, commit, disk_bytes, eventually, get, keys, put};

const FOLDER_VARIABLE: &str = "APUS_TEST_FOLDER";

/// In the second process, gives a scratch folder. In the first, runs the second through the shell
/// command `launcher`, and gives `None` once it has passed.
fn in_own_process(launcher: &str) -> Option<PathBuf> {
    if let Some(dir) = std::env::var_os(FOLDER_VARIABLE) {
        return Some(dir.into());
    }
    let dir = tempfile::tempdir().unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!(r#"{launcher} "$0" --exact "$1""#)]).env(FOLDER_VARIABLE, dir.path());
    shell.arg(std::env::current_exe().unwrap()).arg(std::thread::current().name().unwrap());
    let output = shell.output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains(" 1 passed"), "{printed}{}", String::from_utf8_lossy(&output.stderr));
    None
}

#[tokio::test]
async fn after_a_failed_write_nothing_more_is_committed_or_shown() {
    let Some(dir) = in_own_process("trap '' XFSZ; exec") else { return };
    let catalog = Embedded::open(&dir).unwrap();
    put(&catalog, "before", "1").await;

    setrlimit(Resource::Fsize, Rlimit { current: Some(16), maximum: None }).unwrap();
    let create = async || {
        attempt(&catalog, |t| {
            t.check(bytes("during"), None);
            t.put(bytes("during"), bytes("2"));
        })
        .await
    };
    let (first, second) = tokio::join!(create(), create());
    setrlimit(Resource::Fsize, Rlimit { current: None, maximum: None }).unwrap();

    assert!(matches!(first, Err(Error::UnknownOutcome(_))), "{first:?}");
    assert!(matches!(second, Err(Error::Unavailable(_))), "{second:?}");
    assert!(matches!(create().await, Err(Error::Unavailable(_))));
    assert_eq!((get(&catalog, "during").await, keys(&catalog, "").await), (None, vec![bytes("before")]));
    drop(catalog);

    let catalog = Embedded::open(&dir).unwrap();
    assert_eq!((get(&catalog, "before").await, catalog.rollback()), (Some(bytes("1")), None));
    put(&catalog, "after", "3").await;
}

#[tokio::test]
async fn a_commit_is_acknowledged_only_if_its_flush_succeeds() {
    // Each thread's first flush of the journal works, and its later ones fail.
    let journal = format!(r#"-P "${FOLDER_VARIABLE}/tree/0.jnl""#);
    let launcher = format!("exec strace -f -o /dev/null {journal} -e inject=fdatasync:error=EIO:when=2+");
    let Some(dir) = in_own_process(&launcher) else { return };
    let catalog = Embedded::open(&dir).unwrap();
    put(&catalog, "flushed", "1").await;
    let unflushed = attempt(&catalog, |t| t.put(bytes("unflushed"), bytes("2"))).await;
    assert!(matches!(unflushed, Err(Error::UnknownOutcome(_))), "{unflushed:?}");
    assert_eq!(keys(&catalog, "").await, [bytes("flushed")]);
}

#[tokio::test]
async fn a_failure_in_the_engines_own_thread_is_named_by_every_later_error() {
    let Some(dir) = in_own_process("exec") else { return };
    Embedded::capture_engine_log();
    let catalog = Embedded::open(&dir).unwrap();
    // The journal still works, but a full memtable has nowhere to go.
    fs::rename(dir.join("tree/keyspaces"), dir.join("pulled")).unwrap();
    let grow = async || attempt(&catalog, |t| t.put(bytes("row"), Bytes::from(vec![7; 1 << 20]))).await;
    eventually("commits fail", async || grow().await.is_err()).await;
    for _ in 0..2 {
        let error = grow().await.unwrap_err().to_string();
        assert!(error.contains("No such file or directory") && !error.contains("Poisoned"), "{error}");
    }
}

fn fill_disk(file: &Path) {
    let mut file = File::options().create(true).append(true).open(file).unwrap();
    while file.write_all(&[1; 1 << 16]).is_ok() {}
}

/// As [`in_own_process`], with a file system of this size at the folder.
fn on_small_disk(megabytes: u32) -> Option<PathBuf> {
    let unshare = ["--map-root-user", "--mount", "mount", "-t", "tmpfs", "none", "/mnt"];
    if !Command::new("unshare").args(unshare).output().is_ok_and(|output| output.status.success()) {
        eprintln!("skipped: this machine doesn't allow a private mount");
        return None;
    }
    let mount = format!(r#"mount -t tmpfs -o size={megabytes}m none "${FOLDER_VARIABLE}" && exec "$@""#);
    in_own_process(&format!("exec unshare --map-root-user --mount sh -c '{mount}' sh"))
}

/// Tombstones of such names are as large as their rows, and each batch of them spans the whole tree.
fn batch(number: u32) -> impl Iterator<Item = Bytes> {
    (number * 100..(number + 1) * 100).map(|n| {
        let mut key = vec![b'o'; 2000];
        blake3::Hasher::new().update(&n.to_le_bytes()).finalize_xof().fill(&mut key[1..]);
        Bytes::from(key)
    })
}

async fn fill_with_long_names_and_delete_all(catalog: &Embedded) {
    let grow =
        async |number| attempt(catalog, |t| batch(number).for_each(|key| t.put(key, bytes("row")))).await;
    let mut batches = 0;
    // Merging gives some room back, so the first refusal isn't the last word.
    for _ in 0..3 {
        while grow(batches).await.is_ok() {
            batches += 1;
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    // A merge on a busy machine may outlast a commit's patience.
    let is_judged = async || match grow(batches).await {
        Err(Error::Unavailable(cause)) if cause.contains("too slow") => false,
        last => {
            assert!(matches!(last, Ok(_) | Err(Error::Full)) && batches > 100, "{last:?} after {batches}");
            true
        }
    };
    eventually("growth is taken or refused", is_judged).await;
    for number in 0..=batches {
        // For a delete the disk is never called full.
        let delete = async || match attempt(catalog, |t| batch(number).for_each(|key| t.delete(key))).await {
            Err(Error::Unavailable(cause)) if cause.contains("too slow") => false,
            outcome => outcome.unwrap() == Outcome::Committed,
        };
        eventually("a delete is taken", delete).await;
    }
    for number in 0..batches / 2 {
        eventually("there is room again", async || grow(number).await.is_ok()).await;
    }
    assert_eq!(keys(catalog, "").await.len() as u32, batches / 2 * 100);
}

#[tokio::test]
async fn a_catalog_that_filled_its_disk_takes_every_delete_and_then_new_rows() {
    let Some(dir) = on_small_disk(320) else { return };
    fill_with_long_names_and_delete_all(&Embedded::open(&dir).unwrap()).await;
}

#[tokio::test]
async fn a_catalog_that_filled_its_disk_beside_its_log_does_the_same() {
    let Some(dir) = on_small_disk(320) else { return };
    fill_with_long_names_and_delete_all(&crate::log::real::create(&[dir], None).await).await;
}

#[tokio::test]
async fn a_catalog_that_filled_its_disk_with_its_log_elsewhere_does_the_same() {
    let Some(dir) = on_small_disk(320) else { return };
    let disks = tempfile::tempdir().unwrap();
    let data = [disks.path().join("a")];
    fill_with_long_names_and_delete_all(&crate::log::real::create(&data, Some(dir)).await).await;
}

#[tokio::test]
async fn a_merge_that_meets_a_full_disk_leaves_nothing_behind() {
    let Some(dir) = on_small_disk(900) else { return };
    let (catalog, filler) = (Embedded::open(&dir.join("catalog")).unwrap(), dir.join("filler"));
    let tables = dir.join("catalog/tree/keyspaces/1/tables");
    // The first table is moved down, and six more call for a merge.
    let batches: u32 = 7 * 90;
    // One copy takes at most 150.
    let percent_of_keys = || disk_bytes(&tables) / (u64::from(batches) * 2000);
    let mut written = 0;
    // On a slow machine the merge could come and go before the last batch.
    while written < batches && percent_of_keys() <= 180 {
        commit(&catalog, |t| batch(written).for_each(|key| t.put(key, bytes("row")))).await;
        written += 1;
        let is_flushed = async || fs::read_dir(&tables).unwrap().count() as u32 >= written / 90;
        eventually("each memtable becomes a table", is_flushed).await;
    }
    eventually("the merge is under way", async || percent_of_keys() > 180).await;
    fill_disk(&filler);
    let filled_at = Instant::now();
    let is_one_copy = async || {
        // A merge that ended before the disk was full needs room to let go of what it replaced.
        if filled_at.elapsed() > Duration::from_secs(10) {
            File::create(&filler).unwrap();
        }
        percent_of_keys() < 170
    };
    eventually("only one copy of the rows is left", is_one_copy).await;
    assert_eq!(keys(&catalog, "").await.len() as u32, written * 100);
}

#[tokio::test]
async fn a_full_disk_refuses_growth_takes_deletes_and_needs_no_restart() {
    let Some(dir) = on_small_disk(140) else { return };
    let (catalog_dir, filler) = (dir.join("catalog"), dir.join("filler"));
    let catalog = Embedded::open(&catalog_dir).unwrap();
    let grow = async |catalog: &Embedded, n: u32| {
        attempt(catalog, |t| t.put(bytes(format!("row{n}")), Bytes::from(vec![7; 1 << 20]))).await
    };
    let mut rows = 0;
    while grow(&catalog, rows).await.is_ok() {
        rows += 1;
    }
    assert!(rows > 20);
    // Nothing can shield a flush that is under way from the filler, so it starts after the last.
    let in_tables = || disk_bytes(&catalog_dir.join("tree/keyspaces")) >> 20;
    eventually("full memtables are flushed", async || in_tables() + 16 > u64::from(rows)).await;
    drop(catalog);
    let catalog = Embedded::open(&catalog_dir).unwrap();

    fill_disk(&filler);
    assert!(matches!(grow(&catalog, rows).await, Err(Error::Full)));
    fill_disk(&filler);
    commit(&catalog, |t| t.delete(bytes("row0"))).await;

    // Once the ballast and whatever merging gives back are spent, even a delete has to wait for room.
    let mut deleted = 1;
    loop {
        fill_disk(&filler);
        match attempt(&catalog, |t| t.delete(bytes(format!("row{deleted}")))).await {
            Err(Error::Full) => break,
            outcome => assert!(matches!(outcome, Ok(Outcome::Committed)) && deleted < rows, "{outcome:?}"),
        }
        deleted += 1;
    }
    drop(catalog);
    let catalog = Embedded::open(&catalog_dir).unwrap();
    assert_eq!((keys(&catalog, "").await.len(), catalog.rollback()), ((rows - deleted) as usize, None));

    fs::remove_file(filler).unwrap();
    let delete = async || attempt(&catalog, |t| t.delete(bytes(format!("row{deleted}")))).await.is_ok();
    eventually("it takes commits again", delete).await;
}
