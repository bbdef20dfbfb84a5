//! Making, changing, counting and deleting containers.

use std::borrow::Cow;

use apus_blobs::rows::PutRow;
use apus_catalog::{Direction, Range, Transaction};

use crate::model::{ContainerId, Subscriptions};
use crate::public_names::claim_public_name;
use crate::rows::keys;
use crate::{
    AccountName, Container, ContainerLock, ContainerName, Error, Metadata, Object, PolicyId, Properties,
    Result, Store, Timestamp, Usage, Versioning,
};

#[derive(Clone, Debug)]
pub struct ContainerWritten {
    pub container: Container,
    pub created: bool,
}

/// In place of the present time, for a container that comes from another store.
#[derive(Clone, Copy, Debug, Default)]
pub struct ContainerTimes {
    /// Counts only if the container is made.
    pub created: Option<Timestamp>,
    pub modified: Option<Timestamp>,
}

enum IfMissing {
    Fail,
    Create(Option<PolicyId>),
    /// As `Create`, but one that exists is left as it is.
    CreateOnly(Option<PolicyId>),
    /// As `CreateOnly`, and only together with its public name. Without that it is `ConditionFailed`.
    CreatePublic(Option<PolicyId>),
}

impl Store {
    /// Makes a container, and its account if need be, or changes the one that exists. Without a
    /// `policy` a new container gets the default. `change` runs again if another writer comes first;
    /// if it fails, nothing is written.
    pub async fn put_container<E: From<Error>>(
        &self,
        account: &AccountName,
        name: &ContainerName,
        policy: Option<PolicyId>,
        change: impl FnMut(&mut Properties, &mut Versioning) -> Result<(), E>,
    ) -> Result<ContainerWritten, E> {
        self.write_container(account, name, IfMissing::Create(policy), ContainerTimes::default(), change)
            .await
    }

    /// As [`Store::put_container`], with times of its own.
    pub async fn put_container_at<E: From<Error>>(
        &self,
        account: &AccountName,
        name: &ContainerName,
        policy: Option<PolicyId>,
        times: ContainerTimes,
        change: impl FnMut(&mut Properties, &mut Versioning) -> Result<(), E>,
    ) -> Result<ContainerWritten, E> {
        self.write_container(account, name, IfMissing::Create(policy), times, change).await
    }

    /// Makes a container with this system metadata, unless one exists.
    pub async fn create_container(
        &self,
        account: &AccountName,
        name: &ContainerName,
        system: Metadata,
    ) -> Result<ContainerWritten> {
        self.create_container_in((account, name), None, system).await
    }

    /// The same, with a policy in place of the default.
    #[doc(hidden)]
    pub async fn create_container_in(
        &self,
        names: (&AccountName, &ContainerName),
        policy: Option<PolicyId>,
        system: Metadata,
    ) -> Result<ContainerWritten> {
        self.create_with(names, system, IfMissing::CreateOnly(policy)).await
    }

    /// As [`Store::create_container`], and takes its public name in the same commit. `None` if that is taken.
    #[doc(hidden)]
    pub async fn create_public_container(
        &self,
        account: &AccountName,
        name: &ContainerName,
        policy: Option<PolicyId>,
        system: Metadata,
    ) -> Result<Option<ContainerWritten>> {
        match self.create_with((account, name), system, IfMissing::CreatePublic(policy)).await {
            // The same account may have just made it.
            Err(Error::ConditionFailed) => {
                let own = self.lookup(account, Some(name), None).await?.container;
                Ok(own.map(|container| ContainerWritten { container, created: false }))
            }
            written => written.map(Some),
        }
    }

    async fn create_with(
        &self,
        (account, name): (&AccountName, &ContainerName),
        system: Metadata,
        if_missing: IfMissing,
    ) -> Result<ContainerWritten> {
        let change = |properties: &mut Properties, versioning: &mut Versioning| {
            properties.system = system.clone();
            if system.get(ContainerLock::KEY).is_some() {
                *versioning = Versioning::Enabled;
            }
            Ok(())
        };
        self.write_container(account, name, if_missing, ContainerTimes::default(), change).await
    }

    /// As [`Store::put_container`], but only if the container exists.
    pub async fn update_container<E: From<Error>>(
        &self,
        account: &AccountName,
        name: &ContainerName,
        change: impl FnMut(&mut Properties, &mut Versioning) -> Result<(), E>,
    ) -> Result<Container, E> {
        Ok(self
            .write_container(account, name, IfMissing::Fail, ContainerTimes::default(), change)
            .await?
            .container)
    }

