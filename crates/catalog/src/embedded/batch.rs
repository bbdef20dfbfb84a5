//! Transactions that share a frame, and the state that the next ones are judged against.

use std::cell::Cell;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio::sync::oneshot;

use super::index::View;
use super::log::Ticket;
use super::log::frame::Write;
use super::published::Answer;
use super::session::Session;
use crate::changes::{Changes, Committed};
use crate::{Direction, Epoch, Error, Outcome, Range, Result, Tally};

pub type Reply = oneshot::Sender<Result<Outcome>>;

#[derive(Default)]
pub struct Batch {
    pub changes: Changes,
    /// Conflicts wait for the flush too: their cause may be a transaction of this batch, or of one before.
    pub verdicts: Vec<(Reply, Result<Outcome>)>,
    pub weight: usize,
    pub epoch_min: Epoch,
}

/// A batch that takes no more transactions, and waits for its flush.
pub struct Sealed {
    pub batch: Batch,
    pub writes: Vec<Write>,
    /// `None` if there is no log, or nothing to write.
    pub ticket: Option<Ticket>,
}

impl Batch {
    /// `failure` is why the batch may or may not be durable.
    pub fn answer(self, failure: Option<&str>) {
        for (reply, verdict) in self.verdicts {
            let _ = reply.send(match (verdict, failure) {
                (Ok(Outcome::Committed), Some(cause)) => Err(Error::UnknownOutcome(cause.into())),
                (Ok(Outcome::Conflict), Some(cause)) => Err(Error::Unavailable(cause.into())),
                (verdict, _) => verdict,
            });
        }
    }
}

/// The published state, and over it the batches that are being flushed.
pub struct Pending<'a> {
    pub session: &'a Session,
    pub view: &'a std::sync::Arc<dyn View>,
    pub sealed: &'a VecDeque<Sealed>,
    /// How many reads missed the cache, and how long they took.
    pub misses: Cell<(u32, Duration)>,
}

impl Pending<'_> {
    fn newest_first(&self) -> impl Iterator<Item = &Changes> + Clone {
        self.sealed.iter().rev().map(|sealed| &sealed.batch.changes)
    }

    fn read<T: Answer>(&self, key: &[u8], worth_keeping: impl Fn(&T) -> bool) -> Result<T> {
        if let Some(answer) = self.session.published.read().cached(key) {
            return Ok(answer);
        }
        let started = Instant::now();
        let answer = self.session.read(|| T::read(&**self.view, key))?;
        self.misses.update(|(count, took)| (count + 1, took + started.elapsed()));
        if worth_keeping(&answer) {
            self.session.published.write().remember(self.view, key, answer.clone());
        }
        Ok(answer)
    }
}

/// Counters and absent rows are read in order to be written, which caches them anyway.
impl Committed for Pending<'_> {
    fn row(&self, key: &[u8]) -> Result<Option<Bytes>> {
        let pending = self.newest_first().find_map(|changes| changes.rows.get(key));
        pending.map_or_else(|| self.read(key, Option::is_some), |value| Ok(value.clone()))
    }

    fn counter(&self, key: &[u8]) -> Result<Tally> {
        let pending = self.newest_first().find_map(|changes| changes.counters.get(key));
        pending.map_or_else(|| self.read(key, |_| false), |tally| Ok(*tally))
    }

    fn any_row(&self, range: &Range, counts: impl Fn(&[u8]) -> bool) -> Result<bool> {
        let pending = |key: &[u8]| self.newest_first().find_map(|changes| changes.rows.get(key));
        let mut keys =
            self.newest_first().flat_map(|changes| changes.rows.range::<Bytes, _>(&range.start..&range.end));
        if keys.any(|(key, _)| counts(key) && pending(key).is_some_and(Option::is_some)) {
            return Ok(true);
        }
        self.session.read(|| {
            for row in self.view.rows(range, Direction::Forward) {
                let (key, _) = row?;
                if counts(&key) && pending(&key).is_none() {
                    return Ok(true);
                }
            }
            Ok(false)
        })
    }
}
