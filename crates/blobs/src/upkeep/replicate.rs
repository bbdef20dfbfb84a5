//! Repair and rebalancing: copy a volume in sequence, flush, swap the list of copies, and only then delete.

use std::sync::Arc;

use apus_catalog::Transaction;
use apus_volume::{ALIGNMENT_BYTES, Batch, CopyId, CopyName, Purpose, VolumeId};
use bytes::Bytes;
use futures_util::future::join;

use super::damage::DamageReports;
use super::disk_monitor::DiskMonitor;
use super::disk_states::{CopyState, DiskStates};
use super::plan::Plan;
use super::shard_repair::remake_shard;
use super::shortlist::Shortlist;
use super::{DiskState, Lease, Leases, Share, StepOutcome, Throttle};
use crate::erasure::{ShardLayout, shard_file_id};
use crate::rows::{CopyRow, DamageRow, PutRow, Stray, keys};
use crate::volumes::index::{Selection, VolumeChange, commit_volume, select};
use crate::{Context, Counter, Error, Member, Result, Scanner, VolumeSummary, Volumes, policy};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Aim {
    Repair,
    Rebalance,
}

/// Does the jobs of repair and rebalancing.
pub struct Replicate {
    pub(super) context: Arc<Context>,
    pub(super) volumes: Arc<Volumes>,
    pub(super) monitor: Arc<DiskMonitor>,
    pub(super) leases: Arc<Leases>,
    pub(super) damage: Arc<DamageReports>,
}

impl Replicate {
    pub async fn repair(&self) -> Result<bool> {
        self.rearrange(Aim::Repair).await
    }

    pub async fn rebalance(&self) -> Result<bool> {
        self.rearrange(Aim::Rebalance).await
    }

    fn plan(&self, aim: Aim, states: &DiskStates, volume: &VolumeSummary) -> Option<Plan> {
        let plan = match aim {
            Aim::Repair => states.plan_repair(volume, volume.copies_wanted(&self.context)),
            Aim::Rebalance => states.plan_rebalance(volume, volume.copies_wanted(&self.context)),
        };
        plan.filter(|plan| plan.is_ours(states, volume))
    }

    /// The volumes to work on next, the most endangered first.
    async fn choose(&self, aim: Aim, states: &DiskStates) -> Result<Vec<VolumeId>> {
        let mut selections = vec![Selection::Open];
        match aim {
            Aim::Repair => {
                selections.extend([Selection::Damaged, Selection::OffPolicy]);
                selections.extend(
                    states.on_disks(|disk| disk.state == DiskState::Lost || disk.departure.is_some()),
                );
            }
            Aim::Rebalance => {
                let takers = states.local_disks().filter(|(_, disk)| disk.takes_more());
                selections.extend(takers.map(|(id, _)| Selection::WantedOn(id)));
            }
        }
        let (mut scan, mut shortlist) =
            (select(self.context.catalog(), &selections).await?, Shortlist::new());
        while (aim == Aim::Repair || !shortlist.has_seen_enough())
            && let Some(volume) = scan.next().await?
        {
            if let Some(plan) = self.plan(aim, states, &volume) {
                let has_enough = states.good_copies(&volume) >= volume.copies_wanted(&self.context);
                shortlist.offer((has_enough, states.losses_to_spare(&volume), !plan.is_crowded), volume.id);
            }
        }
        Ok(shortlist.into_ranked().into_iter().map(|(_, id)| id).collect())
    }

    async fn rearrange(&self, aim: Aim) -> Result<bool> {
        let mut states = self.monitor.observe().await?;
        match aim {
            Aim::Repair => states.seek_last_resorts(&self.context).await,
            Aim::Rebalance if !states.is_settled() => return Ok(false),
            Aim::Rebalance => {}
        }
        let chosen = self.choose(aim, &states).await?;
        if aim == Aim::Rebalance && !chosen.is_empty() && !self.choose(Aim::Repair, &states).await?.is_empty()
        {
            return Ok(false);
        }
        let mut tasks = StepOutcome::default();
        for id in chosen {
            let Some(mut lease) = self.leases.take(keys::volume_lease(id)).await? else { continue };
            let outcome = self.rearrange_volume(aim, id, &mut lease).await;
            tasks.add(lease.end(outcome).await);
        }
        tasks.0
    }

