//! Container names that are known across accounts, for requests that name no account.

use apus_catalog::Transaction;

use crate::rows::{self, keys};
use crate::{AccountName, Container, ContainerName, Result, Store};

impl Store {
    /// The account whose container has taken `name`.
    pub async fn account_of_public_name(&self, name: &ContainerName) -> Result<Option<AccountName>> {
        rows::get(self.catalog(), keys::public_name(name)).await
    }

    /// Takes the container's name for as long as it exists, unless another account's came first.
    pub async fn take_public_name(&self, container: &Container) -> Result<()> {
        if self.account_of_public_name(&container.name).await?.is_none() {
            let (key, mut transaction) = (keys::public_name(&container.name), Transaction::default());
            container.guard_identity(&mut transaction);
            transaction.check(key.clone(), None);
            transaction.put(key, rows::encode(&container.account));
            self.commit(transaction).await?;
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
        let holder = rows::get_raw(self.catalog(), key.clone()).await?;
        if holder == Some(rows::encode(&container.account)) {
            deletion.delete(key.clone());
        }
        deletion.check(key, holder);
        Ok(())
    }
}
