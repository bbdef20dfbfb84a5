//! Dividing a queue of small tasks among the storage nodes, with no lease.
//!
//! Each takes one slice of the tasks' random ids. The slices pass round every minute, so a node that does no work
//! holds nothing up for long. Nodes that count differently do a task twice or a little later, and nothing worse.

use std::collections::BTreeSet;
use std::ops;

use apus_catalog::Range;

use crate::Context;
use crate::rows::keys::key;

const TURN_SECONDS: u64 = 60;
/// A slice is chosen by two bytes of an id.
const IDS: u64 = 1 << 16;

pub struct Portion(ops::Range<u64>);

impl Portion {
    /// This process's slice at present. One that is no storage node of a cluster has everything.
    pub fn of(context: &Context) -> Self {
        let (disks, members) = (&context.disks, context.disks.all());
        let vouched = members.iter().filter(|member| disks.silent_for(member.disk.id()).is_zero());
        let nodes = BTreeSet::from_iter(vouched.map(|member| &member.row.place.node));
        let rank = disks.here().and_then(|here| nodes.iter().position(|&node| *node == here.node));
        let Some(rank) = rank else { return Self(0..IDS) };
        let count = nodes.len() as u64;
        let slice = (rank as u64 + context.now().seconds() / TURN_SECONDS) % count;
        Self(slice * IDS / count..(slice + 1) * IDS / count)
    }

    /// Its part of a `queue` whose keys are a prefix and then a random id.
    pub fn within(&self, queue: Range) -> Range {
        let bound = |id: u64| u16::try_from(id).ok().map(|id| key(&[&queue.start, &id.to_be_bytes()]));
        let [start, end] = [self.0.start, self.0.end].map(|id| bound(id).unwrap_or(queue.end.clone()));
        Range { start, end }
    }

    /// For a queue in another order, whose keys end in a random id.
    pub fn has(&self, key: &[u8]) -> bool {
        key.last_chunk().is_none_or(|&id| self.0.contains(&u16::from_be_bytes(id).into()))
    }
}
