//! Places in the log's history, and who holds it there.

use apus_volume::ClusterId;
use serde::{Deserialize, Serialize};

use crate::Epoch;

/// The most folders that hold the log.
pub const MEMBERS_MAX: usize = 3;
/// A disk that is away for more generations than this can't be placed in the history any more.
const LINEAGE_MAX: usize = 128;

pub type Hash = [u8; 16];

/// Given when a folder begins to receive the log. One that begins again gets a new one.
pub type MemberId = u64;

/// A stretch of the log with one writer and one set of members.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Generation {
    pub number: u64,
    /// Random, as two disks that ran apart can each reach the same number.
    pub tag: u64,
}

/// The first is the *anchor*, which is on the index's disk if any is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Members(pub Vec<MemberId>);

impl Members {
    /// Whether these hold a frame safely: the anchor and one more, if there is one more.
    pub fn are_enough_to_acknowledge(holds: &[bool]) -> bool {
        matches!(holds, [true] | [true, true, ..] | [true, _, true])
    }

    /// Whether one of the `seen` took part in every acknowledgement.
    pub fn are_enough_to_start(&self, seen: &[MemberId]) -> bool {
        let mut others = self.0.iter().skip(1).peekable();
        self.0.first().is_some_and(|anchor| seen.contains(anchor))
            || (others.peek().is_some() && others.all(|member| seen.contains(member)))
    }
}

/// The end of one frame, and so one state of the catalog.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub owner: ClusterId,
    pub generation: Generation,
    pub epoch: Epoch,
    pub members: Members,
    pub hash: Hash,
}

impl Position {
    /// Of two ends of the log, the higher is the one to go on from.
    pub fn rank(&self) -> (u64, Epoch) {
        (self.generation.number, self.epoch)
    }
}

/// The latest generations that led to the present, each with the epoch of its confirmation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Lineage(Vec<(Generation, Epoch)>);

impl Lineage {
    pub fn push(&mut self, generation: Generation, first: Epoch) {
        self.0.push((generation, first));
        self.0.drain(..self.0.len().saturating_sub(LINEAGE_MAX));
    }

    /// The last epoch that this history took from `generation`, if it passed through that one.
    pub fn end_of(&self, generation: Generation, present: Epoch) -> Option<Epoch> {
        let place = self.0.iter().position(|(known, _)| *known == generation)?;
        // The next generation's opening and confirmation take an epoch each.
        Some(self.0.get(place + 1).map_or(present, |(_, first)| first.saturating_sub(2)))
    }

    /// The latest epoch that a generation of another history can share with this one. `None` if that is
    /// too long ago to tell.
    pub fn shared_with(&self, other: Generation) -> Option<Epoch> {
        let earlier = self.0.iter().rposition(|(known, _)| known.number < other.number)?;
        Some(self.0.get(earlier + 1).unwrap_or(&self.0[earlier]).1.saturating_sub(2))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_set_that_starts_meets_every_set_that_acknowledges_and_any_one_may_be_missing() {
        for count in 1..=MEMBERS_MAX as u64 {
            let members = Members((0..count).collect());
            let ids = |set: u64| Vec::from_iter((0..count).filter(|id| set >> id & 1 == 1));
            for (seen, flushed) in (0..1 << count).flat_map(|seen| (0..1 << count).map(move |it| (seen, it)))
            {
                let holds = Vec::from_iter((0..count).map(|id| flushed >> id & 1 == 1));
                let (starts, acknowledges) =
                    (members.are_enough_to_start(&ids(seen)), Members::are_enough_to_acknowledge(&holds));
                assert!(!(starts && acknowledges) || seen & flushed != 0);
                assert!(!acknowledges || flushed.count_ones() as u64 >= count.min(2));
                assert!(starts || (seen.count_ones() as u64) < (count - 1).max(1));
            }
        }
    }
}
