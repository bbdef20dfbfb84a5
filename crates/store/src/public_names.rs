//! Container names that are known across accounts, for requests that name no account.

use std::borrow::Cow;

use apus_blobs::rows::PutRow;
use apus_catalog::Transaction;

use crate::rows::{self, keys};
use crate::{AccountName, Container, ContainerName, Error, Result, Store};

impl Store {
    /// The account whose container has taken `name`.
    pub async fn account_of_public_name(&self, name: &ContainerName) -> Result<Option<AccountName>> {
        rows::get(self.catalog(), keys::public_name(name)).await
    }

    /// Takes the container's name for as long as it exists, unless another account's came first.
    pub async fn take_public_name(&self, container: &Container) -> Result<()> {
        let (mut container, mut attempts) = (Cow::Borrowed(container), self.0.conflicts.attempts());
        while self.account_of_public_name(&container.name).await?.is_none() {
            let (key, mut transaction) = (keys::public_name(&container.name), Transaction::default());
            container.guard_identity(&mut transaction);
            transaction.check(key.clone(), None);
            transaction.put_row(key, &container.account);
            if self.commit(transaction).await? {
                break;
            }
            attempts.count_conflict()?;
            container = match self.reread_container(&container).await {
                Err(Error::NoSuchContainer) => break,
                fresh => Cow::Owned(fresh?),
            };
        }
        Ok(())
    }

    /// Makes the `deletion` of a container free its name, if it has taken it.
    pub(crate) async fn free_public_name(
        &self,
        container: &Container,
        deletion: &mut Transaction,
    ) -> Result<()> {
        let key = keys::public_name(&container.name);
        let (owner, stored) = rows::get_with_bytes::<AccountName>(self.catalog(), key.clone()).await?.unzip();
        if owner.as_ref() == Some(&container.account) {
            deletion.delete(key.clone());
        }
        deletion.check(key, stored);
        Ok(())
    }
}
