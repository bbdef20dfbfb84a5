//! `apus check` in a running node. It may take hours, so it is begun by one request and followed by others.

use std::sync::Arc;
use std::time::Duration;

use apus_store::{CheckReport, Store};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, watch};
use tokio::task::AbortHandle;
use tokio::time::timeout;

/// How long a request waits for the end before it tells how far the check has got.
const WAIT: Duration = Duration::from_secs(1);
/// A check that nobody has asked about for this long is given up.
const ABANDONED_AFTER: Duration = Duration::from_mins(1);

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewCheck {
    #[serde(default)]
    pub accept_rollback: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CheckProgress {
    pub id: String,
    pub volumes: u64,
    pub bytes_read: u64,
    /// One of these is set once it has ended.
    pub report: Option<CheckReport>,
    pub failure: Option<String>,
}

/// The latest check. A new one takes its place, so that they never add up.
#[derive(Default)]
pub(crate) struct Checks(Mutex<Option<Running>>);

struct Running {
    progress: watch::Receiver<CheckProgress>,
    asked: Arc<Notify>,
    task: AbortHandle,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Checks {
    /// Gives its id.
    pub fn begin(&self, store: &Store, actor: &str, check: NewCheck) -> std::io::Result<String> {
        let id = format!("{:016x}", getrandom::u64()?);
        tracing::info!(accept_rollback = check.accept_rollback, by = ?actor, "a check begins");
        let (sender, progress) = watch::channel(CheckProgress { id: id.clone(), ..CheckProgress::default() });
        let asked = Arc::new(Notify::new());
        let task = tokio::spawn(run(store.clone(), check, sender, asked.clone())).abort_handle();
        *self.0.lock() = Some(Running { progress, asked, task });
        Ok(id)
    }

    /// `None` if that check was given up, or another has taken its place.
    pub async fn follow(&self, id: &str) -> Option<CheckProgress> {
        let mut progress =
            self.0.lock().as_ref().filter(|it| it.progress.borrow().id == id).map(|running| {
                running.asked.notify_one();
                running.progress.clone()
            })?;
        let end = progress.wait_for(|it| it.report.is_some() || it.failure.is_some());
        let is_gone = timeout(WAIT, end).await.is_ok_and(|ended| ended.is_err());
        (!is_gone).then(|| progress.borrow().clone())
    }
}

async fn run(store: Store, check: NewCheck, progress: watch::Sender<CheckProgress>, asked: Arc<Notify>) {
    let checking = store.check_and_report(check.accept_rollback, |so_far| {
        progress.send_modify(|it| (it.volumes, it.bytes_read) = (so_far.volumes, so_far.bytes_read));
    });
    let abandoned = async { while timeout(ABANDONED_AFTER, asked.notified()).await.is_ok() {} };
    tokio::select! {
        outcome = checking => progress.send_modify(|it| match outcome {
            Ok(report) => it.report = Some(report),
            Err(error) => it.failure = Some(error.to_string()),
        }),
        () = abandoned => {}
    }
}
