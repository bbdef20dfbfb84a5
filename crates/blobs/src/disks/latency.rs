//! How quickly a disk has been reading, which says when a read is late enough to ask another copy too.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// Longer than a seek, so that an idle disk's first read isn't doubled.
const PATIENCE_MIN: Duration = Duration::from_millis(25);
const PATIENCE_MAX: Duration = Duration::from_millis(500);
/// Being a multiple of the usual time keeps a busy cluster from doubling its own load.
const USUAL_TIMES: u32 = 4;
const SLOW_BYTES_PER_MICRO: usize = 20;
const LAGGING_FOR: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct ReadLatency {
    /// A moving average. An update that is lost to a race does no harm.
    usual_micros: AtomicU32,
    /// Spares the reads of a quick disk the lock and the clock.
    has_lagged: AtomicBool,
    lagging_until: Mutex<Option<Instant>>,
}

impl ReadLatency {
    pub fn patience(&self, bytes: usize) -> Duration {
        let usual = Duration::from_micros(self.usual_micros.load(Ordering::Relaxed).into());
        (usual * USUAL_TIMES).clamp(PATIENCE_MIN, PATIENCE_MAX)
            + Duration::from_micros((bytes / SLOW_BYTES_PER_MICRO) as u64)
    }

    pub fn note_read(&self, took: Duration) {
        let (usual, micros) = (self.usual_micros.load(Ordering::Relaxed), took.min(PATIENCE_MAX).as_micros());
        self.usual_micros.store(usual - usual / 8 + micros as u32 / 8, Ordering::Relaxed);
    }

    /// Another copy, asked later, answered first. For a while, reads begin elsewhere.
    pub fn note_overtaken(&self) {
        *self.lagging_until.lock() = Some(Instant::now() + LAGGING_FOR);
        self.has_lagged.store(true, Ordering::Relaxed);
    }

    pub fn is_lagging(&self) -> bool {
        self.has_lagged.load(Ordering::Relaxed) && {
            let until = self.lagging_until.lock();
            let is_lagging = until.is_some_and(|until| Instant::now() < until);
            self.has_lagged.store(is_lagging, Ordering::Relaxed);
            is_lagging
        }
    }
}
