//! The state of the disks and volumes. Finding it out asks every disk, so its readers share one survey.

use std::sync::Arc;
use std::time::{Duration, Instant};

use apus_store::{Health, Store};
use tokio::sync::Mutex;

/// After a survey comes a rest this many times as long, within the bounds below.
const REST_FACTOR: u32 = 20;
/// How long a reader waits for a survey before it makes do with the one before.
const PATIENCE: Duration = Duration::from_secs(3);
const REST_MIN: Duration = Duration::from_secs(2);
const REST_MAX: Duration = Duration::from_mins(1);

#[derive(Default)]
pub(crate) struct RecentStatus {
    /// When the next survey is due. It is locked while one runs.
    due: Arc<Mutex<Option<Instant>>>,
    /// With the time at which it ended.
    latest: parking_lot::Mutex<Option<(Arc<Health>, Instant)>>,
}

impl RecentStatus {
    /// `None` if the first survey is still running.
    pub async fn get(self: &Arc<Self>, store: &Store) -> Option<Arc<Health>> {
        let refreshed = async {
            let mut due = Arc::clone(&self.due).lock_owned().await;
            if due.is_some_and(|due| Instant::now() < due) {
                return;
            }
            let (recent, store) = (Arc::clone(self), store.clone());
            // As a task it runs to its end, even once nobody waits.
            let survey = tokio::spawn(async move {
                let started = Instant::now();
                let health = store.health().await;
                // Waiting for a catalog that is down is no work to rest from.
                let is_working = health.problems.iter().all(|problem| problem.kind != "catalog");
                let rest = if is_working { started.elapsed() * REST_FACTOR } else { REST_MIN };
                *recent.latest.lock() = Some((Arc::new(health), Instant::now()));
                *due = Some(Instant::now() + rest.clamp(REST_MIN, REST_MAX));
            });
            let _ = survey.await;
        };
        let _ = tokio::time::timeout(PATIENCE, refreshed).await;
        self.latest.lock().as_ref().map(|(health, _)| Arc::clone(health))
    }

    /// Of the latest survey. It keeps growing if the next one hangs.
    pub fn age(&self) -> Duration {
        self.latest.lock().as_ref().map(|(_, ended)| ended.elapsed()).unwrap_or_default()
    }
}
