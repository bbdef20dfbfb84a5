//! The one task that writes. While a batch is being flushed, it judges the next over that one's changes.
//!
//! Batches are published in order, and one that fails takes its successors with it. With no log, the
//! index's own journal is flushed, by this task, and nothing overlaps.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;

use super::batch::{Batch, Pending, Reply, Sealed};
use super::index::{Room, View};
use super::layout::{self, Stamp};
use super::log::frame::Write;
use super::log::{Log, Resumption};
use super::session::Session;
use crate::{Check, Epoch, Error, Level, Outcome, Result, Transaction};

const BATCH_BYTES: usize = 1 << 20;
const SEALED_MAX: usize = 4;
/// So few commits have nothing to overlap with, and handing their flush to a thread would cost two wake-ups.
const LONE_COMMITS_MAX: usize = 4;
/// Less than this is judged in no time once the flush ends, so it isn't worth waking the task for.
const WAKING_BYTES: usize = 16 << 10;
/// The weight of amendments that are taken out of the last room.
const LAST_AMENDMENTS_BYTES: usize = 1 << 20;
/// Reads that take this long are waiting for the disk, so other threads fetch for the next rounds.
const SLOW_READ: Duration = Duration::from_micros(60);
const PREFETCHING_ROUNDS: u32 = 32;
const CONGESTION_PAUSE: Duration = Duration::from_millis(10);
/// One may meet a merge's end, and the next ask the index to make room. The last sees what came of that.
const LOOKS_FOR_ROOM: usize = 3;

pub struct Commit {
    transaction: Transaction,
    weight: usize,
    /// The least epoch that the batch may have.
    epoch_min: Epoch,
    reply: Reply,
}

impl Session {
    /// The transaction may touch the catalog's own keys. It is queued before this first waits.
    pub async fn commit(&self, transaction: Transaction, weight: usize, epoch_min: Epoch) -> Result<Outcome> {
        self.vitals.require_alive()?;
        let (reply, replied) = oneshot::channel();
        self.commits.push(Commit { transaction, weight, epoch_min, reply }, weight)?;
        if !self.is_flushing.load(Ordering::SeqCst) || self.commits.weight() >= WAKING_BYTES {
            self.wake.notify_one();
        }
        self.vitals.wait_for(replied).await.map_err(Error::UnknownOutcome)?
    }

    /// Returns once all that came before it is published. If it `writes`, so is a frame of its own.
    pub async fn pass(&self, writes: bool) -> Result<()> {
        let mut transaction = Transaction::freeing_space();
        if writes {
            transaction.put(layout::PADDING_KEY.into(), bytes::Bytes::new());
        }
        self.commit(transaction, 1, 0).await.map(drop)
    }
}

pub struct Committer {
    session: Arc<Session>,
    view: Arc<dyn View>,
    epoch: Epoch,
    /// As the sealed batches leave it. A batch that changes it does so after all of its transactions.
    level: Level,
    open: Batch,
    sealed: VecDeque<Sealed>,
    /// What the index's stamp says.
    is_flushed: bool,
    /// For the first generation's confirmation.
    first_writes: Vec<Write>,
    /// Why nothing more is written.
    failure: Option<String>,
    /// The weight of the amendments that have been taken since only the last room was left.
    amended_bytes: usize,
    prefetching_rounds: u32,
}

impl Committer {
    pub fn new(session: Arc<Session>, is_flushed: bool, first_writes: Vec<Write>) -> Self {
        let epoch = session.published.read().epoch;
        Self {
            view: session.view(),
            epoch,
            level: session.facts.level(),
            open: Batch::default(),
            sealed: VecDeque::new(),
            is_flushed,
            first_writes,
            failure: None,
            amended_bytes: 0,
            prefetching_rounds: 0,
            session,
        }
    }

    pub async fn run(mut self) {
        let session = &*self.session.clone();
        let pulse = &session.vitals.pulses[0];
        while session.vitals.cause_of_end().is_none() {
            let commits = session.commits.take_ready(BATCH_BYTES.saturating_sub(self.open.weight));
            let mut is_busy = commits.as_ref().is_some_and(|commits| !commits.is_empty());
            if let Some(commits) = commits.filter(|_| is_busy) {
                self.prefetch_for(&commits).await;
                let room = self.await_room_for(&commits).await;
                pulse.during(|| self.judge(commits, room));
            }
            self.begin_log();
            if let Some(log) = session.log.get().filter(|log| self.needs_generation(log)) {
                self.begin_generation(log).await;
            }
            let acknowledged = session.log.get().map_or(0, Log::acknowledged);
            let is_safe = |sealed: &Sealed| sealed.ticket.as_ref().is_none_or(|it| it.serial <= acknowledged);
            let is_large = self.open.weight >= BATCH_BYTES / 4 && self.sealed.len() < SEALED_MAX;
            // The next flush starts before the last is published.
            if !self.open.verdicts.is_empty() && (is_large || self.sealed.iter().all(is_safe)) {
                self.seal();
                is_busy = true;
            }
            session.is_flushing.store(self.sealed.iter().any(|sealed| !is_safe(sealed)), Ordering::SeqCst);
            while let Some(sealed) = self.sealed.pop_front_if(|sealed| is_safe(sealed)) {
                pulse.during(|| self.publish(sealed));
                is_busy = true;
            }
            if !is_busy {
                session.wake.notified().await;
            }
        }
    }

