//! How many requests one target gets at once, whatever the number of containers that use it.

use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use crate::outcome::Result;
use crate::retries::{PAUSE_MAX, PAUSE_MIN};

const REQUESTS_AT_ONCE: usize = 64;
/// A doubtful job that fails keeps its place for this many times as long as it took.
const REST_FACTOR: u32 = 3;

pub(crate) struct Slots {
    all: Semaphore,
    doubtful: Semaphore,
}

impl Slots {
    pub fn new() -> Self {
        Self { all: Semaphore::new(REQUESTS_AT_ONCE), doubtful: Semaphore::new(REQUESTS_AT_ONCE / 2) }
    }

    /// A job `is_doubtful` if it is likely to fail. Those get half of the slots, and go fast only while they succeed.
    pub async fn run(&self, is_doubtful: bool, job: impl Future<Output = Result<()>>) -> Result<()> {
        let _place = if is_doubtful { Some(self.doubtful.acquire().await) } else { None };
        let (slot, began) = (self.all.acquire().await, Instant::now());
        let outcome = job.await;
        drop(slot);
        if is_doubtful && outcome.is_err() {
            sleep((began.elapsed() * REST_FACTOR).clamp(PAUSE_MIN, PAUSE_MAX)).await;
        }
        outcome
    }
}
