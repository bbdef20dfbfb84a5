//! Reading, deleting and restoring single versions.

use super::{Target, Test};
use crate::rows::{self, keys};
use crate::{Container, Error, Governance, Kind, Object, ObjectName, Result, Store, Timestamp, VersionId};

/// What becomes current when the latest version is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Promotion {
    /// Nothing, as in Swift.
    None,
    /// The newest version left, unless that is a delete marker, as in S3.
    Newest,
}

impl Target<'_> {
    pub(super) async fn named(&self, id: VersionId) -> Result<Option<Object>> {
        match id {
            VersionId::Null => self.null_version().await,
            VersionId::At(id) => self.version(id).await,
        }
    }

    pub(crate) fn is_current(&self, object: &Object) -> bool {
        self.current.as_ref().is_some_and(|current| current.is_same_content(object))
    }
}

impl Store {
    /// One version, which may be a delete marker or have expired.
    pub async fn version(
        &self,
        container: &Container,
        name: &ObjectName,
        id: VersionId,
    ) -> Result<Option<Object>> {
        match id {
            VersionId::Null => Target::read(self, container, name).await?.named(id).await,
            VersionId::At(id) => self.stored_version(container, name, id).await,
        }
    }

    /// Removes one version for good, and returns it.
    pub async fn delete_version(
        &self,
        container: &Container,
        name: &ObjectName,
        id: VersionId,
        promotion: Promotion,
    ) -> Result<Object> {
        self.delete_version_if(container, name, (id, None), promotion, Governance::Obey).await
    }

    /// As [`Store::delete_version`], if `test` accepts the version at the moment of the commit.
    #[doc(hidden)]
    pub async fn delete_version_if(
        &self,
        container: &Container,
        name: &ObjectName,
        (id, test): (VersionId, Option<Test<'_>>),
        promotion: Promotion,
        governance: Governance,
    ) -> Result<Object> {
        let mut target = Target::read(self, container, name).await?;
        loop {
            let removed = target.named(id).await?.ok_or(Error::NoSuchVersion)?;
            if test.is_some_and(|test| !test(Some(&removed))) {
                return Err(Error::ConditionFailed);
            }
            let is_current = target.is_current(&removed);
            // A name can also lack an object with no marker to show it, and must then stay without one.
            let may_be_latest =
                is_current || (target.current.is_none() && removed.kind == Kind::DeleteMarker);
            let promotes = promotion == Promotion::Newest && may_be_latest;
            let newest = if promotes { target.newest_versions(2).await? } else { Vec::new() };
            let is_latest = is_current || newest.first().is_some_and(|first| first.is_same_content(&removed));

            let mut change = target.change();
            if removed.versioned {
                change.remove_version(&removed, governance)?;
            } else {
                change.release(&removed, governance)?;
            }
            change.announce_version_removal(&removed)?;
            // Who is next in line rests on these versions.
            if promotes {
                change.check_newest(&newest, 2);
            }
            let transaction = if is_latest {
                let next = newest.into_iter().find(|version| !version.is_same_content(&removed));
                change.finish(next.filter(|next| next.kind != Kind::DeleteMarker).as_mut())
            } else {
                change.finish_keeping_current()
            };
            if self.commit(transaction).await? {
                return Ok(removed);
            }
            target.after_conflict().await?;
        }
    }

    /// Removes `version` if it is as it was read, isn't the current object, and isn't locked.
    pub(crate) async fn remove_old_version(
        &self,
        container: &Container,
        name: &ObjectName,
        version: &Object,
    ) -> Result<()> {
        let target = Target::read(self, container, name).await?;
        let mut change = target.change();
        if version.versioned
            && !target.is_current(version)
            && change.remove_version(version, Governance::Obey).is_ok()
        {
            change.announce_version_removal(version)?;
            self.commit(change.finish_keeping_current()).await?;
        }
        Ok(())
    }

    /// Leaves `name` without a current object, and adds no delete marker. A version stays one.
    pub async fn remove_current(&self, container: &Container, name: &ObjectName) -> Result<Object> {
        let mut target = Target::read(self, container, name).await?;
        loop {
            let current = target.current.clone().ok_or(Error::NoSuchObject)?;
            let mut change = target.change();
            change.displace_current(false);
            change.announce_removal(&current, None)?;
            if self.commit(change.finish(None)).await? {
                return Ok(current);
            }
            target.after_conflict().await?;
        }
    }

    /// Makes a version the current object, without copying it, and returns it.
    pub async fn restore_version(
        &self,
        container: &Container,
        name: &ObjectName,
        id: Timestamp,
    ) -> Result<Object> {
        let mut target = Target::read(self, container, name).await?;
        loop {
            let version = target.version(id).await?.filter(|version| version.kind != Kind::DeleteMarker);
            let mut version = version.ok_or(Error::NoSuchVersion)?;
            let mut change = target.change();
            change.check_version(&version);
            change.displace_current(true);
            change.announce_creation(&version, true, true)?;
            let mut transaction = change.finish(Some(&mut version));
            self.hold_to_quotas(container, &mut transaction, true).await?;
            if self.commit(transaction).await? {
                return Ok(version);
            }
            target.after_conflict().await?;
        }
    }

    pub(super) async fn stored_version(
        &self,
        container: &Container,
        name: &ObjectName,
        id: Timestamp,
    ) -> Result<Option<Object>> {
        let key = keys::version(container.id, name, id);
        let stored = rows::get_raw(self.catalog(), key.clone()).await?;
        let mut version = stored.map(|stored| Object::of_row(key, stored)).transpose()?;
        self.keyring().open(&mut version).await.map(|()| version)
    }
}
