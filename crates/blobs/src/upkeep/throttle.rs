use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::Disks;

/// Upkeep's own short reads look like a client's, so a few calls mean nothing.
const CALLS_IGNORED: u64 = 2;
const REST_MAX: Duration = Duration::from_secs(2);

/// How much of the time a task may work while clients are using this process's disks.
#[derive(Clone, Copy)]
pub enum Share {
    Half,
    Eighth,
}

/// Lets a task run flat out on idle disks, and makes it rest between pieces of work on busy ones.
pub struct Throttle<'a> {
    disks: &'a Disks,
    share: Share,
    resumed: Instant,
    client_calls: u64,
}

impl<'a> Throttle<'a> {
    pub fn new(disks: &'a Disks, share: Share) -> Self {
        Self { disks, share, resumed: Instant::now(), client_calls: client_calls(disks) }
    }

    pub async fn rest(&mut self) {
        let before = std::mem::replace(&mut self.client_calls, client_calls(self.disks));
        if self.client_calls.saturating_sub(before) > CALLS_IGNORED {
            let times = match self.share {
                Share::Half => 1,
                Share::Eighth => 7,
            };
            sleep((self.resumed.elapsed() * times).min(REST_MAX)).await;
        }
        self.resumed = Instant::now();
    }
}

fn client_calls(disks: &Disks) -> u64 {
    disks.all().iter().map(|member| member.disk.client_calls()).sum()
}
