//! What the compactor and the other threads tell each other.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::sizes::once_flushed;
use super::space::RESERVE_BYTES;
use crate::embedded::log::frame::Write;

/// On a full disk, tombstones of this size are purged while deletes wait.
pub const SQUEEZE_BYTES: u64 = 4 << 20;
const TOMBSTONE_BYTES: u64 = 16;

#[derive(Default)]
pub struct Signals {
    stopped: Mutex<bool>,
    wake: Condvar,
    /// Time that scans took beyond what their rows explain, since the last purge.
    pub wasted_nanos: AtomicU64,
    /// Rows deleted since the last purge.
    pub deletes: AtomicU64,
    pub tombstone_bytes: AtomicU64,
    /// In bytes, of those recovered or written since the start.
    pub longest_key: AtomicU64,
    /// A merge holds room that it will give back.
    pub is_merging: AtomicBool,
    /// What commits may still take of the disk before they take the room that a merge counted on.
    /// It has a value from a merge's start until what that replaced is freed.
    spare_bytes: Mutex<Option<u64>>,
    /// An urgent commit has found no room, and waits for the compactor to make some.
    is_asked: AtomicBool,
    /// The compactor has answered that, and nothing has been written since.
    has_tried: AtomicBool,
}

impl Signals {
    pub fn note_scan(&self, took: Duration, rows: usize) {
        let explained = Duration::from_micros(1000 + 2 * rows as u64);
        self.wasted_nanos.fetch_add(took.saturating_sub(explained).as_nanos() as u64, Ordering::Relaxed);
    }

    pub fn note_deletes(&self, writes: &[Write]) {
        // The catalog's own rows are few, however often they change.
        let keys = writes.iter().filter(|(key, value)| value.is_none() && key[0] != 0).map(|(key, _)| key);
        let (rows, bytes) = keys.fold((0, 0), |(rows, bytes), key| (rows + 1, bytes + key.len() as u64));
        self.deletes.fetch_add(rows, Ordering::Relaxed);
        self.tombstone_bytes.fetch_add(bytes + rows * TOMBSTONE_BYTES, Ordering::Relaxed);
    }

    pub fn note_writes(&self, writes: &[Write]) {
        self.note_deletes(writes);
        let longest_key = writes.iter().map(|(key, _)| key.len() as u64).max().unwrap_or(0);
        self.longest_key.fetch_max(longest_key, Ordering::Relaxed);
        self.has_tried.store(false, Ordering::SeqCst);
        if let Some(spare_bytes) = &mut *self.spare_bytes.lock() {
            let sizes = writes.iter().map(|(key, value)| key.len() + value.as_ref().map_or(0, |it| it.len()));
            let bytes = sizes.sum::<usize>() as u64;
            // Once in the journal or the log, and once in a table.
            *spare_bytes = spare_bytes.saturating_sub(bytes + once_flushed(bytes, longest_key));
        }
    }

    pub fn begin_merge(&self, free_bytes: u64, output_bytes: u64) {
        self.is_merging.store(true, Ordering::Relaxed);
        *self.spare_bytes.lock() = Some(free_bytes.saturating_sub(output_bytes + RESERVE_BYTES / 2));
    }

    pub fn end_merge(&self) {
        self.is_merging.store(false, Ordering::Relaxed);
        *self.spare_bytes.lock() = None;
    }

    /// Whether room may yet come.
    pub fn ask_for_room(&self) -> bool {
        let _sleep = self.stopped.lock();
        let may_come = !self.has_tried.load(Ordering::SeqCst);
        if may_come {
            self.is_asked.store(true, Ordering::SeqCst);
            self.wake.notify_all();
        }
        may_come
    }

    pub fn is_asked_for_room(&self) -> bool {
        self.is_asked.load(Ordering::SeqCst)
    }

    pub fn answer(&self) {
        let _asking = self.stopped.lock();
        self.has_tried.store(true, Ordering::SeqCst);
        self.is_asked.store(false, Ordering::SeqCst);
    }

    pub fn merge_holds_room(&self) -> bool {
        self.spare_bytes.lock().is_some()
    }

    pub fn merge_needs_the_rest(&self) -> bool {
        *self.spare_bytes.lock() == Some(0)
    }

    pub fn is_making_room(&self) -> bool {
        self.is_merging.load(Ordering::Relaxed)
            || self.tombstone_bytes.load(Ordering::Relaxed) > 2 * SQUEEZE_BYTES
    }

    pub fn is_stopped(&self) -> bool {
        *self.stopped.lock()
    }

    pub fn stop(&self) {
        *self.stopped.lock() = true;
        self.wake.notify_all();
    }

    /// Whether to go on.
    pub fn sleep(&self, duration: Duration) -> bool {
        let mut stopped = self.stopped.lock();
        self.wake.wait_while_for(&mut stopped, |stopped| !*stopped && !self.is_asked_for_room(), duration);
        !*stopped
    }
}
