//! The one thread that writes: it turns whatever transactions wait into one flushed batch.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use tokio::sync::oneshot;

use super::published::Answer;
use super::space::Room;
use super::view::View;
use super::{Shared, layout};
use crate::changes::{Changes, Committed};
use crate::{Epoch, Error, Outcome, Range, Result, Tally, Transaction, Write};

const BATCH_BYTES: usize = 1 << 20;
/// The weight of amendments that are taken out of the last room.
const LAST_AMENDMENTS_BYTES: usize = 1 << 20;

pub struct Commit {
    transaction: Transaction,
    weight: usize,
    /// The least epoch that the batch may have.
    epoch_min: Epoch,
    reply: oneshot::Sender<Result<Outcome>>,
}

pub type Reply = oneshot::Receiver<Result<Outcome>>;

impl Shared {
    /// Queues a transaction, which may touch the catalog's own keys.
    pub fn submit(&self, transaction: Transaction, weight: usize, epoch_min: Epoch) -> Result<Reply> {
        let (reply, replied) = oneshot::channel();
        self.commits.push(Commit { transaction, weight, epoch_min, reply }, weight)?;
        Ok(replied)
    }

    pub async fn commit(&self, transaction: Transaction, weight: usize, epoch_min: Epoch) -> Result<Outcome> {
        let replied = self.submit(transaction, weight, epoch_min)?;
        replied.await.map_err(|_| Error::UnknownOutcome("the thread that commits failed".into()))?
    }
}

pub struct Committer<'a> {
    shared: &'a Shared,
    view: Arc<View>,
    /// The weight of the amendments that have been taken since only the last room was left.
    amended_bytes: usize,
}

impl<'a> Committer<'a> {
    pub fn run(shared: &'a Shared) {
        let mut committer = Self { shared, view: shared.view(), amended_bytes: 0 };
        while let Some(commits) = shared.commits.take(BATCH_BYTES) {
            committer.commit(commits);
        }
    }

    fn commit(&mut self, commits: Vec<Commit>) {
        let bytes = commits.iter().map(|commit| commit.weight).sum();
        let any_urgent =
            commits.iter().any(|commit| deletes(&commit.transaction) || commit.transaction.amends);
        let room = self.shared.space.room(&self.shared.engine, bytes, any_urgent);
        if matches!(room, Room::Plenty | Room::Reserve) {
            self.amended_bytes = 0;
        }
        let mut changes = Changes::default();
        let mut epoch = self.view.epoch + 1;
        let mut verdicts = Vec::with_capacity(commits.len());
        // A batch that changes the level does so after all of its transactions.
        let level = self.shared.level();
        for Commit { transaction, weight, epoch_min, reply } in commits {
            let verdict = transaction.refusal_at(level).unwrap_or_else(|| {
                self.admit(&transaction, weight, room).and_then(|()| changes.apply(self, transaction))
            });
            epoch = epoch.max(epoch_min);
            verdicts.push((reply, verdict));
        }
        // Conflicts wait for the flush too: their cause may be a transaction of this batch.
        let flushed = if changes.is_empty() { Ok(()) } else { self.flush(&changes, epoch) };
        for (reply, verdict) in verdicts {
            let _ = reply.send(match (verdict, &flushed) {
                (Ok(Outcome::Committed), Err(cause)) => Err(Error::UnknownOutcome(cause.clone())),
                (Ok(Outcome::Conflict), Err(cause)) => Err(Error::Unavailable(cause.clone())),
                (verdict, _) => verdict,
            });
        }
    }

    fn admit(&mut self, transaction: &Transaction, weight: usize, room: Room) -> Result<()> {
        self.shared.failure.require_none()?;
        match room {
            Room::Plenty => Ok(()),
            Room::Reserve | Room::Last if deletes(transaction) => Ok(()),
            Room::Reserve if transaction.amends => Ok(()),
            Room::Last if transaction.amends && self.amended_bytes < LAST_AMENDMENTS_BYTES => {
                self.amended_bytes += weight;
                Ok(())
            }
            Room::Reserve | Room::Last | Room::None => Err(Error::Full),
        }
    }

    fn flush(&mut self, changes: &Changes, epoch: Epoch) -> std::result::Result<(), String> {
        let written = self.shared.engine.write(changes, &[self.view.epoch], epoch);
        match written.and_then(|view| Ok(self.shared.witness.require_in_place().map(|()| view)?)) {
            Ok(view) => {
                self.shared.witness.record(epoch);
                if let Some(Some(format)) = changes.rows.get(layout::FORMAT_KEY) {
                    let level = layout::decode_level(format).expect("only a known level is written");
                    self.shared.level.store(level.number(), Ordering::Release);
                }
                self.shared
                    .compactor
                    .note_deletes(changes.rows.values().filter(|value| value.is_none()).count());
                // The old view is freed outside the lock.
                let _old = std::mem::replace(&mut self.view, Arc::new(view));
                self.shared.published.write().advance(self.view.clone(), changes);
                Ok(())
            }
            Err(error) => Err(self.shared.failure.record(&error)),
        }
    }

    fn read<T: Answer>(&self, key: &[u8], worth_keeping: impl Fn(&T) -> bool) -> Result<T> {
        if let Some(answer) = self.shared.published.read().cached(key) {
            return Ok(answer);
        }
        let answer = T::read(&self.view, key)?;
        if worth_keeping(&answer) {
            self.shared.published.write().remember(&self.view, key, answer.clone());
        }
        Ok(answer)
    }
}

fn deletes(transaction: &Transaction) -> bool {
    transaction.frees_space
        || transaction.writes.iter().any(|write| matches!(write, Write::Delete { .. } | Write::Clear { .. }))
}

/// Counters and absent rows are read in order to be written, which caches them anyway.
impl Committed for Committer<'_> {
    fn row(&self, key: &[u8]) -> Result<Option<Bytes>> {
        self.read(key, Option::is_some)
    }

    fn counter(&self, key: &[u8]) -> Result<Tally> {
        self.read(key, |_| false)
    }

    fn any_row(&self, range: &Range, counts: impl Fn(&[u8]) -> bool) -> Result<bool> {
        self.view.any_row(range, counts)
    }
}
