//! Deciding how a volume's list of copies should change next.
//!
//! | The volume has | It gets | And loses |
//! |---|---|---|
//! | Too few copies that are sound or awaited | A copy on the best disk with room | Its worst copy, if the list is full |
//! | Enough sound copies, and more | Nothing | Its worst copy |
//! | Just enough, one on a disk that placement wouldn't choose | A copy on the chosen disk | That one |

use std::sync::Arc;

use super::DiskState;
use super::disk_states::{CopyState, DiskHealth, DiskStates};
use crate::disks::placement;
use crate::rows::CopyRow;
use crate::{Member, VolumeSummary};

/// A volume with this much garbage is always compacted.
pub(super) const DUE_GARBAGE_PERCENT: u64 = 50;

pub(super) struct Plan {
    pub target: Option<Arc<Member>>,
    pub dropped: Option<CopyRow>,
    /// The index of both files, if they are shards.
    pub shard: Option<u8>,
    /// Set by rebalancing if the copies share a region, zone or node that they needn't.
    pub is_crowded: bool,
}

impl Plan {
    /// A copy is made by the process that holds its disk, so its bytes cross the network once.
    pub fn is_ours(&self, states: &DiskStates, volume: &VolumeSummary) -> bool {
        self.target.as_ref().map_or_else(|| states.holds_locally(volume), |target| target.is_local())
    }
}

impl DiskStates {
    pub fn plan_repair(&self, volume: &VolumeSummary, wanted: usize) -> Option<Plan> {
        if volume.is_empty || !self.can_copy(volume) {
            return None;
        }
        if let Some(coding) = &volume.row.coding {
            return self.plan_shard_repair(volume, coding);
        }
        let (copies, sound) = (&volume.row.copies, self.holding(volume, CopyState::Sound));
        let worst = copies.iter().copied().max_by_key(|&copy| self.copy_state(volume, copy));
        let worst = worst.filter(|&copy| self.copy_state(volume, copy) != CopyState::Sound);
        if sound.len() >= wanted {
            let dropped = match worst {
                Some(copy) => Some(copy).filter(|&copy| self.copy_state(volume, copy) != CopyState::Awaited),
                None => least_fitting(volume, &sound, Vec::new(), wanted),
            };
            return Some(Plan { target: None, dropped: Some(dropped?), shard: None, is_crowded: false });
        }
        if sound.len() + self.awaited_copies(volume) >= wanted {
            return None;
        }

        let candidates =
            self.usable(|disk| disk.has_room_for(volume.length) && !self.is_braked(volume, disk));
        let (kept, mut chosen) = (sound.len(), sound);
        placement::choose(volume.id, &candidates, &mut chosen, kept + 1);
        let target = chosen.get(kept)?.clone();
        let damaged_there = copies.iter().copied().find(|copy| copy.disk == target.disk.id());
        let unwanted = copies
            .iter()
            .copied()
            .filter(|&copy| !matches!(self.copy_state(volume, copy), CopyState::Sound | CopyState::Awaited));
        let replaced =
            unwanted.max_by_key(|&copy| self.copy_state(volume, copy)).filter(|_| copies.len() >= wanted);
        Some(Plan {
            target: Some(target),
            dropped: damaged_there.or(replaced),
            shard: None,
            is_crowded: false,
        })
    }

    /// Rendezvous hashing gives a new disk its share of the copies, and moves no others.
    pub fn plan_rebalance(&self, volume: &VolumeSummary, wanted: usize) -> Option<Plan> {
        if let Some(coding) = &volume.row.coding {
            return self.plan_shard_move(volume, coding);
        }
        let sound = self.holding(volume, CopyState::Sound);
        if volume.is_empty || sound.len() != wanted || volume.row.copies.len() != wanted {
            return None;
        }
        let mut ideal = Vec::new();
        placement::choose(volume.id, &self.usable(|_| true), &mut ideal, wanted);
        let is_crowded = placement::spread(&sound) < placement::spread(&ideal);
        // An even share can wait for the writer to finish, or for compaction to move the volume for less.
        if !is_crowded && (volume.is_open() || volume.garbage_percent() >= DUE_GARBAGE_PERCENT) {
            return None;
        }
        let (mut staying, lacking): (Vec<_>, Vec<_>) =
            ideal.into_iter().partition(|member| sound.iter().any(|holder| Arc::ptr_eq(holder, member)));
        let has_room = |disk: &DiskHealth| !disk.is_tight() && disk.has_room_for(volume.length);
        let target =
            lacking.into_iter().find(|member| self.0.get(&member.disk.id()).is_some_and(has_room))?;
        staying.push(target.clone());
        let dropped = least_fitting(volume, &sound, staying, wanted)?;
        Some(Plan { target: Some(target), dropped: Some(dropped), shard: None, is_crowded })
    }

    /// While a disk may yet come back, what placement would choose is in doubt.
    pub fn is_settled(&self) -> bool {
        self.0.values().all(|disk| disk.state != DiskState::Away)
    }

    pub fn holding(&self, volume: &VolumeSummary, copy_state: CopyState) -> Vec<Arc<Member>> {
        let copies = volume.row.files().filter(|&copy| self.copy_state(volume, copy) == copy_state);
        copies.filter_map(|copy| self.member(copy.disk).cloned()).collect()
    }

    pub fn usable(&self, is_fit: impl Fn(&DiskHealth) -> bool) -> Vec<Arc<Member>> {
        let disks = self.0.values().filter(|disk| disk.departure.is_none() && is_fit(disk));
        disks.filter_map(|disk| disk.member.clone()).collect()
    }
}

/// A copy that is left over when `kept` is made up to `wanted` from `holders`.
fn least_fitting(
    volume: &VolumeSummary,
    holders: &[Arc<Member>],
    mut kept: Vec<Arc<Member>>,
    wanted: usize,
) -> Option<CopyRow> {
    placement::choose(volume.id, holders, &mut kept, wanted);
    volume.row.copies.iter().copied().find(|copy| kept.iter().all(|member| member.disk.id() != copy.disk))
}
