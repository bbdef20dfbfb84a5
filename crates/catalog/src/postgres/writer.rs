//! The task that sends whatever transactions wait as one call, and answers each.

use std::collections::VecDeque;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};
use tokio_postgres::{Row, Statement};

use super::batch::{Batch, CALL};
use super::connection::Connection;
use super::failure::{commit_failed, disconnected, failed, no_answer};
use super::progress::Progress;
use super::readers::Found;
use super::replication::Guard;
use super::{ceilings, level};
use crate::{Error, Level, Outcome, Result, Tally, Transaction};

pub const WAITING_MAX: usize = 1 << 16;
const PATIENCE: Duration = Duration::from_secs(5);
const BATCH_BYTES: usize = 4 << 20;

type Reply = oneshot::Sender<Result<Outcome>>;

pub type Share = Box<dyn FnMut(&mut Waiting) -> Result<()> + Send>;

pub struct Commit {
    pub transaction: Transaction,
    /// The transaction's weight, out of what may wait.
    pub share: OwnedSemaphorePermit,
    /// Dropped unanswered only if the transaction was never sent.
    pub reply: Reply,
}

pub struct Writer {
    connection: Connection,
    statement: Statement,
    tallies: Statement,
    slot: i16,
    /// The level that the connection has declared.
    declared: Mutex<Option<Level>>,
    control: Guard,
    progress: Arc<Progress>,
}

/// Commits taken from the queue, in two halves so that callers can be answered while a call borrows
/// their transactions.
#[derive(Default)]
pub struct Waiting {
    transactions: VecDeque<(Transaction, OwnedSemaphorePermit)>,
    replies: VecDeque<Reply>,
}

impl Waiting {
    pub fn count(&self) -> usize {
        self.replies.len()
    }

    pub fn take_last(&mut self, count: usize) -> impl Iterator<Item = Commit> {
        let kept = self.count() - count;
        let halves = self.transactions.drain(kept..).zip(self.replies.drain(kept..));
        halves.map(|((transaction, share), reply)| Commit { transaction, share, reply })
    }

    fn push(&mut self, commit: Commit) {
        self.transactions.push_back((commit.transaction, commit.share));
        self.replies.push_back(commit.reply);
    }
}

/// The callers of a batch that has been sent. If the task ends, they hear that the outcome is unknown.
struct InFlight(Vec<Reply>);

impl InFlight {
    fn answer(&mut self, verdict: impl Fn(i32) -> Result<Outcome>) {
        for (owner, reply) in (0..).zip(self.0.drain(..)) {
            let _ = reply.send(verdict(owner));
        }
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.answer(|_| Err(Error::UnknownOutcome("the connection to PostgreSQL was lost".into())));
    }
}

impl Writer {
    /// The connection holds `slot`.
    pub async fn new(
        connection: Connection,
        slot: i16,
        control: Guard,
        progress: Arc<Progress>,
    ) -> Result<Self> {
        let statement = connection.prepare(CALL).await.map_err(failed)?;
        let tallies = connection.prepare(Tally::query(control.revision())).await.map_err(failed)?;
        Ok(Self { connection, statement, tallies, slot, declared: Mutex::default(), control, progress })
    }

    /// Runs until the connection is of no more use, and says why.
    ///
    /// Before each batch `share` may take commits away. Without it, the queue waits until those before are done.
    pub async fn run(self, mut queue: mpsc::Receiver<Commit>, mut share: Option<Share>) -> Error {
        let mut waiting = Waiting::default();
        loop {
            let was_idle = waiting.replies.is_empty();
            if was_idle {
                let Some(commit) = queue.recv().await else { return disconnected() };
                waiting.push(commit);
                // The other tasks that are ready join the batch.
                tokio::task::yield_now().await;
            }
            if was_idle || share.is_some() {
                std::iter::from_fn(|| queue.try_recv().ok()).for_each(|commit| waiting.push(commit));
            }
            if let Some(Err(error)) = share.as_mut().map(|share| share(&mut waiting)) {
                return error;
            }
            if self.connection.is_closed() {
                return disconnected();
            }
            if let Err(Error::UnknownOutcome(cause)) = self.commit_some(&mut waiting, &mut queue).await {
                return Error::Unavailable(cause);
            }
        }
    }

