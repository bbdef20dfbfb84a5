//! A second opinion on the time of day, so that one wrong clock destroys nothing.
//!
//! The catalog holds a time, to which each process adds what its timers have counted since it read that row. A
//! clock within an hour of that count is believed, and moves the row on. One that isn't is believed once most
//! of three or more storage nodes agree with it, once an operator accepts it, or if it is ahead, after a day
//! in which no process agreed with the count. While there is object lock, a clock that is believed moves the row
//! only a little from the count, so that many small jumps come to no more than one.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use apus_blobs::rows::PutRow;
use apus_blobs::{Context, node_times};
use apus_catalog::{Level, Transaction};
use bytes::Bytes;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::rows::{self, keys};
use crate::{Result, Timestamp};

const GAP_MAX: Duration = Duration::from_hours(1);
const DOUBT_MAX: Duration = Duration::from_hours(24);
const WRITE_INTERVAL: Duration = Duration::from_mins(5);
const VOTERS_MIN: usize = 3;
/// Under object lock, the row leaves the count by at most one part in this many of the time that has passed.
const DRIFT_SHARE: u32 = 20;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct ClockRow {
    pub time: Timestamp,
    /// By the row's own time: since when no process whose clock agrees has written it.
    pub doubted_since: Option<Timestamp>,
}

apus_blobs::first_version_rows! {
    at TWO;
    ClockRow: "the clock's row",
}

/// Bounds on the present time. They are the same unless this process's clock is in doubt.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TrustedTime {
    /// Destroy only what was due by this.
    pub earliest: Timestamp,
    /// Count a period of protection from this.
    pub latest: Timestamp,
}

pub(crate) struct TrustedClock {
    context: Arc<Context>,
    /// `None` while the catalog has no row, as at level 1.
    reading: Mutex<Option<Reading>>,
    /// A clock that shows fewer ticks is behind. It spares requests the lock.
    floor_ticks: AtomicU64,
    /// The first step makes up for the time in which no process counted.
    is_starting: AtomicBool,
}

#[derive(Clone)]
struct Reading {
    row: ClockRow,
    stored: Bytes,
    first_seen: (Instant, Duration),
}

fn agree(one: Timestamp, other: Timestamp) -> bool {
    one.since_epoch().abs_diff(other.since_epoch()) < GAP_MAX
}

impl TrustedClock {
    pub fn new(context: Arc<Context>) -> Self {
        Self {
            context,
            reading: Mutex::default(),
            floor_ticks: AtomicU64::new(0),
            is_starting: AtomicBool::new(true),
        }
    }

    /// The clock's time, unless that is far behind: an object stamped with it would be old from the start.
    pub fn now(&self) -> Timestamp {
        let shown = self.context.now();
        if shown.ticks() > self.floor_ticks.load(Ordering::Relaxed) { shown } else { self.bounds().latest }
    }

    pub fn bounds(&self) -> TrustedTime {
        let shown = self.context.now();
        let counted = self.counted().filter(|&counted| !agree(counted, shown)).unwrap_or(shown);
        TrustedTime { earliest: shown.min(counted), latest: shown.max(counted) }
    }

    /// The bounds, by what the catalog says now.
    pub async fn fresh_bounds(&self) -> Result<TrustedTime> {
        self.refresh().await.map(|_| self.bounds())
    }

    /// Moves the row on, if that is due.
    pub async fn tend(&self) -> Result<()> {
        let (reading, shown) = (self.refresh().await?, self.context.now());
        let is_starting = self.is_starting.swap(false, Ordering::Relaxed);
        let believed = ClockRow { time: shown, doubted_since: None };
        let Some(reading @ Reading { row, .. }) = reading else {
            let has_level = self.context.catalog.level() >= Level::TWO;
            return if has_level { self.replace(None, believed).await } else { Ok(()) };
        };
        let (unchanged_for, counted) = (self.age_of(&reading), self.count_from(&reading));
        let next = if agree(shown, counted) {
            let is_due_by_count = unchanged_for >= WRITE_INTERVAL || row.doubted_since.is_some();
            let is_due = is_due_by_count || shown.since(row.time) >= WRITE_INTERVAL;
            let (count, drift) = (counted.since_epoch(), unchanged_for / DRIFT_SHARE);
            let near =
                shown.clamp(Timestamp::from(count.saturating_sub(drift)), Timestamp::from(count + drift));
            if is_due && near != shown && !is_starting && self.has_object_lock().await? {
                is_due_by_count.then_some(ClockRow { time: near, doubted_since: None })
            } else {
                is_due.then_some(believed)
            }
        } else if self.is_confirmed(shown, counted, row).await? {
            tracing::warn!(from = %counted, to = %shown, "the catalog's time follows the clock again");
            Some(believed)
        } else {
            // A process whose clock agrees would have written by then.
            let doubted = ClockRow { time: counted, doubted_since: row.doubted_since.or(Some(counted)) };
            (unchanged_for >= 2 * WRITE_INTERVAL).then_some(doubted)
        };
        let Some(next) = next else { return Ok(()) };
        self.replace(Some(reading.stored), next).await
    }

