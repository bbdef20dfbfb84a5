//! What every process does for itself.

use std::sync::Arc;

use super::damage::DamageReports;
use super::recount::Recount;
use super::unreachable::Unreachable;
use super::{StepOutcome, UploadStalls};
use crate::data_folders::DataFolders;
use crate::{Context, Result, Volumes};

pub struct Tend {
    pub(super) context: Arc<Context>,
    pub(super) volumes: Arc<Volumes>,
    pub(super) folders: Arc<DataFolders>,
    pub(super) damage: Arc<DamageReports>,
    pub(super) stalls: Arc<UploadStalls>,
    pub(super) recount: Arc<Recount>,
    pub(super) unreachable: Unreachable,
}

impl Tend {
    pub async fn step(&self) -> Result<bool> {
        let context = &self.context;
        self.volumes.retire_idle(context.settings.volume_age);
        self.folders.watch().await;
        // A stamp is also a flushed write, and so a test of the disk.
        context.disks.stamp(context.catalog.epoch(), context.settings.disk_timeout).await;
        self.folders.offer_to_catalog().await?;
        if self.context.is_rolled_back() {
            return Ok(false);
        }
        let stall = self.stalls.post().await.map(|()| false);
        let hints = self.recount.post_hints().await.map(|()| false);
        StepOutcome::from_iter([stall, hints, self.flag_suspects().await, self.unreachable.report().await]).0
    }

    /// Flags the copies in which this process's reads have met damage.
    async fn flag_suspects(&self) -> Result<bool> {
        self.volumes.retry_failed_reads().await;
        let suspects = self.volumes.suspects.lock().clone();
        let mut flagged = false;
        for name in suspects {
            flagged |= self.damage.flag(name.volume, &[name.copy]).await?;
            // The copy may only have moved.
            self.volumes.forget_location(name.volume);
            self.volumes.suspects.lock().remove(&name);
        }
        Ok(flagged)
    }
}
