//! How fjall is set up and opened.

use std::fs::{self, File};
use std::io;
use std::panic::catch_unwind;
use std::path::Path;
use std::sync::Arc;

use fjall::compaction::Leveled;
use fjall::config::{CompressionPolicy, PartitioningPolicy, PinningPolicy};
use fjall::{CompressionType, Database, Keyspace, KeyspaceCreateOptions};

use super::witness::{self, Witness};
use super::{MEMTABLE_BYTES, Tree, journal, space};
use crate::embedded::index::{Engine, Index, Sighting};

pub const TREE_FOLDER: &str = "tree";
const BLOCK_CACHE_BYTES: u64 = 32 << 20;
/// Enough for 64 GiB. Beyond that, a lookup may have to open a table first.
const OPEN_TABLES_MAX: usize = 4096;

pub struct Fjall;

impl Engine for Fjall {
    fn look(&self, folder: &Path) -> io::Result<Option<Sighting>> {
        match folder.metadata() {
            Ok(found) if found.is_dir() => {}
            Err(error) if !matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                return Err(error);
            }
            _ => return Ok(None),
        }
        Ok(Some(Sighting {
            has_index: folder.join(TREE_FOLDER).try_exists()?,
            witnessed: Witness::read(folder)?,
        }))
    }

    fn open(&self, folder: &Path) -> io::Result<Arc<dyn Index>> {
        let (witness, dir) = (Witness::lock(folder)?, folder.display());
        let unopened = |error| io::Error::other(format!("can't open {dir}: {error}"));
        let space = space::Space::open(folder).map_err(unopened)?;
        let (database, keyspace) = recover(folder).map_err(|error| match error {
            fjall::Error::Io(error) | fjall::Error::Storage(fjall::LsmError::Io(error)) => unopened(error),
            // A wrong version is damage too: fjall names only formats that are older than any which Apus wrote.
            error => io::Error::other(format!("{dir} is damaged ({error:?}); `apus salvage` rebuilds it")),
        })?;
        Ok(Arc::new(Tree::start(folder, (database, keyspace), space, witness).map_err(unopened)?))
    }

    fn remove(&self, folder: &Path, keeps_witness: bool) -> io::Result<()> {
        let _lock = Witness::lock(folder)?;
        // A crash must leave the whole tree or none.
        let (tree, doomed) = (folder.join(TREE_FOLDER), folder.join(TREE_FOLDER).with_extension("new"));
        remove_if_there(&doomed)?;
        if tree.try_exists()? {
            fs::rename(tree, &doomed)?;
            File::open(folder)?.sync_all()?;
            remove_if_there(&doomed)?;
        }
        if !keeps_witness {
            for name in [space::BALLAST_NAME, witness::FILE_NAME] {
                let _ = fs::remove_file(folder.join(name));
            }
            // Whatever else is there isn't the index's.
            let _ = fs::remove_dir(folder);
        }
        Ok(())
    }
}

fn remove_if_there(folder: &Path) -> io::Result<()> {
    if folder.try_exists()? { fs::remove_dir_all(folder) } else { Ok(()) }
}

fn recover(folder: &Path) -> fjall::Result<(Database, Keyspace)> {
    let path = folder.join(TREE_FOLDER);
    create_if_missing(folder, &path)?;
    // fjall asserts on some kinds of damage.
    let open = || catch_unwind(|| open(&path)).unwrap_or(Err(fjall::Error::Unrecoverable));
    match open() {
        Err(error @ (fjall::Error::JournalRecovery(_) | fjall::Error::Unrecoverable)) => {
            journal::without_last_batch(&path, open).or(Err(error))
        }
        opened => opened,
    }
}

/// fjall can't resume a creation that a crash cut short, so it creates under another name.
fn create_if_missing(dir: &Path, path: &Path) -> fjall::Result<()> {
    if path.try_exists()? {
        return Ok(());
    }
    let unfinished = path.with_extension("new");
    remove_if_there(&unfinished)?;
    drop(open(&unfinished)?);
    fs::rename(&unfinished, path)?;
    File::open(dir)?.sync_all()?;
    Ok(File::open(dir.join(".."))?.sync_all()?)
}

fn open(path: &Path) -> fjall::Result<(Database, Keyspace)> {
    let database = Database::builder(path)
        .cache_size(BLOCK_CACHE_BYTES)
        .max_cached_files(Some(open_tables()))
        .max_journaling_size(64 << 20)
        .worker_threads(1)
        .open()?;
    let keyspace = database.keyspace("catalog", options)?;
    Ok((database, keyspace))
}

fn options() -> KeyspaceCreateOptions {
    // fjall's own worker only flushes: these limits are never reached. The compactor does the merging,
    // since it can wait for room on a disk where fjall would fail for good.
    let never = Leveled::default().with_l0_threshold(u8::MAX).with_table_target_size(1 << 40);
    // Below the first level, filters and indexes are paged through the block cache, so memory doesn't
    // grow with the number of rows.
    KeyspaceCreateOptions::default()
        .max_memtable_size(MEMTABLE_BYTES)
        .compaction_strategy(Arc::new(never))
        .filter_block_pinning_policy(PinningPolicy::new([true, false]))
        .index_block_pinning_policy(PinningPolicy::new([true, false]))
        .filter_block_partitioning_policy(PartitioningPolicy::new([false, true]))
        .index_block_partitioning_policy(PartitioningPolicy::new([false, true]))
        .data_block_compression_policy(CompressionPolicy::new([
            CompressionType::None,
            CompressionType::None,
            CompressionType::Lz4,
        ]))
}

/// An eighth of the process's descriptors, since the rest are for connections and volumes.
fn open_tables() -> usize {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    limit.map_or(OPEN_TABLES_MAX, |limit| (limit / 8).clamp(10, OPEN_TABLES_MAX as u64) as usize)
}
