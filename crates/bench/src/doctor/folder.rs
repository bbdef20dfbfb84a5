//! The storage under a data or catalog folder.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::device::{Device, Mount};
use super::speed::{PAGE_BYTES, Probe, Speed};
use super::{Finding, Topic, setting};
use crate::figures::{rounded, size};

const SLOW_FLUSH_MILLISECONDS: f64 = 5.0;
const NEARLY_FULL: f64 = 0.9;

#[derive(Clone, Copy)]
pub struct Role {
    pub data: bool,
    pub catalog: bool,
}

/// Writes and reads up to `probe_bytes` in a file that has no name. With zero it writes nothing. A folder that
/// doesn't exist yet is judged by the nearest one above it that does.
pub fn examine_folder(folder: &Path, role: Role, probe_bytes: u64) -> Result<Topic> {
    let absolute = std::path::absolute(folder).with_context(|| format!("can't find {}", folder.display()))?;
    let existing = absolute.ancestors().find(|path| path.exists()).unwrap_or(&absolute);
    ensure!(existing.is_dir(), "{} isn't a folder", existing.display());
    let purpose = match (role.data, role.catalog) {
        (true, true) => "Data and catalog",
        (true, false) => "Data",
        (false, _) => "Catalog",
    };
    let mut name = format!("{purpose} in {}", absolute.display());
    if existing != absolute {
        name += &format!(", which doesn't exist yet; examining {}", existing.display());
    }

    let path = existing.canonicalize()?;
    let mount = Mount::holding(&setting("/proc/self/mountinfo").unwrap_or_default(), &path);
    let device = Device::holding(&path, mount.as_ref());
    let space = rustix::fs::statvfs(&path).with_context(|| format!("can't examine {}", path.display()))?;
    let [free, capacity] =
        [space.f_bavail, space.f_blocks].map(|blocks| blocks.saturating_mul(space.f_frsize));
    let gigabytes = |bytes: u64| rounded(bytes as f64 / 1e9);
    let mut findings = vec![
        file_system(mount.as_ref()),
        Finding::ok("space", format!("{} GB free of {} GB", gigabytes(free), gigabytes(capacity))).warn_if(
            (free as f64) < capacity as f64 * (1.0 - NEARLY_FULL),
            "A nearly full file system fragments, and leaves compaction little room. Free some, or add a disk.",
        ),
        block_size(space.f_frsize, device.as_ref()),
        medium(device.as_ref(), role),
    ];

    let mut speed = None;
    match Probe::open(&path) {
        Ok(probe) => {
            findings.push(Finding::ok("direct I/O", if probe.is_direct { "supported" } else { "not supported" }).warn_if(
                !probe.is_direct,
                "Writes will pass through the page cache, which costs CPU and evicts reads. Use XFS or ext4.",
            ));
            // A tenth of the free space, so that a running node never finds its disk full.
            match probe.measure(probe_bytes.min(free / 10)) {
                Ok(Some(measured)) => findings.extend(speeds(speed.insert(measured), probe.is_direct)),
                Ok(None) => {}
                Err(error) => findings.push(
                    Finding::ok("speed", error.to_string())
                        .warn_if(true, "Look for the disk's errors in dmesg."),
                ),
            }
        }
        Err(error) => findings.push(
            Finding::ok("writing", error.to_string())
                .warn_if(true, "Run this as the user that runs Apus, who must be able to write here."),
        ),
    }
    Ok(Topic { name, findings, speed })
}

fn file_system(mount: Option<&Mount>) -> Finding {
    const CHECK: &str = "file system";
    let Some(Mount { point, kind, source, options }) = mount else {
        return Finding::unknown(CHECK, "not listed in /proc/self/mountinfo");
    };
    let finding = Finding::ok(CHECK, format!("{kind} on {source}, mounted at {point}"));
    let skips_flushes = |option: &&String| ["nobarrier", "barrier=0", "volatile"].contains(&option.as_str());
    if let Some(option) = options.iter().find(skips_flushes) {
        return finding
            .warn_if(true, format!("With {option}, a power cut loses flushed writes. Mount without it."));
    }
    let fault = match kind.as_str() {
        "xfs" | "ext4" => return finding,
        "tmpfs" | "ramfs" => "This is memory: nothing survives a restart",
        "overlay" => "This is a container's own layer, which goes with it",
        "btrfs" | "zfs" | "bcachefs" => {
            "Copy-on-write makes each flush dearer, and Apus has checksums of its own"
        }
        "nfs" | "nfs4" | "cifs" | "smb3" | "ceph" | "9p" | "virtiofs" => {
            "Each flush waits for another system"
        }
        _ => "Its flushes may be slow or unsafe",
    };
    finding.warn_if(true, format!("{fault}.\nUse XFS or ext4 on a local disk."))
}

