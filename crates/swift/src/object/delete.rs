//! Deleting an object.

use apus_gateway::Response;
use apus_gateway::archive::{self, Archive};
use apus_store::{Condition, Object, Timestamp};
use http::{HeaderMap, StatusCode};

use crate::access::Intent;
use crate::call::Call;
use crate::header::{self, Headers};
use crate::path::ObjectPath;
use crate::refusal::{Refusal, Result};
use crate::{imported, large, reply, versions};

/// The DELETE that the call itself is.
pub async fn delete_requested(call: &Call, path: &ObjectPath) -> Result<Response> {
    if call.query.get(large::PARAMETER) == Some("delete") {
        return Box::pin(large::delete(call, path)).await;
    }
    let mut response = reply::status(StatusCode::NO_CONTENT);
    let headers = delete_addressed(call, path).await?;
    response.headers_mut().extend(headers);
    Ok(response)
}

/// Deletes the one object or version that the call names.
pub async fn delete_addressed(call: &Call, path: &ObjectPath) -> Result<HeaderMap> {
    if let Some(id) = versions::requested(call)? {
        return Box::pin(versions::delete(call, path, id)).await;
    }
    if let Some(time) = imported::time(call)? {
        return Box::pin(imported::delete(call, path, time)).await;
    }
    let expiry = call.headers.text("x-if-delete-at").map(str::parse::<Timestamp>).transpose();
    let expiry = expiry.map_err(|_| Refusal::bad_request("Bad X-If-Delete-At header value"))?;
    delete(call, path, expiry.map(Timestamp::seconds)).await
}

/// Deletes the object at `path` if the call may, and only if it has `expiry` when that is given.
/// It returns the headers that name any delete marker.
pub async fn delete(call: &Call, path: &ObjectPath, expiry: Option<u64>) -> Result<HeaderMap> {
    let found = call.admit(path.place(), Intent::Delete).await?.found;
    let container = found.container.ok_or_else(Refusal::not_found)?;
    let has_expiry =
        |current: Option<&Object>| current.is_none_or(|object| object.attributes.expires == expiry);
    let mut headers = HeaderMap::new();
    if archive::is_set_up(&container.properties) {
        if expiry.is_some() && !has_expiry(found.object.as_ref()) {
            return Err(StatusCode::PRECONDITION_FAILED.into());
        }
        let archiving = async {
            Archive::of(call.store(), &container)
                .await?
                .before_delete(&path.object, found.object.as_ref())
                .await
        };
        if !Box::pin(archiving).await? {
            return Ok(headers);
        }
    }

    let condition = Condition { test: expiry.map(|_| &has_expiry as _), seen: found.object };
    let deleted = call.store().delete_object(&container, &path.object, condition).await?;
    headers.extend(deleted.marker.map(|id| (versions::ID, header::timestamp(id))));
    if deleted.removed.is_none_or(|object| object.is_expired(call.store().now())) {
        return Err(Refusal::not_found().with_headers(headers));
    }
    Ok(headers)
}
