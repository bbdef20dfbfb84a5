//! Keeps fjall from meeting a full disk, after which it would refuse every write until restarted.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use fjall::AbstractTree;
use rustix::fs::FallocateFlags;

use super::engine::{Engine, MEMTABLE_BYTES};

/// With less free, beyond what pending writes need, only deletes and small changes are taken.
pub const RESERVE_BYTES: u64 = 64 << 20;
/// Given back when something else has filled the disk: room for a memtable and many deletes.
const BALLAST_BYTES: u64 = MEMTABLE_BYTES + (8 << 20);
/// For version files, directories and the file system's own needs.
const SLACK_BYTES: u64 = 1 << 20;
/// fjall blocks a writer at 30 runs in the first level, however long compaction lacks room.
const FIRST_LEVEL_RUNS_MAX: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Room {
    Plenty,
    /// For deletes and amendments.
    Reserve,
    /// No more than the ballast gives back, which deletes need.
    Last,
    None,
}

pub struct Space {
    dir: File,
    ballast: PathBuf,
}

impl Space {
    pub fn open(dir: &Path) -> io::Result<Self> {
        let space = Self { dir: File::open(dir)?, ballast: dir.join("ballast") };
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

    /// What a batch of this size may hold. The ballast is spent only on one that `is_urgent`.
    pub fn room(&self, engine: &Engine, batch_bytes: usize, is_urgent: bool) -> Room {
        let (tree, batch_bytes) = (&engine.keyspace.tree, batch_bytes as u64);
        let active_bytes = tree.active_memtable().size() + batch_bytes;
        let flushing_bytes = tree.sealed_memtable_count() as u64 * MEMTABLE_BYTES
            + if active_bytes > MEMTABLE_BYTES { active_bytes } else { 0 };
        let needed_bytes = batch_bytes + flushing_bytes + SLACK_BYTES;
        let free_bytes = self.free_bytes();
        if tree.l0_run_count() >= FIRST_LEVEL_RUNS_MAX && free_bytes < tree.disk_space() + RESERVE_BYTES {
            Room::None
        } else if free_bytes >= needed_bytes + RESERVE_BYTES {
            Room::Plenty
        } else if free_bytes >= needed_bytes + BALLAST_BYTES {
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
        if self.ballast.metadata().is_ok_and(|file| file.len() > 0)
            || self.free_bytes() < RESERVE_BYTES + 2 * BALLAST_BYTES
        {
            return;
        }
        // On a file system that can't allocate ahead, the catalog does without.
        if let Ok(file) = File::create(&self.ballast) {
            let _ = rustix::fs::fallocate(file, FallocateFlags::empty(), 0, BALLAST_BYTES);
        }
    }

    /// Truncates, because some file systems free a removed file's blocks only later.
    fn drop_ballast(&self) -> bool {
        self.ballast.metadata().is_ok_and(|file| file.len() > 0) && File::create(&self.ballast).is_ok()
    }
}
