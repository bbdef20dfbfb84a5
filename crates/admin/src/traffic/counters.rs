use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use apus_gateway::{Request, Response};
use apus_meter::{Counter, Distribution, Histogram, Sharded};
use http::{HeaderName, Method, StatusCode};
use parking_lot::Mutex;

use super::history::{History, Sample, Totals};

/// Labels come from fixed lists, so no client can add a series.
const METHODS: [&str; 7] = ["GET", "HEAD", "PUT", "POST", "DELETE", "COPY", "other"];
const CLASSES: [&str; 4] = ["2xx", "3xx", "4xx", "5xx"];
const S3_REQUEST_ID: HeaderName = HeaderName::from_static("x-amz-request-id");

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Protocol {
    Swift,
    S3,
    Admin,
}

impl Protocol {
    const ALL: [Self; 3] = [Self::Swift, Self::S3, Self::Admin];

    pub fn of(response: &Response) -> Self {
        if response.headers().contains_key(S3_REQUEST_ID) { Self::S3 } else { Self::Swift }
    }

    pub(super) fn likely_for(request: &Request) -> Self {
        match request.uri().path() {
            path if path.starts_with("/v1/") || path.starts_with("/auth/") => Self::Swift,
            path if path.starts_with(crate::ROOT) => Self::Admin,
            _ => Self::S3,
        }
    }

    pub fn name(self) -> &'static str {
        ["swift", "s3", "admin"][self as usize]
    }
}

#[derive(Default)]
pub(crate) struct Traffic {
    kinds: [[Kind; METHODS.len()]; Protocol::ALL.len()],
    pub received_bytes: Counter,
    pub sent_bytes: Counter,
    history: Mutex<History>,
}

#[derive(Default)]
struct Kind {
    answers: Sharded<[AtomicU64; CLASSES.len()]>,
    latency: Histogram,
}

/// The requests of one protocol and method so far.
pub(crate) struct Series {
    pub protocol: Protocol,
    pub method: &'static str,
    pub answers: [(&'static str, u64); CLASSES.len()],
    pub latency: Distribution,
}

impl Traffic {
    pub(super) fn count(&self, protocol: Protocol, method: &Method, status: StatusCode, latency: Duration) {
        let method = METHODS.iter().position(|known| method == known).unwrap_or(METHODS.len() - 1);
        let kind = &self.kinds[protocol as usize][method];
        kind.answers.local()[usize::from(status.as_u16() / 100).clamp(2, 5) - 2].fetch_add(1, Relaxed);
        kind.latency.record(latency);
    }

    pub fn series(&self) -> impl Iterator<Item = Series> {
        Protocol::ALL.into_iter().zip(&self.kinds).flat_map(|(protocol, kinds)| {
            METHODS.into_iter().zip(kinds).map(move |(method, kind)| Series {
                protocol,
                method,
                answers: std::array::from_fn(|class| {
                    (CLASSES[class], kind.answers.all().map(|shard| shard[class].load(Relaxed)).sum())
                }),
                latency: kind.latency.distribution(),
            })
        })
    }

    /// Adds a point to the history. The console's own polling stays out of it.
    pub fn sample(&self, time: Duration) {
        let (received_bytes, sent_bytes) = (self.received_bytes.total(), self.sent_bytes.total());
        let mut totals = Totals { received_bytes, sent_bytes, ..Totals::default() };
        for series in self.series().filter(|series| series.protocol != Protocol::Admin) {
            let [served, redirected, refused, failed] = series.answers.map(|(_, count)| count);
            let is_write = matches!(series.method, "PUT" | "POST" | "DELETE" | "COPY");
            *(if is_write { &mut totals.writes } else { &mut totals.reads }) += served + redirected;
            totals.refusals += refused;
            totals.failures += failed;
            totals.latency = [totals.latency, series.latency].into_iter().sum();
        }
        self.history.lock().add(time, totals);
    }

    pub fn history(&self) -> Vec<Sample> {
        self.history.lock().samples()
    }
}
