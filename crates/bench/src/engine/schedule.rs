//! When each request of a stage goes out, and when the stage is over.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tokio::time::Instant;

use super::interrupt::NAP;
use super::{Plan, interrupted};

pub(super) struct Schedule<'a> {
    plan: &'a Plan<'a>,
    pub start: Instant,
    pub warm_until: Instant,
    pub deadline: Option<Instant>,
    issued: AtomicU64,
    counted: AtomicU64,
    failures: AtomicU64,
}

pub(super) struct Turn {
    /// Counts up from zero, over all users.
    pub number: u64,
    /// What latency is measured from.
    pub began: Instant,
    pub is_warm_up: bool,
}

impl<'a> Schedule<'a> {
    pub fn new(plan: &'a Plan<'a>) -> Self {
        let start = Instant::now();
        let warm_until = start + plan.warm_up;
        let deadline = plan.duration.map(|duration| warm_until + duration);
        Self { plan, start, warm_until, deadline, issued: 0.into(), counted: 0.into(), failures: 0.into() }
    }

    /// Waits for a user's next turn.
    pub async fn next(&self) -> Option<Turn> {
        let now = Instant::now();
        if self.is_stopped() || self.is_past_deadline(now) {
            return None;
        }
        let number = self.issued.fetch_add(1, Relaxed);
        let due =
            self.plan.rate.map_or(now, |rate| self.start + Duration::from_secs_f64(number as f64 / rate));
        let is_warm_up = due < self.warm_until;
        let place = match (self.plan.count_includes_warm_up, is_warm_up) {
            (true, _) => number,
            (false, true) => 0,
            (false, false) => self.counted.fetch_add(1, Relaxed),
        };
        if self.plan.count.is_some_and(|count| place >= count) || self.is_past_deadline(due) {
            return None;
        }
        // A turn that found no user free has been waiting for the server, and that wait is latency: to leave
        // it out would hide every stall. A user who was ready is late only by the timer's coarseness.
        let mut began = now.min(due);
        while began < due {
            tokio::time::sleep_until(due.min(began + NAP)).await;
            if self.is_stopped() {
                return None;
            }
            began = Instant::now();
        }
        Some(Turn { number, began, is_warm_up })
    }

    /// The turns of a set rate that fell due before the deadline, and that no user came to take.
    pub fn untaken(&self) -> u64 {
        let Some((rate, deadline)) = self.plan.rate.zip(self.deadline).filter(|_| !self.is_stopped()) else {
            return 0;
        };
        let due = ((deadline - self.start).as_secs_f64() * rate) as u64;
        due.min(self.plan.count.unwrap_or(u64::MAX)).saturating_sub(self.issued.load(Relaxed))
    }

    pub fn note_failure(&self) {
        self.failures.fetch_add(1, Relaxed);
    }

    pub fn is_past_deadline(&self, moment: Instant) -> bool {
        self.deadline.is_some_and(|deadline| moment >= deadline)
    }

    /// How much of the stage is done, from 0 to 1.
    pub fn fraction_done(&self) -> f64 {
        let taken = if self.plan.count_includes_warm_up { &self.issued } else { &self.counted };
        let by_count = self.plan.count.map_or(0.0, |count| taken.load(Relaxed) as f64 / count.max(1) as f64);
        let by_time =
            self.deadline.map_or(0.0, |end| self.start.elapsed().div_duration_f64(end - self.start));
        by_count.max(by_time).min(1.0)
    }

    fn is_stopped(&self) -> bool {
        (interrupted() && !self.plan.outlasts_interrupt)
            || self.plan.failures_allowed.is_some_and(|allowed| self.failures.load(Relaxed) > allowed)
    }
}