    async fn rearrange_volume(&self, aim: Aim, id: VolumeId, lease: &mut Lease<'_>) -> Result<bool> {
        let Some(volume) = self.volumes.close(id).await? else { return Ok(false) };
        let mut states = self.monitor.observe().await?;
        if states.good_copies(&volume) == 0 {
            states.seek_last_resorts(&self.context).await;
        }
        let Some(Plan { target, dropped, shard, .. }) = self.plan(aim, &states, &volume) else {
            return Ok(false);
        };
        let Some(target) = target else { return self.trim(&states, &volume, dropped, lease).await };

        let entropy = &self.context.entropy;
        let file_id = if shard.is_some() { shard_file_id(entropy) } else { CopyId(entropy.bytes()) };
        let added = CopyRow { disk: target.disk.id(), id: file_id };
        let filling = self.mark_stray(added, id, Stray::Filling).await?;
        let share = if states.good_copies(&volume) < volume.copies_wanted(&self.context) {
            Share::Half
        } else {
            Share::Eighth
        };
        let mut scanner = states.scanner(&self.context, &volume).past_cache();
        let filled = match shard.zip(scanner.shards()) {
            Some((index, shards)) => {
                remake_shard(
                    (&self.context, &self.monitor.pace),
                    (&target, added.name(id), index),
                    shards,
                    lease,
                    share,
                )
                .await
            }
            None => self.fill(&target, added.name(id), &mut scanner, lease, share).await,
        };
        let swapped = match filled {
            // After an unknown outcome the copy may be listed, so it is left alone.
            Ok(true) => {
                self.swap_copies(volume.guarded(), &volume, Some((added, shard, filling)), dropped).await?
            }
            _ => false,
        };
        if swapped {
            if aim == Aim::Repair {
                tracing::info!(volume = %id, disk = %added.disk, "a copy was made again");
            }
            self.context.count(
                if aim == Aim::Repair { Counter::RepairedCopies } else { Counter::RebalancedCopies },
                1,
            );
        } else {
            self.mark_stray(added, id, Stray::Doomed).await?;
        }
        let damaged: Vec<_> = scanner.damaged().iter().map(|name| name.copy).collect();
        let flagged = self.damage.flag(id, &damaged).await?;
        filled.map(|_| swapped || flagged)
    }

    /// Returns the row as it was written.
    async fn mark_stray(&self, copy: CopyRow, volume: VolumeId, stray: Stray) -> Result<Bytes> {
        let mut transaction = Transaction::freeing_space();
        let stored = transaction.put_and_keep(keys::stray(copy.disk, copy.name(volume)), &stray);
        self.context.commit(transaction).await.map(|_| stored)
    }

    /// Writes a new copy, reading the next stretch meanwhile. False if the copies together lack something.
    async fn fill(
        &self,
        target: &Member,
        name: CopyName,
        scanner: &mut Scanner,
        lease: &mut Lease<'_>,
        share: Share,
    ) -> Result<bool> {
        let timeout = self.context.settings.disk_timeout;
        let refused = |error| match error {
            apus_volume::Error::Full => Error::Full,
            error => Error::Unavailable(format!("disk {} can't take a copy: {error}", target.disk.id())),
        };
        target.watch(timeout, target.disk.create(name)).await.map_err(refused)?;
        let (mut throttle, mut offset, mut unwritten) =
            (Throttle::new(&self.context.disks, share), 0_u64, Vec::new());
        scanner.read_bytes = throttle.slice_bytes(2);
        let (mut next, mut window_bytes) = (scanner.next().await?, 0);
        loop {
            let is_last = next.is_none();
            if let Some(stretch) = next {
                if !stretch.is_whole() {
                    return scanner.failure().cloned().map_or(Ok(false), Err);
                }
                unwritten.extend_from_slice(&stretch.bytes);
            }
            let count = unwritten.len() - if is_last { 0 } else { unwritten.len() % ALIGNMENT_BYTES };
            assert!(
                count == 0 || offset.is_multiple_of(ALIGNMENT_BYTES as u64),
                "no two batches share a page"
            );
            let batch = Batch::copied_from(&unwritten[..count]);
            unwritten.drain(..count);
            let append = target.watch(timeout, target.disk.append(name, offset, batch, Purpose::Compaction));
            let (appended, read) = join(append, scanner.next()).await;
            appended.map_err(refused)?;
            offset += count as u64;
            self.context.count(Counter::CopiedBytes, count as u64);
            window_bytes += count;
            if is_last {
                self.monitor.pace.spend(window_bytes as u64).await;
                return target.watch(timeout, target.disk.seal(name)).await.map(|()| true).map_err(refused);
            }
            next = read?;
            if window_bytes >= ShardLayout::WINDOW_BYTES {
                throttle.worked(2 * window_bytes);
                self.monitor.pace.spend(std::mem::take(&mut window_bytes) as u64).await;
                throttle.rest().await;
                scanner.read_bytes = throttle.slice_bytes(2);
            }
            lease.keep().await?;
        }
    }

