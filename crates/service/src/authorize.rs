//! The gate that every read and write passes, whichever API or feature asks for it.

use apus_auth::rights::{Facts, Intent, Operation, S3Grant, Standing};
use apus_auth::{Acls, Denial};
use apus_store::{Found, Kind, Metadata, NullWrites, Object, VersionId, Versioning};

use crate::acl;
use crate::error::Result;
use crate::path::Place;
use crate::permit::Permit;
use crate::requester::{Protocol, Requester};
use crate::resolve::Resolver;
use crate::service::Service;

impl Service {
    /// Checks the requester's right to `operation`, at a place or one version there, and read-only mode. Then
    /// it waits for any rate limit. `found` is what [`Service::find`] gave for the place.
    pub async fn authorize(
        &self,
        requester: &Requester,
        operation: Operation,
        (place, version): (Place<'_>, Option<VersionId>),
        mut found: Found,
    ) -> Result<Permit> {
        let (mut is_history, mut is_current) = (false, true);
        if let Some(id) = version {
            is_current =
                found.object.as_ref().is_some_and(|it| it.has_id(id) && !self.is_gone(requester, it));
            let turn = self.turn_to_version(requester, operation, (place, id), (&mut found, is_current));
            is_history = Box::pin(turn).await?;
        }
        let is_gone = found.object.as_ref().is_some_and(|object| self.is_gone(requester, object));
        let object = found.object.as_ref().filter(|object| !is_gone && object.kind != Kind::DeleteMarker);
        let standing = self.judge(requester, operation, (place, &found), (object, is_history))?;
        let needs = operation.needs();
        let null_writes = self.null_writes(requester, needs.intent, (place, &found));
        let restrictions = &self.0.restrictions;
        restrictions
            .admit(self.store(), place.account, found.container.as_ref(), needs.level, needs.intent)
            .await?;
        let (account, container, name) =
            (place.account.clone(), place.container.cloned(), place.object.cloned());
        Ok(Permit {
            operation,
            standing,
            account,
            container,
            name,
            version,
            found,
            is_gone,
            is_current,
            null_writes,
        })
    }

    /// Checks the requester's right alone, to a place or its current object. It grants nothing.
    pub fn may(
        &self,
        requester: &Requester,
        operation: Operation,
        place: Place<'_>,
        found: &Found,
    ) -> Result<Standing, Denial> {
        let object = found.object.as_ref().filter(|object| !self.is_gone(requester, object));
        self.judge(requester, operation, (place, found), (object, false))
    }

    /// Follows links and manifests with the requester's rights.
    pub fn resolver(&self, requester: &Requester) -> Resolver {
        let (service, reader) = (self.clone(), requester.clone());
        let mut resolver = Resolver::new(self.store().clone(), move |place, intent, found| {
            let operation =
                if intent == Intent::List { Operation::ListObjects } else { Operation::GetObject };
            service.may(&reader, operation, place, found).map(drop)
        });
        resolver.opens_expired = requester.opens_expired;
        resolver
    }

    pub(crate) fn is_gone(&self, requester: &Requester, object: &Object) -> bool {
        object.attributes.expires.is_some() && !requester.opens_expired && object.is_expired(self.now())
    }

    pub(crate) fn judge(
        &self,
        requester: &Requester,
        mut operation: Operation,
        (place, found): (Place<'_>, &Found),
        (object, is_history): (Option<&Object>, bool),
    ) -> Result<Standing, Denial> {
        fn s3_acl(system: &Metadata) -> Option<&[u8]> {
            system.get(acl::S3_ACL).map(AsRef::as_ref)
        }
        let account = found.account.as_ref().filter(|account| account.deleted.is_none());
        let container = found.container.as_ref();
        let mut facts = Facts {
            account: place.account,
            container: place.container.map(|name| &**name),
            acls: Acls { referrer: requester.referrer.as_deref(), ..acl::stored(account, container) },
            is_history,
            ..Facts::default()
        };
        if requester.protocol == Protocol::S3 {
            facts.bucket_acl = container.and_then(|container| s3_acl(&container.properties.system));
            facts.object_acl = object.and_then(|object| s3_acl(&object.attributes.system));
            // Whoever may read the bucket may learn that an object is missing.
            if object.is_none() && matches!(operation.needs().s3_grant, S3Grant::OfObject(_)) {
                (operation, facts.object_acl, facts.is_history) =
                    (Operation::GetObject, facts.bucket_acl, false);
            }
        }
        self.0.auth.resellers().judge(requester.credentials(), operation, &facts)
    }

    /// In S3 a write can replace an old null version, which takes the right to destroy history.
    fn null_writes(&self, requester: &Requester, intent: Intent, at: (Place<'_>, &Found)) -> NullWrites {
        let has_versions = at.1.container.as_ref().is_some_and(|it| it.versioning != Versioning::Off);
        if !has_versions
            || requester.protocol != Protocol::S3
            || !matches!(intent, Intent::Write | Intent::Delete)
        {
            return NullWrites::Keep;
        }
        match self.judge(requester, Operation::DeleteObject, at, (None, true)) {
            Ok(_) => NullWrites::Replace,
            Err(_) => NullWrites::ReplaceMarker,
        }
    }

    /// Says whether the version is history. If the operation reads it, it becomes the object that was `found`.
    async fn turn_to_version(
        &self,
        requester: &Requester,
        operation: Operation,
        (place, id): (Place<'_>, VersionId),
        (found, is_current): (&mut Found, bool),
    ) -> Result<bool> {
        let is_swift = requester.protocol == Protocol::Swift;
        let versioned = found.container.as_ref().filter(|container| container.versioning != Versioning::Off);
        let is_history = match (operation, id) {
            (Operation::RestoreVersion, _) => true,
            (Operation::DeleteObject, _) => versioned.is_some(),
            // Swift calls nothing `null` but a current object.
            (_, VersionId::Null) if is_swift => false,
            // In Swift a version lies in another container, even while it is current.
            _ => versioned.is_some() && (!is_current || is_swift),
        };
        if matches!(operation.needs().s3_grant, S3Grant::OfObject(_)) {
            found.object = match (id, versioned.zip(place.object)) {
                (VersionId::Null, _) if !is_history => {
                    found.object.take().filter(|current| !current.versioned || !is_swift)
                }
                (_, Some((container, name))) => self.store().version(container, name, id).await?,
                (_, None) => None,
            };
        }
        Ok(is_history)
    }
}
