//! Evidence that a write can commit now: a commit of one small row, disks that answer with room, and a
//! record on them if the last one failed.
//!
//! A trial runs only when somebody asks, and all who ask share it. No second one starts while one hangs.

use std::sync::Arc;
use std::time::Duration;

use apus_blobs::rows::{ContentId, PolicyId, PutRow, Row};
use apus_blobs::{Context, Uploads, Volumes, vouched_disks};
use apus_catalog::Transaction;
use apus_volume::Purpose;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};

use super::Problem;
use crate::rows::{self, Descriptor, Role, keys};
use crate::{Error, Policy, Result};

/// How long a commit may take before the catalog counts as hung.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);
const DISKS_PATIENCE: Duration = Duration::from_secs(3);
/// How long a trial's outcome is used again.
const FRESH_FOR: Duration = Duration::from_secs(1);
/// So that a disk which hangs holds up no answer that others can give.
const SPARE_DISKS_ASKED: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Readiness {
    pub catalog_commits: bool,
    /// What keeps this process from taking a write under the default policy.
    pub problems: Vec<Problem>,
}

pub(crate) struct Probe {
    context: Arc<Context>,
    uploads: Arc<Uploads>,
    volumes: Arc<Volumes>,
    latest: Mutex<Option<Trial>>,
}

#[derive(Clone)]
struct Trial {
    began: Instant,
    stage: watch::Receiver<Stage>,
}

#[derive(Clone)]
enum Stage {
    Committing,
    AskingDisks,
    Ended(Instant, Readiness),
}

impl Readiness {
    pub fn is_ready(&self) -> bool {
        self.problems.is_empty()
    }
}

fn hung(patience: Duration) -> Error {
    Error::Unavailable(format!("the catalog gave no answer within {patience:?}"))
}

pub(crate) async fn within<T>(patience: Duration, call: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(patience, call).await.map_err(|_| hung(patience))?
}

impl Probe {
    pub fn new(context: Arc<Context>, uploads: Arc<Uploads>, volumes: Arc<Volumes>) -> Self {
        Self { context, uploads, volumes, latest: Mutex::default() }
    }

    pub async fn readiness(self: &Arc<Self>) -> Readiness {
        let Trial { began, mut stage } = self.trial();
        let _ =
            timeout_at(began + PATIENCE, stage.wait_for(|stage| !matches!(stage, Stage::Committing))).await;
        let _ = stage.wait_for(|stage| !matches!(stage, Stage::AskingDisks)).await;
        let mut readiness = match &*stage.borrow() {
            Stage::Ended(_, readiness) => readiness.clone(),
            _ => self.without_commits(&hung(PATIENCE)),
        };
        readiness.problems.extend(self.uploads.are_stalled().then(Problem::uploads_stalled));
        readiness
    }

    fn trial(self: &Arc<Self>) -> Trial {
        let mut latest = self.latest.lock();
        let is_over =
            |trial: &Trial| matches!(*trial.stage.borrow(), Stage::Ended(at, _) if at.elapsed() >= FRESH_FOR);
        latest.take_if(|trial| is_over(trial));
        let begin = || {
            let (probe, (stages, stage)) = (self.clone(), watch::channel(Stage::Committing));
            tokio::spawn(async move {
                let readiness =
                    probe.try_writing(&stages).await.unwrap_or_else(|error| probe.without_commits(&error));
                stages.send_replace(Stage::Ended(Instant::now(), readiness));
            });
            Trial { began: Instant::now(), stage }
        };
        latest.get_or_insert_with(begin).clone()
    }

    fn without_commits(&self, error: &Error) -> Readiness {
        Readiness { catalog_commits: false, problems: vec![Problem::catalog(error, self.context.is_lone())] }
    }

    async fn try_writing(&self, stages: &watch::Sender<Stage>) -> Result<Readiness> {
        let mut transaction = Transaction::default();
        transaction.put_row(keys::probe(), &self.context.notice());
        self.context.commit(transaction).await?;

        let mut candidates = self.context.disks.all();
        let departing = rows::departures(self.context.catalog()).await?;
        candidates.retain(|member| !member.is_shunned() && !departing.contains_key(&member.disk.id()));
        if !self.context.is_lone() {
            // Only its own node sees that a disk which answers fails its writes.
            let vouched = vouched_disks(self.context.catalog()).await?;
            candidates.retain(|member| member.is_local() || vouched.contains(&member.disk.id()));
        }
        stages.send_replace(Stage::AskingDisks);

        let default = self.context.policies.all().iter().find(|policy| policy.default);
        let needed = usize::from(default.map_or(1, Policy::copies_min));
        let asked: Vec<_> = candidates.iter().map(|member| member.disk.space()).collect();
        let mut answers = stream::iter(asked).buffer_unordered(needed + SPARE_DISKS_ASKED);
        let (deadline, mut answered, mut roomy) = (Instant::now() + DISKS_PATIENCE, 0, 0);
        while roomy < needed
            && let Ok(Some(answer)) = timeout_at(deadline, answers.next()).await
        {
            let Ok(space) = answer else { continue };
            answered += 1;
            roomy +=
                usize::from(space.usable_bytes(Purpose::Client) > self.context.settings.chunk_bytes as u64);
        }
        let problem = match default {
            _ if answered < needed => Some(Problem::too_few_disks((needed - answered) as u64)),
            _ if roomy < needed => Some(Problem::disks_full()),
            Some(policy) => {
                self.retry_failed_write(policy.id).await.err().map(|it| Problem::writes_fail(&it))
            }
            None => None,
        };
        Ok(Readiness { catalog_commits: true, problems: problem.into_iter().collect() })
    }

    /// The record retracts an upload that never was, and so means nothing to salvage.
    async fn retry_failed_write(&self, policy: PolicyId) -> Result<()> {
        let (content, epoch) = (ContentId(self.context.entropy.bytes()), self.context.catalog().epoch());
        let descriptor = Descriptor { content, offset: 0, epoch, role: Role::Retraction }.encode();
        let late = |_| Error::Unavailable(format!("the disks took no record within {DISKS_PATIENCE:?}"));
        timeout(DISKS_PATIENCE, self.volumes.retry_failed(policy, descriptor)).await.map_err(late)?
    }
}
