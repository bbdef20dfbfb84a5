//! The thread that merges tables, and purges what deletes leave behind.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use fjall::AbstractTree;
use lsm_tree::compaction::{Choice, CompactionStrategy, Leveled, PullDown};

use super::failure::describe;
use super::signals::{SQUEEZE_BYTES, Signals};
use super::space::RESERVE_BYTES;
use super::view::is_shortage;
use super::{Inner, MEMTABLE_BYTES, journal, sizes};

const TICK: Duration = Duration::from_millis(200);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(10);
/// How long after the last merge the tables that it replaced are let go, if no flush has done so.
const SETTLE_AFTER: Duration = Duration::from_secs(5);
pub const TABLE_BYTES: u64 = 16 << 20;
const FIRST_LEVEL_TABLES: u8 = 6;
const LAST_LEVEL: u8 = 6;
/// Fewer tombstones than this cost a scan only milliseconds.
const TOMBSTONES_MIN: u64 = 10_000;
/// A purge rewrites every entry, at roughly this cost.
const PURGE_NANOS_PER_ENTRY: u64 = 500;
/// A purge for the sake of space waits until deleting slows down, or for this long.
const PURGE_DELAY_MAX: Duration = Duration::from_secs(120);
/// Before a purge that left a full disk full of tombstones is tried again. Each further pause is twice as long.
const RETRY_PAUSE_MIN: Duration = Duration::from_secs(1);
const RETRY_PAUSE_MAX: Duration = Duration::from_mins(10);
const JOURNAL_BYTES_TOLERATED: u64 = 16 << 20;

pub struct Compactor<'a> {
    pub(super) tree: &'a Inner,
    signals: &'a Signals,
    merged_at: Option<Instant>,
    /// When deletes first called for a purge.
    purge_wanted: Option<Instant>,
    brisk_at: Instant,
    deletes_seen: u64,
    retry_at: Instant,
    retry_pause: Duration,
}

#[derive(PartialEq, Eq)]
pub(super) enum Merge {
    Done,
    Needless,
    LacksRoom,
}

impl<'a> Compactor<'a> {
    pub(super) fn run(tree: &'a Inner) {
        let signals = &tree.signals;
        signals.deletes.fetch_add(tree.keyspace.tree.tombstone_count(), Ordering::Relaxed);
        let mut compactor = Self {
            tree,
            signals,
            merged_at: None,
            purge_wanted: None,
            brisk_at: Instant::now(),
            deletes_seen: 0,
            retry_at: Instant::now(),
            retry_pause: RETRY_PAUSE_MIN,
        };
        let mut pause = TICK;
        while signals.sleep(pause) && tree.failure.require_none().is_ok() {
            let is_asked = signals.is_asked_for_room();
            // fjall asserts on some kinds of damage.
            let step = || if is_asked { compactor.give_back_all() } else { compactor.step() };
            let step = catch_unwind(AssertUnwindSafe(step));
            signals.end_merge();
            if is_asked {
                signals.answer();
            }
            pause = step.unwrap_or(Err(fjall::Error::Unrecoverable)).unwrap_or_else(|error| {
                let cause = format!("its files can't be merged ({})", describe(&error));
                match error {
                    fjall::Error::Poisoned => drop(tree.failure.record(&error)),
                    error if is_shortage(&error) => tracing::error!("the catalog waits: {cause}"),
                    _ => drop(tree.damage.set(cause)),
                }
                PAUSE_AFTER_FAILURE
            });
        }
    }

