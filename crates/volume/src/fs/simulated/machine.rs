use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Process;
use super::tree::{SharedInode, Tree};

/// What is wrong with a disk for now. By default, nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Faults {
    /// Each job waits for up to this long.
    pub delay_max: Duration,
    /// No job runs until this is cleared.
    pub hung: bool,
    /// The share of all calls that fail, before or after they take effect.
    pub error_share: f64,
    /// The share of flushes that fail.
    pub flush_error_share: f64,
    /// The share of reads that bring a flipped bit, though the file has none.
    pub garbled_read_share: f64,
    /// A read that covers this offset of any file fails.
    pub bad_offset: Option<u64>,
    /// Room that something else has taken.
    pub ballast_bytes: u64,
    /// The folder shows the bare mount point. Files that are open still work.
    pub unmounted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Crash {
    /// The process dies, and what it wrote stays in memory, unflushed.
    Kill,
    /// Unflushed writes and names are lost, torn and reordered.
    PowerCut,
}

/// A handle on the machine. Clones share it. Its methods panic on a path that no disk holds.
#[derive(Clone)]
pub struct Machine(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub state: Mutex<State>,
    /// Told when faults change or the process dies.
    pub changed: Notify,
}

pub(super) struct State {
    pub random: Rng,
    pub devices: Vec<Device>,
    /// The number of the only process that may still act.
    pub run: u64,
    pub locks: BTreeSet<String>,
    pub descriptors_per_disk: usize,
    /// How many more calls succeed, and what happens then.
    pub doom: Option<(u32, Crash)>,
}

pub(super) struct Device {
    root: String,
    pub capacity_bytes: u64,
    pub faults: Faults,
    mounted: Tree,
    beneath: Tree,
}

pub(super) fn text(path: &Path) -> &str {
    path.to_str().expect("simulated paths are UTF-8")
}

impl Faults {
    pub(super) fn spoil_read(&self, offset: u64, length: usize) -> bool {
        self.bad_offset.is_some_and(|bad| (offset..offset + length as u64).contains(&bad))
    }
}

impl Machine {
    pub fn new(seed: u64) -> Self {
        let random = Rng::with_seed(seed);
        let (devices, locks) = Default::default();
        let state = State { random, devices, run: 0, locks, descriptors_per_disk: 1024, doom: None };
        Self(Arc::new(Shared { state: Mutex::new(state), changed: Notify::new() }))
    }

    /// Mounts a blank disk, and returns its folder.
    pub fn add_disk(&self, capacity_bytes: u64) -> PathBuf {
        let devices = &mut self.0.state.lock().devices;
        let root = format!("/disk-{}", devices.len());
        let (mounted, beneath) = (Tree::new(&root), Tree::new(&root));
        devices.push(Device {
            root: root.clone(),
            capacity_bytes,
            faults: Faults::default(),
            mounted,
            beneath,
        });
        root.into()
    }

    /// Holds for the disks that are opened from now on.
    pub fn limit_descriptors(&self, per_disk: usize) {
        self.0.state.lock().descriptors_per_disk = per_disk;
    }

    /// Starts a process, killing the one before it.
    pub fn start(&self) -> Arc<Process> {
        self.crash(Crash::Kill);
        Arc::new(Process { machine: self.clone(), run: self.0.state.lock().run })
    }

    pub fn crash(&self, crash: Crash) {
        self.0.state.lock().crash(crash);
        self.0.changed.notify_waiters();
    }

    /// Crashes in place of the call that follows the next `calls`.
    pub fn crash_after(&self, calls: u32, crash: Crash) {
        self.0.state.lock().doom = Some((calls, crash));
    }

    pub fn set_faults(&self, disk: &Path, faults: Faults) {
        self.with_device(disk, |device| device.faults = faults);
        self.0.changed.notify_waiters();
    }

    /// Puts a blank disk in this one's place.
    pub fn replace_disk(&self, disk: &Path) {
        self.with_device(disk, |device| device.mounted = Tree::new(&device.root));
    }

    /// Every file of a disk, mounted or not, with its size.
    pub fn files(&self, disk: &Path) -> Vec<(PathBuf, u64)> {
        self.with_device(disk, |device| {
            let files = device.mounted.files.iter();
            files.map(|(path, inode)| (path.into(), inode.lock().bytes.len() as u64)).collect()
        })
    }

    /// What the disk's files take, with those that are deleted but still open.
    pub fn used_bytes(&self, disk: &Path) -> u64 {
        self.with_device(disk, |device| device.mounted.used_bytes())
    }

    pub fn contents(&self, file: &Path) -> Option<Vec<u8>> {
        self.with_device(file, |device| Some(device.mounted.open(text(file)).ok()?.lock().bytes.clone()))
    }

    /// Says whether the file has such a bit.
    pub fn flip_bit(&self, file: &Path, bit: u64) -> bool {
        self.with_device(file, |device| {
            let Ok(inode) = device.mounted.open(text(file)) else { return false };
            inode.lock().bytes.get_mut((bit / 8) as usize).map(|byte| *byte ^= 1 << (bit % 8)).is_some()
        })
    }

    /// Says whether the file exists.
    pub fn truncate(&self, file: &Path, length: u64) -> bool {
        self.with_device(file, |device| {
            device.mounted.open(text(file)).map(|inode| inode.lock().truncate(length as usize)).is_ok()
        })
    }

    /// Removes a file behind the process's back, and says whether it existed.
    pub fn lose_file(&self, file: &Path) -> bool {
        self.with_device(file, |device| {
            let tree = &mut device.mounted;
            let folder = file.parent().map_or("", text);
            tree.rename(text(file), None).and_then(|()| tree.flush_folder(folder)).is_ok()
        })
    }

    fn with_device<T>(&self, path: &Path, act: impl FnOnce(&mut Device) -> T) -> T {
        let mut state = self.0.state.lock();
        let index = state.device_of(path).expect("the path lies on a simulated disk");
        act(&mut state.devices[index])
    }
}

impl State {
    pub fn device_of(&self, path: &Path) -> io::Result<usize> {
        let root = text(path).split('/').nth(1);
        let index = self.devices.iter().position(|device| Some(&device.root[1..]) == root);
        index.ok_or_else(|| ErrorKind::NotFound.into())
    }

    pub fn crash(&mut self, crash: Crash) {
        self.run += 1;
        self.doom = None;
        self.locks.clear();
        for tree in self.devices.iter_mut().flat_map(|device| [&mut device.mounted, &mut device.beneath]) {
            if crash == Crash::PowerCut {
                tree.lose_power(&mut self.random);
            }
            tree.close_files();
        }
    }
}

impl Device {
    pub fn tree(&mut self) -> &mut Tree {
        if self.faults.unmounted { &mut self.beneath } else { &mut self.mounted }
    }

    pub fn names(&self, inode: &SharedInode) -> bool {
        let mut named = self.mounted.files.values().chain(self.beneath.files.values());
        named.any(|other| Arc::ptr_eq(other, inode))
    }

    pub fn free_bytes(&mut self) -> u64 {
        let used_bytes = self.tree().used_bytes();
        self.capacity_bytes.saturating_sub(used_bytes).saturating_sub(self.faults.ballast_bytes)
    }
}
