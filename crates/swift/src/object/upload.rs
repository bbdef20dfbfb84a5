//! The steps that every way of writing an object shares.

use std::io;

use apus_gateway::{Body, Response, unquote_etag};
use apus_service::{Destination, Operation, Test, Upload};
use apus_store::{Attributes, Etag, NewObject, Object};
use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use http::StatusCode;
use http::header::{ETAG, IF_NONE_MATCH, LAST_MODIFIED};

use super::attributes::new_attributes;
use super::names::VERSION_ID;
use crate::call::Call;
use crate::header::{self, Headers};
use crate::path::{ObjectPath, check_length};
use crate::refusal::{Refusal, Result};
use crate::{imported, limits, reply};

/// Checks the call's rights, the name's length, and that no quota is used up.
pub async fn destination(call: &Call, path: &ObjectPath) -> Result<Destination> {
    let permit = call.admit(Operation::PutObject, path.place()).await?;
    permit.container()?;
    check_length("Object", &path.object, limits::OBJECT_NAME)?;
    Ok(call.service().destination(&call.requester, permit).await?)
}

/// Stores a plain object, without conditions.
pub async fn store(
    call: &Call,
    destination: Destination,
    (attributes, length): (Attributes, Option<u64>),
    content: impl Stream<Item = io::Result<Bytes>>,
) -> Result<()> {
    let upload =
        Upload { new: NewObject { attributes, ..NewObject::default() }, length, ..Upload::default() };
    call.service().put(destination, (upload, None), content.map_err(Refusal::from)).await.map(drop)
}

/// What the call's own headers say of a new object.
pub fn requested(call: &Call, name: &str) -> Result<Upload> {
    let (attributes, created) = (new_attributes(call, &call.headers, name)?, imported::data_time(call)?);
    let versioning = created.and_then(|_| imported::versioning(call));
    Ok(Upload {
        new: NewObject { attributes, created, ..NewObject::default() },
        length: None,
        encryption: Default::default(),
        md5: expected_etag(call)?,
        versioning,
    })
}

/// What the call's own PUT asks of the object that it replaces.
pub fn test(call: &Call) -> Result<Test<'static>> {
    match call.headers.text(IF_NONE_MATCH) {
        None | Some("") => Ok(None),
        Some(tags) if tags.split(',').any(|tag| tag.trim() == "*") => Ok(Some(&|current| current.is_none())),
        Some(_) => Err(Refusal::bad_request("If-None-Match only supports *")),
    }
}

/// Stores `body`, and answers as a PUT does.
pub async fn write(
    call: &Call,
    destination: Destination,
    (mut upload, test): (Upload, Test<'_>),
    body: Body,
) -> Result<Response> {
    upload.length = body.remaining();
    Ok(created(&call.service().put(destination, (upload, test), body.map_err(Refusal::from)).await?))
}

pub fn created(object: &Object) -> Response {
    let mut response = reply::status(StatusCode::CREATED);
    response.headers_mut().insert(ETAG, header::etag(object.etag, false));
    response.headers_mut().insert(LAST_MODIFIED, header::last_modified(object.modified));
    if object.versioned {
        response.headers_mut().insert(VERSION_ID, header::timestamp(object.created));
    }
    response
}

/// Refuses a request of a `kind` that takes no body, if it has one.
pub async fn check_empty(body: Body, kind: &str) -> Result<()> {
    match body.read_to_end(0).await {
        Err(error) if error.kind() == io::ErrorKind::FileTooLarge => Err(not_empty(kind)),
        read => Ok(read.map(drop)?),
    }
}

pub fn not_empty(kind: &str) -> Refusal {
    Refusal::bad_request(format!("{kind} requests require a zero byte body"))
}

pub fn reserved_header() -> Refusal {
    Refusal::bad_request(
        "X-Static-Large-Object is a reserved header. To create a static large object add query param \
         multipart-manifest=put.",
    )
}

pub fn expected_etag(call: &Call) -> Result<Option<Etag>> {
    let digits = call.headers.get(ETAG).map(|value| unquote_etag(value.as_bytes()));
    let Some(digits) = digits.filter(|digits| !digits.is_empty()) else { return Ok(None) };
    let mut etag = Etag([0; 16]);
    hex::decode_to_slice(digits, &mut etag.0).map_err(|_| Refusal::wrong_etag())?;
    Ok(Some(etag))
}
