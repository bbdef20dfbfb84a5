use std::iter::Sum;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::Sharded;

/// The inclusive upper bounds of every bucket but the last, which has none.
pub const BOUNDS_MICROSECONDS: [u64; 19] = [
    10, 25, 50, 100, 250, 500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000,
    1_000_000, 2_500_000, 5_000_000, 10_000_000,
];
const BUCKETS: usize = BOUNDS_MICROSECONDS.len() + 1;

/// How long something takes.
#[derive(Default)]
pub struct Histogram(Sharded<Cells>);

#[derive(Default)]
struct Cells {
    counts: [AtomicU64; BUCKETS],
    microseconds: AtomicU64,
}

/// A histogram's contents at one moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Distribution {
    pub counts: [u64; BUCKETS],
    pub total: Duration,
}

impl Histogram {
    pub fn record(&self, duration: Duration) {
        let microseconds = duration.as_micros() as u64;
        let cells = self.0.local();
        cells.counts[BOUNDS_MICROSECONDS.partition_point(|&bound| bound < microseconds)]
            .fetch_add(1, Relaxed);
        cells.microseconds.fetch_add(microseconds, Relaxed);
    }

    pub fn distribution(&self) -> Distribution {
        let read = |cells: &Cells| Distribution {
            counts: cells.counts.each_ref().map(|count| count.load(Relaxed)),
            total: Duration::from_micros(cells.microseconds.load(Relaxed)),
        };
        self.0.all().map(read).sum()
    }
}

impl Distribution {
    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// What was recorded after `earlier`.
    pub fn since(&self, earlier: &Self) -> Self {
        Self {
            counts: std::array::from_fn(|bucket| self.counts[bucket].saturating_sub(earlier.counts[bucket])),
            total: self.total.saturating_sub(earlier.total),
        }
    }

    /// Interpolated within its bucket, as Prometheus does.
    pub fn quantile(&self, share: f64) -> Option<Duration> {
        let mut rank = share * self.count() as f64;
        let mut lower = 0;
        for (bucket, &count) in self.counts.iter().enumerate() {
            let upper = BOUNDS_MICROSECONDS.get(bucket).copied().unwrap_or(lower);
            if count > 0 && rank <= count as f64 {
                return Some(Duration::from_micros(
                    lower + ((upper - lower) as f64 * rank / count as f64) as u64,
                ));
            }
            rank -= count as f64;
            lower = upper;
        }
        None
    }
}

impl Sum for Distribution {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            counts: std::array::from_fn(|bucket| sum.counts[bucket] + part.counts[bucket]),
            total: sum.total + part.total,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::Histogram;

    #[test]
    fn quantiles_cover_every_thread_and_only_what_came_since() {
        let histogram = Histogram::default();
        assert_eq!(histogram.distribution().quantile(0.5), None);
        histogram.record(Duration::from_hours(1));
        let before = histogram.distribution();
        assert_eq!(before.quantile(0.5), Some(Duration::from_secs(10)));

        std::thread::scope(|scope| {
            for _ in 0..10 {
                scope.spawn(|| histogram.record(Duration::from_millis(1)));
            }
        });
        let recent = histogram.distribution().since(&before);
        assert_eq!((recent.count(), recent.total), (10, Duration::from_millis(10)));
        assert_eq!(recent.quantile(0.5), Some(Duration::from_micros(750)));
    }
}
