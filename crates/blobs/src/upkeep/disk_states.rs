//! Every disk that the catalog knows, as this process finds it now.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use apus_volume::{DiskId, Purpose, Space};
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};

use crate::rows::{CopyRow, Departure, DiskRow, Shard};
use crate::volumes::ShardSet;
use crate::volumes::index::Selection;
use crate::{Context, Member, Scanner, VolumeSummary};

const PROBE_TIME_MAX: Duration = Duration::from_secs(2);
/// A catalog on the same disk stops taking writes with about half of this free.
const TIGHT_BYTES_MIN: u64 = 128 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DiskState {
    Up,
    /// It fails or doesn't answer, and may yet come back.
    Away,
    /// Its copies are being made again elsewhere.
    Lost,
}

/// What one listed copy is worth, from the most to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum CopyState {
    Sound,
    /// Sound, on a draining disk.
    Leaving,
    /// On a disk that is away.
    Awaited,
    Damaged,
    Lost,
}

/// What holds back the replacement of a lost disk's copies, from the least to the most. See `brakes.rs`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Brake {
    Off,
    WhenFull,
    On,
}

pub(super) struct DiskStates(pub BTreeMap<DiskId, DiskHealth>);

pub(super) struct DiskHealth {
    pub row: DiskRow,
    pub state: DiskState,
    pub departure: Option<Departure>,
    /// Set if the disk is up.
    pub member: Option<Arc<Member>>,
    /// Set by [`DiskStates::seek_last_resorts`] if the disk isn't up, but answers.
    pub last_resort: Option<Arc<Member>>,
    /// Whether it answered this process, whatever the others say.
    pub answers: bool,
    pub space: Space,
    pub is_overdue: bool,
    pub brake: Brake,
}

impl DiskStates {
    pub fn member(&self, disk: DiskId) -> Option<&Arc<Member>> {
        self.0.get(&disk)?.member.as_ref()
    }

    /// Finds the disks that are set aside and may still serve reads, as one that was remounted read-only
    /// does. It waits for those that hang, and so is no part of every observation.
    pub async fn seek_last_resorts(&mut self, context: &Context) {
        let mut probes = Vec::new();
        for (&id, disk) in self.0.iter_mut().filter(|(_, disk)| disk.member.is_none()) {
            let Some(member) = context.disks.get(id) else { continue };
            probes.push(async move { disk.last_resort = probe(context, &member).await.map(|_| member) });
        }
        join_all(probes).await;
    }

    /// The disk, if it is up or a last resort.
    pub fn source(&self, disk: DiskId) -> Option<&Arc<Member>> {
        let disk = self.0.get(&disk)?;
        disk.member.as_ref().or(disk.last_resort.as_ref())
    }

    /// Whether the files that are not known to be damaged suffice to read it, if only with last resorts.
    pub fn can_copy(&self, volume: &VolumeSummary) -> bool {
        let is_of_use =
            |file: CopyRow| !volume.damage.copies.contains(&file.id) && self.source(file.disk).is_some();
        volume.row.losses_to_spare(is_of_use).is_some()
    }

    /// Whether a file can't be read now, on a disk that isn't yet given up.
    pub fn awaits_a_source(&self, volume: &VolumeSummary) -> bool {
        let mut files = volume.row.files();
        files.any(|file| self.source(file.disk).is_none() && self.copy_state(volume, file) != CopyState::Lost)
    }

    pub fn copy_state(&self, volume: &VolumeSummary, copy: CopyRow) -> CopyState {
        // A disk without a row may have joined since the rows were read.
        let Some(disk) = self.0.get(&copy.disk) else { return CopyState::Awaited };
        match disk.state {
            DiskState::Lost => CopyState::Lost,
            _ if volume.damage.copies.contains(&copy.id) => CopyState::Damaged,
            DiskState::Away => CopyState::Awaited,
            DiskState::Up if disk.departure.is_some() => CopyState::Leaving,
            DiskState::Up => CopyState::Sound,
        }
    }

    /// How many more files the volume can lose, besides those that can't be read now or are known to be
    /// damaged. `None` if it can't be read as it is.
    pub fn losses_to_spare(&self, volume: &VolumeSummary) -> Option<usize> {
        volume.row.losses_to_spare(|file| self.copy_state(volume, file) <= CopyState::Leaving)
    }

    /// How many whole copies the good files are worth.
    pub fn good_copies(&self, volume: &VolumeSummary) -> usize {
        self.losses_to_spare(volume).map_or(0, |losses| losses + 1)
    }

    /// A record that moves gets at least as many copies as it has.
    pub fn copies_to_keep(&self, context: &Context, volume: &VolumeSummary) -> usize {
        self.good_copies(volume).min(volume.copies_of_policy(context))
    }

