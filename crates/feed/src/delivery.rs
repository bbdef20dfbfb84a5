//! One turn at one outbox: reading its events, sending many at once, and removing those that have arrived.

use std::sync::Arc;
use std::time::Duration;

use apus_store::feed::{Outbox, Queued, Settlement};
use apus_store::{Container, Error, Result};
use bytes::Bytes;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use crate::courier::Courier;
use crate::lanes::{Lane, Lanes};
use crate::outcome::{Failure, Progress};
use crate::retries::{PAGE, REWIND_SHARE, Retries, SHORT_PAGE};
use crate::slots::Slots;

/// Events gather for this long once all have been read, so that a steady stream goes in batches.
const POLL: Duration = Duration::from_millis(50);
const HELD_MAX: usize = 4 * PAGE;
/// More than a target takes at once, so that it has work while a settlement commits.
const JOBS_MAX: usize = 512;
const SETTLEMENT_EVENTS: usize = 250;
const RESYNC_PAGES: usize = 4;
const REWIND_PAUSE_MIN: Duration = Duration::from_secs(1);
/// Once this many jobs of new events have failed in a row, the next are expected to.
const STREAK_MAX: usize = 16;
const IDLE_MAX: Duration = Duration::from_secs(3);
/// After failing for so long it gives the turn up, in case another process can reach the target.
const FAILING_MAX: Duration = Duration::from_secs(30);

/// It goes on after all if a job, such as a long upload, hasn't ended by then.
const ENDING_MAX: Duration = Duration::from_mins(5);

pub(crate) struct Delivery {
    outbox: Outbox,
    /// `None` for a webhook, whose events outlast their container.
    container: Option<Container>,
    courier: Arc<Courier>,
    slots: Arc<Slots>,
    backlog_max: u64,
    lanes: Lanes,
    jobs: JoinSet<Finished>,
    reading: Reading,
    retries: Retries,
    settlement: Settlement,
    /// They stay busy until their receipts are stored, or the next job would send the same versions again.
    settling_lanes: Vec<Lane>,
    settled: Instant,
    /// Since the last job that succeeded: when one first failed, and how many with new events have.
    failing_since: Option<Instant>,
    streak: usize,
}

/// Where the next page of new events begins. It is only a hint: reading goes back to the last failure again and again,
/// for the events that committed late. [`Retries`] reads those before it.
struct Reading {
    after: Bytes,
    is_at_end: bool,
    backlog: u64,
    next_poll: Instant,
    next_rewind: Instant,
}

struct Finished {
    lane: Lane,
    events: Vec<Queued>,
    is_retry: bool,
    progress: Progress,
    outcome: Result<(), Failure>,
}

impl Delivery {
    pub fn new(
        (outbox, container): (Outbox, Option<Container>),
        (courier, slots): (Courier, Arc<Slots>),
        backlog_max: u64,
    ) -> Self {
        let (now, after) = (Instant::now(), outbox.failures().last.clone());
        let next_rewind = now + REWIND_PAUSE_MIN;
        Self {
            outbox,
            container,
            courier: Arc::new(courier),
            slots,
            backlog_max,
            lanes: Lanes::default(),
            jobs: JoinSet::new(),
            streak: if after.is_empty() { 0 } else { STREAK_MAX },
            reading: Reading { after, is_at_end: false, backlog: 0, next_poll: now, next_rewind },
            retries: Retries::new(),
            settlement: Settlement::default(),
            settling_lanes: Vec::new(),
            settled: now,
            failing_since: None,
        }
    }

    /// Ends when there has been nothing to do for a while, or nothing has worked. It says whether it was the first.
    pub async fn run(mut self) -> Result<bool> {
        let mut busy = Instant::now();
        loop {
            self.outbox.keep().await?;
            self.failing_since.take_if(|since| since.elapsed() > ENDING_MAX);
            let is_hopeless = self.failing_since.is_some_and(|since| since.elapsed() > FAILING_MAX);
            let is_due = Instant::now() >= self.reading.next_poll;
            if is_due {
                self.poll().await?;
            }
            if !is_hopeless {
                let courier = &self.courier;
                self.retries.read(&mut self.outbox, &mut self.lanes, |name| courier.lane_of(name)).await?;
            }
            if !is_hopeless || !self.is_doubtful() {
                self.read(is_due).await?;
            }
            self.start_jobs();
            self.collect_jobs().await?;
            self.settle().await?;
            if self.reading.backlog > 0 || self.lanes.count() > 0 || self.outbox.is_resyncing() {
                busy = Instant::now();
            } else {
                (self.failing_since, self.streak) = (None, 0);
                self.outbox.forget_failures();
            }
            let is_hopeless = is_hopeless && self.failing_since.is_some();
            if self.jobs.is_empty() && (is_hopeless || busy.elapsed() > IDLE_MAX) {
                return self.outbox.release().await.map(|()| !is_hopeless);
            }
        }
    }

