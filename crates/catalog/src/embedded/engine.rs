//! How fjall is set up, opened and written to.

use std::fs::File;
use std::panic::catch_unwind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fjall::compaction::Leveled;
use fjall::config::{CompressionPolicy, PartitioningPolicy, PinningPolicy};
use fjall::{CompressionType, Database, Keyspace, KeyspaceCreateOptions, PersistMode, Slice};

use super::layout;
use super::view::View;
use crate::changes::Changes;
use crate::{Epoch, Error, Result};

pub const MEMTABLE_BYTES: u64 = 16 << 20;
const BLOCK_CACHE_BYTES: u64 = 32 << 20;
const OPEN_TABLES_MAX: usize = 256;
/// fjall starts a new journal at the first flush of a memtable after this many bytes.
const JOURNAL_BYTES: usize = 64_000_000;

pub struct Engine {
    pub keyspace: Keyspace,
    pub database: Database,
    path: PathBuf,
}

impl Engine {
    pub fn open(dir: &Path) -> Result<Self> {
        let path = dir.join("tree");
        // fjall asserts on some kinds of damage.
        let recover = || catch_unwind(|| Self::at(&path)).unwrap_or(Err(fjall::Error::Unrecoverable));
        let opened = Self::create_if_missing(dir, &path).and_then(|()| recover());
        opened.map_err(|error| {
            let dir = dir.display();
            Error::Unusable(match error {
                fjall::Error::Io(error) | fjall::Error::Storage(fjall::LsmError::Io(error)) => {
                    format!("can't open {dir}: {error}")
                }
                fjall::Error::InvalidVersion(Some(version)) => {
                    format!("{dir} has fjall's format {version}, which this Apus can't read; upgrade Apus")
                }
                error => format!("{dir} is damaged ({error:?}); `apus salvage` rebuilds it"),
            })
        })
    }

    /// fjall can't resume a creation that a crash cut short, so it creates under another name.
    fn create_if_missing(dir: &Path, path: &Path) -> fjall::Result<()> {
        if path.try_exists()? {
            return Ok(());
        }
        let unfinished = path.with_extension("new");
        if unfinished.try_exists()? {
            std::fs::remove_dir_all(&unfinished)?;
        }
        drop(Self::at(&unfinished)?);
        std::fs::rename(&unfinished, path)?;
        File::open(dir)?.sync_all()?;
        Ok(File::open(dir.join(".."))?.sync_all()?)
    }

    fn at(path: &Path) -> fjall::Result<Self> {
        let database = Database::builder(path)
            .cache_size(BLOCK_CACHE_BYTES)
            .max_cached_files(Some(open_tables()))
            .max_journaling_size(64 << 20)
            .worker_threads(1)
            .open()?;
        let keyspace = database.keyspace("catalog", options)?;
        Ok(Self { keyspace, database, path: path.into() })
    }

    /// Must not run during a `write`.
    pub fn view(&self, epoch: Epoch) -> View {
        View { snapshot: self.database.snapshot(), keyspace: self.keyspace.clone(), epoch }
    }

    /// Writes and flushes one batch, which replaces the marks of earlier epochs with its own.
    pub fn write(&self, changes: &Changes, marks: &[Epoch], epoch: Epoch) -> fjall::Result<View> {
        let mut batch = self.database.batch().durability(Some(PersistMode::SyncData));
        for (key, value) in &changes.rows {
            match value {
                Some(value) => batch.insert(&self.keyspace, &key[..], &value[..]),
                None => batch.remove(&self.keyspace, &key[..]),
            }
        }
        for (key, &tally) in &changes.counters {
            match tally {
                [0, 0, 0] => batch.remove(&self.keyspace, layout::counter_key(key)),
                _ => batch.insert(&self.keyspace, layout::counter_key(key), &layout::encode_tally(tally)[..]),
            }
        }
        for &mark in marks {
            // A mark is written once, so it and this tombstone can cancel out as soon as they meet.
            batch.remove_weak(&self.keyspace, layout::mark_key(mark));
        }
        batch.insert(&self.keyspace, layout::mark_key(epoch), Slice::empty());
        batch.commit()?;
        Ok(self.view(epoch))
    }

    /// Fills the journal to the size at which fjall replaces it, as nothing else makes it do so.
    /// The padding is one value written again and again, so it costs no memory and no table space.
    pub fn retire_journal(&self) -> fjall::Result<()> {
        // fjall compresses values from 4,096 bytes up.
        const VALUE_BYTES: usize = 4000;
        const VALUES_AT_ONCE: usize = 250;
        let value = Slice::from(vec![0; VALUE_BYTES]);
        let journals = self.journals()?;
        for _ in 0..=JOURNAL_BYTES / (VALUE_BYTES * VALUES_AT_ONCE) {
            let mut batch = self.database.batch().durability(Some(PersistMode::SyncData));
            (0..VALUES_AT_ONCE)
                .for_each(|_| batch.insert(&self.keyspace, layout::PADDING_KEY, value.clone()));
            batch.commit()?;
            if self.journals()?.iter().any(|journal| !journals.contains(journal)) {
                break;
            }
        }
        Ok(())
    }

    pub fn journals(&self) -> std::io::Result<Vec<PathBuf>> {
        let paths = std::fs::read_dir(&self.path)?.map(|entry| Ok(entry?.path()));
        let mut paths = paths.collect::<std::io::Result<Vec<_>>>()?;
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "jnl"));
        Ok(paths)
    }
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