    /// Does what is most pressing, and says how long to pause.
    fn step(&mut self) -> fjall::Result<Duration> {
        let tree = self.tree;
        tree.require_unpoisoned()?;
        tree.space.journal_bytes.store(journal::used_bytes(&tree.path)?, Ordering::Relaxed);
        if tree.merge_alone(|| self.level())? {
            self.merged_at = Some(Instant::now());
            if tree.space.is_pressing(tree) {
                self.settle()?;
            }
            return Ok(Duration::ZERO);
        }
        let is_due = self.purge_is_due();
        if is_due && self.has_room_for(2 * tree.table_bytes()) {
            self.purge()?;
            self.retry_after(RETRY_PAUSE_MIN);
        } else if is_due || self.needs_room() {
            self.make_room(RETRY_PAUSE_MIN)?;
        } else if self.retry_is_due() {
            self.make_room((2 * self.retry_pause).min(RETRY_PAUSE_MAX))?;
        } else if self.merged_at.is_some_and(|at| at.elapsed() > SETTLE_AFTER) && tree.has_room_to_settle() {
            self.merged_at = None;
            tree.settle()?;
        }
        tree.space.restore_ballast();
        Ok(TICK)
    }

    /// Frees what flushes, replaced tables and tombstones hold.
    fn give_back_all(&mut self) -> fjall::Result<Duration> {
        self.tree.await_memtables()?;
        self.make_room(RETRY_PAUSE_MIN)?;
        Ok(TICK)
    }

    fn make_room(&mut self, retry_pause: Duration) -> fjall::Result<()> {
        self.signals.is_merging.store(true, Ordering::Relaxed);
        self.forget_deletes();
        self.squeeze()?;
        self.retire_journal()?;
        self.retry_after(retry_pause);
        Ok(())
    }

    fn retry_after(&mut self, pause: Duration) {
        (self.retry_at, self.retry_pause) = (Instant::now() + pause, pause);
    }

    /// A purge may end with its work undone, and no later delete need come to call for another.
    fn retry_is_due(&self) -> bool {
        Instant::now() >= self.retry_at && self.is_short() && self.tree.is_rich_in_tombstones()
    }

    fn is_short(&self) -> bool {
        self.tree.space.free_bytes() < self.tree.space.reserve_bytes(self.tree) + MEMTABLE_BYTES
    }

    fn level(&self) -> fjall::Result<bool> {
        let strategy =
            Leveled::default().with_l0_threshold(FIRST_LEVEL_TABLES).with_table_target_size(TABLE_BYTES);
        Ok(self.merge(strategy, RESERVE_BYTES / 2)? == Merge::Done)
    }

    /// Runs the step that `strategy` chooses, if there is one and it leaves `margin_bytes` free.
    pub(super) fn merge(
        &self,
        strategy: impl CompactionStrategy + 'static,
        margin_bytes: u64,
    ) -> fjall::Result<Merge> {
        let tree = &self.tree.keyspace.tree;
        let version = tree.current_version();
        let output_bytes: u64 = match strategy.choose(&version, tree.tree_config(), &Default::default()) {
            Choice::DoNothing => return Ok(Merge::Needless),
            Choice::Move(_) | Choice::Drop(_) => 0,
            Choice::Merge(input) => {
                let tables = version.iter_tables().filter(|table| input.table_ids.contains(&table.id()));
                tables.map(sizes::once_merged).sum()
            }
        };
        drop(version);
        let free_bytes = self.tree.space.free_bytes();
        if free_bytes < output_bytes + margin_bytes {
            return Ok(Merge::LacksRoom);
        }
        self.signals.begin_merge(free_bytes, output_bytes);
        tree.compact(
            Arc::new(strategy),
            self.tree.database.supervisor.snapshot_tracker.get_seqno_safe_to_gc(),
        )?;
        Ok(Merge::Done)
    }

    fn has_room_for(&self, bytes: u64) -> bool {
        self.tree.space.free_bytes() >= bytes + RESERVE_BYTES / 2
    }

