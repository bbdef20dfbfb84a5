//! How long a client has kept its connection waiting, and whether it has fallen behind.
//!
//! Waiting for a client uses up its credit, and each byte that it moves earns some. Time that the server
//! takes is not counted. A client without credit is *behind*, which matters only when somebody needs its place.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use crate::exchange::{Flow, Progress};

/// A client that keeps up this rate is never behind.
const BYTES_PER_SECOND_MIN: u64 = 8 * 1024;
/// The credit for a TLS handshake, for a request's head, and for closing.
pub(super) const HEAD_CREDIT: Duration = Duration::from_secs(1);
/// The credit with which a request begins.
const REQUEST_CREDIT: Duration = Duration::from_secs(2);
/// How much credit a client can save up. A slow reader needs more than a slow sender, since its system takes
/// data in bursts of about 128 KiB.
const SENDER_CREDIT_MAX: Duration = Duration::from_secs(6);
const READER_CREDIT_MAX: Duration = Duration::from_secs(10);
/// A client that has picked up again is soon forgiven.
const DEBT_MAX: Duration = Duration::from_secs(5);

/// The time since this was first called, which unlike an `Instant` fits in an atomic number.
pub(super) fn now() -> Duration {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed()
}

pub(super) struct Pace {
    seen: Progress,
    seen_at: Duration,
    /// When the credit runs out.
    due: Duration,
    /// When each direction last moved, or began to wait.
    input_since: Duration,
    output_since: Duration,
    /// The longest pause after which this request's client went on.
    longest_pause: Duration,
}

impl Pace {
    pub fn new(now: Duration) -> Self {
        Self::beginning(Progress { is_idle: true, ..Progress::default() }, now)
    }

    fn beginning(seen: Progress, now: Duration) -> Self {
        let due = now + if seen.is_idle { HEAD_CREDIT } else { REQUEST_CREDIT };
        Self { seen, seen_at: now, due, input_since: now, output_since: now, longest_pause: Duration::ZERO }
    }

    pub fn note(&mut self, seen: Progress, now: Duration) {
        let before = self.seen;
        if (seen.requests, seen.is_idle) != (before.requests, before.is_idle) {
            *self = Self::beginning(seen, now);
        } else if !before.waits_for_client() {
            self.due += now - self.seen_at;
        }
        (self.seen, self.seen_at) = (seen, now);
        // A head earns nothing, and must arrive within one time-out, or a trickle could go on for ever.
        if !seen.is_idle {
            self.input_since = self.earn(before.input, seen.input, self.input_since, SENDER_CREDIT_MAX);
            self.output_since = self.earn(before.output, seen.output, self.output_since, READER_CREDIT_MAX);
        }
    }

    /// Gives credit for what moved in one direction, and returns since when that has been waiting.
    fn earn(&mut self, before: Flow, after: Flow, since: Duration, credit_max: Duration) -> Duration {
        let (now, bytes) = (self.seen_at, after.bytes - before.bytes);
        if bytes == 0 {
            return if before.is_blocked { since } else { now };
        }
        if before.is_blocked {
            self.longest_pause = self.longest_pause.max(now - since);
        }
        let earned = Duration::from_micros(bytes.saturating_mul(1_000_000) / BYTES_PER_SECOND_MIN);
        let due = self.due.max(now.saturating_sub(DEBT_MAX)) + earned;
        // A client that moves in large bursts may save up for the pause between them.
        self.due = self.due.max(due.min(now + credit_max.max(2 * self.longest_pause)));
        now
    }

    /// When the client falls behind, if it is being waited for.
    pub fn due(&self) -> Option<Duration> {
        self.seen.waits_for_client().then_some(self.due)
    }

    /// Since when a head, or more of a body, has been awaited.
    pub fn input_wait(&self) -> Option<Duration> {
        (self.seen.is_idle || self.seen.input.is_blocked).then_some(self.input_since)
    }

    /// Since when the client has taken nothing of its answer.
    pub fn output_wait(&self) -> Option<Duration> {
        self.seen.output.is_blocked.then_some(self.output_since)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first second at which a client is behind that moves `bytes` after each of `pauses`, in seconds.
    fn falls_behind(is_reading: bool, bursts: impl IntoIterator<Item = (u64, u64)>) -> Option<u64> {
        let mut now = Duration::ZERO;
        let (mut pace, mut seen) = (Pace::new(now), Progress { requests: 1, ..Progress::default() });
        for (pause, bytes) in bursts {
            now += Duration::from_secs(pause);
            if let Some(due) = pace.due().filter(|due| *due < now) {
                return Some(due.as_secs());
            }
            let flow = if is_reading { &mut seen.output } else { &mut seen.input };
            *flow = Flow { bytes: flow.bytes + bytes, is_blocked: true };
            pace.note(seen, now);
        }
        None
    }

    #[test]
    fn a_client_is_behind_only_if_it_is_slow_on_average_or_stops() {
        let steady = |pause, bytes| [(0, bytes)].into_iter().chain([(pause, bytes); 100]);
        for is_reading in [false, true] {
            assert_eq!(falls_behind(is_reading, steady(1, 15_000)), None);
            assert_eq!(falls_behind(is_reading, steady(5, 75_000)), None);
            assert_eq!(falls_behind(is_reading, steady(1, 1)), Some(2));
            assert_eq!(falls_behind(is_reading, steady(1, 4096)), Some(4));
        }
        assert_eq!(falls_behind(false, [(0, 1 << 30), (60, 0)]), Some(6));
        assert_eq!(falls_behind(true, [(0, 1 << 30), (60, 0)]), Some(10));
        let widening = [(0, 146_000), (4, 95_000), (9, 157_000), (11, 250_000), (17, 250_000)];
        assert_eq!(falls_behind(true, widening), None);
    }

    #[test]
    fn the_time_that_the_server_takes_is_not_held_against_a_client() {
        let mut pace = Pace::new(Duration::ZERO);
        let mut seen = Progress { requests: 1, ..Progress::default() };
        pace.note(seen, Duration::ZERO);
        assert_eq!(pace.due(), None);
        seen.input.is_blocked = true;
        let later = Duration::from_hours(1);
        pace.note(seen, later);
        assert_eq!((pace.due(), pace.input_wait()), (Some(later + REQUEST_CREDIT), Some(later)));
    }
}
