//! Strays of volumes that are empty or gone. Compaction may have moved their records, and then the
//! volumes that took those are their replacements.
//!
//! A stray is deleted unread if those volumes are known and have their copies. Otherwise its records say
//! where they went. It stays while one of them lacks copies, and one that has none left is taken from it again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use apus_volume::{CopyName, VolumeId};
use parking_lot::Mutex;

use super::disk_states::DiskStates;
use super::mover::{LiveRecord, Mover, RECORDS_AT_ONCE};
use super::verified_scan::VerifiedScan;
use super::{DiskState, Share, Throttle};
use crate::rows::{Class, PolicyId};
use crate::volumes::index::{Selection, select};
use crate::{Context, Member, Result, Scanned, Stretch, VolumeScan, VolumeSummary};

/// What was seen of the volumes that compaction filled, and that hold live records.
pub(super) struct Replacements {
    seen: BTreeMap<VolumeId, Standing>,
    /// Whether every volume was looked at.
    is_all: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Settled,
    Short,
    /// It has no good copy at all.
    Unreadable(PolicyId),
}

/// A file on one of this process's disks.
#[derive(Clone, Copy)]
pub(super) struct StrayFile<'a> {
    pub member: &'a Member,
    pub name: CopyName,
    pub bytes: u64,
}

pub(super) enum Verdict {
    Unneeded,
    Kept,
    /// Records were taken from the stray. The next step looks at where they are now.
    Recovered,
}

/// What the reading of one stray has shown so far.
#[derive(Default)]
struct Finding {
    recovered_records: usize,
    /// Of the volumes that hold its records now. `None` for one that has emptied since.
    standings: BTreeMap<VolumeId, Option<Standing>>,
}

impl Replacements {
    pub fn new(is_all: bool) -> Self {
        Self { seen: BTreeMap::new(), is_all }
    }

    pub fn consider(&mut self, context: &Context, states: &DiskStates, volume: &VolumeSummary) {
        if volume.row.class == Class::Compacted && !volume.is_empty {
            self.seen.insert(volume.id, Standing::of(context, states, volume));
        }
    }

    /// A successor that is empty or gone may have passed the records on.
    pub fn are_settled(&self, successors: Option<&[VolumeId]>) -> bool {
        match successors {
            _ if self.is_all => self.seen.values().all(|&standing| standing == Standing::Settled),
            Some(successors) => successors.iter().all(|id| self.seen.get(id) == Some(&Standing::Settled)),
            None => false,
        }
    }
}

impl Standing {
    fn of(context: &Context, states: &DiskStates, volume: &VolumeSummary) -> Self {
        let (good, wanted) = (states.good_copies(volume), volume.copies_wanted(context));
        // Waiting for a copy that no disk can take would keep deleted space from ever coming back.
        let is_best_possible = || {
            good >= wanted.div_ceil(2)
                && states.awaited_copies(volume) == 0
                && states.plan_repair(volume, wanted).is_none()
        };
        match good {
            0 => Self::Unreadable(volume.row.policy),
            _ if good >= wanted || is_best_possible() => Self::Settled,
            _ => Self::Short,
        }
    }
}

pub(super) struct MovedRecords {
    pub(super) context: Arc<Context>,
    pub(super) mover: Arc<Mover>,
    /// The volumes that each stray is kept for, so that it isn't read again meanwhile.
    pub(super) kept_strays: Mutex<BTreeMap<CopyName, Vec<VolumeId>>>,
}

impl MovedRecords {
    pub async fn judge(&self, stray: StrayFile<'_>, states: &DiskStates) -> Result<Verdict> {
        let kept_for = self.kept_strays.lock().remove(&stray.name);
        let mut finding = Finding::default();
        self.look_at(kept_for.unwrap_or_default(), states, &mut finding).await?;
        // A volume that has emptied or become unreadable changes what the stray is needed for.
        let is_as_it_was =
            finding.standings.values().all(|it| matches!(it, Some(Standing::Settled | Standing::Short)));
        if !is_as_it_was || !finding.is_needed() {
            finding = self.trace_records(stray, states).await?;
        }
        if finding.recovered_records > 0 {
            tracing::warn!(volume = %stray.name.volume, disk = %stray.member.disk.id(), records = finding.recovered_records,
                "records with no other copy were taken from a copy that had been replaced");
            return Ok(Verdict::Recovered);
        }
        if !finding.is_needed() {
            return Ok(Verdict::Unneeded);
        }
        self.kept_strays.lock().insert(stray.name, finding.standings.into_keys().collect());
        Ok(Verdict::Kept)
    }

