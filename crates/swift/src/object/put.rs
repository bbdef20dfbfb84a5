//! Writing an object from a stream.

use std::io;

use apus_gateway::archive::{self, Archive};
use apus_gateway::quota::{self, Room};
use apus_gateway::{Body, Response, unquote_etag};
use apus_store::{
    Attributes, Condition, Container, Etag, Kind, Length, NewObject, Object, ObjectName, Published,
};
use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use http::header::{ETAG, IF_NONE_MATCH, LAST_MODIFIED};
use http::{HeaderMap, StatusCode};

use super::new_attributes;
use crate::access::Intent;
use crate::call::Call;
use crate::header::{self, Headers};
use crate::path::{ObjectPath, check_length};
use crate::refusal::{Refusal, Result};
use crate::{imported, large, limits, reply, symlink, versions};

/// A name that the call may write to, in a container that exists.
pub struct Destination {
    pub container: Container,
    pub name: ObjectName,
    /// What has the name now, even if it has expired.
    pub current: Option<Object>,
    room: Option<Room>,
}

/// All of a new object but its bytes.
pub struct Upload {
    pub new: NewObject,
    pub length: Option<u64>,
    /// The MD5 that the bytes must have.
    pub etag: Option<Etag>,
    pub only_if_absent: bool,
}

pub async fn put(call: &Call, path: &ObjectPath, body: Body) -> Result<Response> {
    if let Some(id) = versions::requested(call)? {
        return Box::pin(versions::restore(call, path, id, body)).await;
    }
    if call.headers.contains_key(symlink::TARGET) {
        return Box::pin(symlink::put(call, path, body)).await;
    }
    if call.query.get(large::PARAMETER) == Some("put") {
        return Box::pin(large::put(call, path, body)).await;
    }
    if call.headers.contains_key(large::STATIC) {
        imported::time(call)?.ok_or_else(large::reserved_header)?;
        return Box::pin(imported::put_manifest(call, path, body)).await;
    }
    let destination = Destination::admit(call, path).await?;
    call.check_framing()?;
    let upload = Upload::requested(call, &path.object, body.remaining())?;
    Ok(created(&destination.write(call, upload, body).await?.object))
}

pub fn created(object: &Object) -> Response {
    let mut response = reply::status(StatusCode::CREATED);
    response.headers_mut().insert(ETAG, header::etag(object.etag, false));
    response.headers_mut().insert(LAST_MODIFIED, header::last_modified(object.modified));
    if object.versioned {
        response.headers_mut().insert(versions::ID, header::timestamp(object.created));
    }
    response
}

/// Refuses a request of a `kind` that takes no body, if it has one.
pub async fn check_empty(body: Body, kind: &str) -> Result<()> {
    match body.read_to_end(0).await {
        Err(error) if error.kind() == io::ErrorKind::FileTooLarge => {
            Err(Refusal::bad_request(format!("{kind} requests require a zero byte body")))
        }
        read => Ok(read.map(drop)?),
    }
}

impl Upload {
    /// A plain object, written without conditions.
    pub fn new(attributes: Attributes, length: Option<u64>) -> Self {
        let new = NewObject { kind: Kind::Plain, attributes, created: None };
        Self { new, length, etag: None, only_if_absent: false }
    }

    /// What the headers of the call's own PUT ask for.
    pub fn requested(call: &Call, name: &str, length: Option<u64>) -> Result<Self> {
        let only_if_absent = match call.headers.text(IF_NONE_MATCH) {
            None | Some("") => false,
            Some(tags) if tags.split(',').any(|tag| tag.trim() == "*") => true,
            Some(_) => return Err(Refusal::bad_request("If-None-Match only supports *")),
        };
        let mut upload = Self::new(new_attributes(call, &call.headers, name)?, length);
        upload.new.created = imported::time(call)?;
        Ok(Self { etag: expected_etag(&call.headers)?, only_if_absent, ..upload })
    }
}

impl Destination {
    /// Checks the call's rights, the name's length, and that no quota is used up.
    pub async fn admit(call: &Call, path: &ObjectPath) -> Result<Self> {
        let found = call.admit(path.place(), Intent::Write).await?.found;
        let (account, container) = found.account.zip(found.container).ok_or_else(Refusal::not_found)?;
        check_length("Object", &path.object, limits::OBJECT_NAME)?;
        let mut room = None;
        if quota::exists(&account.properties, &container) {
            room = Box::pin(quota::room(
                call.store(),
                &account.properties,
                &container,
                call.is_reseller_admin(),
            ))
            .await?;
        }
        Ok(Self { container, name: path.object.clone(), current: found.object, room })
    }

    /// Stores `content`. Whatever can be refused without it is refused before it is asked for.
    pub async fn write(
        self,
        call: &Call,
        upload: Upload,
        content: impl Stream<Item = io::Result<Bytes>>,
    ) -> Result<Published> {
        let store = call.store();
        let size_limit = call.settings().max_file_size.as_u64();
        let room = self.room.clone().filter(|room| room.bytes < size_limit);
        let limit_bytes = room.as_ref().map_or(size_limit, |room| room.bytes);
        let too_large = || room.map_or_else(Refusal::too_large, |room| room.exceeded.into());
        if upload.length.is_some_and(|length| length > limit_bytes) {
            return Err(too_large());
        }
        if upload.only_if_absent
            && self.current.as_ref().is_some_and(|object| !object.is_expired(store.now()))
        {
            return Err(StatusCode::PRECONDITION_FAILED.into());
        }

        let length = upload.length.map_or(Length::AtMost(limit_bytes), Length::Exactly);
        let staged = match store.stage(&self.container, length, content.map_err(Refusal::from)).await {
            Err(refusal) if refusal.status() == StatusCode::PAYLOAD_TOO_LARGE => return Err(too_large()),
            staged => staged?,
        };
        if upload.etag.is_some_and(|expected| expected != staged.etag()) {
            return Err(etag_mismatch());
        }
        if let Some(time) = upload.new.created {
            return Box::pin(async {
                imported::check_new(call, &self.container, &self.name, time).await?;
                let follows = |current: Option<&Object>| imported::follows(time, current);
                let condition = Condition { test: Some(&follows), seen: self.current };
                let container = imported::container(call, &self.container);
                match store.publish(&container, &self.name, staged, upload.new, condition).await {
                    Err(apus_store::Error::ConditionFailed) => Err(imported::stale()),
                    published => Ok(published?),
                }
            })
            .await;
        }
        let condition =
            if upload.only_if_absent { Condition::absent() } else { Condition::having_seen(self.current) };
        if archive::is_set_up(&self.container.properties) {
            let archive = Box::pin(Archive::of(store, &self.container)).await?;
            return Ok(Box::pin(archive.publish(&self.name, staged, upload.new, condition)).await?);
        }
        Ok(store.publish(&self.container, &self.name, staged, upload.new, condition).await?)
    }
}

fn expected_etag(headers: &HeaderMap) -> Result<Option<Etag>> {
    let Some(digits) =
        headers.get(ETAG).map(|value| unquote_etag(value.as_bytes())).filter(|digits| !digits.is_empty())
    else {
        return Ok(None);
    };
    let mut etag = Etag([0; 16]);
    hex::decode_to_slice(digits, &mut etag.0).map_err(|_| etag_mismatch())?;
    Ok(Some(etag))
}

fn etag_mismatch() -> Refusal {
    Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, "The Etag header is not the MD5 of the body.")
}
