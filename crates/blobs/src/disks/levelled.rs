use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use apus_catalog::{Catalog, Level};
use apus_volume::{Batch, CopyFile, CopyName, Disk, DiskId, DiskLevels, Purpose, Result, Space};
use async_trait::async_trait;
use futures_util::future::BoxFuture;

/// A disk whose label gets the catalog's level before anything is written to it.
///
/// The writer sees to this, because the disk may have been away when the level rose, and its own process may
/// not have heard yet. Any append can hold a new format, even to a copy that was made before.
pub(crate) struct LevelledDisk {
    disk: Arc<dyn Disk>,
    catalog: Arc<dyn Catalog>,
    /// The number of a level that the label is known to have reached.
    labelled: AtomicU8,
}

impl LevelledDisk {
    pub fn around(disk: Arc<dyn Disk>, catalog: &Arc<dyn Catalog>) -> Arc<dyn Disk> {
        Arc::new(Self { disk, catalog: catalog.clone(), labelled: AtomicU8::new(Level::ONE.number()) })
    }

    async fn follow_catalog(&self) -> Result<()> {
        let level = self.catalog.level();
        if self.labelled.load(Ordering::Relaxed) < level.number() {
            self.raise_level(level).await
        } else {
            Ok(())
        }
    }
}

// A method that is added to the trait with a default has to be passed on here too.
#[warn(clippy::missing_trait_methods)]
#[async_trait]
impl Disk for LevelledDisk {
    fn id(&self) -> DiskId {
        self.disk.id()
    }

    fn is_reachable(&self) -> bool {
        self.disk.is_reachable()
    }

    fn device(&self) -> Option<u64> {
        self.disk.device()
    }

    fn client_calls(&self) -> u64 {
        self.disk.client_calls()
    }

    async fn create(&self, name: CopyName) -> Result<()> {
        self.follow_catalog().await?;
        self.disk.create(name).await
    }

    async fn append(&self, name: CopyName, offset: u64, batch: Batch, purpose: Purpose) -> Result<()> {
        self.follow_catalog().await?;
        self.disk.append(name, offset, batch, purpose).await
    }

    // Spelt as `async_trait` expands it, so that a read is not boxed twice.
    fn read<'a: 'call, 'call>(
        &'a self,
        name: CopyName,
        offset: u64,
        length: usize,
    ) -> BoxFuture<'call, Result<Vec<u8>>> {
        self.disk.read(name, offset, length)
    }

    async fn read_stored(&self, name: CopyName, offset: u64, length: usize) -> Result<Vec<u8>> {
        self.disk.read_stored(name, offset, length).await
    }

    async fn seal(&self, name: CopyName) -> Result<()> {
        self.disk.seal(name).await
    }

    async fn delete(&self, name: CopyName) -> Result<()> {
        self.disk.delete(name).await
    }

    async fn list(&self) -> Result<Vec<CopyFile>> {
        self.disk.list().await
    }

    async fn space(&self) -> Result<Space> {
        self.disk.space().await
    }

    /// Stamps recur, so a disk that nobody writes to follows too.
    async fn stamp(&self, epoch: u64) -> Result<()> {
        self.follow_catalog().await?;
        self.disk.stamp(epoch).await
    }

    async fn levels(&self) -> Result<DiskLevels> {
        self.disk.levels().await
    }

    async fn raise_level(&self, level: Level) -> Result<()> {
        self.disk.raise_level(level).await?;
        self.labelled.fetch_max(level.number(), Ordering::Relaxed);
        Ok(())
    }
}
