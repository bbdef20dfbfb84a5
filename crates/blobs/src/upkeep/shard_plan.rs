//! Deciding how a coded volume's list of shards should change next.
//!
//! | The volume has | It gets | And loses |
//! |---|---|---|
//! | No file of some index that is sound or awaited | That shard, on the best disk that holds no other | The worst file of that index |
//! | A sound file of some index, and another | Nothing | The worse of them |
//! | Each shard once, one on a disk that placement wouldn't choose | That shard on the chosen disk | The old one |

use std::cmp::Reverse;
use std::sync::Arc;

use apus_volume::{DiskId, Purpose};

use super::disk_states::{CopyState, DiskHealth, DiskStates};
use super::plan::{DUE_GARBAGE_PERCENT, Plan};
use crate::disks::placement;
use crate::erasure::Domains;
use crate::rows::{Class, Coding, Shard};
use crate::volumes::limit_bytes;
use crate::{Context, Member, VolumeSummary};

impl DiskStates {
    /// Of the disks that are there to stay, without those that are `leaving` too.
    pub fn domains(&self, leaving: &[DiskId]) -> Domains {
        let staying = self.0.iter().filter(|(id, disk)| disk.departure.is_none() && !leaving.contains(id));
        Domains::of(staying.map(|(_, disk)| &disk.row.place))
    }

    pub(super) fn plan_shard_repair(&self, volume: &VolumeSummary, coding: &Coding) -> Option<Plan> {
        let shards = self.judge_shards(volume, coding);
        let of_index = |index: u8| shards.iter().copied().filter(move |(_, shard)| shard.index == index);
        let best = |index| of_index(index).map(|(state, _)| state).min().unwrap_or(CopyState::Lost);
        let worst = |index| {
            let unawaited = of_index(index).filter(|(state, _)| *state != CopyState::Awaited);
            unawaited.max_by_key(|(state, _)| *state).map(|(_, shard)| shard.file)
        };
        let mut indexes = Vec::from_iter(0..coding.scheme.shards());
        indexes.sort_by_key(|&index| Reverse(best(index)));

        for &index in indexes.iter().filter(|&&it| !matches!(best(it), CopyState::Sound | CopyState::Awaited))
        {
            let Some(target) = self.disk_for_shard(volume, &shards, index) else { continue };
            let damaged_there = of_index(index).map(|(_, it)| it.file).find(|it| it.disk == target.disk.id());
            let dropped = damaged_there.or(worst(index));
            return Some(Plan { target: Some(target), dropped, shard: Some(index), is_crowded: false });
        }
        let has_surplus = |&index: &u8| {
            best(index) == CopyState::Sound
                && of_index(index).filter(|it| it.0 != CopyState::Awaited).count() > 1
        };
        let index = indexes.into_iter().find(has_surplus)?;
        Some(Plan { target: None, dropped: worst(index), shard: Some(index), is_crowded: false })
    }

    /// A shard that was listed again beside another has to leave that disk.
    fn judge_shards(&self, volume: &VolumeSummary, coding: &Coding) -> Vec<(CopyState, Shard)> {
        let mut judged: Vec<(CopyState, Shard)> = Vec::new();
        for &shard in &coding.shards {
            let shares_its_disk = judged
                .iter()
                .any(|(state, other)| *state == CopyState::Sound && other.file.disk == shard.file.disk);
            let state = self.copy_state(volume, shard.file);
            judged.push((if shares_its_disk { state.max(CopyState::Leaving) } else { state }, shard));
        }
        judged
    }

    /// While a zone is away this may crowd the others, which is better than no shard. Rebalancing parts them later.
    fn disk_for_shard(
        &self,
        volume: &VolumeSummary,
        shards: &[(CopyState, Shard)],
        index: u8,
    ) -> Option<Arc<Member>> {
        let mut candidates =
            self.usable(|disk| disk.has_room_for(volume.file_bytes()) && !self.is_braked(volume, disk));
        candidates.retain(|member| {
            let mut there = shards.iter().filter(|(_, shard)| shard.file.disk == member.disk.id());
            there.all(|(state, shard)| shard.index == index && *state == CopyState::Damaged)
        });
        let staying =
            shards.iter().filter(|(state, shard)| shard.index != index && *state != CopyState::Leaving);
        let mut chosen =
            Vec::from_iter(staying.filter_map(|(_, shard)| self.member(shard.file.disk).cloned()));
        let count = chosen.len();
        placement::choose(volume.id, &candidates, &mut chosen, count + 1);
        chosen.get(count).cloned()
    }

    pub(super) fn plan_shard_move(&self, volume: &VolumeSummary, coding: &Coding) -> Option<Plan> {
        let (sound, count) = (self.holding(volume, CopyState::Sound), usize::from(coding.scheme.shards()));
        let is_complete = self.good_copies(volume) == usize::from(coding.scheme.copies_worth());
        if volume.is_empty || !is_complete || sound.len() != count || coding.shards.len() != count {
            return None;
        }
        let mut ideal = Vec::new();
        placement::choose(volume.id, &self.usable(|_| true), &mut ideal, count);
        let is_crowded = placement::fullest(&sound) > placement::fullest(&ideal);
        if !is_crowded && volume.garbage_percent() >= DUE_GARBAGE_PERCENT {
            return None;
        }
        let is_among =
            |disks: &[Arc<Member>], member: &Arc<Member>| disks.iter().any(|it| Arc::ptr_eq(it, member));
        let has_room = |disk: &DiskHealth| !disk.is_tight() && disk.has_room_for(volume.file_bytes());
        let mut lacking = ideal.iter().filter(|member| !is_among(&sound, member));
        let target = lacking.find(|member| self.0.get(&member.disk.id()).is_some_and(has_room))?.clone();
        // One of these always leaves no domain fuller than it is now, or will be in the end.
        let moved =
            (0..count).filter(|&position| !is_among(&ideal, &sound[position])).min_by_key(|&position| {
                let mut after = sound.clone();
                after[position] = target.clone();
                placement::fullest(&after)
            })?;
        let Shard { index, file } = coding.shards[moved];
        Some(Plan { target: Some(target), dropped: Some(file), shard: Some(index), is_crowded })
    }

    /// Whether a coded volume's records can become copies, and still leave the room to code those again.
    pub fn has_room_to_compact(&self, context: &Context, volume: &VolumeSummary) -> bool {
        let Some(scheme) = volume.row.scheme() else { return true };
        let grows = volume.live_bytes * volume.copies_of_policy(context) as u64
            > volume.file_bytes() * u64::from(scheme.shards());
        let compacted_bytes = limit_bytes(&context.settings, Class::Compacted, self.members(volume));
        let needed_bytes = volume.live_bytes + u64::from(compacted_bytes / u32::from(scheme.data));
        let roomy = self.usable(|disk| disk.space.usable_bytes(Purpose::Compaction) > needed_bytes).len();
        !grows || roomy >= self.usable(|_| true).len().min(scheme.shards().into())
    }
}
