//! Deleting an object.

use apus_gateway::Response;
use apus_store::{Condition, Deleted, Object, Timestamp};
use http::StatusCode;

use crate::access::Intent;
use crate::call::Call;
use crate::header::Headers;
use crate::path::ObjectPath;
use crate::refusal::{Refusal, Result};
use crate::reply;

/// The DELETE that the call itself is.
pub async fn delete_requested(call: &Call, path: &ObjectPath) -> Result<Response> {
    let expiry = call.headers.text("x-if-delete-at").map(str::parse::<Timestamp>).transpose();
    let expiry = expiry.map_err(|_| Refusal::bad_request("Bad X-If-Delete-At header value"))?;
    delete(call, path, expiry.map(Timestamp::seconds)).await?;
    Ok(reply::status(StatusCode::NO_CONTENT))
}

/// Deletes the object at `path` if the call may, and only if it has `expiry` when that is given.
pub async fn delete(call: &Call, path: &ObjectPath, expiry: Option<u64>) -> Result<Deleted> {
    let found = call.admit(path.place(), Intent::Delete).await?.found;
    let container = found.container.ok_or_else(Refusal::not_found)?;
    let has_expiry =
        |current: Option<&Object>| current.is_none_or(|object| object.attributes.expires == expiry);
    let condition = Condition { test: expiry.map(|_| &has_expiry as _), seen: found.object };
    let deleted = call.store().delete_object(&container, &path.object, condition).await?;
    let now = call.store().now();
    if deleted.marker.is_none() && deleted.removed.as_ref().is_none_or(|object| object.is_expired(now)) {
        return Err(Refusal::not_found());
    }
    Ok(deleted)
}
