//! The thread that merges tables, and purges what deletes leave behind.

use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use fjall::AbstractTree;
use lsm_tree::compaction::{Choice, CompactionStrategy, Leveled, PullDown};
use parking_lot::{Condvar, Mutex};

use super::failure::describe;
use super::space::RESERVE_BYTES;
use super::{Shared, layout};
use crate::Transaction;

const TICK: Duration = Duration::from_millis(200);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(10);
/// How long after the last merge the tables that it replaced are let go, if no flush has done so.
const SETTLE_AFTER: Duration = Duration::from_secs(5);
const TABLE_BYTES: u64 = 16 << 20;
const FIRST_LEVEL_TABLES: u8 = 6;
const LAST_LEVEL: u8 = 6;
/// Fewer tombstones than this cost a scan only milliseconds.
const TOMBSTONES_MIN: u64 = 10_000;
/// A purge rewrites every entry, at roughly this cost.
const PURGE_NANOS_PER_ENTRY: u64 = 500;
/// A purge for the sake of space waits until deleting slows down, or for this long.
const PURGE_DELAY_MAX: Duration = Duration::from_secs(120);
const JOURNAL_BYTES_TOLERATED: u64 = 16 << 20;

/// What other threads tell the compactor.
#[derive(Default)]
pub struct Signals {
    stopped: Mutex<bool>,
    wake: Condvar,
    /// Time that scans took beyond what their rows explain, since the last purge.
    wasted_nanos: AtomicU64,
    /// Rows deleted since the last purge.
    deletes: AtomicU64,
}

impl Signals {
    pub fn note_scan(&self, took: Duration, rows: usize) {
        let explained = Duration::from_micros(1000 + 2 * rows as u64);
        self.wasted_nanos.fetch_add(took.saturating_sub(explained).as_nanos() as u64, Ordering::Relaxed);
    }

    pub fn note_deletes(&self, rows: usize) {
        self.deletes.fetch_add(rows as u64, Ordering::Relaxed);
    }

    pub fn stop(&self) {
        *self.stopped.lock() = true;
        self.wake.notify_all();
    }

    /// Whether to go on.
    fn sleep(&self, duration: Duration) -> bool {
        let mut stopped = self.stopped.lock();
        self.wake.wait_while_for(&mut stopped, |stopped| !*stopped, duration);
        !*stopped
    }
}

pub struct Compactor<'a> {
    shared: &'a Shared,
    signals: &'a Signals,
    merged_at: Option<Instant>,
    /// When deletes first called for a purge, and when they were last seen to be brisk.
    purge_wanted: Option<(Instant, Instant)>,
    deletes_seen: u64,
}

impl<'a> Compactor<'a> {
    pub fn run(shared: &'a Shared) {
        let signals = &shared.compactor;
        signals.deletes.fetch_add(shared.engine.keyspace.tree.tombstone_count(), Ordering::Relaxed);
        let mut compactor = Self { shared, signals, merged_at: None, purge_wanted: None, deletes_seen: 0 };
        let mut pause = TICK;
        while signals.sleep(pause) && shared.failure.require_none().is_ok() {
            pause = compactor.step().unwrap_or_else(|error| {
                match error {
                    fjall::Error::Poisoned => drop(shared.failure.record(&error)),
                    error => tracing::error!("can't compact the catalog: {}", describe(&error)),
                }
                PAUSE_AFTER_FAILURE
            });
        }
    }

    /// Does what is most pressing, and says how long to pause.
    fn step(&mut self) -> fjall::Result<Duration> {
        if self.level()? {
            self.merged_at = Some(Instant::now());
            return Ok(Duration::ZERO);
        }
        if self.purge_is_due() && self.has_room_for(2 * self.shared.engine.keyspace.disk_space()) {
            self.purge()?;
        } else if self.merged_at.take_if(|at| at.elapsed() > SETTLE_AFTER).is_some() {
            self.settle()?;
        }
        self.shared.space.restore_ballast();
        Ok(TICK)
    }

    fn level(&self) -> fjall::Result<bool> {
        self.merge(
            Leveled::default().with_l0_threshold(FIRST_LEVEL_TABLES).with_table_target_size(TABLE_BYTES),
        )
    }

    /// Runs the step that `strategy` chooses, if there is one and the disk has room for it.
    fn merge(&self, strategy: impl CompactionStrategy + 'static) -> fjall::Result<bool> {
        let engine = &self.shared.engine;
        let tree = &engine.keyspace.tree;
        let version = tree.current_version();
        let output_bytes = match strategy.choose(&version, tree.tree_config(), &Default::default()) {
            Choice::DoNothing => return Ok(false),
            Choice::Move(_) | Choice::Drop(_) => 0,
            Choice::Merge(input) => {
                let tables = version.iter_tables().filter(|table| input.table_ids.contains(&table.id()));
                tables.map(|table| table.metadata.file_size).sum()
            }
        };
        if !self.has_room_for(output_bytes) {
            return Ok(false);
        }
        tree.compact(Arc::new(strategy), engine.database.supervisor.snapshot_tracker.get_seqno_safe_to_gc())?;
        Ok(true)
    }

