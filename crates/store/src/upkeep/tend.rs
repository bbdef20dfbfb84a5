//! What every process does for itself.

use crate::{Result, Store};

impl Store {
    pub(super) async fn tend(&self) -> Result<bool> {
        let context = self.context();
        self.0.volumes.retire_idle(context.settings.volume_age);
        self.watch_folders().await;
        // A stamp is also a flushed write, and so a test of the disk.
        context.disks.stamp(context.catalog.epoch(), context.settings.disk_timeout).await;
        if self.is_rolled_back() {
            return Ok(false);
        }
        self.flag_suspects().await
    }
}
