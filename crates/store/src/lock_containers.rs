//! The containers that have object lock.

use apus_blobs::rows::Pages;
use apus_catalog::Transaction;

use crate::rows::{self, keys};
use crate::{AccountName, Container, ContainerLock, LockRefusal, Result, Store, Versioning};

impl Container {
    /// Judges a change that is about to be written, and says whether it switches object lock on.
    pub(crate) fn gains_lock(&self) -> Result<bool> {
        match self.properties.system.get(ContainerLock::KEY) {
            None if self.has_lock() => Err(LockRefusal::Permanent.into()),
            None => Ok(false),
            Some(_) if self.versioning != Versioning::Enabled => Err(LockRefusal::NeedsVersioning.into()),
            Some(_) => Ok(!self.has_lock()),
        }
    }
}

impl Store {
    /// Deleting an account would hide its locked versions at once.
    pub(crate) async fn require_no_lock_in(
        &self,
        account: &AccountName,
        deletion: &mut Transaction,
    ) -> Result<()> {
        if rows::has_lock_container(self.catalog(), keys::lock_containers_of(account)).await? {
            return Err(LockRefusal::InAccount.into());
        }
        deletion.check_empty(keys::lock_containers_of(account), keys::account(account));
        Ok(())
    }

    pub(crate) async fn count_lock_containers(&self) -> Result<u64> {
        let (mut pages, mut count) = (Pages::new(self.catalog(), keys::lock_containers()), 0);
        while let Some(page) = pages.next().await? {
            count += page.len() as u64;
        }
        Ok(count)
    }

    /// For salvage, since snapshots leave the list out.
    pub(crate) async fn list_lock_containers_again(&self) -> Result<()> {
        let mut pages = Pages::new(self.catalog(), keys::containers());
        while let Some(page) = pages.next().await? {
            let mut transaction = Transaction::default();
            for (key, stored) in page {
                let container = Container::of_row(key, stored)?;
                if container.has_lock() {
                    container.list_as_locked(&mut transaction);
                }
            }
            self.commit(transaction).await?;
        }
        Ok(())
    }
}
