//! Reading, deleting and restoring a version by its id.

use apus_gateway::{Body, Response};
use apus_store::{Container, Error, Found, Kind, Object, Promotion, VersionId, Versioning};
use http::header::{CONTENT_LOCATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, StatusCode};

use super::{ID, MARKER_TYPE, PARAMETER};
use crate::access::Intent;
use crate::call::Call;
use crate::path::{self, ObjectPath};
use crate::refusal::{Refusal, Result};
use crate::{header, object};

/// The version that the call's query names.
pub fn requested(call: &Call) -> Result<Option<VersionId>> {
    let id = call.query.non_empty(PARAMETER).map(str::parse).transpose();
    id.map_err(|_| Refusal::bad_request("Invalid version parameter"))
}

fn value(id: VersionId) -> HeaderValue {
    header::value(id.to_string())
}

fn versioned(found: &Found) -> Result<&Container> {
    let container = found.container.as_ref().filter(|container| container.versioning != Versioning::Off);
    container.ok_or_else(|| {
        Refusal::bad_request("version-aware operations require that the container is versioned")
    })
}

/// A container's ACLs open only its current objects: overwriting or deleting one takes it from its readers.
fn authorize_history(call: &Call, path: &ObjectPath, intent: Intent, found: &Found) -> Result<()> {
    call.authorize(path.place(), intent, &Found { account: found.account.clone(), ..Found::default() })
        .map(drop)
}

/// The version that the call names, or else the current object, of those `found` at `path`.
pub async fn select(
    call: &Call,
    path: &ObjectPath,
    found: &Found,
    headers: &mut HeaderMap,
) -> Result<Object> {
    let current = || object::present(call, found.object.clone());
    let Some(id) = requested(call)? else {
        let mut missing = Refusal::not_found();
        if versioned(found).is_ok() {
            missing = missing.with_header(ID, value(VersionId::Null));
        }
        return current().ok_or(missing);
    };
    let version = match id {
        VersionId::Null => current().filter(|object| !object.versioned),
        VersionId::At(_) => {
            let container = versioned(found)?;
            authorize_history(call, path, Intent::Read, found)?;
            call.store().version(container, &path.object, id).await?
        }
    };
    let version = version.ok_or_else(Refusal::not_found)?;
    if version.kind == Kind::DeleteMarker {
        return Err(Refusal::not_found()
            .with_header(ID, value(id))
            .with_header(CONTENT_TYPE, header::value(MARKER_TYPE)));
    }
    headers.insert(ID, value(id));
    Ok(version)
}

/// Says which version a read of `path` that named none came to: `object`, which is `at` the end of any links.
pub fn show_current(
    (path, found): (&ObjectPath, &Found),
    (at, object): (&ObjectPath, &Object),
    headers: &mut HeaderMap,
) {
    if headers.contains_key(ID) || versioned(found).is_err() {
        return;
    }
    let is_here = (&at.account, &at.container) == (&path.account, &path.container);
    let id = if is_here { object.version_id() } else { VersionId::Null };
    headers.insert(ID, value(id));
    if id != VersionId::Null {
        headers.insert(CONTENT_LOCATION, header::value(format!("{}?{PARAMETER}={id}", path::url_of(at))));
    }
}

/// Removes a version for good. `null` removes whatever is current, and adds no marker.
pub async fn delete(call: &Call, path: &ObjectPath, id: VersionId) -> Result<HeaderMap> {
    let found = call.admit(path.place(), Intent::Delete).await?.found;
    if id == VersionId::Null {
        let Ok(container) = versioned(&found) else { return object::delete(call, path, None).await };
        call.store().remove_current(container, &path.object).await?;
        return Ok(HeaderMap::new());
    }
    let container = versioned(&found)?;
    authorize_history(call, path, Intent::Delete, &found)?;
    let current = found.object.as_ref().map(Object::version_id).filter(|current| *current != id);
    let mut headers = HeaderMap::from_iter([(ID, value(id))]);
    headers.insert("x-object-current-version-id", value(current.unwrap_or(VersionId::Null)));
    match call.store().delete_version(container, &path.object, id, Promotion::None).await {
        Ok(_) => Ok(headers),
        Err(Error::NoSuchVersion) => Err(Refusal::not_found().with_headers(headers)),
        Err(error) => Err(error.into()),
    }
}

/// Makes a version the current object again.
pub async fn restore(call: &Call, path: &ObjectPath, id: VersionId, body: Body) -> Result<Response> {
    let found = call.admit(path.place(), Intent::Write).await?.found;
    let VersionId::At(id) = id else { return Err(Refusal::bad_request("Invalid version parameter")) };
    let container = versioned(&found)?;
    call.check_framing()?;
    object::check_empty(body, "PUT version-id").await?;
    match call.store().restore_version(container, &path.object, id).await {
        Ok(version) => Ok(object::created(&version)),
        Err(Error::NoSuchVersion) => {
            Err(Refusal::new(StatusCode::NOT_FOUND, "The specified version does not exist"))
        }
        Err(error) => Err(error.into()),
    }
}
