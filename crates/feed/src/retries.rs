//! Trying again the events that have failed, apart from new ones, so that no number of them holds those up.
//!
//! All events up to the last one that failed are tried in rounds, each of which begins at the outbox's start. The
//! outbox's row says how far a round is, so one that outlasts a turn still reaches its end.

use std::collections::HashSet;
use std::time::Duration;

use apus_store::feed::{Failures, Outbox, Queued};
use apus_store::{ObjectName, Result};
use bytes::Bytes;
use tokio::time::Instant;

use crate::lanes::{Lane, Lanes};

pub(crate) const PAGE: usize = 1000;
/// Of events that are likely to fail, at most two such pages are in hand.
pub(crate) const SHORT_PAGE: usize = 64;
/// Reading from the start passes all that was lately removed, so it takes only one part of the time in this many.
pub(crate) const REWIND_SHARE: u32 = 30;
pub(crate) const PAUSE_MIN: Duration = Duration::from_millis(100);
pub(crate) const PAUSE_MAX: Duration = Duration::from_secs(5);

pub(crate) struct Retries {
    in_hand: HashSet<Bytes>,
    pause: Duration,
    next_round: Instant,
    /// How many have arrived since the round began or one failed.
    arrived: usize,
}

impl Retries {
    pub fn new() -> Self {
        Self { in_hand: HashSet::new(), pause: PAUSE_MIN, next_round: Instant::now(), arrived: 0 }
    }

    pub fn count(&self) -> usize {
        self.in_hand.len()
    }

    pub fn holds(&self, key: &Bytes) -> bool {
        self.in_hand.contains(key)
    }

    pub fn forget(&mut self, key: &Bytes) {
        self.in_hand.remove(key);
    }

    /// Forgets those that the lanes no longer have.
    pub fn follow(&mut self, lanes: &Lanes) {
        self.in_hand.retain(|key| lanes.holds(key));
    }

    /// Leaves events that have failed to the next round.
    pub fn postpone(&mut self, outbox: &mut Outbox, events: &[Queued]) {
        let last = &mut outbox.failures_mut().last;
        if last.is_empty() {
            (self.pause, self.next_round) = (PAUSE_MIN, Instant::now() + PAUSE_MIN);
        }
        *last = events.iter().map(|queued| &queued.key).fold(&*last, Ord::max).clone();
    }

    /// For a sign that the target is back.
    pub fn hurry(&mut self) {
        (self.pause, self.next_round) = (PAUSE_MIN, self.next_round.min(Instant::now() + PAUSE_MIN));
    }

    /// For a job that has delivered so many events, or `None` if it has failed.
    pub fn note_job(&mut self, delivered: Option<usize>) {
        self.arrived = delivered.map_or(0, |count| self.arrived + count);
    }

    /// Whether so many have arrived in a row that the next are expected to, as after a target was away.
    pub fn are_arriving(&self) -> bool {
        self.arrived >= SHORT_PAGE
    }

    /// Gives the lanes the round's next page, if that is due. Until they are arriving each name goes alone, so that one
    /// which a webhook refuses can't fail the same others in every round.
    pub async fn read(
        &mut self,
        outbox: &mut Outbox,
        lanes: &mut Lanes,
        lane_of: impl Fn(&ObjectName) -> Lane,
    ) -> Result<()> {
        let (Failures { last, round }, began) = (outbox.failures(), Instant::now());
        let is_first = round.is_none();
        if is_first {
            self.arrived = 0;
        }
        // A page is no longer than the run before it, which bounds what a run of failing names holds up.
        let size = self.arrived.clamp(SHORT_PAGE, PAGE);
        if last.is_empty() || self.count() >= size || (is_first && began < self.next_round) {
            return Ok(());
        }
        let (after, end) = round.clone().unwrap_or_else(|| (Bytes::new(), last.clone()));
        let mut page = outbox.read(&after, size).await?;
        page.retain(|queued| queued.key <= end);
        if is_first && page.is_empty() {
            outbox.forget_failures();
            return Ok(());
        }
        outbox.failures_mut().round = page.get(size - 1).map(|queued| (queued.key.clone(), end));
        if page.len() < size {
            self.next_round = Instant::now() + self.pause.max(began.elapsed() * REWIND_SHARE);
            self.pause = PAUSE_MAX.min(self.pause * 2);
        }
        for queued in page {
            if !lanes.holds(&queued.key) {
                self.in_hand.insert(queued.key.clone());
                let name = &queued.event.name;
                let lane = if self.are_arriving() { lane_of(name) } else { Lane::Name(name.clone()) };
                lanes.add(lane, queued);
            }
        }
        Ok(())
    }
}
