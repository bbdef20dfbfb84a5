//! The events that a delivery has in hand. A lane has one job at a time, so one name is never sent twice at once.

use std::collections::{HashMap, HashSet, VecDeque};

use apus_store::ObjectName;
use apus_store::feed::Queued;
use bytes::Bytes;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Lane {
    Name(ObjectName),
    /// A webhook's, whose names share requests.
    Shared(u64),
}

#[derive(Default)]
pub(crate) struct Lanes {
    /// The keys of the events that wait here, are being sent, or are yet to be removed from the outbox.
    held: HashSet<Bytes>,
    waiting: HashMap<Lane, VecDeque<Queued>>,
    busy: HashSet<Lane>,
    /// Those that have events waiting and no job.
    ready: VecDeque<Lane>,
}

impl Lanes {
    pub fn count(&self) -> usize {
        self.held.len()
    }

    pub fn holds(&self, key: &Bytes) -> bool {
        self.held.contains(key)
    }

    /// Whether any events wait only for a job to be started.
    pub fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    /// One that is held already is passed over.
    pub fn add(&mut self, lane: Lane, queued: Queued) {
        if self.held.insert(queued.key.clone()) {
            if !self.busy.contains(&lane) && !self.waiting.contains_key(&lane) {
                self.ready.push_back(lane.clone());
            }
            self.waiting.entry(lane).or_default().push_back(queued);
        }
    }

    /// The next job, with at least one event. Its lane is busy until it is freed.
    pub fn start(&mut self, size: usize) -> Option<(Lane, Vec<Queued>)> {
        let lane = self.ready.pop_front()?;
        let mut waiting = self.waiting.remove(&lane)?;
        let events = waiting.drain(..size.min(waiting.len())).collect();
        if !waiting.is_empty() {
            self.waiting.insert(lane.clone(), waiting);
        }
        self.busy.insert(lane.clone());
        Some((lane, events))
    }

    /// Makes events of a busy lane its next again.
    pub fn put_back(&mut self, lane: &Lane, events: Vec<Queued>) {
        for queued in events.into_iter().rev() {
            self.waiting.entry(lane.clone()).or_default().push_front(queued);
        }
    }

    pub fn free(&mut self, lane: Lane) {
        assert!(self.busy.remove(&lane));
        if self.waiting.contains_key(&lane) {
            self.ready.push_back(lane);
        }
    }

    pub fn forget(&mut self, key: &Bytes) {
        self.held.remove(key);
    }

    /// Leaves them to be read from the outbox again.
    pub fn forget_waiting(&mut self) {
        self.ready.clear();
        for queued in self.waiting.drain().flat_map(|(_, events)| events) {
            self.held.remove(&queued.key);
        }
    }
}
