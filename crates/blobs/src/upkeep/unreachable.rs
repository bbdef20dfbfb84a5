//! Giving up a disk that its node vouches for, and that the others can't reach.
//!
//! One node's word is not enough, since it may be the one that is cut off. Each posts the disks that
//! haven't answered it for the repair delay, and a disk is lost to all, its own node included, while
//! most of the living storage nodes say so.

use std::collections::BTreeMap;
use std::sync::Arc;

use apus_catalog::Transaction;
use apus_volume::DiskId;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::disk_monitor::DiskMonitor;
use super::disk_states::DiskStates;
use crate::data_folders::DataFolders;
use crate::rows::{Departure, Pages, PutRow, keys};
use crate::{Context, Result};

pub(super) struct Unreachable {
    pub(super) context: Arc<Context>,
    pub(super) monitor: Arc<DiskMonitor>,
    pub(super) folders: Arc<DataFolders>,
    pub(super) unanswered_since: Mutex<BTreeMap<DiskId, Instant>>,
}

impl Unreachable {
    /// Posts and withdraws this node's complaints.
    pub async fn report(&self) -> Result<bool> {
        let context = &self.context;
        let Some(here) = context.disks.here().filter(|_| self.folders.has_any()) else { return Ok(false) };
        let (states, complaints) = (self.monitor.observe().await?, self.monitor.complaints().await?);
        let mut transaction = Transaction::freeing_space();
        for (disk, node) in &complaints {
            let is_departed = states.0.values().all(|disk| disk.row.place.node != *node);
            if is_departed || states.0.get(disk).is_none_or(|disk| *node == here.node && disk.answers) {
                transaction.delete(keys::unreachable(*disk, node));
            }
        }
        for disk in self.long_unanswered(&states, &here.node) {
            if !complaints.contains(&(disk, here.node.clone())) {
                tracing::warn!(%disk, node = %states.0[&disk].row.place.node,
                    "the disk's node runs, and can't be reached; it is given up if most nodes agree");
                transaction.put_row(keys::unreachable(disk, &here.node), &self.context.notice());
            }
        }
        transaction.writes.truncate(Pages::ROWS);
        Ok(!transaction.writes.is_empty() && self.context.commit(transaction).await?)
    }

    /// Other nodes' disks that are vouched for and don't answer: since the repair delay, or while draining.
    fn long_unanswered(&self, states: &DiskStates, here: &str) -> Vec<DiskId> {
        let (context, mut since) = (&self.context, self.unanswered_since.lock());
        let failing = states.0.iter().filter(|(id, disk)| {
            !disk.answers && disk.row.place.node != here && context.disks.silent_for(**id).is_zero()
        });
        *since = failing.map(|(id, _)| (*id, since.get(id).copied().unwrap_or_else(Instant::now))).collect();
        let is_due = |id: &DiskId| {
            since[id].elapsed() >= context.settings.repair_delay
                || states.0[id].departure == Some(Departure::Draining)
        };
        since.keys().copied().filter(is_due).collect()
    }
}
