use std::time::Duration;

use apus_store::{Clock, Timestamp};
use parking_lot::Mutex;
use tokio::time::Instant;

/// A time of day that moves with tokio's paused clock, so that a sleep ages objects too.
pub struct TokioClock {
    began: Instant,
    began_at: Mutex<Duration>,
}

impl TokioClock {
    pub fn new() -> Self {
        Self { began: Instant::now(), began_at: Mutex::new(Duration::from_secs(1_800_000_000)) }
    }

    /// Moves the time of day either way, as an operator or a time server might. Timers don't notice.
    pub fn jump(&self, seconds: i64) {
        let mut began_at = self.began_at.lock();
        *began_at = Duration::from_secs(began_at.as_secs().saturating_add_signed(seconds));
    }
}

impl Clock for TokioClock {
    fn now(&self) -> Timestamp {
        (*self.began_at.lock() + self.began.elapsed()).into()
    }
}
