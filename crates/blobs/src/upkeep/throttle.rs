//! How upkeep gives way to clients: it rests between windows of work, and takes each window in thin slices.

use std::ops::Range;
use std::time::Duration;

use apus_volume::BULK_READ_BYTES;
use apus_volume::record::BLOCK_BYTES;
use tokio::time::{Instant, sleep};

use crate::Disks;
use crate::erasure::ShardLayout;

/// Upkeep's own short reads look like a client's, so a few calls mean nothing.
const CALLS_IGNORED: u64 = 2;
const REST_MAX: Duration = Duration::from_secs(2);
/// A short window can fall between two clients' calls, so it takes so many to show that they have left.
const QUIET_WINDOWS: u32 = 4;
/// Of all a slice's files together.
const SLICE_BYTES_MIN: usize = 1536 << 10;
/// Slices grow while the work is slower than this, so that slow or crowded disks still get whole windows.
const BYTES_PER_SECOND_MIN: f64 = 300e6;

/// How much of the time a task may work while clients are using this process's disks.
#[derive(Clone, Copy)]
pub enum Share {
    Half,
    Eighth,
}

/// Lets a task run flat out on idle disks, and makes it rest between pieces of work on busy ones.
pub struct Throttle<'a> {
    disks: &'a Disks,
    share: Share,
    resumed: Instant,
    client_calls: u64,
    slicing: Slicing,
}

/// How much to read and write at once. A client's request may have to wait for all of it.
struct Slicing {
    bytes: usize,
    quiet_windows: u32,
}

impl<'a> Throttle<'a> {
    pub fn new(disks: &'a Disks, share: Share) -> Self {
        Self {
            disks,
            share,
            resumed: Instant::now(),
            client_calls: client_calls(disks),
            slicing: Slicing::NEW,
        }
    }

    /// How much of each file to take at once, when so many `files` are read or written together.
    pub fn slice_bytes(&self, files: usize) -> usize {
        match self.slicing.bytes_of_each(files) {
            // Another node would take shorter reads for a client's, and two could hold each other back for ever.
            ..ShardLayout::WINDOW_BYTES if self.disks.here().is_some() => BULK_READ_BYTES,
            bytes => bytes,
        }
    }

    /// Cuts a window's blocks into such slices.
    pub fn slices(&self, window: Range<usize>, files: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let (blocks, end) = (self.slice_bytes(files) / BLOCK_BYTES, window.end);
        window.step_by(blocks).map(move |first| first..end.min(first + blocks))
    }

    /// Takes note of the bytes that were read and written since the last rest.
    pub fn worked(&mut self, bytes: usize) {
        self.slicing.adapt(bytes, self.resumed.elapsed());
    }

    pub async fn rest(&mut self) {
        let before = std::mem::replace(&mut self.client_calls, client_calls(self.disks));
        let has_clients = self.client_calls.saturating_sub(before) > CALLS_IGNORED;
        self.slicing.end_window(has_clients);
        if has_clients {
            let times = match self.share {
                Share::Half => 1,
                Share::Eighth => 7,
            };
            sleep((self.resumed.elapsed() * times).min(REST_MAX)).await;
        }
        self.resumed = Instant::now();
    }
}

fn client_calls(disks: &Disks) -> u64 {
    disks.all().iter().map(|member| member.disk.client_calls()).sum()
}

impl Slicing {
    /// The first window is sliced, since nothing is known of clients yet.
    const NEW: Self = Self { bytes: SLICE_BYTES_MIN, quiet_windows: QUIET_WINDOWS - 1 };

    fn bytes_of_each(&self, files: usize) -> usize {
        let bytes = if self.quiet_windows < QUIET_WINDOWS { self.bytes / files } else { usize::MAX };
        bytes.clamp(BLOCK_BYTES, ShardLayout::WINDOW_BYTES) / BLOCK_BYTES * BLOCK_BYTES
    }

    fn adapt(&mut self, worked_bytes: usize, took: Duration) {
        let is_slow = (worked_bytes as f64) < took.as_secs_f64() * BYTES_PER_SECOND_MIN;
        let bytes = if is_slow { self.bytes * 2 } else { self.bytes / 2 };
        self.bytes = bytes.min(2 * worked_bytes).max(SLICE_BYTES_MIN);
    }

    fn end_window(&mut self, has_clients: bool) {
        self.quiet_windows = if has_clients { 0 } else { self.quiet_windows.saturating_add(1) };
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::{QUIET_WINDOWS, Slicing};

    const WINDOW_BYTES: usize = 4 << 20;

    /// Works ten windows beside clients, with each of `files` on such a disk, and returns the last slice's bytes.
    fn settle(slicing: &mut Slicing, files: usize, (flush_seconds, bytes_per_second): (f64, f64)) -> usize {
        for _ in 0..10 {
            let slice_bytes = slicing.bytes_of_each(files);
            let slices = WINDOW_BYTES.div_ceil(slice_bytes) as f64;
            let took =
                Duration::from_secs_f64(slices * (flush_seconds + slice_bytes as f64 / bytes_per_second));
            slicing.adapt(files * WINDOW_BYTES, took);
            slicing.end_window(true);
        }
        slicing.bytes_of_each(files)
    }

    #[test]
    fn beside_clients_fast_disks_get_thin_slices_and_slow_ones_whole_windows() {
        let (flash, spinning, crowded_flash) = ((0.0005, 2e9), (0.008, 150e6), (0.05, 2e9));
        let mut slicing = Slicing::NEW;
        assert_eq!(settle(&mut slicing, 6, flash), 256 << 10);
        assert_eq!(settle(&mut slicing, 2, spinning), WINDOW_BYTES);
        assert_eq!(settle(&mut slicing, 2, flash), 768 << 10);
        assert_eq!(settle(&mut slicing, 2, crowded_flash), WINDOW_BYTES);
        assert_eq!(settle(&mut slicing, 40, flash), 64 << 10);
    }

    #[test]
    fn windows_are_whole_once_several_have_met_no_client() {
        let mut slicing = Slicing::NEW;
        slicing.end_window(false);
        assert_eq!(slicing.bytes_of_each(6), WINDOW_BYTES);
        slicing.end_window(true);
        for _ in 0..QUIET_WINDOWS {
            assert_eq!(slicing.bytes_of_each(6), 256 << 10);
            slicing.end_window(false);
        }
        assert_eq!(slicing.bytes_of_each(6), WINDOW_BYTES);
    }
}