    fn has_room_for(&self, bytes: u64) -> bool {
        self.shared.space.free_bytes() >= bytes + RESERVE_BYTES / 2
    }

    /// A purge is due once slow scans have cost as much as it would, or a tenth of all entries are
    /// tombstones. Either way its cost stays in proportion to the work that called for it.
    fn purge_is_due(&mut self) -> bool {
        let deletes = self.signals.deletes.load(Ordering::Relaxed);
        let brisk = deletes - std::mem::replace(&mut self.deletes_seen, deletes) > TOMBSTONES_MIN / 100;
        if deletes < TOMBSTONES_MIN {
            self.signals.wasted_nanos.store(0, Ordering::Relaxed);
            return false;
        }
        let entries = self.shared.engine.keyspace.approximate_len() as u64;
        if self.signals.wasted_nanos.load(Ordering::Relaxed) > entries * PURGE_NANOS_PER_ENTRY {
            return true;
        }
        if deletes < entries / 10 {
            return false;
        }
        let now = Instant::now();
        let (since, brisk_at) = self.purge_wanted.get_or_insert((now, now));
        if brisk {
            *brisk_at = now;
        }
        now - *brisk_at > 5 * TICK || now - *since > PURGE_DELAY_MAX
    }

    /// Merges every level into the last, the only place where tombstones are dropped.
    fn purge(&mut self) -> fjall::Result<()> {
        let engine = &self.shared.engine;
        self.signals.deletes.store(0, Ordering::Relaxed);
        (self.deletes_seen, self.purge_wanted) = (0, None);
        self.settle()?;
        for level in 0..LAST_LEVEL {
            let holds_tables =
                |level: &u8| engine.keyspace.tree.level_table_count(usize::from(*level)) > Some(0);
            if !holds_tables(&level) || !self.signals.sleep(Duration::ZERO) {
                continue;
            }
            if level + 1 < LAST_LEVEL {
                self.merge(PullDown(
                    level,
                    (level + 1..LAST_LEVEL).find(holds_tables).unwrap_or(LAST_LEVEL),
                ))?;
            } else {
                self.merge_last_levels()?;
            }
        }
        let journals = engine.journals()?;
        let journal_bytes: u64 =
            journals.iter().flat_map(|path| path.metadata()).map(|file| file.blocks() * 512).sum();
        if journal_bytes > JOURNAL_BYTES_TOLERATED.max(engine.keyspace.disk_space() / 4)
            && self.has_room_for(2 * RESERVE_BYTES)
        {
            engine.retire_journal().inspect_err(|error| drop(self.shared.failure.record(error)))?;
        }
        self.merged_at = Some(Instant::now());
        self.settle()?;
        self.signals.wasted_nanos.store(0, Ordering::Relaxed);
        Ok(())
    }

    /// This merge takes as long as the catalog is large, so the upper levels are kept in shape meanwhile.
    fn merge_last_levels(&self) -> fjall::Result<()> {
        std::thread::scope(|scope| {
            let last = scope.spawn(|| self.merge(PullDown(LAST_LEVEL - 1, LAST_LEVEL)));
            loop {
                std::thread::sleep(TICK / 4);
                if last.is_finished() {
                    let panicked = |_| Err(std::io::Error::other("a merge panicked").into());
                    return last.join().unwrap_or_else(panicked).map(drop);
                }
                self.level()?;
            }
        })
    }

    /// Flushes the memtable. fjall frees replaced tables only then, and only those that the published
    /// view has moved past, so a commit comes first.
    fn settle(&self) -> fjall::Result<()> {
        let mut transaction = Transaction::default();
        transaction.put(Bytes::from_static(layout::PADDING_KEY), Bytes::new());
        let committed = self.shared.submit(transaction, 1, 0).map(|reply| reply.blocking_recv());
        let keyspace = &self.shared.engine.keyspace;
        if matches!(committed, Ok(Ok(Ok(_)))) && keyspace.rotate_memtable()? {
            let deadline = Instant::now() + PAUSE_AFTER_FAILURE;
            while keyspace.sealed_memtable_count() > 0
                && Instant::now() < deadline
                && self.signals.sleep(TICK / 20)
            {}
        }
        Ok(())
    }
}