    async fn prefetch_for(&mut self, commits: &[Commit]) {
        let session = &self.session;
        if self.prefetching_rounds > 0 && commits.len() > 1 {
            self.prefetching_rounds -= 1;
            let keys =
                commits.iter().flat_map(|commit| &commit.transaction.checks).filter_map(
                    |check| match check {
                        Check::Is { key, .. } | Check::StartsWith { key, .. } => Some(key.clone()),
                        Check::Empty { .. } => None,
                    },
                );
            session.prefetch(&Vec::from_iter(keys)).await;
        }
    }

    /// Gives the index some time to catch up with its merging, or to make room.
    async fn await_room_for(&self, commits: &[Commit]) -> Room {
        let Session { index, vitals, disks, lacks_room, .. } = &*self.session;
        let waiting = self.sealed.iter().map(|sealed| sealed.batch.weight).chain([self.open.weight]);
        let bytes = commits.iter().map(|commit| commit.weight).chain(waiting).sum();
        let is_urgent = |it: &Transaction| !it.writes.is_empty() && (deletes(it) || it.amends);
        let any_urgent = commits.iter().any(|commit| is_urgent(&commit.transaction));
        let deadline = Instant::now() + disks.limits.patience / 4;
        let must_wait = || vitals.pulses[0].during(|| index.is_congested()) && Instant::now() < deadline;
        let mut looks = 0;
        loop {
            while must_wait() {
                tokio::time::sleep(CONGESTION_PAUSE).await;
            }
            let room = vitals.pulses[0].during(|| index.room(bytes, any_urgent));
            if any_urgent && matches!(room, Room::Last | Room::None) {
                lacks_room.store(true, Ordering::Relaxed);
            }
            // Asking may have set the index to work, which may even be over already.
            looks += 1;
            if room != Room::Stuck || (looks >= LOOKS_FOR_ROOM && !must_wait()) {
                return room;
            }
        }
    }

    fn judge(&mut self, commits: Vec<Commit>, room: Room) {
        if room <= Room::Reserve {
            self.amended_bytes = 0;
        }
        let (mut open, mut misses) = (std::mem::take(&mut self.open), (0, Duration::ZERO));
        for Commit { transaction, weight, epoch_min, reply } in commits {
            let verdict = transaction.refusal_at(self.level).unwrap_or_else(|| {
                self.admit(&transaction, weight, room)?;
                let Self { session, view, sealed, .. } = self;
                let pending = Pending { session, view, sealed, misses: misses.into() };
                let outcome = open.changes.apply(&pending, transaction);
                misses = pending.misses.get();
                outcome
            });
            (open.weight, open.epoch_min) = (open.weight + weight, open.epoch_min.max(epoch_min));
            open.verdicts.push((reply, verdict));
        }
        self.open = open;
        if misses.0 > 2 && misses.1 > SLOW_READ * misses.0 && !self.session.is_simulated {
            self.prefetching_rounds = PREFETCHING_ROUNDS;
        }
    }

    fn admit(&mut self, transaction: &Transaction, weight: usize, room: Room) -> Result<()> {
        if let Some(cause) = &self.failure {
            return Err(Error::Unavailable(cause.clone()));
        }
        match room {
            Room::Plenty => Ok(()),
            _ if transaction.frees_space && transaction.writes.is_empty() => Ok(()),
            Room::Reserve | Room::Last if deletes(transaction) => Ok(()),
            Room::Reserve if transaction.amends => Ok(()),
            Room::Last if transaction.amends && self.amended_bytes < LAST_AMENDMENTS_BYTES => {
                self.amended_bytes += weight;
                Ok(())
            }
            Room::Reserve | Room::Last | Room::None => Err(Error::Full),
            Room::Stuck => Err(match (self.session.index.check(), self.session.index.damage()) {
                (Err(failure), _) => Error::Unavailable(self.fail(&failure)),
                (_, Some(damage)) => self.session.note_damage(damage),
                _ => Error::Unavailable("its disk is too slow to merge what is written".into()),
            }),
        }
    }

