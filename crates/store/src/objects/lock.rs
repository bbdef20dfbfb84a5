//! Object lock: the lock that a new version begins with, and changing one. What it forbids is judged by
//! [`Target::protection`].

use super::Target;
use crate::model::is_lockable;
use crate::{
    Container, ContainerLock, Error, Governance, Lock, LockRefusal, Object, ObjectName, Result, Store,
    VersionId, Versioning,
};

impl Target<'_> {
    /// Where there is object lock, a write or a delete only ever adds a version.
    pub(super) fn require_versions(&self) -> Result<()> {
        let container = &*self.container;
        match container.has_lock()
            && (container.versioning != Versioning::Enabled || container.archive().is_some())
        {
            true => Err(LockRefusal::NeedsVersioning.into()),
            false => Ok(()),
        }
    }

    /// The lock of a new version, for which `requested` was asked.
    pub(super) fn first_lock(&self, object: &Object, requested: Lock) -> Result<Lock> {
        if !self.container.has_lock() {
            return if requested == Lock::default() {
                Ok(requested)
            } else {
                Err(LockRefusal::NotEnabled.into())
            };
        }
        self.require_versions()?;
        if !is_lockable(&object.kind, &object.attributes) {
            return Err(LockRefusal::NotLockable.into());
        }
        let configured = ContainerLock::of(&self.container.properties.system)?.unwrap_or_default();
        let by_default = || configured.retention_from(self.store.trusted_time().latest);
        Ok(Lock { retention: requested.retention.or_else(by_default), ..requested })
    }

    pub(super) fn require_may_relock(
        &self,
        version: &Object,
        next: Lock,
        governance: Governance,
    ) -> Result<()> {
        let refusal = if !self.container.has_lock() {
            LockRefusal::NotEnabled
        } else if !is_lockable(&version.kind, &version.attributes) {
            LockRefusal::NotLockable
        } else if !version.lock.may_become(next, self.store.trusted_time().earliest, governance) {
            LockRefusal::Locked
        } else if self.is_frozen && !version.lock.is_kept_by(next) {
            LockRefusal::Frozen
        } else {
            return Ok(());
        };
        Err(refusal.into())
    }
}

impl Store {
    /// Gives the current object, or one version, the lock that `change` makes for it. That runs again if another
    /// writer comes first.
    #[doc(hidden)]
    pub async fn change_lock<E: From<Error>>(
        &self,
        container: &Container,
        name: &ObjectName,
        (version, governance): (Option<VersionId>, Governance),
        mut change: impl FnMut(&Object) -> Result<Lock, E>,
    ) -> Result<Object, E> {
        let relock = |target: &Target<'_>, old: &Object| {
            let lock = change(old)?;
            target.require_may_relock(old, lock, governance)?;
            Ok((old.attributes.clone(), lock))
        };
        self.amend_object(container, name, (version, None), relock).await
    }
}
