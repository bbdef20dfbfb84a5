//! The last minutes of traffic, so that the console's charts are full when it opens.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use apus_meter::Distribution;
use serde::Serialize;

const SAMPLES_MAX: usize = 300;

/// Since the process started. Each request is in one count: a read or a write that succeeded, a 4xx, or a 5xx.
#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    pub latency: Distribution,
    pub reads: u64,
    pub writes: u64,
    pub refusals: u64,
    pub failures: u64,
    pub received_bytes: u64,
    pub sent_bytes: u64,
}

/// Times are in seconds, and the rest is for each second. Doubles would only make the JSON longer.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Sample {
    time: u64,
    reads: f32,
    writes: f32,
    refusals: f32,
    failures: f32,
    received_bytes: f32,
    sent_bytes: f32,
    p50: Option<f32>,
    p99: Option<f32>,
}

#[derive(Default)]
pub(super) struct History {
    last: Option<(Instant, Totals)>,
    samples: VecDeque<Sample>,
}

impl History {
    pub fn add(&mut self, time: Duration, totals: Totals) {
        let Some((then, before)) = self.last.replace((Instant::now(), totals)) else { return };
        let rate = |count: u64| count as f32 / then.elapsed().as_secs_f32();
        let latency = totals.latency.since(&before.latency);
        let quantile = |share| latency.quantile(share).map(|latency| latency.as_secs_f32());
        if self.samples.len() == SAMPLES_MAX {
            self.samples.pop_front();
        }
        self.samples.push_back(Sample {
            time: time.as_secs(),
            reads: rate(totals.reads - before.reads),
            writes: rate(totals.writes - before.writes),
            refusals: rate(totals.refusals - before.refusals),
            failures: rate(totals.failures - before.failures),
            received_bytes: rate(totals.received_bytes - before.received_bytes),
            sent_bytes: rate(totals.sent_bytes - before.sent_bytes),
            p50: quantile(0.5),
            p99: quantile(0.99),
        });
    }

    pub fn samples(&self) -> Vec<Sample> {
        self.samples.iter().copied().collect()
    }
}
