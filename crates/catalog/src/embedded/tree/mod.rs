//! The index on a real disk: fjall's log-structured tree, and the thread that keeps it in shape.
//!
//! A write that needn't be flushed goes straight into the memtable, past fjall's journal. The catalog's log
//! is its journal then.

mod compactor;
mod engine;
mod failure;
mod journal;
mod signals;
mod sizes;
mod space;
mod squeeze;
mod view;
mod witness;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::thread::JoinHandle;
use std::time::Duration;
use std::{fs, io};

use fjall::{AbstractTree, Database, Keyspace, PersistMode};
use lsm_tree::Table;
use parking_lot::{Mutex, RwLock};

use self::compactor::Compactor;
pub use self::engine::{Fjall, TREE_FOLDER};
use self::failure::Failure;
use self::signals::Signals;
use self::space::Space;
use self::view::TreeView;
pub use self::witness::Witness;
use super::index::{Index, Room, View};
use super::layout;
use super::log::frame::Write;
use crate::Epoch;

const MEMTABLE_BYTES: u64 = 16 << 20;
/// fjall blocks a writer at 30 runs in the first level or 4 sealed memtables, for however long they last.
const CONGESTED: (usize, usize) = (26, 3);
const STUCK: (usize, usize) = (29, 4);

/// Dropping it waits for the merge under way.
struct Tree {
    inner: Arc<Inner>,
    compactor: Option<JoinHandle<()>>,
}

struct Inner {
    keyspace: Keyspace,
    database: Database,
    path: PathBuf,
    /// Held during a write.
    latest: Mutex<Weak<TreeView>>,
    /// Whether the last write passed the journal by.
    is_unjournaled: AtomicBool,
    signals: Signals,
    failure: Failure,
    damage: OnceLock<String>,
    space: Space,
    /// Last, so that the folder stays locked until the rest is closed.
    witness: Arc<Witness>,
}

impl Tree {
    fn start(folder: &Path, tree: (Database, Keyspace), space: Space, witness: Witness) -> io::Result<Self> {
        let inner = Arc::new(Inner {
            database: tree.0,
            keyspace: tree.1,
            path: folder.join(TREE_FOLDER),
            latest: Mutex::default(),
            is_unjournaled: AtomicBool::new(false),
            signals: Signals::default(),
            failure: Failure::default(),
            damage: OnceLock::new(),
            space,
            witness: Arc::new(witness),
        });
        // What the journal brought back has yet to be flushed too.
        let recovered = inner.keyspace.tree.active_memtable();
        let longest_key = recovered.iter().map(|row| row.key.user_key.len() as u64).max();
        inner.signals.longest_key.store(longest_key.unwrap_or(0), Ordering::Relaxed);
        let (thread, tree) = (std::thread::Builder::new().name("catalog-compact".into()), inner.clone());
        Ok(Self { inner, compactor: Some(thread.spawn(move || Compactor::run(&tree))?) })
    }

    fn backlog_reaches(&self, (runs, memtables): (usize, usize)) -> bool {
        let tree = &self.inner.keyspace.tree;
        tree.l0_run_count() >= runs || tree.sealed_memtable_count() >= memtables
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.inner.signals.stop();
        let _ = self.compactor.take().map(JoinHandle::join);
    }
}

impl Inner {
    fn new_view(&self, latest: &mut Weak<TreeView>) -> Arc<TreeView> {
        let snapshot = RwLock::new(Arc::new(self.database.snapshot()));
        let view =
            Arc::new(TreeView { snapshot, keyspace: self.keyspace.clone(), lock: self.witness.clone() });
        *latest = Arc::downgrade(&view);
        view
    }

