//! Closing the volumes that their writers have left open, or that are in the way.

use std::collections::BTreeMap;
use std::sync::Arc;

use apus_volume::VolumeId;
use parking_lot::Mutex;

use super::StepOutcome;
use super::census::Census;
use super::disk_monitor::DiskMonitor;
use super::disk_states::{CopyState, DiskStates};
use crate::rows::Class;
use crate::volumes::index::{Selection, select};
use crate::{Context, Result, Timestamp, VolumeSummary, Volumes};

pub struct Close {
    pub(super) context: Arc<Context>,
    pub(super) volumes: Arc<Volumes>,
    pub(super) monitor: Arc<DiskMonitor>,
    pub(super) census: Arc<Census>,
    /// The length of each open volume, and since when it has been aging.
    pub(super) growth: Mutex<BTreeMap<VolumeId, (u64, Timestamp)>>,
}

impl Close {
    /// The census has no job of its own. It goes with this one and with deleting, which can both wait for it.
    pub async fn step(&self) -> Result<bool> {
        let states = self.monitor.observe().await?;
        let noted = states.note_absences(&self.context).await.map(|()| false);
        StepOutcome::from_iter([noted, self.close_due(&states).await, self.census.step(&states).await]).0
    }

    async fn close_due(&self, states: &DiskStates) -> Result<bool> {
        let settings = &self.context.settings;
        let (mut scan, mut closed) = (select(self.context.catalog(), &[Selection::Open]).await?, false);
        let mut growth = BTreeMap::new();
        while let Some(volume) = scan.next().await? {
            let since = self.aging_since(&volume);
            growth.extend(volume.is_open().then_some((volume.id, (volume.length, since))));
            // A writer that lives closes its own volumes before this.
            let is_old = self.context.has_waited(since, settings.volume_age + 2 * settings.upkeep_interval);
            let is_leaving =
                |&copy| matches!(states.copy_state(&volume, copy), CopyState::Leaving | CopyState::Lost);
            let holds_space_back = states.is_tight(&volume) && volume.is_empty && volume.length > 0;
            if volume.is_open() && (is_old || holds_space_back || volume.row.copies.iter().any(is_leaving)) {
                self.volumes.close(volume.id).await?;
                closed = true;
            }
        }
        *self.growth.lock() = growth;
        Ok(closed)
    }

    /// A volume that compaction fills stays open for as long as it grows.
    fn aging_since(&self, volume: &VolumeSummary) -> Timestamp {
        match self.growth.lock().get(&volume.id).filter(|_| volume.row.class == Class::Compacted) {
            Some(&(length, _)) if length < volume.length => self.context.now(),
            Some(&(_, since)) => since,
            None => volume.row.created,
        }
    }
}
