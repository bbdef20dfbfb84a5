//! Writing an object from a stream.

use apus_auth::{Grant, ResellerRole};
use apus_gateway::archive::{self, Archive};
use apus_gateway::quota::{self, Room};
use apus_gateway::{Body, Conditions, Precedence, Response, Validators, Verdict};
use apus_store::{
    Attributes, Condition, Container, Length, NewObject, Object, ObjectName, Staged, Timestamp,
};
use http::HeaderMap;
use http::header::{CONTENT_LENGTH, ETAG, TRANSFER_ENCODING};

use super::attributes::{CHECKSUM, checksum_of, etag, forget_chunking, new_attributes};
use crate::access::{Acl, Bucket, OWNER, Right, bucket_owner};
use crate::call::Call;
use crate::error::{
    BAD_DIGEST, ENTITY_TOO_LARGE, Error, MISSING_LENGTH, NO_SUCH_KEY, NOT_IMPLEMENTED, PRECONDITION_FAILED,
    Result,
};
use crate::payload::Payload;
use crate::reply;

/// A bucket that the call may write to.
pub struct Destination {
    pub bucket: Bucket,
    /// Set if a quota applies.
    pub room: Option<Room>,
}

/// What a write asks of the object that it replaces or deletes.
#[derive(Clone, Copy, Default)]
pub struct Precondition<'a>(Option<Conditions<'a>>);

pub async fn put(call: &Call<'_>, body: Body) -> Result<Response> {
    let payload = Payload::new(call, body)?;
    check_framing(call)?;
    let precondition = Precondition::of(&call.headers)?;
    let destination = Destination::admit(call).await?;
    let mut attributes = new_attributes(&call.headers, call.store().now())?;
    if payload.is_chunked() {
        forget_chunking(&mut attributes);
    }
    destination.assign(call, &call.headers, &mut attributes).await?;
    let (container, object) = destination.write(call, call.key()?, attributes, payload, precondition).await?;
    Ok(stored(&container, &object))
}

pub fn check_framing(call: &Call<'_>) -> Result<()> {
    let is_framed = call.headers.contains_key(CONTENT_LENGTH) || call.headers.contains_key(TRANSFER_ENCODING);
    if is_framed { Ok(()) } else { Err(MISSING_LENGTH.into()) }
}

pub fn stored(container: &Container, object: &Object) -> Response {
    let mut response = reply::ok();
    let headers = response.headers_mut();
    headers.insert(ETAG, etag(object));
    reply::show_version(reply::VERSION_ID, container, object, headers);
    if let Some(checksum) = checksum_of(object) {
        checksum.show(headers);
    }
    response
}

impl Destination {
    pub async fn admit(call: &Call<'_>) -> Result<Self> {
        let mut destination = Self { bucket: call.admit(Right::WRITE).await?, room: None };
        let (account, container) = (&destination.bucket.account.properties, &destination.bucket.container);
        if quota::exists(account, container) {
            let is_admin =
                call.context.identity().is_some_and(|caller| caller.reseller == ResellerRole::Admin);
            destination.room = Box::pin(quota::room(call.store(), account, container, is_admin)).await?;
        }
        Ok(destination)
    }

    /// Gives a new object its owner, and the ACL that `headers` ask for. What the account's owners may do
    /// is written in no ACL, so that it ends when they cease to be its owners.
    pub async fn assign(
        &self,
        call: &Call<'_>,
        headers: &HeaderMap,
        attributes: &mut Attributes,
    ) -> Result<()> {
        let container = &self.bucket.container;
        let bucket_owner = bucket_owner(container);
        let owner = call.context.identity().map_or(bucket_owner, |caller| &caller.name);
        if owner != bucket_owner {
            attributes.system.set(OWNER, owner.to_owned());
        }
        let acl = Acl::requested(headers, owner, bucket_owner)?.filter(|acl| acl.reaches_beyond(owner));
        let is_guest =
            || owner != bucket_owner && call.may(Right::WRITE, &self.bucket, None) != Some(Grant::Owner);
        if let Some(acl) = acl.or_else(|| is_guest().then(|| Acl::private(owner))) {
            acl.store(&mut attributes.system);
            if acl.is_public() {
                Box::pin(call.store().take_public_name(container)).await?;
            }
        }
        Ok(())
    }

