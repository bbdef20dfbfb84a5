use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::counters::Counters;

/// One load machine during one run.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Machine {
    pub host: String,
    pub cores: usize,
    pub workers: usize,
    /// Only then do the disks, and the CPU that the load generator didn't use, say anything of the server.
    pub server_is_local: bool,
    /// Over the measured time.
    pub usage: Usage,
    pub disk_writes_per_request: f64,
    pub disk_bytes_per_request: f64,
    /// For each second, the warm-up's too.
    pub timeline: Vec<Usage>,
}

/// Averages over some time. A `busy` figure runs from 0 to 1.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Usage {
    pub seconds: f64,
    pub cpu_busy: f64,
    pub generator_cores: f64,
    /// Of the busiest disk. The other disk figures are sums.
    pub disk_busy: f64,
    pub disk_writes_per_second: f64,
    pub disk_bytes_written_per_second: f64,
    pub disk_bytes_read_per_second: f64,
    /// Of the busiest link that has a known speed.
    pub network_busy: f64,
    /// On the link, and in the direction, that carried most.
    pub network_bytes_per_second: f64,
}

impl Usage {
    /// The kernel counts CPU time in hundredths of a second, which says little of a short while.
    pub fn is_telling(&self) -> bool {
        self.seconds >= 0.5
    }

    fn between(before: &Counters, after: &Counters) -> Self {
        let seconds = (after.at - before.at).as_secs_f64().max(1e-6);
        let rate = |before: f64, after: f64| (after - before).max(0.0) / seconds;
        let mut usage = Self {
            seconds,
            cpu_busy: ((after.cpu_busy - before.cpu_busy) / (after.cpu_all - before.cpu_all).max(1.0))
                .max(0.0),
            generator_cores: rate(before.own_cpu_seconds, after.own_cpu_seconds),
            ..Self::default()
        };
        for (old, new) in after.disks.iter().filter_map(|(name, new)| Some((before.disks.get(name)?, new))) {
            usage.disk_busy = usage.disk_busy.max(rate(old.busy_seconds, new.busy_seconds)).min(1.0);
            usage.disk_writes_per_second += rate(old.writes, new.writes);
            usage.disk_bytes_written_per_second += rate(old.bytes_written, new.bytes_written);
            usage.disk_bytes_read_per_second += rate(old.bytes_read, new.bytes_read);
        }
        for (old, new) in after.links.iter().filter_map(|(name, new)| Some((before.links.get(name)?, new))) {
            let bytes = rate(old.bytes_in, new.bytes_in).max(rate(old.bytes_out, new.bytes_out));
            usage.network_bytes_per_second = usage.network_bytes_per_second.max(bytes);
            usage.network_busy =
                usage.network_busy.max(new.speed.map_or(0.0, |speed| bytes / speed)).min(1.0);
        }
        usage
    }

    fn mean(samples: &[Self]) -> Self {
        let seconds: f64 = samples.iter().map(|sample| sample.seconds).sum();
        let mean = |figure: fn(&Self) -> f64| {
            samples.iter().fold(0.0, |sum, sample| sum + figure(sample) * sample.seconds / seconds)
        };
        Self {
            seconds,
            cpu_busy: mean(|it| it.cpu_busy),
            generator_cores: mean(|it| it.generator_cores),
            disk_busy: mean(|it| it.disk_busy),
            disk_writes_per_second: mean(|it| it.disk_writes_per_second),
            disk_bytes_written_per_second: mean(|it| it.disk_bytes_written_per_second),
            disk_bytes_read_per_second: mean(|it| it.disk_bytes_read_per_second),
            network_busy: mean(|it| it.network_busy),
            network_bytes_per_second: mean(|it| it.network_bytes_per_second),
        }
    }
}

/// To be called once a second, and at the end.
pub struct Sampler {
    last: Counters,
    timeline: Vec<Usage>,
}

impl Sampler {
    pub fn start() -> Self {
        Self { last: Counters::read(), timeline: Vec::new() }
    }

    pub fn sample(&mut self) {
        let now = Counters::read();
        self.timeline.push(Usage::between(&self.last, &now));
        self.last = now;
    }

    /// `measured` are the seconds after the warm-up, in which `workers` threads made `requests`.
    pub fn finish(
        mut self,
        measured: Range<usize>,
        requests: u64,
        workers: usize,
        server_is_local: bool,
    ) -> Machine {
        self.timeline.truncate(measured.end);
        let usage = Usage::mean(self.timeline.get(measured.start..).unwrap_or_default());
        let each = |rate: f64| rate * usage.seconds / requests.max(1) as f64;
        Machine {
            host: std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().to_owned(),
            cores: self.last.cores,
            workers,
            server_is_local,
            disk_writes_per_request: each(usage.disk_writes_per_second),
            disk_bytes_per_request: each(usage.disk_bytes_written_per_second),
            usage,
            timeline: self.timeline,
        }
    }
}