    /// A target that is away can't be told from a long run of names that fail. So new events still go then, but slowly.
    fn is_doubtful(&self) -> bool {
        self.streak >= STREAK_MAX
    }

    async fn read(&mut self, is_due: bool) -> Result<()> {
        let (is_doubtful, held) = (self.is_doubtful(), self.lanes.count());
        let (size, most) = if is_doubtful { (SHORT_PAGE, 2 * SHORT_PAGE) } else { (PAGE, HELD_MAX) };
        let reading = &mut self.reading;
        if held - self.retries.count() + size > most
            || (reading.is_at_end && (!is_due || reading.backlog <= held as u64))
        {
            return Ok(());
        }
        let began = Instant::now();
        let rewinds = began >= reading.next_rewind && reading.is_at_end;
        if rewinds {
            reading.after = self.outbox.failures().last.clone();
        }
        let page = self.outbox.read(&reading.after, size).await?;
        if rewinds {
            reading.next_rewind = Instant::now() + REWIND_PAUSE_MIN.max(began.elapsed() * REWIND_SHARE);
        }
        reading.is_at_end = page.len() < size;
        for queued in page {
            let name = &queued.event.name;
            let lane = if is_doubtful { Lane::Name(name.clone()) } else { self.courier.lane_of(name) };
            reading.after = queued.key.clone();
            self.lanes.add(lane, queued);
        }
        Ok(())
    }

    /// Leaves the events that no job has yet to be read again.
    fn forget_waiting(&mut self) {
        self.lanes.forget_waiting();
        self.retries.follow(&self.lanes);
        (self.reading.after, self.reading.is_at_end) = (self.outbox.failures().last.clone(), false);
    }

    /// Holds the backlog to its limit, and feeds a resync while few events are untried.
    async fn poll(&mut self) -> Result<()> {
        let (mut backlog, batch) = (self.outbox.backlog().await?, (self.backlog_max / 4).min(PAGE as u64));
        let has_few = match self.outbox.failures().last.is_empty() {
            true => backlog <= 2 * batch,
            false => self.reading.is_at_end && !self.lanes.has_ready(),
        };
        let lists = self.outbox.is_resyncing() && has_few;
        // Room is made first, or each listing would lose the same names untried.
        if backlog + if lists { batch } else { 0 } > self.backlog_max {
            self.forget_waiting();
            let lanes = &self.lanes;
            trim(&mut self.outbox, self.backlog_max, |key| lanes.holds(key)).await?;
            backlog = self.outbox.backlog().await?;
        }
        if let Some(container) =
            self.container.as_ref().filter(|_| lists && backlog + batch <= self.backlog_max)
        {
            for _ in 0..RESYNC_PAGES {
                self.outbox.resync(container, batch as usize / RESYNC_PAGES).await?;
            }
            (backlog, self.reading.is_at_end) = (self.outbox.backlog().await?, false);
        }
        (self.reading.backlog, self.reading.next_poll) = (backlog, Instant::now() + POLL);
        Ok(())
    }

    fn start_jobs(&mut self) {
        while self.jobs.len() < JOBS_MAX
            && let Some((lane, events)) = self.lanes.start(self.courier.job_size())
        {
            let (courier, slots) = (self.courier.clone(), self.slots.clone());
            let is_retry = self.retries.holds(&events[0].key);
            let is_doubtful = (is_retry && !self.retries.are_arriving()) || self.is_doubtful();
            self.jobs.spawn(async move {
                let mut progress = Progress::default();
                let outcome = slots.run(is_doubtful, courier.deliver(&events, &mut progress)).await;
                Finished { lane, events, is_retry, progress, outcome }
            });
        }
    }

