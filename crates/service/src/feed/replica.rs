//! What a replica has of its source, and changing that.

use apus_auth::rights::Operation;
use apus_store::feed::ReplicationStatus;
use apus_store::{Attributes, Lock, Metadata, Object, TAG_PREFIX, Timestamp, VersionId};

use crate::conditions::Asked;
use crate::error::{Error, Result};
use crate::kept_id::AHEAD_SECONDS_MAX;
use crate::permit::Permit;
use crate::service::Service;

/// The key in an object's system metadata of where a website sends its visitors.
pub const REDIRECT: &str = "s3-redirect";

fn is_portable(key: &str) -> bool {
    key.starts_with(TAG_PREFIX) || key == REDIRECT
}

fn some_of(system: &Metadata, is_wanted: impl Fn(&str) -> bool) -> Vec<(String, bytes::Bytes)> {
    system.iter().filter(|(key, _)| is_wanted(key)).map(|(key, value)| (key.into(), value.clone())).collect()
}

/// What goes to another bucket of a version that is `named` so, and `shown` as a link's target or as itself.
/// Owners and ACLs stay, since they name this store's users.
pub fn portable_attributes(named: &Attributes, shown: &Attributes) -> Attributes {
    let system = some_of(&named.system, is_portable).into_iter().collect();
    Attributes { system, expires: named.expires, ..shown.clone() }
}

impl Service {
    /// That of the permit's object. Most buckets take no call to the catalog for it.
    pub async fn replication_status(&self, permit: &Permit) -> Result<Option<ReplicationStatus>> {
        let (Some(object), container) = (permit.object(), permit.container()?) else { return Ok(None) };
        if !container.has_subscriptions() && !object.is_replica() {
            return Ok(None);
        }
        Ok(Box::pin(self.store().replication_status(container, permit.name()?, object)).await?)
    }

    /// Gives the permit's version the portable attributes and the lock that its copy got elsewhere at `stamp`, unless
    /// it has later ones.
    pub async fn amend_replica(
        &self,
        (permit, asked): (&Permit, Asked<'_>),
        stamp: Timestamp,
        (attributes, lock): (&Attributes, Lock),
    ) -> Result<()> {
        let Permit { ruled, standing, version, found, .. } = permit.require(&[Operation::ReplicateObject])?;
        if stamp.seconds() > self.now().seconds() + AHEAD_SECONDS_MAX {
            return Err(apus_store::Error::Invalid("a change's time may be at most a day ahead").into());
        }
        // An object from before versioning is known elsewhere by its time.
        let current = found.object.as_ref().filter(|it| Some(VersionId::At(it.created)) == *version);
        let id = current.map(Object::version_id).or(*version).ok_or(apus_store::Error::NoSuchVersion)?;
        let change = |old: &Object| {
            if *version != Some(VersionId::At(old.created)) {
                return Err(Error::from(apus_store::Error::NoSuchVersion));
            }
            let kept = some_of(&old.attributes.system, |key| !is_portable(key));
            let system = kept.into_iter().chain(some_of(&attributes.system, is_portable)).collect();
            let tags = |system| some_of(system, |key| key.starts_with(TAG_PREFIX));
            let needs = |is_changed: bool, operation| is_changed.then_some(operation);
            let barred = [
                Some(Operation::PutObject),
                needs(tags(&old.attributes.system) != tags(&attributes.system), Operation::PutObjectTagging),
                needs(
                    attributes.expires.is_some() && attributes.expires != old.attributes.expires,
                    Operation::DeleteObject,
                ),
            ];
            barred
                .into_iter()
                .flatten()
                .try_for_each(|it| self.unless_barred(ruled.as_deref(), it, asked))?;
            let granted = [
                needs(
                    lock.retention.is_some() && lock.retention != old.lock().retention,
                    Operation::PutObjectRetention,
                ),
                needs(
                    lock.legal_hold.is_some() && lock.legal_hold != old.lock().legal_hold,
                    Operation::PutObjectLegalHold,
                ),
            ];
            granted
                .into_iter()
                .flatten()
                .try_for_each(|it| self.require_grant((ruled.as_deref(), *standing), it, asked))?;
            Ok((Attributes { system, ..attributes.clone() }, lock))
        };
        match self.store().amend_replica(permit.container()?, permit.name()?, (id, stamp), change).await {
            Err(Error::Store(apus_store::Error::ConditionFailed)) => Ok(()),
            amended => amended.map(drop),
        }
    }
}
