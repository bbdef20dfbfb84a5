use serde::{Deserialize, Serialize};

use super::Run;
use crate::figures::rounded;
use crate::machine::Machine;

const SATURATED: f64 = 0.85;
/// With a larger share of requests failing, how busy the hardware was says nothing of the throughput.
const MANY_ERRORS: f64 = 0.1;

/// What kept a run from going faster.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Limit {
    pub resource: Resource,
    pub explanation: String,
}

/// In order of how much it should trouble the reader.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Resource {
    #[default]
    Unknown,
    Rate,
    Elsewhere,
    Disk,
    Cpu,
    Network,
    LoadGenerator,
    Errors,
}

impl Resource {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unknown => "unknown",
            Self::Rate => "the set rate",
            Self::Elsewhere => "nothing local",
            Self::Disk => "the disk",
            Self::Cpu => "the CPU",
            Self::Network => "the network",
            Self::LoadGenerator => "the load generator",
            Self::Errors => "errors",
        }
    }
}

pub fn find_limit(run: &Run) -> Limit {
    let failed = run.total.errors as f64 / run.total.attempts().max(1) as f64;
    let (resource, explanation) = if failed > MANY_ERRORS {
        (Resource::Errors, format!("{:.1}% of the requests failed.", failed * 100.0))
    } else if run.total.count == 0 {
        (Resource::Unknown, "No request ended in time.".into())
    } else if run.target_rate.is_some() && run.missed_rate().is_none() {
        (Resource::Rate, "The server kept up with it.".into())
    } else if !run.machines.iter().all(|machine| machine.usage.is_telling()) {
        (Resource::Unknown, "The run was too short to tell.".into())
    } else {
        run.machines.iter().map(judge).max_by_key(|(resource, _)| *resource).unwrap_or_default()
    };
    Limit { resource, explanation }
}

fn judge(machine: &Machine) -> (Resource, String) {
    let Machine { host, cores, workers, server_is_local, usage, .. } = machine;
    let percent = |share: f64| format!("{:.0}%", share * 100.0);
    let thread_busy = (usage.generator_cores / (*workers).max(1) as f64).min(1.0);
    let cpu = percent(usage.cpu_busy);
    if thread_busy >= SATURATED || (usage.cpu_busy >= SATURATED && !server_is_local) {
        let has_room = usage.cpu_busy < SATURATED && workers < cores;
        let remedy = if has_room { "raise --workers" } else { "send load from other machines" };
        let state = format!("Its threads were {} busy, and the CPU of {host} {cpu}", percent(thread_busy));
        (Resource::LoadGenerator, format!("{state}. The server may be faster than this: {remedy}."))
    } else if usage.network_busy >= SATURATED {
        (Resource::Network, format!("A link of {host} ran at {} of its speed.", percent(usage.network_busy)))
    } else if !server_is_local {
        let advice = "The limit is the server, the path to it, or too few users.";
        (Resource::Elsewhere, format!("The load machine had room to spare. {advice}"))
    } else if usage.cpu_busy >= SATURATED {
        let own = percent(usage.generator_cores / (*cores).max(1) as f64);
        (Resource::Cpu, format!("It was {cpu} busy; the load generator took {own} of the machine."))
    } else if usage.disk_busy >= SATURATED {
        let [written, read] = [usage.disk_bytes_written_per_second, usage.disk_bytes_read_per_second]
            .map(|it| rounded(it / 1e6));
        let busy = percent(usage.disk_busy);
        (Resource::Disk, format!("It was {busy} busy, writing {written} MB/s and reading {read} MB/s."))
    } else {
        let advice = "more users may go faster, unless the server waits on a lock or a single thread";
        (
            Resource::Elsewhere,
            format!("The CPU was {cpu} busy and the disk {}: {advice}.", percent(usage.disk_busy)),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::{Resource, find_limit, judge};
    use crate::machine::{Machine, Usage};
    use crate::results::{Latency, Row, Run};

    #[test]
    fn failing_at_the_set_rate_is_not_keeping_up() {
        for (count, errors, expected) in [(100, 0, Resource::Rate), (10, 90, Resource::Errors)] {
            let total = Row { count, errors, ..Row::default() };
            let run = Run { target_rate: Some(100.0), seconds: 1.0, total, ..Run::default() };
            assert_eq!(find_limit(&run).resource, expected);
        }
    }

    #[test]
    fn a_backlog_is_not_keeping_up_but_a_steady_delay_is() {
        for (fastest_micros, keeps_up) in [(1000, false), (500_000, true)] {
            let last_byte = Latency::of([(fastest_micros, 1), (500_000, 99)].into_iter());
            let total = Row { count: 50, late: 50, last_byte, ..Row::default() };
            let run = Run { target_rate: Some(100.0), seconds: 1.0, total, ..Run::default() };
            assert_eq!(find_limit(&run).resource == Resource::Rate, keeps_up);
        }
    }

    #[test]
    fn the_saturated_resource_is_named() {
        for (server_is_local, [cpu_busy, generator_cores, disk_busy, network_busy], expected) in [
            (true, [0.6, 1.9, 0.9, 0.0], Resource::LoadGenerator),
            (false, [0.95, 1.0, 0.0, 0.0], Resource::LoadGenerator),
            (true, [0.95, 1.0, 0.9, 0.0], Resource::Cpu),
            (true, [0.4, 0.5, 0.9, 0.0], Resource::Disk),
            (false, [0.4, 0.5, 0.9, 0.0], Resource::Elsewhere),
            (false, [0.4, 0.5, 0.0, 0.94], Resource::Network),
            (true, [0.4, 0.5, 0.3, 0.0], Resource::Elsewhere),
        ] {
            let usage = Usage { cpu_busy, generator_cores, disk_busy, network_busy, ..Usage::default() };
            let machine = Machine { cores: 4, workers: 2, server_is_local, usage, ..Machine::default() };
            assert_eq!(judge(&machine).0, expected);
        }
    }
}
