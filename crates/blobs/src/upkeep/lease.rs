use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use apus_catalog::Transaction;
use bytes::Bytes;
use parking_lot::Mutex;

use crate::rows::{self, LeaseRow, PutRow};
use crate::{Context, Error, Result, Timestamp};

const TERM: Duration = Duration::from_secs(60);

/// Keeps other tasks and processes off a piece of work. Nothing but effort is lost if two hold one.
pub struct Lease<'a> {
    leases: &'a Leases,
    key: Bytes,
    stored: Option<Bytes>,
    renewed: Timestamp,
}

/// Hands out this process's leases.
pub struct Leases {
    context: Arc<Context>,
    held: Mutex<BTreeSet<Bytes>>,
}

impl Leases {
    pub(super) fn new(context: Arc<Context>) -> Self {
        Self { context, held: Mutex::default() }
    }

    /// `None` if somebody else has it.
    pub async fn take(&self, key: Bytes) -> Result<Option<Lease<'_>>> {
        if !self.held.lock().insert(key.clone()) {
            return Ok(None);
        }
        let mut lease = Lease { leases: self, key, stored: None, renewed: self.context.now() };
        lease.stored = rows::get_raw(self.context.catalog(), lease.key.clone()).await?;
        let row: Option<LeaseRow> = lease.stored.as_deref().map(rows::decode).transpose()?;
        let is_held =
            row.is_some_and(|row| row.holder != self.context.process && lease.apart(row.renewed) < TERM);
        Ok((!is_held && lease.write().await?).then_some(lease))
    }
}

impl Lease<'_> {
    /// Fails if the work should stop: the lease has passed to another, or the catalog went backwards.
    pub async fn keep(&mut self) -> Result<()> {
        if !self.leases.context.is_rolled_back()
            && (self.apart(self.renewed) < TERM / 3 || self.write().await?)
        {
            return Ok(());
        }
        Err(Error::Unavailable("this process's turn at the work has ended".into()))
    }

    /// Gives the lease up and passes on the work's outcome. One that is only dropped runs out.
    pub async fn end<T>(self, outcome: Result<T>) -> Result<T> {
        let mut transaction = Transaction::default();
        transaction.check(self.key.clone(), self.stored.clone());
        transaction.delete(self.key.clone());
        if let Err(error) = self.leases.context.commit(transaction).await {
            tracing::debug!(%error, "a lease is left to run out");
        }
        outcome
    }

    /// Either way, so that a clock which ran ahead can't hold a lease for long.
    fn apart(&self, then: Timestamp) -> Duration {
        self.leases.context.now().since_epoch().abs_diff(then.since_epoch())
    }

    async fn write(&mut self) -> Result<bool> {
        self.renewed = self.leases.context.now();
        let row = LeaseRow { holder: self.leases.context.process, renewed: self.renewed };
        let mut transaction = Transaction::freeing_space();
        transaction.check(self.key.clone(), self.stored.take());
        self.stored = Some(transaction.put_and_keep(self.key.clone(), &row));
        self.leases.context.commit(transaction).await
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.leases.held.lock().remove(&self.key);
    }
}
