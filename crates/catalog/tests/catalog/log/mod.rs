//! The embedded catalog's log, on simulated disks and on real ones.

pub mod real;
mod scenes;
mod seeds;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use apus_catalog::{Catalog, DataFolder, Embedded, Folders, Intent, Level, Limits, Result};
use apus_volume::fs::Fs;
use apus_volume::fs::simulated::{Faults, Machine, Process};
use apus_volume::{ClusterId, Disk, DiskId, Folder, Label};

const OWNER: ClusterId = ClusterId([7; 16]);
const DISK_BYTES: u64 = 8 << 20;
const LIMITS: Limits =
    Limits { patience: Duration::from_secs(2), log_bytes_min: 64 << 10, audit_bytes_per_second: 10 << 20 };

/// Makes the folder a disk, as a store does.
async fn label(fs: Arc<dyn Fs>, path: &Path) -> apus_volume::Result<()> {
    let fresh = Label { cluster: OWNER, disk: DiskId([1; 8]), epoch: 0 };
    Folder::claim(fs, path.into()).await?.into_disk(fresh).await?.raise_level(Level::TWO).await
}

async fn offer(catalog: &Embedded, data: &[PathBuf]) {
    let folders = data.iter().map(|path| DataFolder { path: path.clone(), is_leaving: false });
    catalog.use_folders(OWNER, folders.collect());
    catalog.await_copies().await;
}

/// Simulated disks, which outlast the catalogs that are opened on them.
struct Rig {
    machine: Machine,
    disks: Vec<PathBuf>,
    random: fastrand::Rng,
    process: Arc<Process>,
}

impl Rig {
    async fn new(seed: u64, disks: usize) -> (Self, Embedded) {
        let machine = Machine::new(seed);
        let disks = Vec::from_iter((0..disks).map(|_| machine.add_disk(DISK_BYTES)));
        let mut rig =
            Self { process: machine.start(), machine, disks, random: fastrand::Rng::with_seed(seed) };
        let catalog = rig.open(Intent::Create).await.unwrap();
        for disk in &rig.disks {
            label(rig.process.clone(), disk).await.unwrap();
        }
        offer(&catalog, &rig.disks).await;
        (rig, catalog)
    }

    /// Kills the process before it.
    async fn open(&mut self, intent: Intent) -> Result<Embedded> {
        self.process = self.machine.start();
        let folders = Folders { catalog: None, data: self.disks.clone() };
        Embedded::simulated(self.process.clone(), folders, LIMITS, intent, self.random.u64(..)).await
    }

    /// Starts with only these disks mounted.
    async fn start_on(&mut self, mounted: &[usize]) -> Result<Embedded> {
        self.machine.start();
        self.mount(mounted);
        let catalog = self.open(Intent::Existing).await?;
        offer(&catalog, &self.disks).await;
        Ok(catalog)
    }

    fn mount(&self, mounted: &[usize]) {
        for (number, disk) in self.disks.iter().enumerate() {
            self.machine
                .set_faults(disk, Faults { unmounted: !mounted.contains(&number), ..Faults::default() });
        }
    }

    fn files(&self, disk: usize, extension: &str) -> Vec<(PathBuf, u64)> {
        let mut files = self.machine.files(&self.disks[disk]);
        files.retain(|(path, _)| path.extension().is_some_and(|found| found == extension));
        files
    }
}

async fn becomes_whole(catalog: &Embedded) {
    for _ in 0..2000 {
        // Two rounds, so that the second has looked at the disks as they are now.
        catalog.await_copies().await;
        catalog.await_copies().await;
        if catalog.log_status().unwrap().is_whole() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    panic!("{:#?}", catalog.log_status());
}
