//! What one thread's users have done.

use std::collections::BTreeMap;
use std::time::Duration;

use hdrhistogram::Histogram;
use tokio::time::Instant;

use super::Outcome;
use super::schedule::{Schedule, Turn};
use crate::client::Client;
use crate::results::{Cause, Latency, Row, Second};

/// A value is kept to within 1%.
const SIGNIFICANT_DIGITS: u8 = 2;

pub(super) struct Recorder {
    pub warm_up: Vec<Tally>,
    pub measured: Vec<Tally>,
    pub timeline: Vec<Second>,
    pub causes: BTreeMap<String, Cause>,
    pub last_end: Option<Instant>,
}

#[derive(Clone)]
pub(super) struct Tally {
    /// All but the latencies.
    row: Row,
    first_byte: Histogram<u64>,
    last_byte: Histogram<u64>,
    slowest: Duration,
}

impl Recorder {
    pub fn new(rows: usize) -> Self {
        let empty = Histogram::new(SIGNIFICANT_DIGITS).expect("a precision that the histogram offers");
        let tally = Tally {
            row: Row::default(),
            first_byte: empty.clone(),
            last_byte: empty,
            slowest: Duration::ZERO,
        };
        let tallies = vec![tally; rows];
        let (timeline, causes) = Default::default();
        Self { warm_up: tallies.clone(), measured: tallies, timeline, causes, last_end: None }
    }

    pub fn record(&mut self, schedule: &Schedule, turn: &Turn, outcome: &Outcome, client: &Client) {
        let now = Instant::now();
        self.last_end = Some(now);
        // A timed stage is a window, in which requests count as they end. A counted one has a fixed set.
        let is_warm_up =
            if schedule.deadline.is_some() { now < schedule.warm_until } else { turn.is_warm_up };
        let tally = &mut (if is_warm_up { &mut self.warm_up } else { &mut self.measured })[outcome.row];
        let is_late = schedule.is_past_deadline(now);
        let index = (now - schedule.start).as_secs() as usize;
        if self.timeline.len() <= index {
            self.timeline.resize_with(index + 1, Second::default);
        }
        let second = &mut self.timeline[index];

        let bytes = match &outcome.result {
            Ok(bytes) => *bytes,
            Err(failure) => {
                tally.row.errors += 1;
                second.errors += 1;
                let first = || Cause {
                    count: 0,
                    example: client.response.excerpt(),
                    transaction_id: client.response.transaction_id().map(str::to_owned),
                };
                self.causes.entry(failure.to_string()).or_insert_with(first).count += 1;
                return;
            }
        };
        if is_late {
            tally.row.late += 1;
        } else {
            tally.row.count += 1;
            tally.row.bytes += bytes;
            second.count += 1;
            second.bytes += bytes;
        }
        let latency = now - turn.began;
        let first_byte = client.first_byte_at.unwrap_or(now) - turn.began;
        // These histograms grow to fit any value.
        let _ = tally.first_byte.record(first_byte.as_micros() as u64);
        let _ = tally.last_byte.record(latency.as_micros() as u64);
        if latency > tally.slowest {
            tally.slowest = latency;
            tally.row.worst_transaction_id = client.response.transaction_id().map(str::to_owned);
        }
    }
}

impl Tally {
    pub fn to_row(&self) -> Row {
        let latency = |histogram: &Histogram<u64>| {
            let slowest = self.slowest.as_micros() as u64;
            let buckets = histogram.iter_recorded();
            Latency::of(buckets.map(|it| (it.value_iterated_to().min(slowest), it.count_at_value())))
        };
        Row { first_byte: latency(&self.first_byte), last_byte: latency(&self.last_byte), ..self.row.clone() }
    }
}
