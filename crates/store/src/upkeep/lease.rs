use std::time::Duration;

use apus_catalog::Transaction;
use bytes::Bytes;

use crate::rows::{self, LeaseRow};
use crate::{Error, Result, Store, Timestamp};

const TERM: Duration = Duration::from_secs(60);

/// Keeps other tasks and processes off a piece of work. Nothing but effort is lost if two hold one.
pub(super) struct Lease<'a> {
    store: &'a Store,
    key: Bytes,
    stored: Option<Bytes>,
    renewed: Timestamp,
}

impl Store {
    /// The row of a notice: a lease that only says who posted it, and when.
    pub(crate) fn notice(&self) -> Bytes {
        rows::encode(&LeaseRow { holder: self.0.upkeep.holder, renewed: self.now() })
    }
}

impl<'a> Lease<'a> {
    /// `None` if somebody else has it.
    pub async fn take(store: &'a Store, key: Bytes) -> Result<Option<Self>> {
        if !store.0.upkeep.leases.lock().insert(key.clone()) {
            return Ok(None);
        }
        let mut lease = Self { store, key, stored: None, renewed: store.now() };
        lease.stored = rows::get_raw(store.catalog(), lease.key.clone()).await?;
        let row: Option<LeaseRow> = lease.stored.as_deref().map(rows::decode).transpose()?;
        let is_held =
            row.is_some_and(|row| row.holder != store.0.upkeep.holder && lease.apart(row.renewed) < TERM);
        Ok((!is_held && lease.write().await?).then_some(lease))
    }

    /// Fails if the work should stop: the lease has passed to another, or the catalog went backwards.
    pub async fn keep(&mut self) -> Result<()> {
        if !self.store.is_rolled_back() && (self.apart(self.renewed) < TERM / 3 || self.write().await?) {
            return Ok(());
        }
        Err(Error::Unavailable("this process's turn at the work has ended".into()))
    }

    /// Gives the lease up and passes on the work's outcome. One that is only dropped runs out.
    pub async fn end<T>(self, outcome: Result<T>) -> Result<T> {
        let mut transaction = Transaction::default();
        transaction.check(self.key.clone(), self.stored.clone());
        transaction.delete(self.key.clone());
        if let Err(error) = self.store.commit(transaction).await {
            tracing::debug!(%error, "a lease is left to run out");
        }
        outcome
    }

    /// Either way, so that a clock which ran ahead can't hold a lease for long.
    fn apart(&self, then: Timestamp) -> Duration {
        self.store.now().since_epoch().abs_diff(then.since_epoch())
    }

    async fn write(&mut self) -> Result<bool> {
        self.renewed = self.store.now();
        let row = rows::encode(&LeaseRow { holder: self.store.0.upkeep.holder, renewed: self.renewed });
        let mut transaction = Transaction::freeing_space();
        transaction.check(self.key.clone(), self.stored.replace(row.clone()));
        transaction.put(self.key.clone(), row);
        self.store.commit(transaction).await
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.store.0.upkeep.leases.lock().remove(&self.key);
    }
}
