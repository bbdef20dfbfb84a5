//! Taking a snapshot of the catalog when one is due.

use std::time::Duration;

use super::lease::Lease;
use crate::rows::keys;
use crate::{Result, Store};

const RENEWAL_INTERVAL: Duration = Duration::from_secs(10);

impl Store {
    pub(super) async fn save_catalog(&self) -> Result<bool> {
        let started = *self.0.upkeep.started.get_or_init(|| self.now());
        if !self.is_snapshot_due(started).await? {
            return Ok(false);
        }
        let Some(mut lease) = Lease::take(self, keys::job_lease("snapshot")).await? else { return Ok(false) };
        let keeping = async {
            loop {
                tokio::time::sleep(RENEWAL_INTERVAL).await;
                lease.keep().await?;
            }
        };
        let outcome = tokio::select! {
            biased;
            taken = self.snapshot() => taken.map(|()| true),
            lost = keeping => lost,
        };
        lease.end(outcome).await
    }
}
