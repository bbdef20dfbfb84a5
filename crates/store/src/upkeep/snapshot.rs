//! Taking a snapshot of the catalog, or of its control rows, when one is due.

use std::time::Duration;

use apus_blobs::{Context, Leases};

use crate::Result;
use crate::rows::keys;
use crate::snapshots::Snapshots;

const RENEWAL_INTERVAL: Duration = Duration::from_secs(10);

pub(super) struct TakeSnapshot<'a> {
    pub context: &'a Context,
    pub snapshots: &'a Snapshots,
    pub leases: &'a Leases,
}

impl TakeSnapshot<'_> {
    pub async fn step(&self) -> Result<bool> {
        if !self.snapshots.is_on() {
            // A proxy with other settings may still write them.
            return self.snapshots.forget_amendments(self.context.now()).await.map(|()| false);
        }
        let is_full_due = self.snapshots.is_due().await?;
        // First, so that a full snapshot which keeps failing doesn't keep it from being taken.
        let has_taken_control = self.take_control_if_due().await;
        if !is_full_due {
            return has_taken_control;
        }
        let Some(mut lease) = self.leases.take(keys::job_lease("snapshot")).await? else { return Ok(false) };
        let keeping = async {
            loop {
                tokio::time::sleep(RENEWAL_INTERVAL).await;
                lease.keep().await?;
                // A full snapshot may take hours.
                if let Err(error) = self.take_control_if_due().await {
                    tracing::debug!(%error, "the control snapshot has to wait");
                }
            }
        };
        let outcome = tokio::select! {
            biased;
            taken = self.snapshots.take() => taken.map(|()| true),
            lost = keeping => lost,
        };
        lease.end(outcome).await
    }

    async fn take_control_if_due(&self) -> Result<bool> {
        if !self.snapshots.is_control_due().await? {
            return Ok(false);
        }
        let Some(lease) = self.leases.take(keys::job_lease("control")).await? else { return Ok(false) };
        lease.end(self.snapshots.take_control().await.map(|()| true)).await
    }
}
