//! Container names that are known across accounts, for requests that name no account.

use std::borrow::Cow;

use apus_blobs::rows::PutRow;
use apus_catalog::{Direction, Transaction};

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
            let mut transaction = Transaction::default();
            container.guard_identity(&mut transaction);
            claim_public_name(&container.account, &container.name, &mut transaction);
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

    /// Notes that browsers use `name` in `account`, or no longer do. It is a hint of where to look, and grants nothing.
    #[doc(hidden)]
    pub async fn note_namesake(
        &self,
        name: &ContainerName,
        account: &AccountName,
        is_used: bool,
    ) -> Result<()> {
        let (key, mut transaction) = (keys::namesake(name, account), Transaction::freeing_space());
        if is_used {
            transaction.put_row(key, account)
        } else {
            transaction.delete(key)
        }
        self.commit(transaction).await.map(drop)
    }

    /// The first `limit` accounts of which [`Store::note_namesake`] has noted `name`.
    #[doc(hidden)]
    pub async fn namesakes(&self, name: &ContainerName, limit: usize) -> Result<Vec<AccountName>> {
        let found = self.catalog().scan(keys::namesakes(name), Direction::Forward, limit).await?;
        found.iter().map(|(_, account)| rows::decode(account)).collect()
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
        deletion.delete(keys::namesake(&container.name, &container.account));
        Ok(())
    }
}

pub(crate) fn claim_public_name(account: &AccountName, name: &ContainerName, transaction: &mut Transaction) {
    transaction.check(keys::public_name(name), None);
    transaction.put_row(keys::public_name(name), account);
}