    /// The log starts with no members, from whatever the index has flushed.
    fn begin_log(&mut self) {
        let session = &self.session;
        if let Some(&owner) = session.facts.owner.get()
            && session.log.get().is_none()
            && session.facts.level() >= Level::TWO
            && self.sealed.is_empty()
            && self.failure.is_none()
        {
            let first = Resumption::first(owner, self.epoch, session.disks.random());
            session.log.get_or_init(|| Log::new(session.disks.clone(), session.wake.clone(), first));
        }
    }

    /// With no folder to write to it waits for a change, so that a catalog on a full disk still opens.
    fn needs_generation(&self, log: &Log) -> bool {
        log.needs_generation()
            && !(log.is_unused() && self.open.changes.is_empty() && self.first_writes.is_empty())
    }

    async fn begin_generation(&mut self, log: &Log) {
        let first_writes = std::mem::take(&mut self.first_writes);
        let record = |lineage: &_| {
            let lineage = layout::put(layout::LINEAGE_KEY, layout::encode_record(lineage));
            first_writes.iter().cloned().chain([lineage]).collect()
        };
        if let Some((ticket, writes)) = log.begin_generation(record).await {
            self.sealed.push_back(Sealed { batch: Batch::default(), writes, ticket: Some(ticket) });
        }
    }

    fn seal(&mut self) {
        let batch = std::mem::take(&mut self.open);
        if let Some(Some(format)) = batch.changes.rows.get(layout::FORMAT_KEY) {
            self.level = layout::decode_level(format).expect("only a known level is written");
        }
        let writes = layout::writes_of(&batch.changes);
        let session = &self.session;
        let is_lone = self.sealed.is_empty() && batch.verdicts.len() <= LONE_COMMITS_MAX;
        // Only a hang of the index's own disk may hold this task up.
        let own = (is_lone && !session.is_simulated).then(|| session.place.home());
        let log = session.log.get().filter(|_| !writes.is_empty());
        let append = |log: &Log| log.append(&writes, batch.epoch_min, own.as_deref());
        let ticket = session.vitals.pulses[0].during(|| log.map(append));
        self.sealed.push_back(Sealed { batch, writes, ticket });
    }

    fn publish(&mut self, mut sealed: Sealed) {
        if self.failure.is_none()
            && self.session.vitals.cause_of_end().is_none()
            && !sealed.writes.is_empty()
            && let Err(error) = self.apply(&mut sealed)
        {
            self.fail(&error);
        }
        // Once the session has ended, the next may have started without this batch.
        sealed.batch.answer(self.failure.as_deref().or(self.session.vitals.cause_of_end()));
    }

    fn apply(&mut self, Sealed { batch, writes, ticket }: &mut Sealed) -> io::Result<()> {
        let (session, log) = (&self.session, self.session.log.get());
        // The index stands in for a second member, and for the first.
        let is_flushed = log.is_none_or(|log| log.needs_a_copy_beside(&session.place.home()));
        let stamp = ticket.as_ref().map(|ticket| Stamp { position: ticket.position.clone(), is_flushed });
        let epoch = stamp.as_ref().map_or(batch.epoch_min.max(self.epoch + 1), |stamp| stamp.position.epoch);
        writes.extend(layout::closing_writes(&[self.epoch], epoch, stamp.as_ref()));
        let view = session.index.write(writes, is_flushed || self.is_flushed)?;
        // A log that was just left behind must never pass for the whole.
        session.index.witness(epoch, is_flushed && log.is_some_and(Log::is_changing))?;
        (self.epoch, self.is_flushed) = (epoch, is_flushed);

        if let Some(Some(format)) = batch.changes.rows.get(layout::FORMAT_KEY) {
            session.facts.set_level(layout::decode_level(format).expect("only a known level is written"));
        }
        // The old view is freed outside the lock.
        let _old = std::mem::replace(&mut self.view, view);
        session.facts.epoch.fetch_max(epoch, Ordering::AcqRel);
        session.published.write().advance(self.view.clone(), epoch, &batch.changes);
        if let Some((log, ticket)) = log.zip(ticket.as_ref()) {
            log.note_published(ticket.serial);
        }
        Ok(())
    }

    /// What the disk holds is unknown after a failed write. Without a log, reads go on until a restart.
    fn fail(&mut self, error: &io::Error) -> String {
        let cause = if self.session.log.get().is_some() {
            self.session.vitals.end(error.to_string());
            error.to_string()
        } else {
            tracing::error!("the catalog takes no more commits: {error}");
            format!("{error}; mend the disk and restart")
        };
        self.failure.get_or_insert(cause).clone()
    }
}

fn deletes(transaction: &Transaction) -> bool {
    use crate::Write::{Clear, Delete};
    transaction.frees_space
        || transaction.writes.iter().any(|write| matches!(write, Delete { .. } | Clear { .. }))
}
