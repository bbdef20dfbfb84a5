//! Changing an object's attributes.

use apus_auth::Denial;
use apus_auth::rights::Operation;
use apus_store::{Attributes, Object, Timestamp, Versioning};

use crate::archive;
use crate::conditions::Asked;
use crate::error::{Error, Result};
use crate::judge::Case;
use crate::permit::{Permit, Ruled};
use crate::requester::Requester;
use crate::resolve::SEGMENT_PREFIX;
use crate::service::Service;

impl Service {
    /// Replaces the attributes of the permit's object or version with those that `change` makes from it, which
    /// runs again if another writer comes first. A `time` comes from another store.
    pub async fn update_object(
        &self,
        (requester, asked): (&Requester, Asked<'_>),
        permit: &Permit,
        time: Option<Timestamp>,
        change: impl Fn(&Object) -> Attributes,
    ) -> Result<Object> {
        if time.is_some() && !requester.is_reseller_admin() {
            return Err(Denial::Forbidden.into());
        }
        self.try_update((requester, asked), permit, time, |old| Ok(change(old))).await
    }

    /// Repeats a change that container sync's other site made at `time`. It is stale if the object has a later one, or
    /// if `is_meant` says that the change was about other bytes.
    pub async fn sync_update(
        &self,
        (requester, asked): (&Requester, Asked<'_>),
        permit: &Permit,
        (time, is_meant): (Timestamp, impl Fn(&Object) -> bool),
        change: impl Fn(&Object) -> Attributes,
    ) -> Result<Object> {
        if !requester.is_syncing {
            return Err(Denial::Forbidden.into());
        }
        let change =
            |old: &Object| (time > old.modified && is_meant(old)).then(|| change(old)).ok_or(Error::Stale);
        self.try_update((requester, asked), permit, Some(time), change).await
    }

    async fn try_update(
        &self,
        (requester, asked): (&Requester, Asked<'_>),
        permit: &Permit,
        time: Option<Timestamp>,
        change: impl Fn(&Object) -> Result<Attributes>,
    ) -> Result<Object> {
        use Operation::{DeleteObjectTagging, PutObjectAcl, PutObjectTagging, UpdateObject};
        permit.require(&[UpdateObject, PutObjectTagging, DeleteObjectTagging, PutObjectAcl])?;
        let container = permit.container()?;
        let checked = |old: &Object| {
            if self.is_gone(requester, old) {
                return Err(Error::from(apus_store::Error::NoSuchObject));
            }
            // The right may have come from the object's own ACL, so it is judged again at the commit.
            let case = Case::new(requester, permit.operation, permit.place(), &permit.found);
            let case = Case { object: Some(old), version: permit.version, asked, ..case };
            self.judge(case).or_else(|_| self.decide(case).map(|decision| decision.0))?;
            let new = change(old)?;
            // When it expires, an object from before versioning leaves no version, and none leaves an archive copy.
            let keeps_history = container.versioning == Versioning::Enabled
                || container.properties.system.get(archive::HISTORY).is_some();
            let hastens_expiry =
                new.expires.is_some_and(|time| old.attributes.expires.is_none_or(|old| time < old));
            if hastens_expiry {
                self.also(permit.ruled.as_deref(), Operation::DeleteObject, asked)?;
                if !old.versioned && keeps_history {
                    self.decide(Case { operation: Operation::DeleteObject, is_history: true, ..case })?;
                }
            }
            // With another prefix it serves other bytes, and no version keeps those that it served.
            if let Some(ruled) = permit.ruled.as_deref().filter(|_| old.versioned || keeps_history)
                && old.attributes.system.get(SEGMENT_PREFIX) != new.system.get(SEGMENT_PREFIX)
            {
                let of_version = Ruled { version: Some(old.version_id()), ..ruled.clone() };
                self.also(Some(&of_version), Operation::DeleteObject, asked)?;
            }
            Ok(new)
        };
        let updated =
            self.store().update_object_at(container, permit.name()?, permit.version, time, checked).await;
        updated.inspect_err(|error| permit.note_lock_refusal(error))
    }
}
