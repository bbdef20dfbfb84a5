//! Writing an object from a stream, under its container's quotas and archive.

use std::sync::{Arc, OnceLock};

use apus_auth::Denial;
use apus_auth::rights::{Operation, Standing};
use apus_store::feed::Cause;
use apus_store::{
    Attributes, Condition, Container, Encryption, Etag, Length, NewObject, NullWrites, Object, ObjectName,
    PolicyId, Rules, Staged, Timestamp, VersionId, Versioning,
};
use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};

use crate::audit::Line;
use crate::billing::Tally;
use crate::error::{Error, Failure, Result};
use crate::permit::{Permit, Ruled};
use crate::requester::{Protocol, Requester};
use crate::restrictions::quota::{self, Room};
use crate::service::Service;
use crate::{acl, archive};

/// What a write asks of the object that it replaces or deletes. An expired one counts as none.
pub type Test<'a> = Option<&'a (dyn Fn(Option<&Object>) -> bool + Sync)>;

/// A name that the caller may write to, in a container that exists.
#[derive(Clone)]
pub struct Destination {
    pub(crate) container: Container,
    pub(crate) name: ObjectName,
    /// What has the name now, even if it has expired.
    pub(crate) current: Option<Object>,
    /// Set if a quota on bytes applies.
    pub(crate) room: Option<Room>,
    pub(crate) standing: Standing,
    /// Who owns the new object, unless its bucket's owner does.
    pub(crate) writer: Option<Box<str>>,
    pub(crate) ruled: Option<Box<Ruled>>,
    pub(crate) line: Option<Line>,
    tally: Option<Arc<Tally>>,
    /// Those that no object here may have as its own.
    limited_policies: Vec<PolicyId>,
    may_import: bool,
    promise: Option<VersionPromise>,
}

/// All of a new object but its bytes.
#[derive(Clone, Default)]
pub struct Upload {
    /// With a time of its own, it comes from another store. Only a reseller admin or a container sync brings those.
    pub new: NewObject,
    pub length: Option<u64>,
    /// The MD5 that the bytes must have.
    pub md5: Option<Etag>,
    /// For an object from another store: the versioning under which it was written there.
    pub versioning: Option<Versioning>,
    pub encryption: Encryption,
}

/// Lets a long write name its version before it commits. Whichever of the two comes first settles it.
#[derive(Clone)]
pub struct VersionPromise(Arc<OnceLock<Option<Timestamp>>>);

impl Service {
    /// Checks that the container exists, and that no quota is used up.
    pub async fn destination(&self, requester: &Requester, permit: Permit) -> Result<Destination> {
        permit.require(&[Operation::PutObject])?;
        let (name, found) = (permit.name.ok_or(apus_store::Error::NoSuchObject)?, permit.found);
        let (account, mut container) =
            found.account.zip(found.container).ok_or(apus_store::Error::NoSuchContainer)?;
        let (is_admin, mut room, mut limited_policies) = (requester.is_reseller_admin(), None, Vec::new());
        if quota::exists(&account.properties, &container) {
            room = Box::pin(quota::room(self.store(), &account.properties, &container, is_admin)).await?;
            quota::bind(&account.properties, &mut container, is_admin);
            limited_policies = quota::limited_policies(self.store(), &account.properties, &container);
        }
        let Permit { standing, ruled, line, tally, null_writes, .. } = permit;
        self.bind_archive(&mut container, ruled.as_deref()).await?;
        bind_null_writes(&mut container, null_writes);
        let is_owning =
            requester.protocol == Protocol::S3 && matches!(standing, Standing::Owner | Standing::Grantee);
        let writer = requester.identity().filter(|it| is_owning && it.name != acl::bucket_owner(&container));
        let (writer, current) = (writer.map(|it| it.name.as_str().into()), found.object);
        Ok(Destination {
            container,
            name,
            current,
            room,
            standing,
            writer,
            ruled,
            line,
            tally,
            limited_policies,
            may_import: requester.may_import(),
            promise: None,
        })
    }