    async fn write_container<E: From<Error>>(
        &self,
        account: &AccountName,
        name: &ContainerName,
        if_missing: IfMissing,
        times: ContainerTimes,
        mut change: impl FnMut(&mut Properties, &mut Versioning) -> Result<(), E>,
    ) -> Result<ContainerWritten, E> {
        let (account_key, key) = (keys::account(account), keys::container(account, name));
        let mut attempts = self.0.conflicts.attempts();
        loop {
            let values =
                self.catalog().get(&[account_key.clone(), key.clone()]).await.map_err(Error::from)?;
            let mut values = values.into_iter();
            let (stored_account, stored) = (values.next().flatten(), values.next().flatten());
            let owner = self.living_account(stored_account.as_ref())?;
            let created = stored.is_none();

            // A change may close an ACL or replace a key, which has to work on a full disk.
            let mut transaction = Transaction { frees_space: !created, ..Transaction::default() };
            transaction.check(key.clone(), stored.clone());
            let mut container = match (stored, &if_missing) {
                (Some(stored), _) => {
                    let place = (key.clone(), ContainerId::of_key(&key));
                    Container::decode(account.clone(), name.clone(), place, stored)?
                }
                (None, IfMissing::Fail) => return Err(Error::NoSuchContainer.into()),
                (
                    None,
                    creation @ (IfMissing::Create(policy)
                    | IfMissing::CreateOnly(policy)
                    | IfMissing::CreatePublic(policy)),
                ) => {
                    let policy = policy.unwrap_or_else(|| self.default_policy());
                    if matches!(creation, IfMissing::CreatePublic(_)) {
                        if self.account_of_public_name(name).await?.is_some() {
                            return Err(Error::ConditionFailed.into());
                        }
                        claim_public_name(account, name, &mut transaction);
                    }
                    if stored_account.is_none() {
                        transaction.put_row(account_key.clone(), &owner);
                    }
                    transaction.check(account_key.clone(), stored_account.clone());
                    transaction.add(keys::account_usage(account, policy), [0, 0, 1]);
                    Container::new(
                        account.clone(),
                        name.clone(),
                        policy,
                        times.created.unwrap_or_else(|| self.now()),
                    )
                }
            };
            self.keyring().open(&mut container).await?;
            if matches!(if_missing, IfMissing::CreateOnly(_) | IfMissing::CreatePublic(_)) && !created {
                return Ok(ContainerWritten { container, created });
            }
            if matches!(if_missing, IfMissing::Create(Some(policy)) if policy != container.policy) {
                return Err(Error::PolicyConflict.into());
            }

            let had_versions = container.versioning != Versioning::Off;
            let subscribed = container.subscriptions()?;
            change(&mut container.properties, &mut container.versioning)?;
            if had_versions && container.versioning == Versioning::Off {
                container.versioning = Versioning::Suspended;
            }
            if container.gains_lock()? {
                transaction.check(account_key.clone(), stored_account);
                container.list_as_locked(&mut transaction);
            }
            let subscriptions = container.subscriptions()?;
            subscriptions.check(container.versioning)?;
            if subscriptions != subscribed {
                container.list_outboxes(
                    &mut transaction,
                    (&subscribed, &subscriptions),
                    self.now_and_nonce(),
                );
            }
            container.modified = times.modified.unwrap_or_else(|| self.now().max(container.modified));
            self.keyring().put_container(&mut transaction, &mut container)?;
            if self.commit(transaction).await? {
                return Ok(ContainerWritten { container, created });
            }
            attempts.after_conflict(&key).await?;
        }
    }

    /// Deletes a container that holds no version and no object, expired ones aside, and aborts its uploads.
    pub async fn delete_container(&self, container: &Container) -> Result<()> {
        let ranges = [keys::objects_prefix(container.id), keys::versions_prefix(container.id)]
            .map(|prefix| (Range::prefix(&prefix), prefix.len()));
        let (mut seen, mut attempts) = (Cow::Borrowed(container), self.0.conflicts.attempts());
        loop {
            let container = &self.with_settled_usage(seen.into_owned()).await?;
            let mut transaction = Transaction::default();
            // All of the row, since its policy may have been changed and changed back.
            transaction.check(container.key.clone(), Some(container.stored.clone()));
            for (range, name_start) in &ranges {
                self.purge_expired(container, range, *name_start).await?;
                transaction.check_empty(range.clone(), container.key.clone());
            }
            self.abort_uploads(container, &mut transaction).await?;
            self.free_public_name(container, &mut transaction).await?;
            transaction.delete(keys::lifecycle(container.id));
            transaction.delete(container.key.clone());
            if container.has_lock() {
                transaction.delete(keys::lock_container(&container.account, &container.name));
            }
            if container.has_subscriptions() {
                let change = (&container.subscriptions()?, &Subscriptions::default());
                container.list_outboxes(&mut transaction, change, self.now_and_nonce());
            }
            transaction.clear(container.usage_key(container.policy));
            transaction.clear(keys::container_parts(container.id));
            transaction.add(keys::account_usage(&container.account, container.policy), [0, 0, -1]);
            if self.commit(transaction).await? {
                return Ok(());
            }
            attempts.after_conflict(&container.key).await?;
            seen = Cow::Owned(self.reread_container(container).await?);
        }
    }

    /// Listings hide expired objects, so a container that lists as empty has to be deletable.
    async fn purge_expired(&self, container: &Container, range: &Range, name_start: usize) -> Result<()> {
        let mut rest = range.clone();
        while let Some((key, stored)) = self.catalog().scan(rest.clone(), Direction::Forward, 1).await?.pop()
        {
            rest = rest.after(&key);
            let name = crate::ObjectName::new(keys::name_in(&key, name_start)?)?;
            let object = Object::of_row(key, stored)?;
            if !object.is_expired(self.now())
                || !object.is_expired(self.0.clock.fresh_bounds().await?.earliest)
            {
                return Err(Error::ContainerNotEmpty);
            }
            // A lost commit may have lifted its expiry.
            if self.were_commits_lost().await? {
                return Err(Error::ContainerNotEmpty);
            }
            self.remove_expired(container, &name, object.created).await?;
        }
        Ok(())
    }

    pub async fn container_usage(&self, container: &Container) -> Result<Usage> {
        Ok(self.container_usage_and_parts(container).await?.0)
    }

    /// With how many of its bytes are the parts of unfinished uploads.
    #[doc(hidden)]
    pub async fn container_usage_and_parts(&self, container: &Container) -> Result<(Usage, u64)> {
        Ok(self.usages([container.counters()].into_iter()).await?.pop().unwrap_or_default())
    }

    pub(crate) fn now_and_nonce(&self) -> (Timestamp, [u8; 8]) {
        (self.now(), self.context().entropy.bytes())
    }

    fn default_policy(&self) -> PolicyId {
        self.policies().iter().find(|policy| policy.default).map_or(PolicyId(0), |policy| policy.id)
    }
}