    /// Makes this process's time the catalog's.
    pub async fn accept(&self) -> Result<Timestamp> {
        let (time, mut transaction) = (self.context.now(), Transaction::freeing_space());
        transaction.put_row(keys::clock(), &ClockRow { time, doubted_since: None });
        self.context.commit(transaction).await?;
        self.refresh().await.map(|_| time)
    }

    /// Each clock that is in doubt, and how many seconds it is ahead. This process's own has no name.
    pub async fn doubted(&self) -> Result<Vec<(String, i64)>> {
        let Some(reading) = self.refresh().await? else { return Ok(Vec::new()) };
        let (mut clocks, counted) = (node_times(self.context.catalog()).await?, self.count_from(&reading));
        // An old time may only be that of a node which has stopped.
        clocks.retain(|_, shown| *shown > counted);
        clocks.insert(String::new(), self.context.now());
        let doubted = clocks.into_iter().filter(|&(_, shown)| !agree(shown, counted));
        Ok(doubted.map(|(name, shown)| (name, shown.seconds() as i64 - counted.seconds() as i64)).collect())
    }

    async fn is_confirmed(&self, shown: Timestamp, counted: Timestamp, row: ClockRow) -> Result<bool> {
        let clocks = node_times(self.context.catalog()).await?;
        // After a stop every clock is ahead of the count, the wrong ones too.
        let is_less_ahead = |&other: &Timestamp| counted < other && other < shown && !agree(other, shown);
        // So a store that was switched off for a while needs no operator. Nothing makes a right clock fall behind.
        // Retention is never ended on that word alone.
        if shown > counted
            && !clocks.values().any(is_less_ahead)
            && row.doubted_since.is_some_and(|since| counted.since(since) >= DOUBT_MAX)
            && !self.has_object_lock().await?
        {
            return Ok(true);
        }
        let votes = clocks.values().filter(|&&other| agree(other, shown) && !agree(other, counted)).count();
        Ok(clocks.len() >= VOTERS_MIN && 2 * votes > clocks.len())
    }

    async fn has_object_lock(&self) -> Result<bool> {
        rows::has_lock_container(self.context.catalog(), keys::lock_containers()).await
    }

    async fn refresh(&self) -> Result<Option<Reading>> {
        let found = rows::get_with_bytes(self.context.catalog(), keys::clock()).await?;
        let mut known = self.reading.lock();
        if known.as_ref().map(|known| &known.stored) != found.as_ref().map(|(_, stored)| stored) {
            let first_seen = (Instant::now(), self.context.clock.untimed());
            *known = found.map(|(row, stored)| Reading { row, stored, first_seen });
        }
        let counted = known.as_ref().map(|known| self.count_from(known)).unwrap_or_default();
        let floor = Timestamp::from(counted.since_epoch().saturating_sub(GAP_MAX));
        self.floor_ticks.store(floor.ticks(), Ordering::Relaxed);
        Ok(known.clone())
    }

    async fn replace(&self, stored: Option<Bytes>, row: ClockRow) -> Result<()> {
        if self.context.is_rolled_back() {
            return Ok(());
        }
        let mut transaction = Transaction::freeing_space();
        transaction.check(keys::clock(), stored);
        transaction.put_row(keys::clock(), &row);
        self.context.commit(transaction).await?;
        self.refresh().await.map(drop)
    }

    fn counted(&self) -> Option<Timestamp> {
        self.reading.lock().as_ref().map(|reading| self.count_from(reading))
    }

    fn count_from(&self, reading: &Reading) -> Timestamp {
        (reading.row.time.since_epoch() + self.age_of(reading)).into()
    }

    fn age_of(&self, Reading { first_seen: (instant, untimed), .. }: &Reading) -> Duration {
        instant.elapsed() + self.context.clock.untimed().saturating_sub(*untimed)
    }
}
