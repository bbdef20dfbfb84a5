use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::timeout;

/// While a client waits for a place, a connection that is idle for this long gives up its own.
pub(super) const CROWDED_IDLE: Duration = Duration::from_secs(1);

/// A server's places for connections.
pub struct Connections {
    places: Arc<Semaphore>,
    limit: u32,
    crowded: AtomicBool,
}

impl Connections {
    pub(super) fn new(limit: u32) -> Self {
        Self { places: Arc::new(Semaphore::new(limit as usize)), limit, crowded: AtomicBool::new(false) }
    }

    pub fn open(&self) -> usize {
        self.limit as usize - self.places.available_permits()
    }

    pub fn limit(&self) -> u32 {
        self.limit
    }

    /// Whether a client is waiting. Answers then close their connections, so that everyone gets a turn.
    pub(super) fn is_crowded(&self) -> bool {
        self.crowded.load(Relaxed)
    }

    /// Waits for a place, and meanwhile wakes the connections so that the idle ones leave.
    pub(super) async fn take_place(&self, pulse: &watch::Sender<bool>) -> Option<OwnedSemaphorePermit> {
        let mut place = Arc::clone(&self.places).try_acquire_owned().ok();
        while place.is_none() {
            self.crowded.store(true, Relaxed);
            match timeout(CROWDED_IDLE / 4, Arc::clone(&self.places).acquire_owned()).await {
                Ok(freed) => place = Some(freed.ok()?),
                Err(_) => pulse.send_modify(|_| {}),
            }
        }
        self.crowded.store(false, Relaxed);
        place
    }

    pub(super) async fn all_closed(&self) {
        let _ = self.places.acquire_many(self.limit).await;
    }
}
