//! Moving the live records out of a volume, so that it can be deleted.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use apus_volume::{Pointer, VolumeId};
use bytes::Bytes;
use futures_util::future::join_all;

use super::fleet::Fleet;
use super::lease::Lease;
use super::survey::Shortlist;
use super::throttle::{Share, Throttle};
use super::{Counter, Holder, Survey, Surveyed, Tasks, holders};
use crate::rows::{self, Class, Descriptor, VolumeState, keys};
use crate::turns::contended;
use crate::volumes::{self, Scanned, Stretch};
use crate::{Error, PolicyId, Result, Store};

/// A volume with this much garbage is always compacted.
pub(super) const DUE_GARBAGE_PERCENT: u64 = 50;
/// A volume this many times smaller than it could be is merged with others.
const SMALL_SHARE: u64 = 16;
const MERGED_VOLUMES_MIN: usize = 8;
/// Clients' commits queue behind these swaps.
pub(super) const RECORDS_AT_ONCE: usize = 512;
const SWAP_ROUNDS_MAX: usize = 8;

/// A live record on its way to another volume.
pub(super) struct Cargo {
    pub holder: Holder,
    pub descriptor: Bytes,
    pub data: Bytes,
}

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
    fn consider(&mut self, store: &Store, fleet: &Fleet, volume: &Surveyed) {
        if volume.is_empty || fleet.good_copies(volume) == 0 {
            return;
        }
        self.stored_bytes += volume.length;
        self.garbage_bytes += volume.garbage_bytes();
        let (settings, is_tight) = (&store.context().settings, fleet.is_tight(volume));
        // Whatever is deleting from a volume that has just closed probably hasn't finished.
        let has_settled = matches!(volume.row.state, VolumeState::Closed { since }
            if store.now().since(since) >= settings.linger);
        // With a disk away, the records could end up with fewer copies than they have.
        let is_awaited = fleet.awaited_copies(volume) > 0;
        if !(is_tight || (has_settled && !is_awaited)) || !fleet.holds_locally(volume) {
            return;
        }
        if fleet.count_taking_records(settings.chunk_bytes) < store.copies_to_keep(fleet, volume) {
            return;
        }
        let garbage_percent = volume.garbage_percent();
        let limit_bytes = u64::from(volumes::limit_bytes(settings, fleet.members(volume)));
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

impl Store {
    pub(super) async fn compact(&self) -> Result<bool> {
        let fleet = Fleet::observe(self).await?;
        let (due, middling, small) = (Shortlist::new(), Shortlist::new(), BTreeMap::new());
        let mut candidates = Candidates { due, middling, small, stored_bytes: 0, garbage_bytes: 0 };
        let mut survey = Survey::new(self.catalog());
        while let Some(volume) = survey.next().await? {
            candidates.consider(self, &fleet, &volume);
        }
        let mut tasks = Tasks::new();
        for id in candidates.choose() {
            let Some(mut lease) = Lease::take(self, keys::volume_lease(id)).await? else { continue };
            let outcome = self.compact_volume(&fleet, id, &mut lease).await;
            let is_full = matches!(outcome, Err(Error::Full));
            tasks.add(lease.end(outcome).await);
            if is_full {
                break;
            }
        }
        tasks.0
    }

    async fn compact_volume(&self, fleet: &Fleet, id: VolumeId, lease: &mut Lease<'_>) -> Result<bool> {
        let Some(volume) = self.close_volume(id).await?.filter(|volume| !volume.is_empty) else {
            return Ok(false);
        };
        if fleet.count_taking_records(self.context().settings.chunk_bytes)
            < self.copies_to_keep(fleet, &volume)
        {
            return Ok(false);
        }
        let failure = self.evacuate(fleet, &volume, lease).await?;
        match (Surveyed::read(self.catalog(), id).await?.filter(|rest| !rest.is_empty), failure) {
            (None, _) => self.count(Counter::CompactedVolumes, 1),
            (Some(_), Some(failure)) => return Err(failure),
            // Something that is live wasn't found intact in any copy that was read.
            (Some(_), None) => {
                let read = volume.row.copies.iter().filter(|copy| fleet.member(copy.disk).is_some());
                self.flag_copies(id, &read.map(|copy| copy.id).collect::<Vec<_>>()).await?;
            }
        }
        Ok(true)
    }

    /// A record that moves gets at least as many copies as it has.
    fn copies_to_keep(&self, fleet: &Fleet, volume: &Surveyed) -> usize {
        fleet.good_copies(volume).min(self.copies_wanted(volume))
    }

    /// Moves every live record that is intact out of a closed volume. If a copy couldn't be read, it says why.
    pub(super) async fn evacuate(
        &self,
        fleet: &Fleet,
        volume: &Surveyed,
        lease: &mut Lease<'_>,
    ) -> Result<Option<Error>> {
        let mut throttle =
            Throttle::new(self, if fleet.is_tight(volume) { Share::Half } else { Share::Eighth });
        let mut scanner = fleet.scanner(self, volume);
        let mut unseen_records = volume.live_records;
        while unseen_records > 0
            && let Some(stretch) = scanner.next().await?
        {
            for records in stretch.records.chunks(RECORDS_AT_ONCE) {
                lease.keep().await?;
                let cargo = self.live_among(&stretch, records).await?;
                unseen_records = unseen_records.saturating_sub(cargo.len() as u64);
                self.relocate(volume.row.policy, cargo, self.copies_to_keep(fleet, volume)).await?;
                throttle.rest().await;
            }
        }
        Ok(scanner.failure().cloned())
    }

    async fn live_among(&self, stretch: &Stretch, records: &[Scanned]) -> Result<Vec<Cargo>> {
        let intact = records.iter().filter(|record| record.is_intact);
        let intact: Vec<_> = intact.filter_map(|record| Some((record, record.descriptor.clone()?))).collect();
        let found = self
            .find_holders(intact.iter().map(|(record, stored)| (record.pointer, stored.clone())).collect())
            .await?;
        let live = intact.into_iter().zip(found).filter_map(|((record, descriptor), holder)| {
            Some(Cargo { holder: holder?, descriptor, data: stretch.data(record) })
        });
        Ok(live.collect())
    }

    /// [`holders`] for descriptors as they are stored.
    pub(super) async fn find_holders(&self, records: Vec<(Pointer, Bytes)>) -> Result<Vec<Option<Holder>>> {
        let descriptors =
            records.iter().map(|(_, stored)| rows::decode(stored)).collect::<Result<Vec<Descriptor>>>()?;
        let records: Vec<_> = records.iter().map(|(pointer, _)| *pointer).zip(&descriptors).collect();
        holders(self.catalog(), &records).await
    }

    /// Copies, flushes and swaps. A record whose row has changed meanwhile goes again, if it still lives.
    pub(super) async fn relocate(
        &self,
        policy: PolicyId,
        mut cargo: Vec<Cargo>,
        copies_min: usize,
    ) -> Result<()> {
        for _ in 0..SWAP_ROUNDS_MAX {
            if cargo.is_empty() {
                return Ok(());
            }
            let records =
                cargo.iter().map(|record| (record.descriptor.clone(), record.data.clone())).collect();
            let placed = self.0.volumes.write_together(policy, Class::Compacted, records).await?;
            if let Some(short) = placed.iter().find(|placed| placed.copies() < copies_min) {
                short.abandon_volume();
                return Err(Error::Unavailable(
                    "too few disks take writes to move records without losing a copy".into(),
                ));
            }
            let swaps = cargo.iter().zip(&placed).map(|(record, placed)| record.holder.swap(placed.pointer));
            let swaps: Vec<_> = swaps.map(|swap| self.commit(swap)).collect();
            let mut refused = Vec::new();
            for ((record, placed), swapped) in cargo.into_iter().zip(&placed).zip(join_all(swaps).await) {
                if swapped? {
                    self.count(Counter::CompactedBytes, placed.pointer.stored_bytes() as u64);
                } else {
                    self.0.volumes.is_closed(placed).await?;
                    refused.push(record);
                }
            }
            let sought =
                refused.iter().map(|record| (record.holder.pointer, record.descriptor.clone())).collect();
            let found = self.find_holders(sought).await?;
            cargo = refused
                .into_iter()
                .zip(found)
                .filter_map(|(record, holder)| Some(Cargo { holder: holder?, ..record }))
                .collect();
        }
        Err(contended())
    }
}
