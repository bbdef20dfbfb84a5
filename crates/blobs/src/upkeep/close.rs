//! Closing the volumes that their writers have left open, or that are in the way.

use std::sync::Arc;

use super::disk_monitor::DiskMonitor;
use super::disk_states::CopyState;
use crate::{Context, Result, VolumeScan, Volumes};

pub struct Close {
    pub(super) context: Arc<Context>,
    pub(super) volumes: Arc<Volumes>,
    pub(super) monitor: Arc<DiskMonitor>,
}

impl Close {
    pub async fn step(&self) -> Result<bool> {
        let (states, settings) = (self.monitor.observe().await?, &self.context.settings);
        let (mut scan, mut closed) = (VolumeScan::new(self.context.catalog()), false);
        while let Some(volume) = scan.next().await? {
            // A writer that lives closes its own volumes before this.
            let is_old = self.context.now().since(volume.row.created)
                > settings.volume_age + 2 * settings.upkeep_interval;
            let is_leaving =
                |&copy| matches!(states.copy_state(&volume, copy), CopyState::Leaving | CopyState::Lost);
            let holds_space_back = states.is_tight(&volume) && volume.is_empty && volume.length > 0;
            if volume.is_open() && (is_old || holds_space_back || volume.row.copies.iter().any(is_leaving)) {
                self.volumes.close(volume.id).await?;
                closed = true;
            }
        }
        Ok(closed)
    }
}
