use std::time::Duration;

use apus_store::{Clock, Timestamp};
use parking_lot::Mutex;
use tokio::time::Instant;

/// A time of day that moves with tokio's paused clock, so that a sleep ages objects too.
pub struct TokioClock {
    began: Instant,
    began_at: Mutex<Duration>,
    latest_before_jump: Mutex<Timestamp>,
}

impl TokioClock {
    pub fn new() -> Self {
        let began_at = Mutex::new(Duration::from_secs(1_800_000_000));
        Self { began: Instant::now(), began_at, latest_before_jump: Mutex::default() }
    }

    /// The latest time that it has ever shown.
    pub fn latest(&self) -> Timestamp {
        self.now().max(*self.latest_before_jump.lock())
    }

    /// Moves the time of day either way, as an operator or a time server might. Timers don't notice.
    pub fn jump(&self, seconds: i64) {
        let latest = self.latest();
        *self.latest_before_jump.lock() = latest;
        let mut began_at = self.began_at.lock();
        *began_at = Duration::from_secs(began_at.as_secs().saturating_add_signed(seconds));
    }
}

impl Clock for TokioClock {
    fn now(&self) -> Timestamp {
        (*self.began_at.lock() + self.began.elapsed()).into()
    }
}
