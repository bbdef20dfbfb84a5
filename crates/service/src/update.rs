//! Changing an object's attributes.

use apus_auth::Denial;
use apus_auth::rights::{Operation, S3Acl};
use apus_store::{Attributes, Object, Timestamp, Versioning};

use crate::error::{Error, Result};
use crate::permit::Permit;
use crate::requester::Requester;
use crate::service::Service;
use crate::{acl, archive};

impl Service {
    /// Replaces the attributes of the permit's object or version with those that `change` makes from it, which
    /// runs again if another writer comes first. A `time` comes from another store.
    pub async fn update_object(
        &self,
        (requester, permit): (&Requester, &Permit),
        time: Option<Timestamp>,
        change: impl Fn(&Object) -> Attributes,
    ) -> Result<Object> {
        permit.require(&[Operation::UpdateObject, Operation::PutObjectTagging, Operation::PutObjectAcl])?;
        if time.is_some() && !requester.is_reseller_admin() {
            return Err(Denial::Forbidden.into());
        }
        let (container, at) = (permit.container()?, (permit.place(), &permit.found));
        let checked = |old: &Object| {
            if self.is_gone(requester, old) {
                return Err(Error::from(apus_store::Error::NoSuchObject));
            }
            // The right may have come from the object's own ACL, so it is judged again at the commit.
            self.judge(requester, permit.operation, at, (Some(old), false))?;
            let new = change(old);
            // When it expires, an object from before versioning leaves no version, and none leaves an archive copy.
            let keeps_history = container.versioning == Versioning::Enabled
                || container.properties.system.get(archive::HISTORY).is_some();
            let hastens_expiry =
                new.expires.is_some_and(|time| old.attributes.expires.is_none_or(|old| time < old));
            if hastens_expiry && !old.versioned && keeps_history {
                self.judge(requester, Operation::DeleteObject, at, (Some(old), true))?;
            }
            Ok(new)
        };
        self.store().update_object_at(container, permit.name()?, permit.version, time, checked).await
    }

    pub async fn set_object_acl(
        &self,
        requester: &Requester,
        permit: &Permit,
        wanted: &S3Acl,
    ) -> Result<Object> {
        if wanted.is_public() {
            self.store().take_public_name(permit.require(&[Operation::PutObjectAcl])?.container()?).await?;
        }
        let change = |old: &Object| {
            let mut attributes = old.attributes.clone();
            attributes.system.set(acl::S3_ACL, wanted.encode());
            attributes
        };
        self.update_object((requester, permit), None, change).await
    }
}
