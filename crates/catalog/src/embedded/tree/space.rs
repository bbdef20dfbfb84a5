//! Keeps fjall from meeting a full disk, after which it would refuse every write until restarted.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use fjall::AbstractTree;
use rustix::fs::FallocateFlags;

use super::journal::JOURNAL_BYTES;
use super::{Inner, MEMTABLE_BYTES};
use crate::embedded::index::Room;

pub const BALLAST_NAME: &str = "ballast";
/// The least reserve. With less than that free, only deletes and small changes are taken.
pub const RESERVE_BYTES: u64 = 64 << 20;
/// The reserve also holds a second copy of the tree, up to this size. So a small tree can always be purged
/// in one merge, and a larger one has room for twice its largest step.
const PURGE_BYTES_MAX: u64 = 448 << 20;
/// Given back when something else has filled the disk: room for a memtable and many deletes.
const BALLAST_BYTES: u64 = MEMTABLE_BYTES + (8 << 20);
/// For version files, directories and the file system's own needs.
const SLACK_BYTES: u64 = 1 << 20;
/// With this many in the first level, compaction must have room to merge them.
const FIRST_LEVEL_RUNS_MAX: usize = 24;

pub struct Space {
    dir: File,
    ballast: PathBuf,
    /// What the journal took when the compactor last looked.
    pub journal_bytes: AtomicU64,
}

/// It counts the memtables, since a flush both takes room and adds to what a purge must copy.
fn purge_bytes(inner: &Inner) -> u64 {
    (inner.table_bytes() + inner.bytes_to_settle()).min(PURGE_BYTES_MAX)
}

impl Space {
    pub fn open(dir: &Path) -> io::Result<Self> {
        let space = Self { dir: File::open(dir)?, ballast: dir.join(BALLAST_NAME), journal_bytes: 0.into() };
        // Recovery may flush a memtable.
        if space.free_bytes() < BALLAST_BYTES {
            space.drop_ballast();
        }
        space.restore_ballast();
        Ok(space)
    }

    /// A file system that doesn't tell is taken to have room.
    pub fn free_bytes(&self) -> u64 {
        let status = rustix::fs::fstatvfs(&self.dir).ok().filter(|status| status.f_blocks > 0);
        status.map_or(u64::MAX, |status| status.f_bavail.saturating_mul(status.f_frsize))
    }

    pub fn holds(&self, bytes: u64) -> bool {
        self.free_bytes() >= bytes + SLACK_BYTES
    }

    pub fn make_room(&self, bytes: u64) {
        if !self.holds(bytes) {
            self.drop_ballast();
        }
    }

    /// Whether deletes have eaten into the room that purging them takes.
    pub fn is_pressing(&self, inner: &Inner) -> bool {
        self.free_bytes() < RESERVE_BYTES - MEMTABLE_BYTES / 2 + purge_bytes(inner) / 2
    }

    /// It includes what the journal may yet grow by while every row is deleted.
    pub fn reserve_bytes(&self, inner: &Inner) -> u64 {
        let used_bytes = self.journal_bytes.load(Ordering::Relaxed);
        let growth_bytes = JOURNAL_BYTES.saturating_sub(used_bytes).min(inner.keyspace.disk_space());
        let journal_bytes = if inner.is_unjournaled.load(Ordering::Relaxed) { 0 } else { growth_bytes };
        RESERVE_BYTES + purge_bytes(inner) + journal_bytes
    }

    pub fn room(&self, inner: &Inner, batch_bytes: u64, is_urgent: bool) -> Room {
        let tree = &inner.keyspace.tree;
        let active_bytes = tree.active_memtable().size() + batch_bytes;
        // Without the journal, the memtable has to be flushed before the log can give up its room.
        let will_flush = active_bytes > MEMTABLE_BYTES || inner.is_unjournaled.load(Ordering::Relaxed);
        let flushing_bytes = inner.bytes_to_flush(if will_flush { active_bytes } else { 0 });
        let needed_bytes = batch_bytes + flushing_bytes + SLACK_BYTES;
        let free_bytes = self.free_bytes();
        if tree.l0_run_count() >= FIRST_LEVEL_RUNS_MAX && free_bytes < inner.table_bytes() + RESERVE_BYTES {
            Room::None
        } else if free_bytes >= needed_bytes + RESERVE_BYTES + PURGE_BYTES_MAX + JOURNAL_BYTES
            // Sizing the tree walks its tables, which a disk with room spares each batch.
            || free_bytes >= needed_bytes + self.reserve_bytes(inner)
        {
            Room::Plenty
        } else if free_bytes >= needed_bytes + BALLAST_BYTES * if self.has_ballast() { 1 } else { 2 } {
            Room::Reserve
        } else if free_bytes >= needed_bytes
            || (is_urgent && self.drop_ballast() && self.free_bytes() >= needed_bytes)
        {
            Room::Last
        } else {
            Room::None
        }
    }

    pub fn restore_ballast(&self) {
        if self.has_ballast() || self.free_bytes() < RESERVE_BYTES + 2 * BALLAST_BYTES {
            return;
        }
        // On a file system that can't allocate ahead, the catalog does without.
        if let Ok(file) = File::create(&self.ballast) {
            let _ = rustix::fs::fallocate(file, FallocateFlags::empty(), 0, BALLAST_BYTES);
        }
    }

    fn has_ballast(&self) -> bool {
        self.ballast.metadata().is_ok_and(|file| file.len() > 0)
    }

    /// Truncates, because some file systems free a removed file's blocks only later.
    fn drop_ballast(&self) -> bool {
        self.has_ballast() && File::create(&self.ballast).is_ok()
    }
}