    /// How many copies more it would be worth with the disks that may yet come back.
    pub fn awaited_copies(&self, volume: &VolumeSummary) -> usize {
        volume.row.copies_worth(|file| self.copy_state(volume, file) <= CopyState::Awaited)
            - self.good_copies(volume)
    }

    /// How many disks would take a new volume from compaction just now.
    pub fn count_taking_records(&self, chunk_bytes: usize) -> usize {
        let takes = |disk: &&DiskHealth| {
            disk.departure.is_none()
                && disk.member.as_ref().is_some_and(|member| !member.is_shunned())
                && disk.space.usable_bytes(Purpose::Compaction) > chunk_bytes as u64
        };
        self.0.values().filter(takes).count()
    }

    /// The volumes on the disks that `is_chosen`.
    pub fn on_disks(&self, is_chosen: impl Fn(&DiskHealth) -> bool) -> impl Iterator<Item = Selection> {
        self.0.iter().filter(move |(_, disk)| is_chosen(disk)).map(|(&id, _)| Selection::OnDisk(id, None))
    }

    /// This process's disks that are up, with their health.
    pub fn local_disks(&self) -> impl Iterator<Item = (DiskId, &DiskHealth)> {
        let is_local = |disk: &DiskHealth| disk.member.as_ref().is_some_and(|member| member.is_local());
        self.0.iter().filter(move |(_, disk)| is_local(disk)).map(|(&id, disk)| (id, disk))
    }

    /// This process's disks that are up.
    pub fn local_members(&self) -> Vec<&Member> {
        self.0.values().filter_map(|disk| disk.member.as_deref()).filter(|member| member.is_local()).collect()
    }

    /// The volume's disks that are up.
    pub fn members<'a>(&'a self, volume: &'a VolumeSummary) -> impl Iterator<Item = &'a Arc<Member>> {
        volume.row.files().filter_map(|file| self.member(file.disk))
    }

    pub fn holds_locally(&self, volume: &VolumeSummary) -> bool {
        self.members(volume).any(|member| member.is_local())
    }

    /// Whether one of the volume's disks is running out of room.
    pub fn is_tight(&self, volume: &VolumeSummary) -> bool {
        volume.row.files().filter_map(|file| self.0.get(&file.disk)).any(DiskHealth::is_tight)
    }

    /// Reads the soundest and nearest copy, with the others to fall back on.
    pub fn scanner(&self, context: &Context, volume: &VolumeSummary) -> Scanner {
        let copies = volume.row.files();
        let mut copies: Vec<_> = copies.filter_map(|copy| Some((copy, self.source(copy.disk)?))).collect();
        copies.sort_by_key(|(copy, member)| {
            let is_last_resort = self.member(copy.disk).is_none();
            (volume.damage.copies.contains(&copy.id), is_last_resort, member.is_shunned(), member.distance)
        });
        if let Some(layout) = volume.layout() {
            let (timeout, mut shards) = (context.settings.disk_timeout, Vec::new());
            for (file, member) in copies {
                shards.extend(
                    volume.row.index_of(file).map(|index| (Shard { index, file }, member.disk.clone())),
                );
            }
            let scanner = Scanner::new(volume.id, Vec::new(), volume.length, timeout);
            return scanner.with_shards(ShardSet::new(layout, shards, timeout));
        }
        let sources = copies.into_iter().map(|(copy, member)| (member.disk.clone(), copy.name(volume.id)));
        Scanner::new(volume.id, sources.collect(), volume.length, context.settings.disk_timeout)
    }
}

/// `None` unless the disk answers promptly.
pub(super) async fn probe(context: &Context, member: &Member) -> Option<Space> {
    if !member.disk.is_reachable() {
        return None;
    }
    let patience = context.settings.disk_timeout.min(PROBE_TIME_MAX);
    tokio::time::timeout(patience, member.disk.space()).await.ok()?.ok()
}

impl DiskHealth {
    /// Whether a new copy of so many bytes fits, outside the reserve.
    pub fn has_room_for(&self, bytes: u64) -> bool {
        self.space.usable_bytes(Purpose::Client) > bytes
    }

    /// Whether rebalancing may bring copies here.
    pub fn takes_more(&self) -> bool {
        self.state == DiskState::Up && self.departure.is_none() && !self.is_tight()
    }

    pub fn is_tight(&self) -> bool {
        let capacity_bytes = self.space.capacity_bytes;
        let margin_bytes = (capacity_bytes / 16).max(TIGHT_BYTES_MIN.min(capacity_bytes / 2));
        self.state == DiskState::Up && !self.has_room_for(margin_bytes)
    }
}
