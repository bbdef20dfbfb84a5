//! The mount and the block device that hold a folder.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::setting;

#[derive(Debug, PartialEq)]
pub struct Mount {
    pub point: String,
    pub kind: String,
    pub source: String,
    pub options: Vec<String>,
}

pub struct Device {
    pub name: String,
    pub sector_bytes: u64,
    pub rotates: bool,
    /// Such a disk says that it rotates whatever lies under it.
    pub is_virtual: bool,
}

impl Mount {
    /// `table` is the text of `mountinfo`, and `path` is canonical.
    pub fn holding(table: &str, path: &Path) -> Option<Self> {
        let mount = |line: &str| {
            let (own, shared) = line.split_once(" - ")?;
            let (own, shared): (Vec<_>, Vec<_>) = (own.split(' ').collect(), shared.split(' ').collect());
            let options =
                own.get(5)?.split(',').chain(shared.get(2)?.split(',')).map(str::to_owned).collect();
            let (point, kind, source) = (own[4].replace("\\040", " "), shared[0].into(), shared[1].into());
            Some(Self { point, kind, source, options })
        };
        // Of two mounts on one point the later hides the earlier, and `max_by_key` takes the last.
        table
            .lines()
            .filter_map(mount)
            .filter(|it| path.starts_with(&it.point))
            .max_by_key(|it| it.point.len())
    }
}

impl Device {
    pub fn holding(path: &Path, mount: Option<&Mount>) -> Option<Self> {
        // Btrfs gives its files a device number that no disk has, but names the disk as the mount's source.
        let source = mount.and_then(|mount| std::fs::metadata(&mount.source).ok()).map(|it| it.rdev());
        let folder = [std::fs::metadata(path).ok().map(|it| it.dev()), source].into_iter().flatten();
        let folder = folder.filter_map(folder_of).next()?;
        let disk = if folder.join("partition").exists() { folder.parent()? } else { &folder };
        let name = disk.file_name()?.to_string_lossy().into_owned();
        let model =
            ["device/vendor", "device/model"].map(|file| setting(disk.join(file)).unwrap_or_default());
        let is_emulated =
            ["QEMU", "VMware", "Virtual", "Google"].iter().any(|maker| model.concat().contains(maker));
        Some(Self {
            sector_bytes: setting(disk.join("queue/physical_block_size"))?.parse().ok()?,
            rotates: setting(disk.join("queue/rotational"))? == "1",
            is_virtual: is_emulated || ["vd", "xvd", "loop"].iter().any(|prefix| name.starts_with(prefix)),
            name,
        })
    }
}

fn folder_of(device: u64) -> Option<PathBuf> {
    let (major, minor) = (rustix::fs::major(device), rustix::fs::minor(device));
    std::fs::canonicalize(format!("/sys/dev/block/{major}:{minor}")).ok()
}

#[cfg(test)]
mod tests {
    use super::Mount;

    #[test]
    fn the_innermost_and_latest_mount_holds_a_folder() {
        let table = "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n\
                     2 1 8:2 / /srv/a\\040b rw shared:1 - nfs host:/x rw\n\
                     3 2 8:3 / /srv/a\\040b rw,noatime shared:2 - xfs /dev/sdb rw,nobarrier\n";
        let kind = |path: &str| Mount::holding(table, path.as_ref()).unwrap().kind;
        assert_eq!([kind("/srv/a b/data"), kind("/srv/a bc")], ["xfs", "ext4"]);
    }
}
