use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Latency;
use crate::figures::{grouped, size};
use crate::machine::Machine;
use crate::results::Limit;

/// One measured stage against one endpoint.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Run {
    pub workload: String,
    pub stage: String,
    pub endpoint: String,
    pub sweep: Option<Point>,
    pub round: Option<u32>,
    /// Unix time, at the start of the warm-up.
    pub started: f64,
    pub users: usize,
    pub workers: usize,
    pub containers: Option<u64>,
    pub target_rate: Option<f64>,
    pub interrupted: bool,
    pub warm_up: WarmUp,
    /// The measured time, which follows the warm-up.
    pub seconds: f64,
    pub total: Row,
    pub rows: Vec<Row>,
    /// Errors by cause, the warm-up's among them.
    pub causes: BTreeMap<String, Cause>,
    pub notes: Vec<String>,
    pub limit: Limit,
    /// One for each load machine.
    pub machines: Vec<Machine>,
    /// From the start of the warm-up.
    pub timeline: Vec<Second>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct WarmUp {
    pub seconds: u64,
    pub count: u64,
    pub errors: u64,
}

/// One operation at one size. Failed requests are in `errors`, and in no other figure.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Row {
    pub operation: String,
    pub size: String,
    pub count: u64,
    pub errors: u64,
    /// Successes that ended after the time was up: part of the latencies, but not of the throughput.
    pub late: u64,
    pub bytes: u64,
    pub per_second: f64,
    pub bytes_per_second: f64,
    pub worst_transaction_id: Option<String>,
    pub first_byte: Latency,
    pub last_byte: Latency,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Second {
    pub count: u64,
    pub errors: u64,
    pub bytes: u64,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Cause {
    pub count: u64,
    /// The start of the first such answer's body.
    pub example: String,
    pub transaction_id: Option<String>,
}

/// A run's place in a sweep.
#[derive(Clone, Copy, Deserialize, Eq, Hash, PartialEq, Serialize)]
pub struct Point {
    pub parameter: Parameter,
    pub value: u64,
}

#[derive(Clone, Copy, Deserialize, Eq, Hash, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Parameter {
    Size,
    Users,
    Containers,
}

impl fmt::Display for Parameter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Size => "size",
            Self::Users => "users",
            Self::Containers => "containers",
        })
    }
}

impl Point {
    pub fn value_text(&self) -> String {
        if self.parameter == Parameter::Size { size(self.value) } else { grouped(self.value) }
    }
}

impl Cause {
    pub fn describe(&self, name: &str) -> String {
        let details = [self.transaction_id.as_deref(), Some(&self.example)];
        let details: Vec<_> = details.into_iter().flatten().filter(|text| !text.is_empty()).collect();
        if details.is_empty() { name.to_owned() } else { format!("{name} ({})", details.join(": ")) }
    }
}

impl Second {
    pub fn add(&mut self, other: &Self) {
        self.count = self.count.saturating_add(other.count);
        self.errors = self.errors.saturating_add(other.errors);
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

impl Row {
    pub fn sum<'a>(operation: &str, rows: impl IntoIterator<Item = &'a Row>, seconds: f64) -> Self {
        let mut sum = Self { operation: operation.into(), size: "all".into(), ..Self::default() };
        rows.into_iter().for_each(|row| sum.add(row));
        sum.derive(seconds);
        sum
    }

    pub fn attempts(&self) -> u64 {
        self.count.saturating_add(self.errors).saturating_add(self.late)
    }

    pub fn add(&mut self, other: &Self) {
        self.count = self.count.saturating_add(other.count);
        self.errors = self.errors.saturating_add(other.errors);
        self.late = self.late.saturating_add(other.late);
        self.bytes = self.bytes.saturating_add(other.bytes);
        if other.last_byte.max() > self.last_byte.max() {
            self.worst_transaction_id.clone_from(&other.worst_transaction_id);
        }
        self.first_byte.add(&other.first_byte);
        self.last_byte.add(&other.last_byte);
    }

    fn derive(&mut self, seconds: f64) {
        let rate = |amount: u64| if seconds > 0.0 { amount as f64 / seconds } else { 0.0 };
        (self.per_second, self.bytes_per_second) = (rate(self.count), rate(self.bytes));
    }
}

impl Run {
    /// Works out the rates and the total.
    pub fn derive(&mut self) {
        self.rows.iter_mut().for_each(|row| row.derive(self.seconds));
        self.total = Row::sum("all", &self.rows, self.seconds);
    }

    /// Adds the other's requests and remarks, but not its time.
    pub fn add_requests(&mut self, other: &Self) {
        for row in &other.rows {
            match self.rows.iter_mut().find(|own| own.operation == row.operation && own.size == row.size) {
                Some(own) => own.add(row),
                None => self.rows.push(row.clone()),
            }
        }
        self.warm_up.count = self.warm_up.count.saturating_add(other.warm_up.count);
        self.warm_up.errors = self.warm_up.errors.saturating_add(other.warm_up.errors);
        self.interrupted |= other.interrupted;
        self.add_causes(&other.causes);
        for note in &other.notes {
            if !self.notes.contains(note) {
                self.notes.push(note.clone());
            }
        }
    }

    pub fn add_causes(&mut self, causes: &BTreeMap<String, Cause>) {
        for (name, cause) in causes {
            let known =
                self.causes.entry(name.clone()).or_insert_with(|| Cause { count: 0, ..cause.clone() });
            known.count = known.count.saturating_add(cause.count);
        }
    }

    pub fn add_timeline(&mut self, timeline: &[Second], offset: usize) {
        self.timeline.resize_with(self.timeline.len().max(offset + timeline.len()), Second::default);
        self.timeline[offset..].iter_mut().zip(timeline).for_each(|(own, other)| own.add(other));
    }

    /// The set rate, if requests went out, or were answered, clearly slower than that.
    pub fn missed_rate(&self) -> Option<f64> {
        let Row { count, errors, last_byte, .. } = &self.total;
        // Even a server that keeps up leaves the last requests unanswered when the time ends.
        let answerable_seconds = self.seconds - last_byte.percentile(0.0).unwrap_or(0.0) / 1000.0;
        self.target_rate.filter(|rate| {
            let is_short = |done: u64, seconds: f64| (done as f64) < (rate * seconds * 0.97).floor();
            is_short(self.total.attempts(), self.seconds)
                || is_short(count.saturating_add(*errors), answerable_seconds)
        })
    }

    /// The warm-up and the measured time together.
    pub fn whole_seconds(&self) -> f64 {
        self.warm_up.seconds as f64 + self.seconds
    }

    /// A figure of the timeline as a rate, with the time at which each second ended. A last short second is
    /// scaled up, or left out if it is too short to mean anything.
    pub fn rates(&self, figure: fn(&Second) -> u64) -> Vec<(f64, f64)> {
        let rate = |(index, second): (usize, &Second)| {
            let length = (self.whole_seconds() - index as f64).min(1.0);
            let is_telling = length >= 0.5 || (index == 0 && length > 0.0);
            is_telling.then(|| (index as f64 + length, figure(second) as f64 / length))
        };
        self.timeline.iter().enumerate().filter_map(rate).collect()
    }
}
