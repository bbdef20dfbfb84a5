//! Deleting one object or version. Each function returns the headers that name any version or marker.

use apus_service::{Error, Operation, Permit};
use apus_store::{Deleted, Object, Promotion, Timestamp, VersionId, Versioning};
use http::HeaderMap;

use super::names::VERSION_ID;
use super::versions;
use crate::call::Call;
use crate::header::{self, Headers};
use crate::imported;
use crate::path::ObjectPath;
use crate::refusal::{Refusal, Result};

/// Deletes the one object or version that the call names.
pub async fn delete_addressed(call: &Call, path: &ObjectPath) -> Result<HeaderMap> {
    if let Some(id) = versions::requested(call)? {
        return Box::pin(delete_version(call, path, id)).await;
    }
    if let Some(time) = imported::time(call)? {
        return Box::pin(import(call, path, time)).await;
    }
    let expiry = call.headers.text("x-if-delete-at").map(str::parse::<Timestamp>).transpose();
    let expiry = expiry.map_err(|_| Refusal::bad_request("Bad X-If-Delete-At header value"))?;
    delete(call, path, expiry.map(Timestamp::seconds)).await
}

/// Deletes the object at `path` if the call may, and only if it has `expiry` when that is given.
pub async fn delete(call: &Call, path: &ObjectPath, expiry: Option<u64>) -> Result<HeaderMap> {
    delete_current(call, call.admit(Operation::DeleteObject, path.place()).await?, expiry).await
}

async fn delete_current(call: &Call, permit: Permit, expiry: Option<u64>) -> Result<HeaderMap> {
    let has_expiry =
        |current: Option<&Object>| current.is_none_or(|object| object.attributes.expires == expiry);
    let deleted = call.service().delete(permit, expiry.map(|_| &has_expiry as _)).await?;
    let headers = marker_of(&deleted);
    if deleted.removed.is_none_or(|object| object.is_expired(call.service().now())) {
        return Err(Refusal::not_found().with_headers(headers));
    }
    Ok(headers)
}

async fn import(call: &Call, path: &ObjectPath, time: Timestamp) -> Result<HeaderMap> {
    let permit = call.admit(Operation::DeleteObject, path.place()).await?;
    let deleted =
        call.service().import_deletion(&call.requester, &permit, (time, imported::versioning(call))).await?;
    if deleted.removed.is_none() && deleted.marker.is_none() {
        Err(Refusal::not_found())
    } else {
        Ok(marker_of(&deleted))
    }
}

/// Removes a version for good. `null` removes whatever is current, and adds no marker.
async fn delete_version(call: &Call, path: &ObjectPath, id: VersionId) -> Result<HeaderMap> {
    let permit = call.admit_version(Operation::DeleteObject, path.place(), Some(id)).await?;
    if id == VersionId::Null {
        if permit.container()?.versioning == Versioning::Off {
            return delete_current(call, permit, None).await;
        }
        call.service().remove_current(&permit).await?;
        return Ok(HeaderMap::new());
    }
    versions::check_versioned(&permit)?;
    let current = permit.found().object.as_ref().map(Object::version_id).filter(|current| *current != id);
    let mut headers = HeaderMap::from_iter([(VERSION_ID, versions::value(id))]);
    headers.insert("x-object-current-version-id", versions::value(current.unwrap_or(VersionId::Null)));
    match call.service().delete_version(&permit, Promotion::None, None, None).await {
        Ok(_) => Ok(headers),
        Err(Error::Store(apus_store::Error::NoSuchVersion)) => {
            Err(Refusal::not_found().with_headers(headers))
        }
        Err(error) => Err(error.into()),
    }
}

fn marker_of(deleted: &Deleted) -> HeaderMap {
    deleted.marker.map(|id| (VERSION_ID, header::timestamp(id))).into_iter().collect()
}
