//! The store's disks and volumes, which `blobs` keeps.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use apus_volume::{Disk, DiskId};

use crate::{PolicyStatus, Result, Status, Store};

impl Store {
    /// The disks that this process holds, for it to serve to the others.
    pub fn local_disks(&self) -> Vec<Arc<dyn Disk>> {
        let members = self.context().disks.all();
        members.iter().filter(|member| member.is_local()).map(|member| member.disk.clone()).collect()
    }

    /// This process's data folders that hold a disk. Ask before upkeep starts to watch them.
    pub fn occupied_folders(&self) -> Vec<PathBuf> {
        self.0.blobs.folders.with_disks()
    }

    /// The disk in one of this process's data folders.
    #[doc(hidden)]
    pub fn disk_in(&self, folder: &Path) -> Option<DiskId> {
        let (members, path) = (self.context().disks.all(), folder.display().to_string());
        members
            .iter()
            .find(|member| member.is_local() && member.row.path == path)
            .map(|member| member.disk.id())
    }

    /// Whether this process has a disk that it isn't avoiding. It asks none of them.
    pub fn has_working_disk(&self) -> bool {
        self.context().disks.all().iter().any(|member| !member.is_shunned())
    }

    /// How many of this process's own disks it isn't avoiding. It asks none of them.
    #[doc(hidden)]
    pub fn working_local_disks(&self) -> usize {
        self.context().disks.all().iter().filter(|member| member.is_local() && !member.is_shunned()).count()
    }

    /// Takes one more data folder into use until the store closes, and gives its disk. A blank one becomes a disk.
    #[doc(hidden)]
    pub async fn add_disk(&self, folder: &Path) -> Result<DiskId> {
        self.0.blobs.add_disk(folder).await
    }

    /// Whether the catalog has a disk in a folder of this name, on any node.
    #[doc(hidden)]
    pub async fn lists_folder(&self, folder: &Path) -> Result<bool> {
        Ok(crate::listed_disks(self.catalog()).await?.iter().any(|disk| Path::new(&disk.path) == folder))
    }

    /// Takes the brakes off the repair of the disks that are down now, which it gives.
    #[doc(hidden)]
    pub async fn release_repair(&self) -> Result<Vec<DiskId>> {
        self.0.blobs.upkeep.drain.release_brakes().await
    }

    /// Sets what each node may copy for repair, draining and rebalancing. Zero sets no limit.
    #[doc(hidden)]
    pub async fn limit_repair(&self, bytes_per_second: u64) -> Result<()> {
        self.0.blobs.upkeep.drain.limit_rate(bytes_per_second).await
    }

    /// From now on these disks get no new copies, and those that they hold are made again elsewhere.
    pub async fn drain(&self, disks: &[DiskId]) -> Result<()> {
        self.0.blobs.upkeep.drain.begin(disks).await?;
        self.0.blobs.folders.spread_log().await
    }

    /// Lets draining disks take copies again.
    pub async fn cancel_drain(&self, disks: &[DiskId]) -> Result<()> {
        self.0.blobs.upkeep.drain.cancel(disks).await
    }

    /// Ends commits into every volume that is open now, whoever writes it. Writers go on in new ones.
    pub async fn close_open_volumes(&self) -> Result<()> {
        self.0.blobs.volumes.close_all().await
    }

    /// Asks every disk for its space. In a small store it also reads every volume's row, and lists the files.
    pub async fn status(&self) -> Result<Status> {
        Ok(self.status_by_policy().await?.0)
    }

    /// The status, and each policy's share of it.
    #[doc(hidden)]
    pub async fn status_by_policy(&self) -> Result<(Status, Vec<PolicyStatus>)> {
        self.0.blobs.upkeep.status.count().await.map(|(status, policies, _)| (status, policies))
    }
}