    fn write_through_journal(&self, writes: &[Write]) -> fjall::Result<()> {
        // The journal must leave no gap behind this batch.
        if self.is_unjournaled.load(Ordering::Relaxed) {
            self.space.make_room(self.bytes_to_settle());
            self.keyspace.rotate_memtable()?;
            self.await_memtables()?;
            self.is_unjournaled.store(false, Ordering::Relaxed);
        }
        let mut batch = self.database.batch().durability(Some(PersistMode::SyncData));
        for (key, value) in writes {
            match value {
                Some(value) => batch.insert(&self.keyspace, &key[..], &value[..]),
                // A mark is written once, so it and this tombstone can cancel out as soon as they meet.
                None if key.starts_with(layout::MARK_PREFIX) => batch.remove_weak(&self.keyspace, &key[..]),
                None => batch.remove(&self.keyspace, &key[..]),
            }
        }
        batch.commit()
    }

    fn write_to_memtable(&self, writes: &[Write]) -> fjall::Result<()> {
        let (tree, supervisor) = (&self.keyspace.tree, &self.database.supervisor);
        let seqno = supervisor.seqno.next();
        for (key, value) in writes {
            match value {
                Some(value) => tree.insert(&key[..], &value[..], seqno),
                None if key.starts_with(layout::MARK_PREFIX) => tree.remove_weak(&key[..], seqno),
                None => tree.remove(&key[..], seqno),
            };
        }
        supervisor.snapshot_tracker.publish(seqno);
        if tree.active_memtable().size() > MEMTABLE_BYTES {
            self.keyspace.rotate_memtable()?;
        }
        Ok(())
    }

    /// Flushes the memtable. fjall frees replaced tables only then, and only those that every snapshot has
    /// moved past, so a write and a new snapshot come first.
    fn settle(&self) -> fjall::Result<()> {
        let latest = self.latest.lock();
        self.write_to_memtable(&[layout::put(layout::PADDING_KEY, bytes::Bytes::new())])?;
        if let Some(view) = latest.upgrade() {
            *view.snapshot.write() = Arc::new(self.database.snapshot());
        }
        self.keyspace.rotate_memtable()?;
        drop(latest);
        self.await_memtables()
    }

    fn is_rich_in_tombstones(&self) -> bool {
        self.keyspace.tree.tombstone_count() * 10 > self.keyspace.approximate_len() as u64
    }

    fn table_bytes(&self) -> u64 {
        self.keyspace.tree.current_version().iter_tables().map(sizes::of_table).sum()
    }

    /// What the sealed memtables and `active_bytes` more will take as tables.
    fn bytes_to_flush(&self, active_bytes: u64) -> u64 {
        let sealed_bytes = self.keyspace.tree.sealed_memtable_count() as u64 * MEMTABLE_BYTES;
        sizes::once_flushed(sealed_bytes + active_bytes, self.signals.longest_key.load(Ordering::Relaxed))
    }

    fn bytes_to_settle(&self) -> u64 {
        self.bytes_to_flush(self.keyspace.tree.active_memtable().size())
    }

    fn has_room_to_settle(&self) -> bool {
        self.space.holds(self.bytes_to_settle())
    }

    /// A merge that fails leaves its output until the next start, on a disk that it may just have filled.
    /// No other merge may run beside this one, or that one's tables would pass for leftovers.
    fn merge_alone<T>(&self, merge: impl FnOnce() -> fjall::Result<T>) -> fjall::Result<T> {
        let tree = &self.keyspace.tree;
        let first_id = tree.next_table_id();
        merge().inspect_err(|_| {
            // Flushes and ingestions write tables that aren't listed yet either.
            let (_ingesting, _flushing) = (self.latest.lock(), tree.get_flush_lock());
            let (version, path) = (tree.current_version(), self.keyspace.path());
            // The merge may have failed only while it recorded them, and then the next start needs them.
            if path.join(format!("v{}", version.id() + 1)).try_exists().unwrap_or(true) {
                return;
            }
            let listed: HashSet<_> = version.iter_tables().map(Table::id).collect();
            for id in (first_id..tree.next_table_id()).filter(|id| !listed.contains(id)) {
                let _ = fs::remove_file(path.join("tables").join(id.to_string()));
            }
        })
    }

    /// Until the memtables that are sealed now are in tables.
    fn await_memtables(&self) -> fjall::Result<()> {
        let tree = &self.keyspace.tree;
        let active = tree.active_memtable().id();
        // Each memtable has the next id, and they are flushed in order.
        while tree.active_memtable().id() < active + tree.sealed_memtable_count() as u64 {
            self.require_unpoisoned()?;
            std::thread::sleep(Duration::from_millis(2));
        }
        Ok(())
    }

