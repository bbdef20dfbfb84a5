//! How much larger this machine is than the one that the store's own defaults suit.

use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;

const CORES_PER_SHARE: u64 = 4;
const MEMORY_BYTES_PER_SHARE: u64 = 4 << 30;
const SHARES_MAX: u64 = 8;

pub fn shares() -> u64 {
    let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get) as u64;
    shares_of(cores, memory_bytes(Path::new("/")).unwrap_or(0))
}

fn shares_of(cores: u64, memory_bytes: u64) -> u64 {
    (cores / CORES_PER_SHARE).min(memory_bytes / MEMORY_BYTES_PER_SHARE).clamp(1, SHARES_MAX)
}

/// The machine's memory, or the lowest limit of a control group that this process is in.
fn memory_bytes(root: &Path) -> Option<u64> {
    let read = |path: &Path| fs::read_to_string(root.join(path)).ok();
    let (memory, groups) = (read("proc/meminfo".as_ref())?, read("proc/self/cgroup".as_ref())?);
    let kibibytes: u64 = memory.strip_prefix("MemTotal:")?.split_whitespace().next()?.parse().ok()?;
    let limits = groups.lines().filter_map(|line| line.split_once(":/")).flat_map(|(_, group)| {
        Path::new(group).ancestors().flat_map(|group| {
            [("", "memory.max"), ("memory", "memory.limit_in_bytes")]
                .map(|(tree, file)| Path::new("sys/fs/cgroup").join(tree).join(group).join(file))
        })
    });
    limits.filter_map(|file| read(&file)?.trim().parse().ok()).chain([kibibytes << 10]).min()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::{memory_bytes, shares_of};

    #[test]
    fn budgets_grow_only_with_both_cores_and_memory_that_the_process_may_use() {
        let root = tempfile::tempdir().unwrap();
        let write = |path: &str, text: &str| {
            fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
            fs::write(root.path().join(path), text).unwrap();
        };
        write("proc/meminfo", "MemTotal:       268435456 kB\nMemFree:  1 kB\n");
        write("proc/self/cgroup", "0::/system.slice/apus.service\n");
        write("sys/fs/cgroup/system.slice/apus.service/memory.max", "max\n");
        let shares = |cores| shares_of(cores, memory_bytes(root.path()).unwrap());
        assert_eq!([2, 16, 64].map(shares), [1, 4, 8]);
        write("sys/fs/cgroup/system.slice/memory.max", "8589934592\n");
        assert_eq!(shares(64), 2);
        write("sys/fs/cgroup/memory/memory.limit_in_bytes", "536870912\n");
        assert_eq!(shares(64), 1);
    }
}