    /// Stores `content`. Whatever can be refused without it is refused before it is asked for.
    pub async fn put<E: From<Error>>(
        &self,
        destination: Destination,
        (upload, test): (Upload, Test<'_>),
        content: impl Stream<Item = Result<Bytes, E>>,
    ) -> Result<Object, E> {
        let staged = self.stage(&destination, (&upload, test), content).await?;
        Ok(self.publish(destination, staged, (upload, test)).await?)
    }

    /// The first half of [`Service::put`]: takes in an object's or a part's bytes.
    pub async fn stage<E: From<Error>>(
        &self,
        destination: &Destination,
        (upload, test): (&Upload, Test<'_>),
        content: impl Stream<Item = Result<Bytes, E>>,
    ) -> Result<Staged, E> {
        let staged = self.stage_unbilled(destination, (upload, test), content).await?;
        destination.tally.iter().for_each(|tally| tally.count_in(staged.size()));
        Ok(staged)
    }

    pub(crate) async fn stage_unbilled<E: From<Error>>(
        &self,
        destination: &Destination,
        (upload, test): (&Upload, Test<'_>),
        content: impl Stream<Item = Result<Bytes, E>>,
    ) -> Result<Staged, E> {
        let room = destination.room.as_ref().filter(|room| room.bytes < self.0.upload_bytes_max);
        let limit_bytes = room.map_or(self.0.upload_bytes_max, |room| room.bytes);
        let too_large = || {
            room.map_or(apus_store::Error::TooLarge { limit_bytes }.into(), |room| {
                Error::from(room.exceeded.clone())
            })
        };
        if upload.length.is_some_and(|length| length > limit_bytes) {
            return Err(too_large().into());
        }
        if test.is_some_and(|test| !test(destination.present(self.now()))) {
            return Err(Error::from(apus_store::Error::ConditionFailed).into());
        }
        let policy = self.policy_at(destination, &upload.new.attributes)?;
        let length = upload.length.map_or(Length::AtMost(limit_bytes), Length::Exactly);
        let key =
            self.store().data_key(&destination.container, &upload.encryption).await.map_err(Error::from)?;
        let staged = match self.store().stage_in((policy, key), length, content.map_err(Failure::Own)).await {
            Ok(staged) => staged,

            Err(Failure::Store(apus_store::Error::TooLarge { .. })) => return Err(too_large().into()),
            Err(failure) => return Err(failure.into_own()),
        };
        match upload.md5.filter(|expected| *expected != staged.etag()) {
            Some(expected) => Err(Error::WrongDigest { expected }.into()),
            None => Ok(staged),
        }
    }

    /// The storage policy of an object with these attributes, if it may have it.
    pub(crate) fn policy_at(&self, destination: &Destination, attributes: &Attributes) -> Result<PolicyId> {
        let Some(own) = attributes.own_policy() else { return Ok(destination.container.policy) };
        self.check_own_policy(own, &destination.limited_policies).map(|()| own)
    }

    pub(crate) fn check_own_policy(&self, policy: PolicyId, limited: &[PolicyId]) -> Result<()> {
        if !self.is_upgraded() {
            return Err(apus_store::Error::NEEDS_UPGRADE.into());
        }
        let refusal =
            "the account has a quota under that storage policy, so it takes a container of that policy";
        if limited.contains(&policy) { Err(apus_store::Error::Invalid(refusal).into()) } else { Ok(()) }
    }

    /// The second half of [`Service::put`].
    pub async fn publish(
        &self,
        mut destination: Destination,
        staged: Staged,
        (mut upload, test): (Upload, Test<'_>),
    ) -> Result<Object> {
        if let Some(time) = upload.new.created {
            return Box::pin(self.import(destination, staged, upload, time)).await;
        }
        if let Some(id) = destination.promise.as_ref().and_then(|promise| *promise.0.get_or_init(|| None)) {
            upload.new.created = Some(id);
            let rules = destination.container.rules().cloned().unwrap_or_default();
            destination.container.bind(Rules { is_id_promised: true, ..rules });
        }
        let Destination { container, name, current, .. } = destination;
        let published =
            self.store().publish(&container, &name, staged, upload.new, Condition { test, seen: current });
        Ok(published.await?.object)
    }

    /// Makes a version the current object again.
    pub async fn restore(&self, requester: &Requester, permit: &Permit) -> Result<Object> {
        self.also(permit.ruled.as_deref(), Operation::GetObject, &())?;
        let Some(VersionId::At(id)) = permit.require(&[Operation::RestoreVersion])?.version else {
            return Err(apus_store::Error::NoSuchVersion.into());
        };
        let mut container = permit.container()?.clone();
        if let Some(account) = &permit.found.account {
            quota::bind(&account.properties, &mut container, requester.is_reseller_admin());
        }
        Ok(self.store().restore_version(&container, permit.name()?, id).await?)
    }

    /// Another store's archive comes by itself, so only a container sync's write is archived here.
    async fn import(
        &self,
        destination: Destination,
        staged: Staged,
        upload: Upload,
        time: Timestamp,
    ) -> Result<Object> {
        if !destination.may_import {
            return Err(Denial::Forbidden.into());
        }
        let Destination { container, name, current, .. } = destination;
        let mut container = self.importing(&container, &name, (time, upload.versioning)).await?;
        if container.cause() != Cause::Sync {
            container.bind(Rules { archive: None, ..container.rules().cloned().unwrap_or_default() });
        }
        let follows = |current: Option<&Object>| is_older(current, time);
        let condition = Condition { test: Some(&follows), seen: current };
        match self.store().publish(&container, &name, staged, upload.new, condition).await {
            Err(apus_store::Error::ConditionFailed) => Err(Error::Stale),
            published => Ok(published?.object),
        }
    }

    /// The container as a write from another store is to treat it. A write that has arrived before is refused,
    /// so it can be repeated safely.
    pub(crate) async fn importing(
        &self,
        container: &Container,
        name: &ObjectName,
        (time, versioning): (Timestamp, Option<Versioning>),
    ) -> Result<Container> {
        if container.versioning != Versioning::Off
            && self.store().version(container, name, VersionId::At(time)).await?.is_some()
        {
            return Err(Error::Stale);
        }
        Ok(versioning.map_or_else(|| container.clone(), |versioning| container.treated_as(versioning)))
    }

    /// Has the store's commits obey the container's archive.
    pub(crate) async fn bind_archive(&self, container: &mut Container, ruled: Option<&Ruled>) -> Result<()> {
        if archive::is_set_up(&container.properties) {
            let archive = Box::pin(archive::find(self.store(), container)).await?;
            ruled.map(|ruled| self.check_archive(ruled, &archive, Operation::PutObject)).transpose()?;
            container
                .bind(Rules { archive: Some(archive), ..container.rules().cloned().unwrap_or_default() });
        } else {
            container.rely_on_no_archive();
        }
        Ok(())
    }
}

/// Whether a write or a deletion that another store made at `time` is the later. A change of metadata doesn't count.
pub(crate) fn is_older(current: Option<&Object>, time: Timestamp) -> bool {
    current.is_none_or(|it| time > it.created)
}

pub(crate) fn bind_null_writes(container: &mut Container, null_writes: NullWrites) {
    if null_writes != NullWrites::Keep {
        container.bind(Rules { null_writes, ..container.rules().cloned().unwrap_or_default() });
    }
}

impl Destination {
    pub fn container(&self) -> &Container {
        &self.container
    }

    pub fn name(&self) -> &ObjectName {
        &self.name
    }

    /// What has the name, unless it has expired.
    pub fn present(&self, now: Timestamp) -> Option<&Object> {
        self.current.as_ref().filter(|current| !current.is_expired(now))
    }

    /// Has the write's event say that it came from a browser's form.
    pub fn for_form(mut self) -> Self {
        self.container.set_cause(Cause::Form);
        self
    }

    /// Who is to own the new object in S3.
    pub fn owner(&self) -> &str {
        self.writer.as_deref().unwrap_or_else(|| acl::bucket_owner(&self.container))
    }

    /// `None` unless the write makes a version.
    pub fn offer_promise(&mut self) -> Option<VersionPromise> {
        self.promise =
            (self.container.versioning == Versioning::Enabled).then(|| VersionPromise(Arc::default()));
        self.promise.clone()
    }
}

impl VersionPromise {
    /// The id that the new version will have, unless the write fails. `None` if its commit has begun.
    pub fn make(&self, now: Timestamp) -> Option<VersionId> {
        self.0.get_or_init(|| Some(now)).map(VersionId::At)
    }
}