    /// Drops a copy without making another. One that may be good goes only once the others have been read.
    async fn trim(
        &self,
        states: &DiskStates,
        volume: &VolumeSummary,
        dropped: Option<CopyRow>,
        lease: &mut Lease<'_>,
    ) -> Result<bool> {
        let kept = volume
            .row
            .files()
            .filter(|&copy| Some(copy) != dropped && states.copy_state(volume, copy) == CopyState::Sound);
        for copy in kept.collect::<Vec<_>>() {
            lease.keep().await?;
            let Some(member) = states.member(copy.disk) else { return Ok(false) };
            if !self.damage.verify_copy(member, volume, copy, 0).await? {
                return Ok(true);
            }
        }
        // The copies may have been raised since this process last heard.
        let (policies, stored) = policy::read(self.context.catalog()).await?;
        self.context.policies.replace(policies);
        if self
            .plan(Aim::Repair, states, volume)
            .is_none_or(|plan| plan.target.is_some() || plan.dropped != dropped)
        {
            return Ok(false);
        }
        let mut transaction = volume.guarded();
        transaction.check(keys::policies(), stored);
        let trimmed = self.swap_copies(transaction, volume, None, dropped).await?;
        if let Some(copy) = dropped.filter(|_| trimmed) {
            let wanted = volume.copies_wanted(&self.context);
            tracing::info!(volume = %volume.id, disk = %copy.disk, wanted, "a copy beyond the policy's number was dropped");
        }
        Ok(trimmed)
    }

    /// `transaction` guards the volume. The `added` file comes with its index, if it is a shard, and the row that marked it as being made.
    async fn swap_copies(
        &self,
        mut transaction: Transaction,
        volume: &VolumeSummary,
        added: Option<(CopyRow, Option<u8>, Bytes)>,
        dropped: Option<CopyRow>,
    ) -> Result<bool> {
        assert!(!volume.is_open(), "a writer would go on with the copies that it chose");
        let id = volume.id;
        let mut row = volume.row.clone();
        let mut damaged = volume.damage.copies.clone();
        if let Some(dropped) = dropped {
            row.unlist(dropped);
            damaged.retain(|&copy| copy != dropped.id);
            transaction.put_row(keys::stray(dropped.disk, dropped.name(id)), &Stray::Doomed);
        }
        if let Some((added, shard, filling)) = added {
            let stray = keys::stray(added.disk, added.name(id));
            transaction.check(stray.clone(), Some(filling));
            transaction.check(keys::departure(added.disk), None);
            transaction.delete(stray);
            row.list(added, shard);
        }
        assert!(row.copies_worth(|_| true) > 0, "a volume keeps a copy until it is deleted");
        DamageRow::reset(&mut transaction, id, damaged);
        let swapped = commit_volume(&self.context, transaction, id, VolumeChange::Replace(&row)).await?;
        self.volumes.forget_location(id);
        Ok(swapped)
    }
}
