//! Takes the steps for many names at once.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use crate::evidence::Claim;
use crate::object::Object;
use crate::plan::Step;
use crate::remote::{Failure, Result};
use crate::run::Run;

pub(crate) struct Workers {
    pub run: Run,
    free: Arc<Semaphore>,
    /// Jobs that were refused for want of another object, which may be there by the end.
    waiting: Mutex<Vec<(Job, Failure)>>,
}

/// The steps for one name, to be taken in order.
pub(crate) struct Job {
    pub path: String,
    pub keeps_versions: bool,
    /// To be checked before the first step.
    pub claims: Vec<Claim>,
    pub steps: VecDeque<Step>,
}

impl Workers {
    pub fn new(run: Run, count: usize) -> Arc<Self> {
        Arc::new(Self { run, free: Arc::new(Semaphore::new(count)), waiting: Mutex::default() })
    }

    /// Waits for a free worker, and gives it the job.
    pub async fn start(self: &Arc<Self>, mut job: Job, jobs: &mut JoinSet<()>) {
        let (worker, workers) = (self.free.clone().acquire_owned().await, self.clone());
        while jobs.try_join_next().is_some() {}
        jobs.spawn(async move {
            match workers.work(&mut job).await {
                Ok(()) => {}
                Err(failure) if matches!(failure.status(), Some(400 | 409)) => {
                    workers.waiting.lock().push((job, failure))
                }
                Err(failure) => workers.run.tally.fail(&job.path, &failure),
            }
            drop(worker);
        });
    }

    async fn work(&self, job: &mut Job) -> Result<()> {
        let object = Object { run: &self.run, path: &job.path, keeps_versions: job.keeps_versions };
        for claim in &job.claims {
            claim.check(&object).await?;
        }
        job.claims.clear();
        while let Some(step) = job.steps.front() {
            match self.run.is_dry {
                true => self.run.tally.foresee(step),
                false => object.take(step).await?,
            }
            job.steps.pop_front();
        }
        Ok(())
    }

    pub async fn retry_waiting(self: &Arc<Self>) {
        // Each round lets through one more level of links to links, or of manifests of manifests.
        let steps_left = || self.waiting.lock().iter().map(|(job, _)| job.steps.len()).sum::<usize>();
        let mut before = usize::MAX;
        while steps_left() < std::mem::replace(&mut before, steps_left()) {
            let (waiting, mut jobs) = (std::mem::take(&mut *self.waiting.lock()), JoinSet::new());
            for (job, _) in waiting {
                self.start(job, &mut jobs).await;
            }
            jobs.join_all().await;
        }
        self.waiting.lock().iter().for_each(|(job, failure)| self.run.tally.fail(&job.path, failure));
    }
}
