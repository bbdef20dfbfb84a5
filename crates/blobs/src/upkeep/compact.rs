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
use super::recount::Recount;
use super::shortlist::Shortlist;
use super::{Lease, Leases, StepOutcome};
use crate::rows::{Class, PolicyId, VolumeState, keys};
use crate::volumes::index::{self, Selection, select};
use crate::volumes::limit_bytes;
use crate::{Context, Counter, Error, Result, VolumeSummary, Volumes};

/// A volume this many times smaller than clients' may be is merged with others.
const SMALL_SHARE: u64 = 16;
const MERGED_VOLUMES_MIN: usize = 8;
/// Enough on a disk that is running out of room.
const TIGHT_GARBAGE_PERCENT: u64 = 10;
/// Enough while the whole store has as much.
const MIDDLING_GARBAGE_PERCENT: u64 = 25;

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
            if context.has_waited(since, settings.linger));
        // With a disk away, the records could end up with fewer copies than they have.
        let is_awaited = states.awaited_copies(volume) > 0;
        if !(is_tight || (has_settled && !is_awaited)) || !states.holds_locally(volume) {
            return;
        }
        if states.count_taking_records(settings.chunk_bytes) < states.copies_to_keep(context, volume) {
            return;
        }
        let garbage_percent = volume.garbage_percent();
        let limit_bytes = u64::from(limit_bytes(settings, Class::Small, states.members(volume)));
        match garbage_percent {
            DUE_GARBAGE_PERCENT.. => self.due.offer(Reverse(garbage_percent), volume.id),
            TIGHT_GARBAGE_PERCENT.. if is_tight && has_settled => {
                self.due.offer(Reverse(garbage_percent), volume.id)
            }
            _ if !has_settled => {}
            _ => {
                // A tiny volume is largely padding, so its share of garbage says nothing.
                if volume.length < limit_bytes / SMALL_SHARE {
                    let small = self.small.entry(volume.row.policy).or_insert_with(Shortlist::new);
                    small.offer(volume.length, volume.id);
                }
                if garbage_percent >= MIDDLING_GARBAGE_PERCENT {
                    self.middling.offer(Reverse(garbage_percent), volume.id);
                }
            }
        }
    }

    fn has_seen_enough(&self) -> bool {
        self.due.has_seen_enough() || self.small.values().any(Shortlist::has_seen_enough)
    }

    fn choose(self, is_store_wasteful: bool) -> Vec<VolumeId> {
        let mut wasteful = self.due.into_ranked();
        if wasteful.is_empty() && is_store_wasteful {
            wasteful = self.middling.into_ranked();
        }
        let small = self.small.into_values().map(Shortlist::into_ranked);
        let small = small.filter(|volumes| volumes.len() >= MERGED_VOLUMES_MIN).flatten();
        wasteful.into_iter().map(|(_, id)| id).chain(small.map(|(_, id)| id)).collect()
    }
}

fn is_wasteful(stored_bytes: u64, garbage_bytes: u64) -> bool {
    garbage_bytes > stored_bytes / 100 * MIDDLING_GARBAGE_PERCENT
}

pub struct Compact {
    pub(super) context: Arc<Context>,
    pub(super) volumes: Arc<Volumes>,
    pub(super) monitor: Arc<DiskMonitor>,
    pub(super) leases: Arc<Leases>,
    pub(super) damage: Arc<DamageReports>,
    pub(super) recount: Arc<Recount>,
    pub(super) mover: Arc<Mover>,
}

impl Compact {
    pub async fn step(&self) -> Result<bool> {
        let mut tasks = StepOutcome(self.recount.step().await.map(|()| false));
        let states = self.monitor.observe().await?;
        for id in self.choose(&states).await? {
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

    /// Compacts a volume however little garbage it has, and says whether that got anything done.
    pub async fn rewrite(&self, volume: &VolumeSummary) -> Result<bool> {
        let states = self.monitor.observe().await?;
        // With a disk away, the records could end up with fewer copies than they have.
        if states.awaited_copies(volume) > 0 {
            return Ok(false);
        }
        let Some(mut lease) = self.leases.take(keys::volume_lease(volume.id)).await? else {
            return Ok(false);
        };
        let outcome = self.compact_volume(&states, volume.id, &mut lease).await;
        lease.end(outcome).await
    }

    async fn choose(&self, states: &DiskStates) -> Result<Vec<VolumeId>> {
        let total = index::total(self.context.catalog()).await?;
        let counted = total.map(|[_, stored, live]| is_wasteful(stored, stored.saturating_sub(live)));
        let (due, middling, small) = (Shortlist::new(), Shortlist::new(), BTreeMap::new());
        let mut candidates = Candidates { due, middling, small, stored_bytes: 0, garbage_bytes: 0 };
        let mut scan =
            select(self.context.catalog(), &self.selections(states, counted == Some(true))).await?;
        while !candidates.has_seen_enough()
            && let Some(volume) = scan.next().await?
        {
            candidates.consider(&self.context, states, &volume);
        }
        let scanned = is_wasteful(candidates.stored_bytes, candidates.garbage_bytes);
        Ok(candidates.choose(counted.unwrap_or(scanned)))
    }

    /// The disks that are running out of room come first.
    fn selections(&self, states: &DiskStates, is_store_wasteful: bool) -> Vec<Selection> {
        let percent = if is_store_wasteful { MIDDLING_GARBAGE_PERCENT } else { DUE_GARBAGE_PERCENT };
        let (mut pressing, mut rest) = (Vec::new(), Vec::new());
        for (id, disk) in states.local_disks() {
            match disk.is_tight() {
                true => pressing.push(Selection::WastefulOn(id, TIGHT_GARBAGE_PERCENT as u8)),
                false => rest.push(Selection::WastefulOn(id, percent as u8)),
            }
            rest.push(Selection::SmallOn(
                id,
                limit_bytes(&self.context.settings, Class::Small, &disk.member) / SMALL_SHARE as u32,
            ));
        }
        pressing.extend(states.0.values().any(|disk| disk.is_tight()).then_some(Selection::Open));
        [pressing, rest].concat()
    }

    pub(super) async fn compact_volume(
        &self,
        states: &DiskStates,
        id: VolumeId,
        lease: &mut Lease<'_>,
    ) -> Result<bool> {
        let Some(volume) = self.volumes.close(id).await?.filter(|volume| !volume.is_empty) else {
            return Ok(false);
        };
        if states.count_taking_records(self.context.settings.chunk_bytes)
            < states.copies_to_keep(&self.context, &volume)
        {
            return Ok(false);
        }
        // Each coded volume that is compacted takes room until its records are coded again.
        if volume.row.coding.is_some()
            && !self.monitor.observe().await?.has_room_to_compact(&self.context, &volume)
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
                let read = volume.row.files().filter(|copy| states.member(copy.disk).is_some());
                self.damage.flag(id, &read.map(|copy| copy.id).collect::<Vec<_>>()).await?;
            }
        }
        Ok(true)
    }
}