fn block_size(block_bytes: u64, device: Option<&Device>) -> Finding {
    let sector_bytes = device.map(|device| device.sector_bytes);
    let sectors = sector_bytes.map(|bytes| format!(", on sectors of {}", size(bytes))).unwrap_or_default();
    Finding::ok("block size", format!("{}{sectors}", size(block_bytes)))
        .warn_if(
            block_bytes != PAGE_BYTES as u64,
            "Apus writes in pages of 4 KiB: a smaller block costs metadata, and a larger one is rewritten.\n\
             mkfs.xfs -b size=4096, or mkfs.ext4 -b 4096, which erase the disk",
        )
        .warn_if(
            sector_bytes.is_some_and(|bytes| bytes > PAGE_BYTES as u64),
            "Apus writes in pages of 4 KiB, so the disk must rewrite whole sectors. Prefer one with 4 KiB sectors.",
        )
}

fn medium(device: Option<&Device>, role: Role) -> Finding {
    let check = if role.catalog { "catalog's disk" } else { "disk" };
    match device {
        None => Finding::unknown(check, "no block device is visible under this folder"),
        Some(Device { name, rotates: false, .. }) => Finding::ok(check, format!("{name} doesn't rotate")),
        Some(Device { name, is_virtual: true, .. }) => {
            Finding::unknown(check, format!("{name} is virtual, and may not be rotating as it says"))
        }
        Some(Device { name, .. }) => Finding::ok(check, format!("{name} rotates")).warn_if(
            role.catalog,
            "Each lookup that misses the cache is a seek, and commits compete with uploads.\n\
             Put the catalog on an SSD, with --catalog.",
        ),
    }
}

fn speeds(speed: &Speed, is_direct: bool) -> [Finding; 3] {
    let megabytes = |rate: f64| format!("{} MB/s", rounded(rate / 1e6));
    let (median, tail) = (rounded(speed.flush_p50_ms), rounded(speed.flush_p99_ms));
    [
        Finding::ok("sequential write", megabytes(speed.write_bytes_per_second)),
        if is_direct {
            Finding::ok("sequential read", megabytes(speed.read_bytes_per_second))
        } else {
            Finding::unknown("sequential read", "without direct I/O, only the page cache would be measured")
        },
        Finding::ok("flush latency", format!("{median} ms at the median, {tail} ms at the 99th percentile"))
            .warn_if(
                speed.flush_p50_ms > SLOW_FLUSH_MILLISECONDS,
                "A PUT waits for two flushes, which concurrent uploads share. For lower latency, use an SSD\n\
             with power-loss protection, or a controller with a battery.",
            ),
    ]
}

#[cfg(test)]
mod tests {
    use super::{Device, Mount, Role, block_size, file_system, medium};
    use crate::doctor::Verdict::{Ok, Unknown, Warning};

    #[test]
    fn only_a_catalog_on_a_real_rotating_disk_is_a_fault() {
        let verdict = |rotates, is_virtual, catalog| {
            let device = Device { name: "sda".into(), sector_bytes: 512, rotates, is_virtual };
            medium(Some(&device), Role { data: true, catalog }).verdict
        };
        assert_eq!([verdict(true, false, true), verdict(true, false, false)], [Warning, Ok]);
        assert_eq!([verdict(false, false, true), verdict(true, true, true)], [Ok, Unknown]);
    }

    #[test]
    fn a_slow_or_unsafe_file_system_is_a_fault() {
        let verdict = |shared| {
            file_system(Mount::holding(&format!("1 0 8:1 / / rw - {shared}"), "/".as_ref()).as_ref()).verdict
        };
        assert_eq!(
            ["xfs /dev/a rw", "ext4 /dev/a rw,nobarrier", "tmpfs x rw"].map(verdict),
            [Ok, Warning, Warning]
        );
        assert_eq!([1024, 4096].map(|bytes| block_size(bytes, None).verdict), [Warning, Ok]);
    }
}
