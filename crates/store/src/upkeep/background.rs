//! Running the jobs without end, each in a task of its own, so that a long one delays no other.

use tokio::time::{Instant, sleep};

use super::Job;
use crate::store::Inner;
use crate::{Counter, Store};

/// The public [`Job`] can't grow, so the later jobs are named here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Loop {
    Job(Job),
    Recode,
    MoveBytes,
    Encrypt,
}

/// A job with nothing to do spends at most one part in this many on finding that out.
const IDLE_SHARE: u32 = 50;
const RING_INTERVAL: std::time::Duration = std::time::Duration::from_secs(1);

impl Store {
    /// Starts upkeep, which runs until [`Store::close`]. A process without disks only tends itself.
    pub fn start_upkeep(&self) {
        let Inner { blobs, stop, loops, .. } = &*self.0;
        let all = Job::ALL.into_iter().map(Loop::Job).chain([Loop::Recode, Loop::MoveBytes]);
        for job in all.filter(|&job| job == Loop::Job(Job::Tend) || blobs.folders.has_any()) {
            loops.spawn(stop.clone().run_until_cancelled_owned(self.clone().keep_up(job)));
        }
        loops.spawn(stop.clone().run_until_cancelled_owned(self.clone().keep_backfilling()));
        if self.keyring().has_roots() {
            loops.spawn(stop.clone().run_until_cancelled_owned(self.clone().keep_up(Loop::Encrypt)));
        }
        if !self.is_lone() && !self.keyring().is_blind() {
            loops.spawn(stop.clone().run_until_cancelled_owned(self.clone().follow_ring()));
        }
    }

    /// A proxy that lacks the root stores nothing more once another has made a ring.
    async fn follow_ring(self) {
        let mut was_failing = false;
        loop {
            sleep(RING_INTERVAL).await;
            let outcome = self.keyring().tend().await;
            if let (Err(error), false) = (&outcome, was_failing)
                && self.keyring().is_on()
            {
                tracing::warn!(%error, "cannot follow the key ring");
            }
            was_failing = outcome.is_err();
        }
    }

    async fn keep_up(self, job: Loop) {
        let interval = self.context().settings.upkeep_interval;
        let mut was_failing = false;
        loop {
            let began = Instant::now();
            let outcome = match job {
                Loop::Job(job) => self.upkeep(job).await,
                Loop::Recode => self.recode().await,
                Loop::Encrypt => Box::pin(self.encrypt()).await,
                Loop::MoveBytes => self.move_bytes().await,
            };
            if let Err(error) = &outcome {
                self.context().count(Counter::FailedSteps, 1);
                if !was_failing {
                    tracing::warn!(?job, %error, "a job of upkeep is held up, and will try again");
                }
            }
            was_failing = outcome.is_err();
            match outcome {
                Ok(true) => tokio::task::yield_now().await,
                // What takes long here is waiting for a disk, which costs nothing.
                _ if job == Loop::Job(Job::Tend) || was_failing => sleep(interval).await,
                _ => sleep((began.elapsed() * IDLE_SHARE).clamp(interval, interval * IDLE_SHARE)).await,
            }
        }
    }
}