    fn require_unpoisoned(&self) -> fjall::Result<()> {
        self.database.persist(PersistMode::Buffer)
    }
}

impl Index for Tree {
    fn view(&self) -> Arc<dyn View> {
        let mut latest = self.inner.latest.lock();
        latest.upgrade().unwrap_or_else(|| self.inner.new_view(&mut latest))
    }

    fn write(&self, writes: &[Write], flush: bool) -> io::Result<Arc<dyn View>> {
        let inner = &*self.inner;
        inner.failure.require_none()?;
        let mut latest = inner.latest.lock();
        let written = if flush {
            inner.write_through_journal(writes)
        } else {
            inner.is_unjournaled.store(true, Ordering::Relaxed);
            inner.write_to_memtable(writes)
        };
        written.map_err(|error| inner.failure.record(&error))?;
        inner.signals.note_writes(writes);
        Ok(inner.new_view(&mut latest))
    }

    fn ingest(&self, writes: &[Write]) -> io::Result<()> {
        let inner = &*self.inner;
        let mut latest = inner.latest.lock();
        *latest = Weak::new();
        let ingest = || {
            let mut ingestion = inner.keyspace.start_ingestion()?;
            for (key, value) in writes {
                match value {
                    Some(value) => ingestion.write(&key[..], &value[..])?,
                    None => ingestion.write_tombstone(&key[..])?,
                }
            }
            ingestion.finish()
        };
        inner.signals.note_deletes(writes);
        ingest().map_err(|error| inner.failure.record(&error))
    }

    fn flush(&self) -> io::Result<()> {
        let inner = &*self.inner;
        if inner.is_unjournaled.load(Ordering::Relaxed) && inner.has_room_to_settle() {
            inner.settle().map_err(|error| inner.failure.record(&error))?;
        }
        Ok(())
    }

    fn witness(&self, epoch: Epoch, flush: bool) -> io::Result<()> {
        self.inner.witness.record(epoch, flush).map_err(|error| self.inner.failure.record(&error.into()))
    }

    fn room(&self, batch_bytes: usize, is_urgent: bool) -> Room {
        match self.inner.space.room(&self.inner, batch_bytes as u64, is_urgent) {
            room if room < Room::None && self.backlog_reaches(STUCK) => Room::Stuck,
            // The disk is full only until the merge ends, so the caller may try again.
            Room::None if self.inner.signals.merge_holds_room() => Room::Stuck,
            // A write could lose the last blocks to the merge, and fjall never recovers from that.
            Room::Last if is_urgent && self.inner.signals.merge_holds_room() => Room::Stuck,
            Room::None if is_urgent && self.inner.signals.ask_for_room() => Room::Stuck,
            room => room,
        }
    }

    fn is_congested(&self) -> bool {
        let Inner { signals, space, .. } = &*self.inner;
        let is_squeezed = signals.is_asked_for_room()
            || signals.merge_needs_the_rest()
            || (signals.is_making_room() && space.is_pressing(&self.inner));
        is_squeezed || (self.backlog_reaches(CONGESTED) && self.damage().is_none())
    }

    fn bytes(&self) -> u64 {
        self.inner.table_bytes() + self.inner.keyspace.tree.active_memtable().size()
    }

    fn reserve_bytes(&self) -> u64 {
        self.inner.space.reserve_bytes(&self.inner)
    }

    fn check(&self) -> io::Result<()> {
        let inner = &*self.inner;
        let in_place = inner
            .witness
            .require_at(&inner.path.with_file_name(""))
            .and_then(|()| inner.path.join("keyspaces").metadata());
        in_place.map_err(|error| inner.failure.record(&error.into()))?;
        inner.failure.require_none()
    }

    fn damage(&self) -> Option<String> {
        self.inner.damage.get().cloned()
    }

    fn note_scan(&self, took: Duration, rows: usize) {
        self.inner.signals.note_scan(took, rows);
    }
}