    /// A purge is due once slow scans have cost as much as it would, or a tenth of all entries are
    /// tombstones. Either way its cost stays in proportion to the work that called for it.
    fn purge_is_due(&mut self) -> bool {
        let (deletes, now) = (self.signals.deletes.load(Ordering::Relaxed), Instant::now());
        if deletes - std::mem::replace(&mut self.deletes_seen, deletes) > TOMBSTONES_MIN / 100 {
            self.brisk_at = now;
        }
        if deletes < TOMBSTONES_MIN {
            self.signals.wasted_nanos.store(0, Ordering::Relaxed);
            return false;
        }
        let entries = self.tree.keyspace.approximate_len() as u64;
        if self.signals.wasted_nanos.load(Ordering::Relaxed) > entries * PURGE_NANOS_PER_ENTRY {
            return true;
        }
        deletes >= entries / 10
            && (now - *self.purge_wanted.get_or_insert(now) > PURGE_DELAY_MAX || self.is_calm())
    }

    /// Whether deletes have to be purged, few as they may be, before the catalog takes more.
    fn needs_room(&self) -> bool {
        let (space, deletes) = (&self.tree.space, self.deletes_seen);
        let are_bulky = self.signals.tombstone_bytes.load(Ordering::Relaxed) > SQUEEZE_BYTES;
        let are_worthwhile =
            are_bulky || deletes > (self.tree.keyspace.approximate_len() as u64 / 100).max(100);
        (are_bulky && space.is_pressing(self.tree)) || (self.is_short() && are_worthwhile && self.is_calm())
    }

    fn is_calm(&self) -> bool {
        self.brisk_at.elapsed() > 5 * TICK
    }

    fn forget_deletes(&mut self) {
        for count in [&self.signals.deletes, &self.signals.tombstone_bytes, &self.signals.wasted_nanos] {
            count.store(0, Ordering::Relaxed);
        }
        (self.deletes_seen, self.purge_wanted) = (0, None);
    }

    /// Merges every level into the last, the only place where tombstones are dropped.
    fn purge(&mut self) -> fjall::Result<()> {
        self.forget_deletes();
        self.settle()?;
        let tree = &self.tree.keyspace.tree;
        for level in 0..LAST_LEVEL {
            let holds_tables = |level: &u8| tree.level_table_count(usize::from(*level)) > Some(0);
            if !holds_tables(&level) || self.signals.is_stopped() {
                continue;
            }
            if level + 1 < LAST_LEVEL {
                let next = (level + 1..LAST_LEVEL).find(holds_tables).unwrap_or(LAST_LEVEL);
                self.tree.merge_alone(|| self.merge(PullDown(level, next), RESERVE_BYTES / 2))?;
            } else {
                self.merge_last_levels()?;
            }
        }
        self.retire_journal()?;
        self.signals.wasted_nanos.store(0, Ordering::Relaxed);
        Ok(())
    }

    fn retire_journal(&mut self) -> fjall::Result<()> {
        let Inner { path, database, keyspace, failure, .. } = self.tree;
        if journal::used_bytes(path)? > JOURNAL_BYTES_TOLERATED.max(keyspace.disk_space() / 4)
            && self.has_room_for(2 * RESERVE_BYTES)
        {
            journal::retire(path, database, keyspace).inspect_err(|error| drop(failure.record(error)))?;
        }
        self.merged_at = Some(Instant::now());
        self.settle()
    }

    /// This merge takes as long as the catalog is large, so the upper levels are kept in shape meanwhile.
    fn merge_last_levels(&self) -> fjall::Result<()> {
        std::thread::scope(|scope| {
            let last = scope.spawn(|| self.merge(PullDown(LAST_LEVEL - 1, LAST_LEVEL), RESERVE_BYTES / 2));
            loop {
                std::thread::sleep(TICK / 4);
                if last.is_finished() {
                    return last.join().unwrap_or(Err(fjall::Error::Unrecoverable)).map(drop);
                }
                self.level()?;
            }
        })
    }

    fn settle(&self) -> fjall::Result<()> {
        if self.tree.has_room_to_settle() { self.tree.settle() } else { Ok(()) }
    }
}
