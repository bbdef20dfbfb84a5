//! What an operator asks of repair, such as emptying disks. Repair does the work; [`crate::DiskStatus::may_be_pulled`] says when it is done.

use std::sync::Arc;

use apus_catalog::Transaction;
use apus_volume::DiskId;

use super::disk_monitor::DiskMonitor;
use super::{DiskState, brakes};
use crate::rows::{self, Departure, Erasure, PutRow, keys};
use crate::{Context, Error, Result, policy};

pub struct Drain {
    pub(super) context: Arc<Context>,
    pub(super) monitor: Arc<DiskMonitor>,
}

impl Drain {
    /// From now on these disks get no new copies, and those that they hold are made again elsewhere.
    pub async fn begin(&self, disks: &[DiskId]) -> Result<()> {
        let states = self.monitor.observe().await?;
        if !disks.iter().all(|id| states.0.contains_key(id)) {
            return Err(Error::Invalid("no disk has that id; `apus status` lists them"));
        }
        let staying = states.0.iter().filter(|(id, disk)| {
            !disks.contains(id) && disk.departure.is_none() && disk.state != DiskState::Lost
        });
        let offered = self.context.policies.all().iter().filter(|policy| !policy.retired);
        let staying = staying.count();
        if staying < offered.map(|policy| usize::from(policy.copies)).max().unwrap_or(1) {
            return Err(Error::Invalid(
                "the other disks are too few for the copies that a storage policy keeps; add a disk first, or lower them with `apus policy set`",
            ));
        }
        let (rules, _) = policy::erasure_rules(self.context.catalog()).await?;
        let (before, after) = (states.domains(&[]), states.domains(disks));
        let takes_a_living_disk = disks.iter().any(|id| states.0[id].state != DiskState::Lost);
        for rule in rules.0 {
            if matches!(rule.erasure, Erasure::Fixed(it) if before.can_place(it) && !after.can_place(it)) {
                return Err(Error::Invalid(
                    "the other disks are too few for the shards of a storage policy; add a disk first, or choose a smaller scheme with `apus policy set`",
                ));
            }
            // A lost disk keeps the scheme as it is, and can take no shard.
            let copies = self.context.policy(rule.policy).map_or(1, |policy| policy.copies);
            let kept = before.scheme_for(Some(rule.erasure), copies, None).filter(|&it| after.can_place(it));
            if takes_a_living_disk && kept.is_some_and(|it| staying < usize::from(it.shards())) {
                return Err(Error::Invalid(
                    "too few of the other disks work for the shards of a storage policy; replace or drain the lost disks first",
                ));
            }
        }
        let mut transaction = Transaction::freeing_space();
        for &id in disks {
            transaction.put_row(keys::departure(id), &Departure::Draining);
        }
        self.context.commit(transaction).await.map(drop)
    }

    /// Lets repair replace all the copies on the disks that are down now, which it gives.
    pub async fn release_brakes(&self) -> Result<Vec<DiskId>> {
        self.monitor.observe().await?.release_brakes(&self.context).await
    }

    /// Sets what each node may copy for repair, draining and rebalancing. Zero sets no limit.
    pub async fn limit_rate(&self, bytes_per_second: u64) -> Result<()> {
        brakes::limit_rate(&self.context, bytes_per_second).await
    }

    /// Lets draining disks take copies again.
    pub async fn cancel(&self, disks: &[DiskId]) -> Result<()> {
        for &id in disks {
            let found = rows::get_with_bytes(self.context.catalog(), keys::departure(id)).await?;
            let Some((Departure::Draining, stored)) = found else { continue };
            let mut transaction = Transaction::default();
            transaction.check(keys::departure(id), Some(stored));
            transaction.delete(keys::departure(id));
            self.context.commit(transaction).await?;
        }
        Ok(())
    }
}