    async fn trace_records(&self, stray: StrayFile<'_>, states: &DiskStates) -> Result<Finding> {
        let mut scanner = stray.scanner(&self.context, states).await?;
        let (mut finding, mut is_whole) = (Finding::default(), true);
        let mut throttle = Throttle::new(&self.context.disks, Share::Half);
        while let Some(stretch) = scanner.next().await? {
            is_whole &= stretch.is_whole();
            for records in stretch.records.chunks(RECORDS_AT_ONCE) {
                self.trace_some(&stretch, records, states, &mut finding).await?;
                throttle.rest().await;
            }
        }
        if let Some(failure) = scanner.failure().filter(|_| finding.recovered_records == 0) {
            return Err(failure.clone());
        }
        // What can't be read now may be anybody's.
        if !is_whole && !finding.is_needed() {
            finding.standings.extend(self.any_unsettled(states).await?.map(|id| (id, Some(Standing::Short))));
        }
        Ok(finding)
    }

    async fn trace_some(
        &self,
        stretch: &Stretch,
        records: &[Scanned],
        states: &DiskStates,
        finding: &mut Finding,
    ) -> Result<()> {
        let intact = records.iter().filter(|record| record.is_intact);
        let intact: Vec<_> = intact.filter_map(|record| Some((record, record.descriptor.clone()?))).collect();
        let sought: Vec<_> = intact.iter().map(|(record, stored)| (record.pointer, stored.clone())).collect();
        let found = self.mover.pointer_rows().holders_after_moves(&sought).await?;
        let mut unseen = BTreeSet::from_iter(found.iter().flatten().map(|holder| holder.pointer.volume));
        unseen.retain(|volume| !finding.standings.contains_key(volume));
        self.look_at(Vec::from_iter(unseen), states, finding).await?;

        let mut by_policy = BTreeMap::<_, Vec<_>>::new();
        for ((record, descriptor), holder) in intact.into_iter().zip(found) {
            let Some(holder) = holder else { continue };
            if let Some(Standing::Unreadable(policy)) = finding.standings[&holder.pointer.volume] {
                let data = stretch.data(record);
                by_policy.entry(policy).or_default().push(LiveRecord { holder, descriptor, data });
            }
        }
        for (policy, live) in by_policy {
            finding.recovered_records += live.len();
            self.mover.relocate(policy, live, 1).await?;
        }
        Ok(())
    }

    async fn look_at(
        &self,
        volumes: Vec<VolumeId>,
        states: &DiskStates,
        finding: &mut Finding,
    ) -> Result<()> {
        finding.standings.extend(volumes.iter().map(|&id| (id, None)));
        let mut scan =
            VerifiedScan::new(&self.context, states, VolumeScan::of(self.context.catalog(), volumes));
        while let Some(volume) = scan.next().await? {
            let standing = (!volume.is_empty).then(|| Standing::of(&self.context, states, &volume));
            finding.standings.insert(volume.id, standing);
        }
        Ok(())
    }

    /// A volume that compaction filled, and that is known to lack copies.
    async fn any_unsettled(&self, states: &DiskStates) -> Result<Option<VolumeId>> {
        let mut selections = vec![Selection::Open, Selection::Damaged, Selection::OffPolicy];
        selections.extend(states.on_disks(|disk| disk.state != DiskState::Up));
        let mut scan = select(self.context.catalog(), &selections).await?;
        while let Some(volume) = scan.next().await? {
            let mut replacements = Replacements::new(true);
            replacements.consider(&self.context, states, &volume);
            if !replacements.are_settled(None) {
                return Ok(Some(volume.id));
            }
        }
        Ok(None)
    }
}

impl Finding {
    fn is_needed(&self) -> bool {
        self.standings.values().any(|&standing| standing != Some(Standing::Settled))
    }
}
