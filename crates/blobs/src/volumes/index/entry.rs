//! What a volume's entry holds, and the rows and sums that follow from it.

use std::collections::{BTreeMap, BTreeSet};

use apus_catalog::{Catalog, Tally};
use apus_volume::{DiskId, VolumeId};
use bytes::Bytes;

use crate::disks::placement;
use crate::rows::index_keys::{self, EMPTY, IN_FORM, OFF_POLICY, ON_DISK, OPEN, SMALL, WANTED, WASTEFUL};
use crate::rows::keys::{self, key};
use crate::rows::{self, IndexEntry, Layout, Policy, Stage, VolumeRow, VolumeState};
use crate::volumes::summary::VolumeSummary;
use crate::{Result, Timestamp};

/// No volume with less garbage is ever compacted for it.
const GARBAGE_PERCENT_MIN: u8 = 10;
/// No longer volume is ever merged with others.
const SMALL_BYTES_MAX: u64 = 16 << 20;

/// What a closed volume's copies are measured against.
#[derive(Default)]
pub(crate) struct Standards {
    pub policies: Vec<Policy>,
    pub layout: Layout,
}

impl Standards {
    pub async fn read(catalog: &dyn Catalog) -> Result<Self> {
        let mut stored = catalog.get(&[keys::policies(), index_keys::layout()]).await?;
        let layout = stored.pop().flatten().as_deref().map(rows::decode).transpose()?.unwrap_or_default();
        let policies = stored.pop().flatten().as_deref().map(rows::decode).transpose()?.unwrap_or_default();
        Ok(Self { policies, layout })
    }

    pub fn entry_for(&self, volume: &VolumeSummary) -> IndexEntry {
        let successors = volume.entry.as_ref().and_then(|(entry, _)| entry.successors.clone());
        let mut entry = IndexEntry { successors, ..IndexEntry::of_open(&volume.row) };
        let VolumeState::Closed { since } = volume.row.state else { return entry };
        (entry.file_bytes, entry.closed) = (volume.file_bytes(), since);
        (entry.length, entry.live_bytes) = (volume.length, volume.live_bytes);
        if volume.is_empty {
            return IndexEntry { stage: Stage::Empty, ..entry };
        }
        let wanted = self.policies.get(usize::from(entry.policy.0)).map_or(entry.copies, |it| it.copies);
        (entry.stage, entry.is_off_policy) = (Stage::Holding, wanted != entry.copies);
        if let Some(scheme) = entry.scheme {
            entry.is_off_policy =
                entry.copies != scheme.copies_worth() || entry.disks.len() != usize::from(scheme.shards());
        }
        entry.garbage_percent = volume.garbage_percent() as u8;
        if !entry.is_off_policy {
            (entry.wanted_on, entry.is_crowded) =
                self.better_disks(volume.id, &entry.disks, entry.scheme.is_some());
        }
        entry
    }

    /// The disks that placement would choose besides `disks`, and whether they would be farther apart.
    fn better_disks(&self, volume: VolumeId, disks: &[DiskId], is_coded: bool) -> (Vec<DiskId>, bool) {
        let (candidates, mut ideal) = (Vec::from_iter(&self.layout.0), Vec::new());
        placement::choose(volume, &candidates, &mut ideal, disks.len());
        let holders = Vec::from_iter(candidates.into_iter().filter(|(id, _)| disks.contains(id)));
        let is_crowded = holders.len() == disks.len()
            && match is_coded {
                true => placement::fullest(&holders) > placement::fullest(&ideal),
                false => placement::spread(&holders) < placement::spread(&ideal),
            };
        (ideal.into_iter().map(|(id, _)| *id).filter(|id| !disks.contains(id)).collect(), is_crowded)
    }
}

impl IndexEntry {
    /// Of a volume that has just been made.
    pub(crate) fn of_open(row: &VolumeRow) -> Self {
        Self {
            stage: Stage::Open,
            policy: row.policy,
            disks: row.files().map(|file| file.disk).collect(),
            copies: row.copies_worth(|_| true).try_into().unwrap_or(u8::MAX),
            is_off_policy: false,
            length: 0,
            live_bytes: 0,
            garbage_percent: 0,
            wanted_on: Vec::new(),
            is_crowded: false,
            successors: Some(Vec::new()),
            scheme: row.scheme(),
            file_bytes: 0,
            closed: Timestamp::default(),
        }
    }

    /// Its rows in the indexes. Each disk's rows sort with the most pressing first.
    pub(super) fn keys(&self, volume: VolumeId) -> BTreeSet<Bytes> {
        let mut keys = BTreeSet::new();
        let mut add =
            |index: &[u8], place: &[u8], rank: &[u8]| keys.insert(key(&[index, place, rank, &volume.0]));
        let queues = [
            (OPEN, self.stage == Stage::Open),
            (EMPTY, self.stage == Stage::Empty),
            (OFF_POLICY, self.is_off_policy),
        ];
        for (queue, _) in queues.into_iter().filter(|(_, is_in)| *is_in) {
            add(queue, &[], &[]);
        }
        if self.stage == Stage::Holding {
            add(IN_FORM, &index_keys::form(self.policy, self.scheme), &self.closed.ticks().to_be_bytes());
        }
        for disk in &self.disks {
            add(ON_DISK, &disk.0, &[]);
            if self.garbage_percent >= GARBAGE_PERCENT_MIN {
                add(WASTEFUL, &disk.0, &[!self.garbage_percent]);
            }
            if self.stage == Stage::Holding && self.length < SMALL_BYTES_MAX {
                add(SMALL, &disk.0, &(self.length as u32).to_be_bytes());
            }
        }
        for disk in &self.wanted_on {
            add(WANTED, &disk.0, &[(!self.is_crowded).into()]);
        }
        keys
    }

    /// Adds its share of each counter to `sums`, so many `times`.
    pub(crate) fn count(&self, times: i64, sums: &mut BTreeMap<Bytes, Tally>) {
        let mut add =
            |counter, amounts: Tally| add_to(sums, counter, amounts.map(|it| it.saturating_mul(times)));
        let amounts = [1, self.length as i64, self.live_bytes as i64];
        add(index_keys::total(), amounts);
        let (file_bytes, shares) = (self.file_bytes as i64, self.scheme.map_or(1, |it| i64::from(it.data)));
        for &disk in &self.disks {
            add(index_keys::total_on(disk), [1, file_bytes, self.live_bytes as i64 / shares]);
        }
        for &disk in &self.wanted_on {
            add(index_keys::total_wanted_on(disk), [1, self.is_crowded.into(), 0]);
        }
        if self.stage == Stage::Holding {
            let lacks_a_shard = self.scheme.is_some_and(|scheme| self.copies < scheme.copies_worth());
            let volumes = [1, self.scheme.is_some().into(), lacks_a_shard.into()];
            add(index_keys::total_with(self.policy, self.copies), volumes);
            let bytes = [self.length as i64, self.live_bytes as i64, file_bytes * self.disks.len() as i64];
            add(index_keys::total_in(self.policy, self.scheme), bytes);
        }
    }
}

pub(crate) fn add_to(sums: &mut BTreeMap<Bytes, Tally>, counter: Bytes, amounts: Tally) {
    let sum = sums.entry(counter).or_default();
    *sum = std::array::from_fn(|field| sum[field].saturating_add(amounts[field]));
}