    async fn commit_some(&self, waiting: &mut Waiting, queue: &mut mpsc::Receiver<Commit>) -> Result<()> {
        let Waiting { transactions, replies } = waiting;
        let (mut batch, mut bytes) = (Batch::default(), 0);
        let fitting = transactions.iter().take_while(|(transaction, share)| {
            let had_room = bytes < BATCH_BYTES;
            bytes += share.num_permits();
            had_room && batch.add(transaction)
        });
        let members = Vec::from_iter(fitting.map(|(transaction, _)| transaction));
        let mut callers = InFlight(replies.drain(..members.len()).collect());
        let result = {
            let mut call = pin!(self.call_at_level(batch, &members));
            match tokio::time::timeout(PATIENCE, &mut call).await {
                Ok(result) => result,
                // Usually a synchronous standby is away. Cancelling the wait for it would break the
                // promise of replication, and each new connection would only leave one more backend
                // stuck. So the call stays, and commits are turned away until it ends.
                Err(_) => {
                    callers.answer(|_| Err(Error::UnknownOutcome(no_answer(PATIENCE))));
                    replies.drain(..).for_each(turn_away);
                    loop {
                        tokio::select! {
                            result = &mut call => break result,
                            Some(commit) = queue.recv() => turn_away(commit.reply),
                        }
                    }
                }
            }
        };
        let losers = match result {
            Ok((row, passed_over, level)) => {
                self.record(&row).await.map(|losers| ([losers, passed_over].concat(), level))
            }
            Err(error) => Err(error),
        };
        if matches!(losers, Err(Error::UnknownOutcome(_))) {
            self.control.end_session();
        }
        callers.answer(|owner| {
            let (losers, level) = losers.as_ref().map_err(Error::clone)?;
            let outcome = if losers.contains(&owner) { Outcome::Conflict } else { Outcome::Committed };
            members[owner as usize].refusal_at(*level).unwrap_or(Ok(outcome))
        });
        // Whoever waits behind a batch that timed out on a lock would otherwise wait as long again.
        if losers.is_err() {
            replies.drain(..).for_each(turn_away);
        }
        transactions.drain(..transactions.len() - replies.len());
        losers.map(drop)
    }

    /// As `call`, without the members that the catalog's level rules out. It also gives that level, which
    /// PostgreSQL has confirmed.
    async fn call_at_level(
        &self,
        whole: Batch<'_>,
        members: &[&Transaction],
    ) -> Result<(Row, Vec<i32>, Level)> {
        let (nothing, mut whole) = (Transaction::default(), Some(whole));
        loop {
            let level = self.progress.level();
            if *self.declared.lock() != Some(level) {
                level::declare(&self.connection, level).await?;
                *self.declared.lock() = Some(level);
            }
            let suits = |member: &Transaction| member.refusal_at(level).is_none();
            let suited = Vec::from_iter(members.iter().map(|&it| if suits(it) { it } else { &nothing }));
            let whole = whole.take().filter(|_| members.iter().all(|member| suits(member)));
            match self.call(whole.unwrap_or_else(|| Batch::of(&suited)), &suited).await {
                Ok((row, passed_over)) => return Ok((row, passed_over, level)),
                Err(error) if level::has_changed(&error) => self.progress.refresh(&self.control).await?,
                Err(error) => return Err(commit_failed(error)),
            }
            if self.progress.level() == level {
                return Err(Error::Unavailable("PostgreSQL doesn't keep a session's settings".into()));
            }
        }
    }

    /// Commits the batch of these members. It also gives those that a ceiling kept out.
    async fn call(
        &self,
        batch: Batch<'_>,
        members: &[&Transaction],
    ) -> Result<(Row, Vec<i32>), tokio_postgres::Error> {
        let commit = async |batch: Batch<'_>| {
            self.connection.query_one(&self.statement, &batch.finish(self.slot).parameters()).await
        };
        if members.iter().all(|member| member.ceilings.is_empty()) {
            return Ok((commit(batch).await?, Vec::new()));
        }
        let fits = match ceilings::begin(&self.connection, &self.tallies, members).await {
            Ok(fits) => fits,
            Err(error) => return self.connection.batch_execute("ROLLBACK").await.and(Err(error)),
        };
        // An empty transaction keeps the place of each, so that the others keep their numbers.
        let (nothing, mut batch, mut passed_over) = (Transaction::default(), Batch::default(), Vec::new());
        for (owner, (member, fits)) in (0..).zip(members.iter().zip(fits)) {
            assert!(batch.add(if fits { member } else { &nothing }), "it had room for all of them");
            passed_over.extend((!fits).then_some(owner));
        }
        // After an error, COMMIT rolls back.
        let (row, ended) =
            futures_util::future::join(commit(batch), self.connection.batch_execute("COMMIT")).await;
        Ok((row.and_then(|row| ended.map(|()| row))?, passed_over))
    }

    /// Gives the transactions whose checks failed.
    async fn record(&self, row: &Row) -> Result<Vec<i32>> {
        let decode = || Ok((row.try_get(0)?, row.try_get(1)?, row.try_get(2)?));
        let (losers, batches, epoch): (_, Option<i64>, _) = decode().map_err(commit_failed)?;
        // A batch that wrote nothing waited for no standby, yet its verdicts tell what it read.
        if batches.is_none() {
            self.control.vouch().await?;
        }
        self.progress.committed(self.slot, batches, epoch);
        Ok(losers)
    }
}

fn turn_away(reply: Reply) {
    let _ = reply.send(Err(Error::Unavailable("PostgreSQL isn't finishing commits".into())));
}
