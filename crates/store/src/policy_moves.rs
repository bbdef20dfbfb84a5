//! Changing the storage policy of a container that is in use. Upkeep moves its bytes behind.

use apus_blobs::ErasureEditor;
use apus_blobs::rows::Pages;
use apus_catalog::{Direction, Level, Transaction};

use crate::rows::{self, MoveRow, keys};
use crate::{AccountName, Container, ContainerName, Error, Policy, Result, Store};

impl Store {
    /// From this commit on, the container's writes go to `policy`. Fewer copies or less parity take `may_lower`.
    /// Naming the policy that it has makes upkeep look over its bytes again.
    #[doc(hidden)]
    pub async fn move_container(
        &self,
        (account, name): (&AccountName, &ContainerName),
        policy: &str,
        may_lower: bool,
    ) -> Result<Policy> {
        let unknown =
            Error::Invalid("no storage policy on offer has that name; `apus policy list` shows them");
        let (policy, mut attempts) = (self.policy_named(policy).ok_or(unknown)?, self.0.conflicts.attempts());
        loop {
            let found = self.lookup(account, Some(name), None).await?.container;
            let mut container = self.with_settled_usage(found.ok_or(Error::NoSuchContainer)?).await?;
            let present = self.context().policy(container.policy)?;
            if policy.copies < present.copies && !may_lower {
                return Err(Error::Invalid(
                    "that policy keeps fewer copies than the container's; to confirm, give --yes",
                ));
            }
            let editor = ErasureEditor { context: self.context() };
            if !may_lower && editor.losses_survived(policy).await? < editor.losses_survived(present).await? {
                return Err(Error::Invalid(
                    "that policy survives fewer lost disks than the container's; to confirm, give --yes",
                ));
            }
            let mut transaction = Transaction::default();
            transaction.check(container.key.clone(), Some(container.stored.clone()));
            MoveRow::put(&mut transaction, &container, None, self.context().entropy.bytes());
            if container.policy != policy.id {
                transaction.add(keys::account_usage(account, container.policy), [0, 0, -1]);
                transaction.add(keys::account_usage(account, policy.id), [0, 0, 1]);
                container.change_policy(policy.id);
                container.modified = self.now().after(container.modified);
                self.keyring().put_container(&mut transaction, &mut container)?;
            }
            if self.commit(transaction).await? {
                if let Err(error) = self.with_settled_usage(container).await {
                    tracing::debug!(%error, "a container's usage is left for upkeep to move");
                }
                return Ok(policy.clone());
            }
            attempts.after_conflict(&container.key).await?;
        }
    }

    /// The container once all that it holds is counted under its present policy.
    pub(crate) async fn with_settled_usage(&self, mut container: Container) -> Result<Container> {
        let mut attempts = self.0.conflicts.attempts();
        while let Some(former) = container.former_policy() {
            let (mut transaction, counter) = (Transaction::freeing_space(), container.usage_key(former));
            let amounts =
                self.catalog().counters(std::slice::from_ref(&counter)).await?.pop().unwrap_or_default();
            transaction.need_level(Level::TWO);
            // While the row is as it was read, no write can have added to that counter.
            transaction.check(container.key.clone(), Some(container.stored.clone()));
            transaction.clear(counter);
            transaction.add(keys::account_usage(&container.account, former), amounts.map(|amount| -amount));
            transaction.add(container.usage_key(container.policy), amounts);
            transaction.add(keys::account_usage(&container.account, container.policy), amounts);
            container.forget_former_policy();
            self.keyring().put_container(&mut transaction, &mut container)?;
            if !self.commit(transaction).await? {
                attempts.count_conflict()?;
                container = self.reread_container(&container).await?;
            }
        }
        Ok(container)
    }

    /// The first few containers whose bytes are still moving, as `ACCOUNT/CONTAINER`.
    pub(crate) async fn moving_containers(&self, limit: usize) -> Result<Vec<String>> {
        let found =
            self.catalog().scan(MoveRow::of_containers(), Direction::Forward, limit.min(Pages::ROWS)).await?;
        let rows = found.iter().map(|(_, stored)| rows::decode::<MoveRow>(stored));
        rows.map(|row| row.map(|row| format!("{}/{}", row.account, row.container))).collect()
    }
}
