//! Changing a version as another site has changed its copy.

use super::Target;
use crate::model::is_harmless_change;
use crate::{
    Attributes, Container, Error, Governance, Lock, Object, ObjectName, Result, Store, Timestamp, VersionId,
};

impl Store {
    /// Gives a version the attributes and the lock that `change` makes for it, which were set at `stamp`. It fails with
    /// `ConditionFailed` if it has these or later ones. No retention that still binds is shortened.
    #[doc(hidden)]
    pub async fn amend_replica<E: From<Error>>(
        &self,
        container: &Container,
        name: &ObjectName,
        (version, stamp): (VersionId, Timestamp),
        mut change: impl FnMut(&Object) -> Result<(Attributes, Lock), E>,
    ) -> Result<Object, E> {
        let amend = |target: &Target<'_>, old: &Object| {
            let (mut attributes, wanted) = change(old)?;
            let mut lock = Lock {
                retention: wanted.retention.or(old.lock.retention),
                legal_hold: wanted.legal_hold.or(old.lock.legal_hold),
            };
            if !old.lock.may_become(lock, self.trusted_time().earliest, Governance::Obey) {
                lock.retention = old.lock.retention;
            }
            // Writing what is there would be news for the other site, and so on without end.
            if stamp < old.stamp()
                || (stamp == old.stamp() && (&attributes, lock) == (&old.attributes, old.lock))
            {
                return Err(Error::ConditionFailed.into());
            }
            if lock != old.lock {
                target.require_may_relock(old, lock, Governance::Obey)?;
            }
            if let Some(refusal) = target.protection(old, Governance::Obey)
                && !is_harmless_change(&old.attributes, &attributes)
            {
                return Err(Error::from(refusal).into());
            }
            if old.is_replica() {
                attributes.mark_as_replica(old.created, stamp);
            }
            Ok((attributes, lock))
        };
        self.amend_object(container, name, (Some(version), Some(stamp)), amend).await
    }
}
