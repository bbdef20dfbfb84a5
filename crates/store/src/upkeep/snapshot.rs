//! Taking a snapshot of the catalog when one is due.

use std::time::Duration;

use apus_blobs::Leases;

use crate::Result;
use crate::rows::keys;
use crate::snapshots::Snapshots;

const RENEWAL_INTERVAL: Duration = Duration::from_secs(10);

pub(super) struct TakeSnapshot<'a> {
    pub snapshots: &'a Snapshots,
    pub leases: &'a Leases,
}

impl TakeSnapshot<'_> {
    pub async fn step(&self) -> Result<bool> {
        if !self.snapshots.is_due().await? {
            return Ok(false);
        }
        let Some(mut lease) = self.leases.take(keys::job_lease("snapshot")).await? else { return Ok(false) };
        let keeping = async {
            loop {
                tokio::time::sleep(RENEWAL_INTERVAL).await;
                lease.keep().await?;
            }
        };
        let outcome = tokio::select! {
            biased;
            taken = self.snapshots.take() => taken.map(|()| true),
            lost = keeping => lost,
        };
        lease.end(outcome).await
    }
}
