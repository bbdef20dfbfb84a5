use std::fmt;
use std::time::{Duration, SystemTime};

const TICKS_PER_SECOND: u64 = 100_000;

/// Unix time in Swift's steps of 10 µs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub u64);

impl Time {
    /// Reads `1700000000.12345`, with or without Swift's `_offset`.
    pub fn from_stamp(text: &str) -> Option<Self> {
        let seconds: f64 = text.split('_').next()?.parse().ok()?;
        (0.0..1e10).contains(&seconds).then(|| Self((seconds * TICKS_PER_SECOND as f64).round() as u64))
    }

    /// Reads a listing's `2023-11-14T22:13:20.123450`.
    pub fn from_listing(text: &str) -> Option<Self> {
        let time = humantime::parse_rfc3339_weak(text).ok()?;
        Some(time.duration_since(SystemTime::UNIX_EPOCH).ok()?.into())
    }

    pub fn from_http_date(text: &str) -> Option<Self> {
        Some(httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::UNIX_EPOCH).ok()?.into())
    }

    /// Whether `other` lies in the second that begins at this time.
    pub fn begins_second_of(self, other: Self) -> bool {
        self.0.is_multiple_of(TICKS_PER_SECOND) && (self.0..self.0 + TICKS_PER_SECOND).contains(&other.0)
    }

    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }

    pub fn previous(self) -> Self {
        Self(self.0.saturating_sub(1))
    }

    pub fn rounded_up(self) -> Self {
        Self(self.0.next_multiple_of(TICKS_PER_SECOND))
    }

    pub fn now() -> Self {
        SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().into()
    }
}

impl From<Duration> for Time {
    fn from(since_epoch: Duration) -> Self {
        Self(since_epoch.as_secs() * TICKS_PER_SECOND + u64::from(since_epoch.subsec_micros() / 10))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:010}.{:05}", self.0 / TICKS_PER_SECOND, self.0 % TICKS_PER_SECOND)
    }
}
