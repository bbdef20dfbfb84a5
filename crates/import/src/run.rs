//! A whole import: its accounts, its workers, and what has to wait until the end.

use std::collections::VecDeque;
use std::num::NonZeroU16;
use std::sync::Arc;

use anyhow::{Context, ensure};
use apus_client::Trust;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use crate::account;
use crate::container::Finish;
use crate::evidence::Claim;
use crate::object::Object;
use crate::plan::Step;
use crate::remote::{Failure, Result, Service, Side, Source, quote};
use crate::tally::{Summary, Tally};

const ACCOUNTS_AT_ONCE: usize = 4;

pub struct Import {
    pub from: Side,
    pub to: Side,
    pub trust: Trust,
    /// Without any, the account of the source's user.
    pub accounts: Vec<String>,
    pub parallel: NonZeroU16,
    /// Also removes from the destination what the source doesn't have.
    pub deletes: bool,
    /// Believes a listing that disagrees with the source's own count.
    pub ignores_counts: bool,
    /// Only counts what would be done.
    pub is_dry: bool,
}

pub(crate) struct Run {
    pub source: Source,
    pub destination: Service,
    /// Only Apus takes times, version ids and stored manifests from a client.
    pub is_to_apus: bool,
    pub is_from_apus: bool,
    pub deletes: bool,
    pub ignores_counts: bool,
    pub is_dry: bool,
    pub tally: Tally,
    pub finishes: Mutex<Vec<Finish>>,
    destination_info: Value,
    workers: Arc<Semaphore>,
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

impl Import {
    /// Shows progress on standard error. What can't be carried is in the summary, and is no error here.
    pub async fn run(self) -> anyhow::Result<Summary> {
        let source = Source::new(Service::open(self.from, "source", &self.trust).await?);
        let destination = Service::open(self.to, "destination", &self.trust).await?;
        destination.check_apart_from(&source)?;
        let mut accounts = self.accounts;
        if accounts.is_empty() {
            accounts
                .push(source.home().context("the source names no account; give one with --account")?.into());
        }
        accounts.sort();
        accounts.dedup();
        for name in &accounts {
            ensure!(
                !name.is_empty() && !name.contains('/'),
                "{name:?} isn't an account's name, such as AUTH_test"
            );
        }
        let destination_info = destination.info().await?;
        let run = Arc::new(Run {
            is_from_apus: source.info().await?.get("apus").is_some(),
            source,
            destination,
            is_to_apus: destination_info.get("apus").is_some(),
            deletes: self.deletes,
            ignores_counts: self.ignores_counts,
            is_dry: self.is_dry,
            tally: Tally::default(),
            finishes: Mutex::default(),
            destination_info,
            workers: Arc::new(Semaphore::new(self.parallel.get().into())),
            waiting: Mutex::default(),
        });
        tokio::select! {
            () = run.import(&accounts) => {}
            () = run.tally.show_progress() => {}
        }
        Ok(run.tally.summary(run.is_dry))
    }
}

impl Run {
    async fn import(self: &Arc<Self>, accounts: &[String]) {
        let import = async |name: &String| {
            account::import(self, name)
                .await
                .unwrap_or_else(|failure| self.tally.fail(&quote(name), &failure));
        };
        stream::iter(accounts).for_each_concurrent(ACCOUNTS_AT_ONCE, import).await;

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
        self.waiting.lock().iter().for_each(|(job, failure)| self.tally.fail(&job.path, failure));

        let finish = async |Finish { path, headers }| {
            let outcome = self.destination.change("PUT", &path, &headers).await;
            outcome.unwrap_or_else(|failure| self.tally.fail(&path, &failure));
        };
        let finishes = std::mem::take(&mut *self.finishes.lock());
        stream::iter(finishes).for_each_concurrent(self.workers.available_permits(), finish).await;
    }

    /// Waits for a free worker, and gives it the job.
    pub async fn start(self: &Arc<Self>, mut job: Job, jobs: &mut JoinSet<()>) {
        let (worker, run) = (self.workers.clone().acquire_owned().await, self.clone());
        while jobs.try_join_next().is_some() {}
        jobs.spawn(async move {
            match run.work(&mut job).await {
                Ok(()) => {}
                Err(failure) if matches!(failure.status(), Some(400 | 409)) => {
                    run.waiting.lock().push((job, failure))
                }
                Err(failure) => run.tally.fail(&job.path, &failure),
            }
            drop(worker);
        });
    }

    async fn work(&self, job: &mut Job) -> Result<()> {
        let object = Object { run: self, path: &job.path, keeps_versions: job.keeps_versions };
        for claim in &job.claims {
            claim.check(&object).await?;
        }
        job.claims.clear();
        while let Some(step) = job.steps.front() {
            match self.is_dry {
                true => self.tally.foresee(step),
                false => object.take(step).await?,
            }
            job.steps.pop_front();
        }
        Ok(())
    }

    /// The destination's own name for a policy.
    pub fn policy_named(&self, name: &str) -> Option<&str> {
        self.destination_info["swift"]["policies"].as_array()?.iter().find_map(|policy| {
            let own = policy["name"].as_str()?;
            let mut names = policy["aliases"].as_str().unwrap_or_default().split(',').chain([own]);
            names.any(|known| known.trim().eq_ignore_ascii_case(name)).then_some(own)
        })
    }
}