    async fn collect_jobs(&mut self) -> Result<()> {
        let mut next = match self.jobs.is_empty() {
            true => timeout(POLL, std::future::pending()).await.ok(),
            false => timeout(POLL, self.jobs.join_next()).await.ok().flatten(),
        };
        while let Some(joined) = next {
            self.conclude(joined.map_err(|panic| Error::Unusable(format!("a delivery failed: {panic}")))?);
            next = self.jobs.try_join_next();
        }
        Ok(())
    }

    fn conclude(&mut self, Finished { lane, mut events, is_retry, progress, outcome }: Finished) {
        let Progress { done, receipts, refusal } = progress;
        if events.iter().any(|queued| self.retries.holds(&queued.key)) {
            self.retries.note_job(outcome.is_ok().then_some(done));
        }
        events.iter().for_each(|queued| self.retries.forget(&queued.key));
        let (name, mut rest) = (events[0].event.name.clone(), events.split_off(done));
        self.settlement.receipts.extend(receipts.into_iter().map(|receipt| (name.clone(), receipt)));
        let keys =
            if refusal.is_some() { &mut self.settlement.given_up } else { &mut self.settlement.delivered };
        keys.extend(events.into_iter().map(|queued| queued.key));
        if let Some(cause) = refusal {
            tracing::warn!(
                target = self.outbox.target().name,
                name = &*name,
                cause,
                "an object is not delivered"
            );
            self.outbox.note_error(&format!("{name}: {cause}"));
        }
        if outcome.is_err() {
            // They would fill the lanes, so they wait in the outbox.
            let count =
                if matches!(lane, Lane::Shared(_)) { self.courier.request_size() } else { usize::MAX };
            let failed = Vec::from_iter(rest.drain(..count.min(rest.len())));
            failed.iter().for_each(|queued| self.lanes.forget(&queued.key));
            self.retries.postpone(&mut self.outbox, &failed);
        }
        self.lanes.put_back(&lane, rest);
        match lane {
            Lane::Name(_) => self.settling_lanes.push(lane),
            Lane::Shared(_) => self.lanes.free(lane),
        }
        match outcome {
            Ok(()) => self.note_success(is_retry),
            Err(failure) => self.note_failure(&failure, is_retry),
        }
    }

    fn note_failure(&mut self, failure: &Failure, is_retry: bool) {
        self.failing_since.get_or_insert_with(Instant::now);
        if is_retry {
            return fail(&mut self.outbox, failure);
        }
        self.outbox.note_error(&failure.to_string());
        self.streak += 1;
        if self.streak == STREAK_MAX {
            self.forget_waiting();
        }
    }

    fn note_success(&mut self, is_retry: bool) {
        if is_retry || self.streak > 0 {
            self.retries.hurry();
        }
        (self.failing_since, self.streak) = (None, 0);
        if self.outbox.failures().last.is_empty() {
            self.outbox.forget_failures();
        }
    }

    async fn settle(&mut self) -> Result<()> {
        let count = self.settlement.delivered.len() + self.settlement.given_up.len();
        if count < SETTLEMENT_EVENTS && !self.jobs.is_empty() && self.settled.elapsed() < POLL {
            return Ok(());
        }
        let settlement = std::mem::take(&mut self.settlement);
        settlement.delivered.iter().chain(&settlement.given_up).for_each(|key| self.lanes.forget(key));
        self.outbox.settle(settlement).await?;
        self.settling_lanes.drain(..).for_each(|lane| self.lanes.free(lane));
        self.settled = Instant::now();
        Ok(())
    }
}

/// Has status show the target as failing, and the log say so once.
pub(crate) fn fail(outbox: &mut Outbox, failure: &Failure) {
    if !outbox.is_failing() {
        let ((account, container), target) = (outbox.names(), &outbox.target().name);
        let cause = failure.to_string();
        tracing::warn!(
            target,
            account = &**account,
            container = &**container,
            cause,
            "deliveries fail, and wait"
        );
    }
    outbox.note_error(&failure.to_string());
    outbox.set_failing();
}

pub(crate) async fn trim(outbox: &mut Outbox, most: u64, in_hand: impl Fn(&Bytes) -> bool) -> Result<()> {
    let lost = outbox.trim(most, in_hand).await?;
    let ((account, container), target) = (outbox.names(), &outbox.target().name);
    tracing::warn!(
        target,
        account = &**account,
        container = &**container,
        lost,
        "a backlog has passed feed.backlog_max"
    );
    Ok(())
}
