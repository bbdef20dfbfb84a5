use apus_blobs::rows::PutRow;
use apus_catalog::{Level, Transaction};

use super::Target;
use crate::model::{is_harmless_change, is_lockable};
use crate::rows::keys;
use crate::{
    Attributes, Container, Error, Governance, Kind, Lock, LockRefusal, Object, ObjectName, Result, Store,
    Timestamp, VersionId,
};

impl Store {
    /// Replaces the attributes of the current object, or of one version, with those that `change`
    /// makes from it. An expired object is offered too, for `change` to refuse. It runs again if
    /// another writer comes first; if it fails, nothing is written.
    pub async fn update_object<E: From<Error>>(
        &self,
        container: &Container,
        name: &ObjectName,
        version: Option<VersionId>,
        change: impl FnMut(&Object) -> Result<Attributes, E>,
    ) -> Result<Object, E> {
        self.update_object_at(container, name, version, None, change).await
    }

    /// As [`Store::update_object`], with the time of a change that comes from another store.
    pub async fn update_object_at<E: From<Error>>(
        &self,
        container: &Container,
        name: &ObjectName,
        version: Option<VersionId>,
        time: Option<Timestamp>,
        mut change: impl FnMut(&Object) -> Result<Attributes, E>,
    ) -> Result<Object, E> {
        let checked = |target: &Target<'_>, old: &Object| {
            let new = change(old)?;
            let becomes_manifest = is_lockable(&old.kind, &old.attributes) && !is_lockable(&old.kind, &new);
            match target.protection(old, Governance::Obey) {
                Some(refusal) if !is_harmless_change(&old.attributes, &new) => {
                    Err(Error::from(refusal).into())
                }
                _ if becomes_manifest && target.container.has_lock() => {
                    Err(Error::from(LockRefusal::NotLockable).into())
                }
                _ => Ok((new, old.lock)),
            }
        };
        self.amend_object(container, name, (version, time), checked).await
    }

    pub(super) async fn amend_object<E: From<Error>>(
        &self,
        container: &Container,
        name: &ObjectName,
        (version, time): (Option<VersionId>, Option<Timestamp>),
        mut change: impl FnMut(&Target<'_>, &Object) -> Result<(Attributes, Lock), E>,
    ) -> Result<Object, E> {
        let mut target = Target::read(self, container, name).await?;
        loop {
            let old = match version {
                None => target.current.clone().ok_or(Error::NoSuchObject)?,
                Some(id) => match target.current.as_ref().filter(|current| current.has_id(id)) {
                    Some(current) => current.clone(),
                    None => target.named(id).await?.ok_or(Error::NoSuchVersion)?,
                },
            };
            if old.kind == Kind::DeleteMarker {
                return Err(Error::NoSuchObject.into());
            }
            let (attributes, lock) = change(&target, &old)?;
            let mut new = Object {
                attributes,
                lock,
                modified: time.map_or_else(|| self.now().after(old.stamp()), |time| time.max(old.modified)),
                ..old.clone()
            };
            // What is locked becomes a version, which no expiry hides.
            let is_version = old.versioned || lock != Lock::default();
            if is_version {
                new = new.marked_null(old.is_null_version());
            }
            self.keyring().reseal_object(&mut new)?;
            let is_current = target.is_current(&old);

            let mut update = target.change();
            if new.attributes.own_policy() != old.attributes.own_policy() {
                update.ask_to_move_bytes();
            }
            if is_version {
                // The current row vouches for its twin, since they only ever change together.
                if !is_current {
                    update.check_version(&old);
                    new.attributes.expires = None;
                }
                update.put_version(&mut new);
            }
            update.announce_amendment((&old, &new), is_current)?;
            let mut transaction =
                if is_current { update.finish(Some(&mut new)) } else { update.finish_keeping_current() };
            // No record tells of this change, and salvage mustn't bring back an expiry or an ACL, or forget a lock.
            let (before, after) = (&old.attributes, &new.attributes);
            if (before.expires, &before.system, old.lock) != (after.expires, &after.system, new.lock)
                && self.0.snapshots.is_on()
                && self.level() >= Level::TWO
            {
                transaction.put_row(keys::amendment(new.content), &new);
            }
            // It may close an ACL, which has to work on a full disk.
            if self.commit(Transaction { amends: true, ..transaction }).await? {
                return Ok(new);
            }
            target.after_conflict().await?;
        }
    }
}
