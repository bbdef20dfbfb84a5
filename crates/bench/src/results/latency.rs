use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::json;

/// A distribution of latencies. Distributions add up exactly, which percentiles don't.
#[derive(Clone, Default, Deserialize)]
pub struct Latency {
    /// How many requests took up to each number of microseconds.
    histogram: BTreeMap<u64, u64>,
}

impl Latency {
    pub fn of(buckets: impl Iterator<Item = (u64, u64)>) -> Self {
        let mut latency = Self::default();
        latency.extend(buckets);
        latency
    }

    pub fn add(&mut self, other: &Self) {
        self.extend(other.histogram.iter().map(|(micros, count)| (*micros, *count)));
    }

    fn extend(&mut self, buckets: impl Iterator<Item = (u64, u64)>) {
        for (micros, count) in buckets {
            let known = self.histogram.entry(micros).or_default();
            *known = known.saturating_add(count);
        }
    }

    pub fn count(&self) -> u64 {
        self.histogram.values().fold(0, |sum, count| sum.saturating_add(*count))
    }

    /// In milliseconds; none without a single success.
    pub fn percentile(&self, percent: f64) -> Option<f64> {
        // The nudge keeps a rank such as 99.9% of 1,000 from being rounded up past 999.
        let rank = (self.count() as f64 * percent / 100.0 - 1e-6).ceil().max(1.0);
        let mut seen = 0.0;
        let (micros, _) = self.histogram.iter().find(|(_, count)| {
            seen += **count as f64;
            seen >= rank
        })?;
        Some(*micros as f64 / 1000.0)
    }

    pub fn max(&self) -> Option<f64> {
        self.histogram.last_key_value().map(|(micros, _)| *micros as f64 / 1000.0)
    }

    pub fn mean(&self) -> Option<f64> {
        let micros: f64 = self.histogram.iter().map(|(micros, count)| *micros as f64 * *count as f64).sum();
        (self.count() > 0).then(|| (micros / self.count() as f64).round() / 1000.0)
    }
}

impl Serialize for Latency {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        json!({
            "mean_ms": self.mean(),
            "p50_ms": self.percentile(50.0),
            "p90_ms": self.percentile(90.0),
            "p95_ms": self.percentile(95.0),
            "p99_ms": self.percentile(99.0),
            "p999_ms": self.percentile(99.9),
            "max_ms": self.max(),
            "histogram": self.histogram,
        })
        .serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use super::Latency;

    #[test]
    fn percentiles_of_a_sum_are_those_of_all_its_requests() {
        let mut latency = Latency::of((1..=900).map(|millis| (millis * 1000, 1)));
        latency.add(&Latency::of((901..=1000).map(|millis| (millis * 1000, 1))));
        let percentiles = [0.0, 50.0, 99.0, 99.9, 100.0].map(|percent| latency.percentile(percent).unwrap());
        assert_eq!(percentiles, [1.0, 500.0, 990.0, 999.0, 1000.0]);
        assert_eq!((latency.mean(), Latency::default().percentile(50.0)), (Some(500.5), None));
    }
}
