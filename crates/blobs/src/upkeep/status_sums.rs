//! The sums behind the status: the catalog's counters, corrected for the volumes that they can't speak for.
//!
//! Those are the open ones, the damaged ones, and those on a disk that isn't up. In a store with few volumes or
//! no indexes every volume is read instead, and compared with its files.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use apus_catalog::Tally;
use bytes::Bytes;

use super::DiskState;
use super::disk_states::DiskStates;
use super::verified_scan::VerifiedScan;
use crate::policy::COPIES_MAX;
use crate::rows::{IndexEntry, PolicyId, Scheme, Stage, index_keys};
use crate::volumes::index::{self, FEW_VOLUMES, Selection, select};
use crate::{Context, Result, VolumeScan, VolumeSummary};

const VOLUMES_WITH_LOSSES_MAX: usize = 1000;

#[derive(Default)]
pub(super) struct Sums {
    counters: BTreeMap<Bytes, Tally>,
    /// Each policy, with each scheme in which it has volumes, or `None` for copies.
    pub forms: BTreeSet<(PolicyId, Option<Scheme>)>,
    /// Volumes with no good copy, in which objects were found damaged.
    pub with_losses: Vec<VolumeSummary>,
}

impl Sums {
    /// The numbers of copies that a volume can have. One that was listed again may be beyond any policy's.
    pub const COPIES: RangeInclusive<u8> = 0..=2 * COPIES_MAX;

    pub async fn gather(context: &Context, states: &DiskStates) -> Result<Self> {
        let (catalog, mut sums) = (context.catalog(), Self::default());
        if index::total(catalog).await?.is_none_or(|[volumes, ..]| volumes <= FEW_VOLUMES) {
            let mut scan = VerifiedScan::new(context, states, VolumeScan::new(catalog));
            while let Some(volume) = scan.next().await? {
                sums.add(context, states, volume);
            }
            return Ok(sums);
        }
        let mut keys = vec![index_keys::total()];
        keys.extend(
            states.0.keys().flat_map(|&id| [index_keys::total_on(id), index_keys::total_wanted_on(id)]),
        );
        for policy in context.policies.all() {
            keys.extend(Self::COPIES.map(|copies| index_keys::total_with(policy.id, copies)));
        }
        sums.forms.extend(index::forms(catalog).await?);
        keys.extend(sums.forms.iter().map(|&(policy, scheme)| index_keys::total_in(policy, scheme)));
        let tallies = catalog.counters(&keys).await?;
        sums.counters.extend(keys.into_iter().zip(tallies));

        let mut selections = vec![Selection::Open, Selection::Damaged];
        selections.extend(states.on_disks(|disk| disk.state != DiskState::Up));
        let mut scan = select(catalog, &selections).await?;
        while let Some(volume) = scan.next().await? {
            volume.entry.iter().for_each(|(entry, _)| entry.count(-1, &mut sums.counters));
            sums.add(context, states, volume);
        }
        Ok(sums)
    }

    /// A volume that changed after the counters were read can leave a sum a little off, even below zero.
    pub fn get(&self, counter: &Bytes) -> [u64; 3] {
        self.counters.get(counter).copied().unwrap_or_default().map(|sum| sum.try_into().unwrap_or(0))
    }

    /// Counts the volume as it is now, with only the copies that are good.
    fn add(&mut self, context: &Context, states: &DiskStates, volume: VolumeSummary) {
        let (good, plan) =
            (states.good_copies(&volume), states.plan_rebalance(&volume, volume.copies_wanted(context)));
        let present = IndexEntry {
            stage: if volume.is_empty { Stage::Empty } else { Stage::Holding },
            copies: good.min(usize::from(*Self::COPIES.end())) as u8,
            length: volume.length,
            live_bytes: volume.live_bytes,
            file_bytes: volume.file_bytes(),
            is_crowded: plan.as_ref().is_some_and(|plan| plan.is_crowded),
            wanted_on: Vec::from_iter(plan.and_then(|plan| plan.target).map(|target| target.disk.id())),
            ..IndexEntry::of_open(&volume.row)
        };
        self.forms.insert((present.policy, present.scheme));
        present.count(1, &mut self.counters);
        if good == 0 && !volume.damage.losses.is_empty() && self.with_losses.len() < VOLUMES_WITH_LOSSES_MAX {
            self.with_losses.push(volume);
        }
    }
}
