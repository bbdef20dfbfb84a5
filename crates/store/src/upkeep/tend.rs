//! What every process does for itself.

use super::Tasks;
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
        let stall = self.post_stall().await.map(|()| false);
        Tasks::from_iter([stall, self.flag_suspects().await, self.report_unreachable().await]).0
    }
}
