//! One turn at one outbox: reading its events, sending many at once, and removing those that have arrived.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use apus_store::feed::{Outbox, Queued, Settlement};
use apus_store::{Container, Error, Result};
use bytes::Bytes;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use crate::courier::Courier;
use crate::lanes::{Lane, Lanes};
use crate::outcome::{Failure, Progress};

/// Events gather for this long once all have been read, so that a steady stream goes in batches.
const POLL: Duration = Duration::from_millis(50);
const PAGE: usize = 1000;
const HELD_MAX: usize = 4 * PAGE;
/// More than a target takes at once, so that it has work while a settlement commits.
const JOBS_MAX: usize = 512;
const SETTLEMENT_EVENTS: usize = 250;
const RESYNC_PAGES: usize = 4;
/// Reading from the start passes all that was lately removed, so it takes only one part of the time in this many.
const REWIND_SHARE: u32 = 30;
const REWIND_PAUSE_MIN: Duration = Duration::from_secs(1);
const RETRY_PAUSE_MIN: Duration = Duration::from_millis(100);
const RETRY_PAUSE_MAX: Duration = Duration::from_secs(5);
const IDLE_MAX: Duration = Duration::from_secs(3);
/// After failing for so long it gives the turn up, in case another process can reach the target.
const FAILING_MAX: Duration = Duration::from_secs(30);

pub(crate) struct Delivery {
    outbox: Outbox,
    /// `None` for a webhook, whose events outlast their container.
    container: Option<Container>,
    courier: Arc<Courier>,
    slots: Arc<Semaphore>,
    backlog_max: u64,
    lanes: Lanes,
    jobs: JoinSet<Finished>,
    reading: Reading,
    settlement: Settlement,
    /// They stay busy until their receipts are stored, or the next job would send the same versions again.
    settling_lanes: Vec<Lane>,
    settled: Instant,
    outage: Option<Outage>,
    /// Keeps the jobs that have been started, and wait for a slot, from failing one by one.
    is_paused: Arc<AtomicBool>,
}

/// Where in the outbox the next page begins. It is only a hint: reading goes back to the start again and again, for
/// the events that committed late and those that failed.
struct Reading {
    after: Bytes,
    is_at_end: bool,
    wants_rewind: bool,
    backlog: u64,
    next_poll: Instant,
    next_rewind: Instant,
}

/// Nothing has arrived since a job failed. Jobs go one at a time until one succeeds.
struct Outage {
    since: Instant,
    pause: Duration,
    /// `None` while a trial is under way.
    next_trial: Option<Instant>,
}

struct Finished {
    lane: Lane,
    events: Vec<Queued>,
    is_trial: bool,
    /// `None` if it was never begun.
    outcome: Option<(Progress, Result<(), Failure>)>,
}

impl Delivery {
    pub fn new(
        (outbox, container): (Outbox, Option<Container>),
        (courier, slots): (Courier, Arc<Semaphore>),
        backlog_max: u64,
    ) -> Self {
        let (now, (lanes, jobs, settlement, settling_lanes, is_paused)) =
            (Instant::now(), Default::default());
        let reading = Reading {
            after: Bytes::new(),
            is_at_end: false,
            wants_rewind: false,
            backlog: 0,
            next_poll: now,
            next_rewind: now + REWIND_PAUSE_MIN,
        };
        let (courier, settled, outage) = (Arc::new(courier), now, None);
        Self {
            outbox,
            container,
            courier,
            slots,
            backlog_max,
            lanes,
            jobs,
            reading,
            settlement,
            settling_lanes,
            settled,
            outage,
            is_paused,
        }
    }

    /// Ends when there has been nothing to do for a while, or nothing has worked. It says whether it was the first.
    pub async fn run(mut self) -> Result<bool> {
        let mut busy = Instant::now();
        loop {
            self.outbox.keep().await?;
            self.read().await?;
            self.start_jobs();
            self.collect_jobs().await?;
            self.settle().await?;
            if self.reading.backlog > 0 || self.lanes.count() > 0 || self.outbox.is_resyncing() {
                busy = Instant::now();
            } else {
                self.end_outage();
            }
            let is_hopeless = self.outage.as_ref().is_some_and(|outage| outage.since.elapsed() > FAILING_MAX);
            if self.jobs.is_empty() && (is_hopeless || busy.elapsed() > IDLE_MAX) {
                return self.outbox.release().await.map(|()| !is_hopeless);
            }
        }
    }

