//! Giving up a disk that its node vouches for, and that the others can't reach.
//!
//! One node's word is not enough, since it may be the one that is cut off. Each posts the disks that
//! haven't answered it for the repair delay, and a disk is lost to all, its own node included, while
//! most of the living storage nodes say so.

use std::collections::{BTreeMap, BTreeSet};

use apus_catalog::Transaction;
use apus_volume::DiskId;
use tokio::time::Instant;

use super::fleet::Fleet;
use crate::rows::{Departure, DiskRow, Pages, keys};
use crate::{Result, Store};

impl Store {
    /// The disks that most storage nodes can't reach.
    pub(super) async fn cut_off(&self, disks: &BTreeMap<DiskId, DiskRow>) -> Result<BTreeSet<DiskId>> {
        let vouched = disks.iter().filter(|(id, _)| self.context().disks.silent_for(**id).is_zero());
        let living: BTreeSet<_> = vouched.map(|(_, row)| &row.place.node).collect();
        let mut votes = BTreeMap::<_, usize>::new();
        for (disk, _) in self.complaints().await?.into_iter().filter(|(_, node)| living.contains(node)) {
            *votes.entry(disk).or_default() += 1;
        }
        Ok(votes.into_iter().filter(|(_, votes)| 2 * votes > living.len()).map(|(disk, _)| disk).collect())
    }

    /// Posts and withdraws this node's complaints.
    pub(super) async fn report_unreachable(&self) -> Result<bool> {
        let context = self.context();
        let Some(here) = context.disks.here().filter(|_| self.has_folders()) else { return Ok(false) };
        let (fleet, complaints) = (Fleet::observe(self).await?, self.complaints().await?);
        let mut transaction = Transaction::freeing_space();
        for (disk, node) in &complaints {
            let is_departed = fleet.0.values().all(|disk| disk.row.place.node != *node);
            if is_departed || fleet.0.get(disk).is_none_or(|disk| *node == here.node && disk.answers) {
                transaction.delete(keys::unreachable(*disk, node));
            }
        }
        for disk in self.long_unanswered(&fleet, &here.node) {
            if !complaints.contains(&(disk, here.node.clone())) {
                tracing::warn!(%disk, node = %fleet.0[&disk].row.place.node,
                    "the disk's node runs, and can't be reached; it is given up if most nodes agree");
                transaction.put(keys::unreachable(disk, &here.node), self.notice());
            }
        }
        transaction.writes.truncate(Pages::ROWS);
        Ok(!transaction.writes.is_empty() && self.commit(transaction).await?)
    }

    /// Other nodes' disks that are vouched for and don't answer: since the repair delay, or while draining.
    fn long_unanswered(&self, fleet: &Fleet, here: &str) -> Vec<DiskId> {
        let (context, mut since) = (self.context(), self.0.upkeep.unanswered_since.lock());
        let failing = fleet.0.iter().filter(|(id, disk)| {
            !disk.answers && disk.row.place.node != here && context.disks.silent_for(**id).is_zero()
        });
        *since = failing.map(|(id, _)| (*id, since.get(id).copied().unwrap_or_else(Instant::now))).collect();
        let is_due = |id: &DiskId| {
            since[id].elapsed() >= context.settings.repair_delay
                || fleet.0[id].departure == Some(Departure::Draining)
        };
        since.keys().copied().filter(is_due).collect()
    }

    /// Each disk, with a node that can't reach it.
    async fn complaints(&self) -> Result<BTreeSet<(DiskId, String)>> {
        if self.is_lone() {
            return Ok(BTreeSet::new());
        }
        let rows = Pages::new(self.catalog(), keys::all_unreachable()).all().await?;
        rows.iter().map(|(key, _)| keys::unreachable_place(key)).collect()
    }
}
