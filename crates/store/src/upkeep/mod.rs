//! What a store does by itself. The jobs that know names are here, and those that handle bytes in `blobs`.
//!
//! Each [`Job`] works in steps. A step is safe beside any other, in any process, and may be dropped at
//! any point: what it relies on is checked by its commits.

mod background;
mod encrypt;
mod expire;
mod free_parts;
mod job;
mod lifecycle;
mod move_bytes;
mod purge;
mod reap;
mod snapshot;

use std::time::Duration;

use apus_blobs::StepOutcome;

use self::encrypt::Encrypt;
use self::expire::Expire;
use self::free_parts::FreeParts;
pub use self::job::Job;
use self::lifecycle::ApplyLifecycles;
use self::move_bytes::MoveBytes;
use self::reap::Reap;
use self::snapshot::TakeSnapshot;
use crate::{Counter, ReadOnlyAccounts, Result, Store};

impl Store {
    /// Takes one step of `job`, and says whether it got anything done.
    pub async fn upkeep(&self, job: Job) -> Result<bool> {
        let (context, jobs) = (self.context(), &self.0.blobs.upkeep);
        let (leases, read_only) = (&*jobs.leases, &*self.0.read_only);
        match job {
            Job::Tend => {
                StepOutcome::from_iter([jobs.tend.step().await, self.0.clock.tend().await.map(|()| false)]).0
            }
            _ if context.is_rolled_back() => Ok(false),
            Job::Expire => Expire { store: self, context, read_only }.step().await,
            Job::Lifecycle => self.apply_lifecycles().await.map(|()| false),
            Job::Reap => Reap { store: self, context, leases, read_only }.step().await,
            Job::Sweep => {
                let parts = self.free_parts().await.map(|()| false);
                let swept = jobs.sweep.step(self.trusted_time().earliest).await;
                StepOutcome::from_iter([parts, swept, jobs.fold.step().await]).0
            }
            Job::Close => jobs.close.step().await,
            Job::Inventory => jobs.inventory.step().await,
            Job::Audit => jobs.audit.step().await,
            Job::Repair => jobs.replicate.repair().await,
            Job::Rescue => jobs.rescue.step().await,
            Job::Compact => jobs.compact.step().await,
            Job::Rebalance => jobs.replicate.rebalance().await,
            Job::Delete => jobs.delete.step().await,
            Job::Snapshot => TakeSnapshot { context, snapshots: &self.0.snapshots, leases }.step().await,
        }
    }

    /// What this process's upkeep has done so far. It asks neither the catalog nor a disk.
    pub fn upkeep_progress(&self) -> Vec<(Counter, u64)> {
        self.context().progress.all()
    }

    /// Applies the rules of each container whose turn has come. Any number of processes may run this.
    pub async fn apply_lifecycles(&self) -> Result<()> {
        ApplyLifecycles { store: self, context: self.context(), read_only: &self.0.read_only }.step().await
    }

    /// Hands the sweeper the parts of aborted uploads and deleted objects, and those that a completion
    /// left out, once their grace period is over. Any number of processes may run this at once.
    pub async fn free_parts(&self) -> Result<()> {
        FreeParts { context: self.context() }.step().await
    }

    /// Takes one step of the job that moves bytes to another storage policy, and says whether it got anything done.
    #[doc(hidden)]
    pub async fn move_bytes(&self) -> Result<bool> {
        MoveBytes { store: self }.step().await
    }

    /// Follows the key ring, takes one step of encrypting what is older, and says whether it got anything done.
    #[doc(hidden)]
    pub async fn encrypt(&self) -> Result<bool> {
        self.keyring().tend().await?;
        if self.keyring().has_roots() { Encrypt { store: self }.step().await } else { Ok(false) }
    }

    /// Writes the whole catalog to the data disks, in place of the last snapshot.
    pub async fn snapshot(&self) -> Result<()> {
        self.0.snapshots.take().await
    }

    /// Takes a snapshot for a node that is stopping, unless that takes longer than `patience`.
    pub async fn snapshot_before_stopping(&self, patience: Duration) {
        if self.context().settings.snapshot_interval.is_zero() {
            return;
        }
        match tokio::time::timeout(patience, self.snapshot()).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => tracing::warn!(%error, "stopping without a new snapshot of the catalog"),
            Err(_) => tracing::info!("stopping without a new snapshot of the catalog, which would take long"),
        }
    }

    /// Keeps this process's upkeep from deleting in `accounts`. Call it once, before upkeep starts.
    #[doc(hidden)]
    pub fn obey_read_only(&self, accounts: ReadOnlyAccounts) {
        self.0.read_only.set_own(accounts);
    }

    /// Makes every node of a cluster obey the same, for a process that serves clients.
    #[doc(hidden)]
    pub async fn post_read_only(&self) -> Result<()> {
        self.0.read_only.post(self.0.stop.clone()).await
    }
}