    async fn read(&mut self) -> Result<()> {
        let is_due = Instant::now() >= self.reading.next_poll;
        if is_due {
            self.poll().await?;
            self.reading.next_poll = Instant::now() + POLL;
        }
        let (reading, held) = (&mut self.reading, self.lanes.count());
        if held + PAGE > HELD_MAX || (reading.is_at_end && (!is_due || reading.backlog <= held as u64)) {
            return Ok(());
        }
        let began = Instant::now();
        let rewinds = began >= reading.next_rewind && (reading.is_at_end || reading.wants_rewind);
        if rewinds {
            (reading.after, reading.wants_rewind) = (Bytes::new(), false);
        }
        let page = self.outbox.read(&reading.after, PAGE).await?;
        if rewinds {
            reading.next_rewind = Instant::now() + REWIND_PAUSE_MIN.max(began.elapsed() * REWIND_SHARE);
        }
        reading.is_at_end = page.len() < PAGE;
        for queued in page {
            reading.after = queued.key.clone();
            self.lanes.add(self.courier.lane_of(&queued.event.name), queued);
        }
        Ok(())
    }

    /// Holds the backlog to its limit, and feeds a resync while there is room.
    async fn poll(&mut self) -> Result<()> {
        let mut backlog = self.outbox.backlog().await?;
        if backlog > self.backlog_max {
            self.lanes.forget_waiting();
            (self.reading.after, self.reading.is_at_end) = (Bytes::new(), false);
            let lanes = &self.lanes;
            trim(&mut self.outbox, self.backlog_max, |key| lanes.holds(key)).await?;
        } else if let Some(container) = self.container.as_ref().filter(|_| self.outbox.is_resyncing()) {
            let room = (self.backlog_max / 2).min(HELD_MAX as u64 / 2);
            for _ in 0..if backlog <= room { RESYNC_PAGES } else { 0 } {
                self.outbox.resync(container, room as usize / 2 / RESYNC_PAGES).await?;
            }
            backlog = self.outbox.backlog().await?;
        }
        self.reading.backlog = backlog;
        Ok(())
    }

    fn start_jobs(&mut self) {
        while self.jobs.len() < JOBS_MAX
            && self.outage.as_ref().is_none_or(|it| it.next_trial.is_some_and(|time| time <= Instant::now()))
            && let Some((lane, events)) = self.lanes.start(self.courier.job_size())
        {
            let is_trial = self.outage.as_mut().and_then(|outage| outage.next_trial.take()).is_some();
            let (courier, slots, is_paused) =
                (self.courier.clone(), self.slots.clone(), self.is_paused.clone());
            self.jobs.spawn(async move {
                let (_slot, mut progress) = (slots.acquire().await, Progress::default());
                if !is_trial && is_paused.load(Relaxed) {
                    return Finished { lane, events, is_trial, outcome: None };
                }
                let outcome = courier.deliver(&events, &mut progress).await;
                Finished { lane, events, is_trial, outcome: Some((progress, outcome)) }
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

    fn conclude(&mut self, Finished { lane, mut events, is_trial, outcome }: Finished) {
        let Some((Progress { done, receipts, refusal }, outcome)) = outcome else {
            self.lanes.put_back(&lane, events);
            return self.lanes.free(lane);
        };
        let (name, rest) = (events[0].event.name.clone(), events.split_off(done));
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
        match (&lane, &outcome) {
            // Names that keep failing would fill the lanes, so they wait in the outbox for the next rewind.
            (Lane::Name(_), Err(_)) => rest.iter().for_each(|queued| self.lanes.forget(&queued.key)),
            _ => self.lanes.put_back(&lane, rest),
        }
        match lane {
            Lane::Name(_) => self.settling_lanes.push(lane),
            Lane::Shared(_) => self.lanes.free(lane),
        }
        match outcome {
            Ok(()) => self.end_outage(),
            Err(failure) => self.note_failure(&failure, is_trial),
        }
    }

    fn note_failure(&mut self, failure: &Failure, is_trial: bool) {
        let now = Instant::now();
        match &mut self.outage {
            None => {
                self.outage = Some(Outage {
                    since: now,
                    pause: RETRY_PAUSE_MIN,
                    next_trial: Some(now + RETRY_PAUSE_MIN),
                })
            }
            Some(outage) if is_trial => {
                outage.pause = RETRY_PAUSE_MAX.min(outage.pause * 2);
                outage.next_trial = Some(now + outage.pause);
                fail(&mut self.outbox, failure);
            }
            Some(_) => {}
        }
        self.is_paused.store(true, Relaxed);
        self.outbox.note_error(&failure.to_string());
    }

    fn end_outage(&mut self) {
        self.reading.wants_rewind |= self.outage.take().is_some();
        self.is_paused.store(false, Relaxed);
        self.outbox.set_failing(false);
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
    outbox.set_failing(true);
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
