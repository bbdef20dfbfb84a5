//! Moving the live records out of a volume, so that it can be deleted.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use apus_volume::VolumeId;

use super::damage::DamageReports;
use super::disk_monitor::DiskMonitor;
use super::disk_states::DiskStates;
use super::mover::Mover;
use super::plan::DUE_GARBAGE_PERCENT;
use super::shortlist::Shortlist;
use super::{Lease, Leases, StepOutcome};
use crate::rows::{PolicyId, VolumeState, keys};
use crate::volumes::limit_bytes;
use crate::{Context, Counter, Error, Result, VolumeScan, VolumeSummary, Volumes};

/// A volume this many times smaller than it could be is merged with others.
const SMALL_SHARE: u64 = 16;
const MERGED_VOLUMES_MIN: usize = 8;

/// The volumes worth compacting. The less a volume has to move for what it frees, the sooner.
struct Candidates {
    due: Shortlist<Reverse<u64>>,
    /// Due only while garbage is more than a quarter of the store.
    middling: Shortlist<Reverse<u64>>,
    small: BTreeMap<PolicyId, Shortlist<u64>>,
    stored_bytes: u64,
    garbage_bytes: u64,
}

impl Candidates {
    fn consider(&mut self, context: &Context, states: &DiskStates, volume: &VolumeSummary) {
        if volume.is_empty || states.good_copies(volume) == 0 {
            return;
        }
        self.stored_bytes += volume.length;
        self.garbage_bytes += volume.garbage_bytes();
        let (settings, is_tight) = (&context.settings, states.is_tight(volume));
        // Whatever is deleting from a volume that has just closed probably hasn't finished.
        let has_settled = matches!(volume.row.state, VolumeState::Closed { since }
            if context.now().since(since) >= settings.linger);
        // With a disk away, the records could end up with fewer copies than they have.
        let is_awaited = states.awaited_copies(volume) > 0;
        if !(is_tight || (has_settled && !is_awaited)) || !states.holds_locally(volume) {
            return;
        }
        if states.count_taking_records(settings.chunk_bytes) < states.copies_to_keep(context, volume) {
            return;
        }
        let garbage_percent = volume.garbage_percent();
        let limit_bytes = u64::from(limit_bytes(settings, states.members(volume)));
        match garbage_percent {
            DUE_GARBAGE_PERCENT.. => self.due.offer(Reverse(garbage_percent), volume.id),
            10.. if is_tight && has_settled => self.due.offer(Reverse(garbage_percent), volume.id),
            _ if !has_settled => {}
            _ => {
                // A tiny volume is largely padding, so its share of garbage says nothing.
                if volume.length < limit_bytes / SMALL_SHARE {
                    let small = self.small.entry(volume.row.policy).or_insert_with(Shortlist::new);
                    small.offer(volume.length, volume.id);
                }
                if garbage_percent >= 25 {
                    self.middling.offer(Reverse(garbage_percent), volume.id);
                }
            }
        }
    }

    fn choose(self) -> Vec<VolumeId> {
        let mut wasteful = self.due.into_ranked();
        if wasteful.is_empty() && self.garbage_bytes > self.stored_bytes / 4 {
            wasteful = self.middling.into_ranked();
        }
        let small = self.small.into_values().map(Shortlist::into_ranked);
        let small = small.filter(|volumes| volumes.len() >= MERGED_VOLUMES_MIN).flatten();
        wasteful.into_iter().map(|(_, id)| id).chain(small.map(|(_, id)| id)).collect()
    }
}

pub struct Compact {
    pub(super) context: Arc<Context>,
    pub(super) volumes: Arc<Volumes>,
    pub(super) monitor: Arc<DiskMonitor>,
    pub(super) leases: Arc<Leases>,
    pub(super) damage: Arc<DamageReports>,
    pub(super) mover: Arc<Mover>,
}

impl Compact {
    pub async fn step(&self) -> Result<bool> {
        let states = self.monitor.observe().await?;
        let (due, middling, small) = (Shortlist::new(), Shortlist::new(), BTreeMap::new());
        let mut candidates = Candidates { due, middling, small, stored_bytes: 0, garbage_bytes: 0 };
        let mut scan = VolumeScan::new(self.context.catalog());
        while let Some(volume) = scan.next().await? {
            candidates.consider(&self.context, &states, &volume);
        }
        let mut tasks = StepOutcome::default();
        for id in candidates.choose() {
            let Some(mut lease) = self.leases.take(keys::volume_lease(id)).await? else { continue };
            let outcome = self.compact_volume(&states, id, &mut lease).await;
            let is_full = matches!(outcome, Err(Error::Full));
            tasks.add(lease.end(outcome).await);
            if is_full {
                break;
            }
        }
        tasks.0
    }

    async fn compact_volume(&self, states: &DiskStates, id: VolumeId, lease: &mut Lease<'_>) -> Result<bool> {
        let Some(volume) = self.volumes.close(id).await?.filter(|volume| !volume.is_empty) else {
            return Ok(false);
        };
        if states.count_taking_records(self.context.settings.chunk_bytes)
            < states.copies_to_keep(&self.context, &volume)
        {
            return Ok(false);
        }
        let failure = self.mover.evacuate(states, &volume, lease).await?;
        match (VolumeSummary::read(self.context.catalog(), id).await?.filter(|rest| !rest.is_empty), failure)
        {
            (None, _) => self.context.count(Counter::CompactedVolumes, 1),
            (Some(_), Some(failure)) => return Err(failure),
            // Something that is live wasn't found intact in any copy that was read.
            (Some(_), None) => {
                let read = volume.row.copies.iter().filter(|copy| states.member(copy.disk).is_some());
                self.damage.flag(id, &read.map(|copy| copy.id).collect::<Vec<_>>()).await?;
            }
        }
        Ok(true)
    }
}
