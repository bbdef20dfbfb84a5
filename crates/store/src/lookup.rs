use std::borrow::Cow;

use apus_catalog::Transaction;
use bytes::Bytes;

use crate::keyring::{Keyring, Sealed};
use crate::model::ContainerId;
use crate::rows::{self, keys};
use crate::{Account, AccountName, Container, ContainerName, Error, Object, ObjectName, Result, Store};

/// What exists of a path. Nothing is found inside an account that was deleted.
#[derive(Clone, Debug, Default)]
pub struct Found {
    pub account: Option<Account>,
    pub container: Option<Container>,
    /// The current object, even if it has expired: ask [`Object::is_expired`].
    pub object: Option<Object>,
}

impl Sealed for Found {
    fn unseal(&mut self, keyring: &Keyring) -> Result<()> {
        self.account.unseal(keyring)?;
        self.container.unseal(keyring)?;
        self.object.unseal(keyring)
    }
}

impl Store {
    /// Reads an account, and a container and an object if they are named, in one catalog read.
    pub async fn lookup(
        &self,
        account: &AccountName,
        container: Option<&ContainerName>,
        object: Option<&ObjectName>,
    ) -> Result<Found> {
        let mut wanted = [keys::account(account), Bytes::new(), Bytes::new()];
        let mut count = 1;
        let container = container.map(|name| {
            (wanted[1], count) = (keys::container(account, name), 2);
            let id = ContainerId::of_key(&wanted[1]);
            if let Some(object) = object {
                (wanted[2], count) = (keys::object(id, object), 3);
            }
            (name, id)
        });
        let mut values = self.catalog().get(&wanted[..count]).await?.into_iter();
        let mut next = || values.next().flatten();
        let [_, container_key, object_key] = wanted;

        let mut found =
            Found { account: next().as_deref().map(rows::decode).transpose()?, ..Found::default() };
        let is_deleted = found.account.as_ref().is_some_and(|account| account.deleted.is_some());
        if let (Some((name, id)), Some(stored), false) = (container, next(), is_deleted) {
            found.container =
                Some(Container::decode(account.clone(), name.clone(), (container_key, id), stored)?);
            found.object = next().map(|stored| Object::of_row(object_key, stored)).transpose()?;
        }
        self.keyring().open(&mut found).await?;
        Ok(found)
    }

    /// Reads a container again, with one of its objects. A container that was deleted and made anew
    /// is another container: whoever was allowed into the old one may not be allowed into it.
    pub(crate) async fn reread(
        &self,
        container: &Container,
        object_key: Bytes,
    ) -> Result<(Container, Option<Object>)> {
        let mut values = self.catalog().get(&[container.key.clone(), object_key.clone()]).await?.into_iter();
        let stored = values.next().flatten().ok_or(Error::NoSuchContainer)?;
        let place = (container.key.clone(), container.id);
        let mut fresh = Container::decode(container.account.clone(), container.name.clone(), place, stored)?;
        if fresh.created != container.created {
            return Err(Error::NoSuchContainer);
        }
        let mut object =
            values.next().flatten().map(|stored| Object::of_row(object_key, stored)).transpose()?;
        self.keyring().open(&mut fresh).await?;
        self.keyring().open(&mut object).await?;
        Ok((fresh, object))
    }

    pub(crate) async fn reread_container(&self, container: &Container) -> Result<Container> {
        Ok(self.reread(container, keys::objects_prefix(container.id)).await?.0)
    }

    /// Commits `writes` on condition that the container still exists.
    pub(crate) async fn commit_in(&self, container: &Container, writes: Transaction) -> Result<()> {
        assert!(writes.checks.is_empty(), "any conflict has to be the container's");
        let (mut container, mut attempts) = (Cow::Borrowed(container), self.0.conflicts.attempts());
        loop {
            let mut transaction = writes.clone();
            container.guard_identity(&mut transaction);
            if self.commit(transaction).await? {
                return Ok(());
            }
            attempts.count_conflict()?;
            container = Cow::Owned(self.reread_container(&container).await?);
        }
    }
}
