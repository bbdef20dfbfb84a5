//! The kernel's running totals. What a system doesn't offer reads as zero.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Instant;

const SECTOR_BYTES: f64 = 512.0;

pub(super) struct Counters {
    pub at: Instant,
    pub cores: usize,
    /// In ticks, over the cores that this process may use.
    pub cpu_busy: f64,
    pub cpu_all: f64,
    pub own_cpu_seconds: f64,
    pub disks: BTreeMap<String, Disk>,
    pub links: BTreeMap<String, Link>,
}

pub(super) struct Disk {
    pub bytes_read: f64,
    pub bytes_written: f64,
    pub writes: f64,
    pub busy_seconds: f64,
}

pub(super) struct Link {
    pub bytes_in: f64,
    pub bytes_out: f64,
    /// Bytes a second each way, if the driver says.
    pub speed: Option<f64>,
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

fn numbers<const N: usize>(fields: &str) -> [f64; N] {
    let mut fields = fields.split_whitespace();
    std::array::from_fn(|_| fields.next().and_then(|field| field.parse().ok()).unwrap_or(0.0))
}

impl Counters {
    pub fn read() -> Self {
        let (status, stat) = (read("/proc/self/status"), read("/proc/stat"));
        let allowed = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap_or("");
        let (mut cores, mut cpu_busy, mut cpu_all) = (0, 0.0, 0.0);
        for (core, fields) in stat.lines().filter_map(|line| line.strip_prefix("cpu")?.split_once(' ')) {
            if core.parse().is_ok_and(|core| lists(allowed, core)) {
                let [user, nice, system, idle, io_wait, interrupts, soft, stolen] = numbers(fields);
                let busy = user + nice + system + interrupts + soft + stolen;
                (cores, cpu_busy, cpu_all) = (cores + 1, cpu_busy + busy, cpu_all + busy + idle + io_wait);
            }
        }
        let own = read("/proc/self/stat");
        let [.., user, system] = numbers::<13>(own.rsplit(')').next().unwrap_or(""));
        let own_cpu_seconds = (user + system) / rustix::param::clock_ticks_per_second() as f64;
        Self { at: Instant::now(), cores, cpu_busy, cpu_all, own_cpu_seconds, disks: disks(), links: links() }
    }
}

/// Whether a list such as `0-3,8` holds `core`.
fn lists(list: &str, core: u32) -> bool {
    list.trim().split(',').any(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        first.parse().is_ok_and(|first| core >= first) && last.parse().is_ok_and(|last| core <= last)
    })
}

/// Only hardware: a partition, RAID set or loop device would count the same writes again.
fn disks() -> BTreeMap<String, Disk> {
    let disk = |entry: fs::DirEntry| {
        let is_hardware = entry.path().join("device").exists() && read(entry.path().join("hidden")) != "1\n";
        is_hardware.then(|| {
            let [_, _, sectors_read, _, writes, _, sectors_written, _, _, busy_millis] =
                numbers(&read(entry.path().join("stat")));
            let (bytes_read, bytes_written) = (sectors_read * SECTOR_BYTES, sectors_written * SECTOR_BYTES);
            let disk = Disk { bytes_read, bytes_written, writes, busy_seconds: busy_millis / 1000.0 };
            (entry.file_name().to_string_lossy().into_owned(), disk)
        })
    };
    fs::read_dir("/sys/block").into_iter().flatten().flatten().filter_map(disk).collect()
}

fn links() -> BTreeMap<String, Link> {
    let link = |line: &str| {
        let (name, fields) = line.trim().split_once(':')?;
        let [bytes_in, .., bytes_out] = numbers::<9>(fields);
        let [megabits] = numbers(&read(format!("/sys/class/net/{name}/speed")));
        let speed = (megabits > 0.0).then_some(megabits * 1e6 / 8.0);
        Some((name.to_owned(), Link { bytes_in, bytes_out, speed }))
    };
    read("/proc/net/dev").lines().filter_map(link).collect()
}

#[cfg(test)]
mod tests {
    use super::{Counters, lists};

    #[test]
    fn a_list_of_cores_holds_its_ranges() {
        let held: Vec<_> = (0..10).filter(|core| lists("\t0-2,8\n", *core)).collect();
        assert_eq!(held, [0, 1, 2, 8]);
    }

    #[test]
    fn this_machine_has_cores_and_a_loopback() {
        let counters = Counters::read();
        assert!(counters.cores > 0 && counters.cpu_busy > 0.0 && counters.cpu_all >= counters.cpu_busy);
        assert!(counters.links.contains_key("lo"));
    }
}
