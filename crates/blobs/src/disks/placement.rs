//! Which disks a volume belongs on: weighted rendezvous hashing, with copies as far apart as possible.

use std::sync::Arc;

use apus_volume::{DiskId, VolumeId};

use super::Member;
use crate::rows::DiskRow;

/// What placement has to know of a disk.
pub(crate) trait Candidate: Clone {
    fn id(&self) -> DiskId;

    fn row(&self) -> &DiskRow;
}

impl Candidate for Arc<Member> {
    fn id(&self) -> DiskId {
        self.disk.id()
    }

    fn row(&self) -> &DiskRow {
        &self.row
    }
}

impl Candidate for &(DiskId, DiskRow) {
    fn id(&self) -> DiskId {
        self.0
    }

    fn row(&self) -> &DiskRow {
        &self.1
    }
}

/// Adds to `chosen` from `candidates` until it holds `copies` disks, or no candidate is left.
pub(crate) fn choose<C: Candidate>(volume: VolumeId, candidates: &[C], chosen: &mut Vec<C>, copies: usize) {
    let mut ranked: Vec<_> = candidates
        .iter()
        .filter(|candidate| chosen.iter().all(|taken| taken.id() != candidate.id()))
        .map(|candidate| (score(volume, candidate), candidate))
        .collect();
    ranked.sort_by(|left, right| right.0.total_cmp(&left.0));
    while chosen.len() < copies {
        // Of equally distant disks, `min_by_key` keeps the first, which ranks highest.
        let Some(best) = (0..ranked.len()).min_by_key(|&index| crowding(ranked[index].1, chosen)) else {
            break;
        };
        chosen.push(ranked.remove(best).1.clone());
    }
}

/// How many regions, zones and nodes the disks are in. The greater of two is the farther apart.
pub(crate) fn spread(disks: &[impl Candidate]) -> [usize; 3] {
    let mut domains = [0; 3];
    for (index, member) in disks.iter().enumerate() {
        for (count, shared) in domains.iter_mut().zip(crowding(member, &disks[..index])) {
            *count += usize::from(shared == 0);
        }
    }
    domains
}

/// The most disks that share a region, a zone and a node. The lesser of two loses fewer shards at once.
pub(crate) fn fullest(disks: &[impl Candidate]) -> [usize; 3] {
    let shared = disks.iter().map(|member| crowding(member, disks));
    shared.fold([0; 3], |most, shared| std::array::from_fn(|kind| most[kind].max(shared[kind])))
}

/// The chance of scoring highest is in proportion to capacity.
fn score(volume: VolumeId, member: &impl Candidate) -> f64 {
    let hash = blake3::hash(&[volume.0, member.id().0].concat());
    let bits = u64::from_le_bytes(std::array::from_fn(|index| hash.as_bytes()[index]));
    let uniform = ((bits >> 11) as f64 + 0.5) / (1u64 << 53) as f64;
    member.row().capacity_bytes.max(1) as f64 / -uniform.ln()
}

/// How many of `chosen` share the candidate's region, its zone and its node.
fn crowding<C: Candidate>(candidate: &C, chosen: &[C]) -> [usize; 3] {
    let own = &candidate.row().place;
    let mut shared = [0; 3];
    for other in chosen.iter().map(|member| &member.row().place) {
        let same = [own.region == other.region, own.zone == other.zone, own.node == other.node];
        let depth = same.iter().take_while(|&&same| same).count();
        shared[..depth].iter_mut().for_each(|count| *count += 1);
    }
    shared
}
