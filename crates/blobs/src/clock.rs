use std::fmt;
use std::str::FromStr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

const TICKS_PER_SECOND: u64 = 100_000;
const MICROS_PER_TICK: u64 = 10;
/// The last tick that fits Swift's ten digits of seconds.
const TICKS_MAX: u64 = 10_000_000_000 * TICKS_PER_SECOND - 1;

/// A Swift timestamp: Unix time in steps of 10 µs, written as `1700000000.12345`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Timestamp(#[serde(with = "postcard::fixint::le")] u64);

impl Timestamp {
    pub fn from_ticks(ticks: u64) -> Self {
        Self(ticks.min(TICKS_MAX))
    }

    pub fn from_seconds(seconds: u64) -> Self {
        Self::from_ticks(seconds.saturating_mul(TICKS_PER_SECOND))
    }

    pub fn ticks(self) -> u64 {
        self.0
    }

    pub fn seconds(self) -> u64 {
        self.0 / TICKS_PER_SECOND
    }

    /// As `Last-Modified` gives it.
    pub fn seconds_rounded_up(self) -> u64 {
        self.0.div_ceil(TICKS_PER_SECOND)
    }

    pub fn since_epoch(self) -> Duration {
        Duration::from_micros(self.0.min(TICKS_MAX) * MICROS_PER_TICK)
    }

    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        self.since_epoch().saturating_sub(earlier.since_epoch())
    }

    /// This time, or the first after `previous` if that is later.
    pub fn after(self, previous: Self) -> Self {
        self.max(Self(previous.0.saturating_add(1)))
    }
}

impl From<Duration> for Timestamp {
    fn from(since_epoch: Duration) -> Self {
        let micros = u64::try_from(since_epoch.as_micros()).unwrap_or(u64::MAX);
        Self::from_ticks(micros / MICROS_PER_TICK)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:010}.{:05}", self.seconds(), self.0 % TICKS_PER_SECOND)
    }
}

impl FromStr for Timestamp {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        // A double holds every tick up to the limit exactly.
        let ticks = text.parse::<f64>().map(|seconds| (seconds * TICKS_PER_SECOND as f64).round());
        match ticks {
            Ok(ticks) if (0.0..=TICKS_MAX as f64).contains(&ticks) => Ok(Self(ticks as u64)),
            _ => Err(Error::Invalid("a timestamp is a Unix time in seconds, such as 1700000000.12345")),
        }
    }
}

/// The time of day. It labels objects and shares out work, and nothing is destroyed on its word alone.
pub trait Clock: Send + Sync + 'static {
    fn now(&self) -> Timestamp;

    /// How much time has passed in all that the runtime's timers didn't count, as opposed to a clock's being set.
    #[doc(hidden)]
    fn untimed(&self) -> Duration {
        Duration::ZERO
    }
}

pub struct SystemClock;

impl Clock for SystemClock {
    #[expect(clippy::disallowed_methods, reason = "this is the one place that reads the time of day")]
    fn now(&self) -> Timestamp {
        SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().into()
    }
}

/// A clock that moves only when told to.
pub struct ManualClock {
    ticks: AtomicU64,
    advanced_ticks: AtomicU64,
}

impl ManualClock {
    pub fn new(now: Timestamp) -> Self {
        Self { ticks: AtomicU64::new(now.0), advanced_ticks: AtomicU64::new(0) }
    }

    pub fn set(&self, now: Timestamp) {
        self.ticks.store(now.0, Ordering::Relaxed);
    }

    pub fn advance(&self, by: Duration) {
        for ticks in [&self.advanced_ticks, &self.ticks] {
            ticks.fetch_add(Timestamp::from(by).0, Ordering::Relaxed);
        }
    }
}

impl Clock for ManualClock {
    fn now(&self) -> Timestamp {
        Timestamp(self.ticks.load(Ordering::Relaxed))
    }

    fn untimed(&self) -> Duration {
        Timestamp(self.advanced_ticks.load(Ordering::Relaxed)).since_epoch()
    }
}
