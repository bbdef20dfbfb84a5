//! Naming a version in a request and in its answer, and restoring one.

use apus_gateway::{Body, Response};
use apus_service::{Error, Opened, Operation, Permit};
use apus_store::{Archive, VersionId, Versioning};
use http::header::{CONTENT_LOCATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, StatusCode};

use super::names::{VERSION_ID, VERSION_PARAMETER};
use super::upload;
use crate::call::Call;
use crate::header;
use crate::path::{self, ObjectPath};
use crate::refusal::{Refusal, Result};

/// The version that the call's query names.
pub fn requested(call: &Call) -> Result<Option<VersionId>> {
    call.query.non_empty(VERSION_PARAMETER).map(str::parse).transpose().map_err(|_| invalid())
}

pub fn value(id: VersionId) -> HeaderValue {
    header::value(id.to_string())
}

pub fn is_versioned(permit: &Permit) -> bool {
    permit.container().is_ok_and(|container| container.versioning != Versioning::Off)
}

pub fn check_versioned(permit: &Permit) -> Result<()> {
    let message = "version-aware operations require that the container is versioned";
    if is_versioned(permit) { Ok(()) } else { Err(Refusal::bad_request(message)) }
}

/// Refuses a read of the version `id`, or of the current object, if the permit found none.
pub fn check_present(permit: &Permit, id: Option<VersionId>) -> Result<()> {
    if matches!(id, Some(VersionId::At(_))) {
        check_versioned(permit)?;
    }
    let missing = Refusal::not_found;
    match (permit.object(), permit.marker().and(id)) {
        (Some(_), _) => Ok(()),
        (None, Some(id)) => Err(missing()
            .with_header(VERSION_ID, value(id))
            .with_header(CONTENT_TYPE, header::value(Archive::MARKER_TYPE))),
        _ if id.is_none() && is_versioned(permit) => {
            Err(missing().with_header(VERSION_ID, value(VersionId::Null)))
        }
        _ => Err(missing()),
    }
}

/// Says which version a read of `path` that named none came to, at the end of any links.
pub fn show_current(path: &ObjectPath, opened: &Opened, headers: &mut HeaderMap) {
    let at = opened.link.as_ref().map_or(path, |link| &link.target);
    let is_here = (&at.account, &at.container) == (&path.account, &path.container);
    let id = if is_here { opened.object.version_id() } else { VersionId::Null };
    headers.insert(VERSION_ID, value(id));
    if id != VersionId::Null {
        headers.insert(
            CONTENT_LOCATION,
            header::value(format!("{}?{VERSION_PARAMETER}={id}", path::url_of(at))),
        );
    }
}

/// Makes a version the current object again.
pub async fn restore(call: &Call, path: &ObjectPath, id: VersionId, body: Body) -> Result<Response> {
    let permit = call.admit_version(Operation::RestoreVersion, path.place(), Some(id)).await?;
    if id == VersionId::Null {
        return Err(invalid());
    }
    check_versioned(&permit)?;
    call.check_framing()?;
    upload::check_empty(body, "PUT version-id").await?;
    match call.service().restore(&call.requester, &permit).await {
        Err(Error::Store(apus_store::Error::NoSuchVersion)) => {
            Err(Refusal::new(StatusCode::NOT_FOUND, "The specified version does not exist"))
        }
        restored => Ok(upload::created(&restored?)),
    }
}

fn invalid() -> Refusal {
    Refusal::bad_request("Invalid version parameter")
}