    /// Takes in an object's or a part's bytes. A length past the limit is refused before they are asked for.
    pub async fn stage(&self, call: &Call<'_>, payload: &mut Payload) -> Result<Staged> {
        let room = self.room.as_ref().filter(|room| room.bytes < call.shared.upload_bytes_max);
        let limit_bytes = room.map_or(call.shared.upload_bytes_max, |room| room.bytes);
        let too_large = || match room {
            Some(room) => Error::from(room.exceeded.clone()),
            None => ENTITY_TOO_LARGE.with("MaxSizeAllowed", limit_bytes),
        };
        let length = match payload.length {
            Some(length) if length > limit_bytes => return Err(too_large()),
            Some(length) => Length::Exactly(length),
            None => Length::AtMost(limit_bytes),
        };
        let staged = match call.store().stage(&self.bucket.container, length, &mut *payload).await {
            Err(error) if room.is_some() && error.is(ENTITY_TOO_LARGE) => return Err(too_large()),
            staged => staged?,
        };
        match payload.md5.filter(|expected| *expected != staged.etag().0) {
            Some(expected) => Err(BAD_DIGEST.with("ExpectedDigest", hex::encode(expected))),
            None => Ok(staged),
        }
    }

    pub async fn write(
        self,
        call: &Call<'_>,
        key: &ObjectName,
        mut attributes: Attributes,
        mut payload: Payload,
        precondition: Precondition<'_>,
    ) -> Result<(Container, Object)> {
        precondition.check(self.bucket.current.as_ref(), call.store().now())?;
        let staged = self.stage(call, &mut payload).await?;
        if let Some(checksum) = payload.checksum {
            attributes.system.set(CHECKSUM, checksum.to_string());
        }
        let Bucket { container, current, .. } = self.bucket;
        let test = |current: Option<&Object>| precondition.holds(current);
        let new = NewObject { attributes, ..NewObject::default() };
        let condition = precondition.with(&test, current);
        let published = if archive::is_set_up(&container.properties) {
            let archive = Box::pin(Archive::of(call.store(), &container)).await?;
            Box::pin(archive.publish(key, staged, new, condition)).await?
        } else {
            call.store().publish(&container, key, staged, new, condition).await?
        };
        Ok((container, published.object))
    }
}

impl<'a> Precondition<'a> {
    pub fn of(headers: &'a HeaderMap) -> Result<Self> {
        let conditions = Conditions::of(headers);
        let Conditions { if_match, if_none_match, if_modified_since, if_unmodified_since, .. } = conditions;
        if if_modified_since.or(if_unmodified_since).or(if_none_match.filter(|tags| *tags != "*")).is_some() {
            return Err(NOT_IMPLEMENTED
                .saying("A write can have If-Match, or If-None-Match: *, and no other condition."));
        }
        Ok(Self(if_match.or(if_none_match).map(|_| conditions)))
    }

    pub fn matching(etag: Option<&'a http::HeaderValue>) -> Self {
        Self(etag.map(|etag| Conditions { if_match: Some(etag), ..Conditions::default() }))
    }

    pub fn holds(self, current: Option<&Object>) -> bool {
        self.0.is_none_or(|conditions| match current.map(etag) {
            Some(etag) => {
                let validators = Validators { etag: etag.as_bytes(), modified_seconds: 0 };
                conditions.judge(validators, Precedence::Standard) == Verdict::Proceed
            }
            None => conditions.if_match.is_none(),
        })
    }

    /// Refuses early what the commit would refuse.
    pub fn check(self, current: Option<&Object>, now: Timestamp) -> Result<()> {
        match current.filter(|object| !object.is_expired(now)) {
            current if self.holds(current) => Ok(()),
            Some(_) => Err(PRECONDITION_FAILED.into()),
            None => Err(NO_SUCH_KEY.into()),
        }
    }

    /// The store's form of it. `test` calls [`Self::holds`], and is left out if there is no condition.
    pub fn with(
        self,
        test: &(impl Fn(Option<&Object>) -> bool + Sync),
        seen: Option<Object>,
    ) -> Condition<'_> {
        Condition { test: if self.0.is_some() { Some(test) } else { None }, seen }
    }
}
