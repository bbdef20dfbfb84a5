use std::sync::Arc;
use std::time::Duration;

use crate::data_folders::DataFolders;
use crate::rows::{ClusterRow, Policy};
use crate::{
    Context, Downloads, Environment, Owners, PointerRows, Result, Settings, Upkeep, Uploads, Volumes,
};

/// The parts of the layer of bytes, wired together.
pub struct Blobs {
    pub context: Arc<Context>,
    pub volumes: Arc<Volumes>,
    pub uploads: Arc<Uploads>,
    pub downloads: Arc<Downloads>,
    pub folders: Arc<DataFolders>,
    pub owners: Arc<dyn Owners>,
    pub upkeep: Upkeep,
}

impl Blobs {
    /// With no disks yet, on policies that the catalog has already.
    pub fn without_disks(
        environment: Environment,
        settings: Settings,
        cluster: ClusterRow,
        policies: Vec<Policy>,
        owners: Arc<dyn Owners>,
    ) -> Result<Self> {
        let context = Arc::new(Context::new(environment, settings, cluster, policies)?);
        let volumes = Arc::new(Volumes::new(context.clone()));
        let uploads = Arc::new(Uploads::new(context.clone(), volumes.clone()));
        let downloads = Arc::new(Downloads::new(context.clone(), volumes.clone(), owners.clone()));
        let folders = Arc::new(DataFolders::new(context.clone()));
        let upkeep = Upkeep::new(&context, &volumes, &uploads, &downloads, &folders, &owners);
        Ok(Self { context, volumes, uploads, downloads, folders, owners, upkeep })
    }

    pub fn pointer_rows(&self) -> PointerRows<'_> {
        PointerRows { catalog: self.context.catalog(), owners: &*self.owners }
    }

    /// Closes the open volumes and stamps the disks. A crash in its place loses nothing.
    pub async fn close(&self) {
        let context = &self.context;
        self.volumes.retire_idle(Duration::ZERO);
        context.tasks.close();
        context.tasks.wait().await;
        context.disks.stamp(context.catalog.epoch(), context.settings.disk_timeout).await;
    }
}
