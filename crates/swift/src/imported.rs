//! Writes that bring something from another store, and keep its times. Only a reseller admin makes them,
//! by sending `X-Timestamp`; from anybody else that header is ignored, as in Swift.

use std::borrow::Cow;

use apus_gateway::resolve::Manifest;
use apus_gateway::{Body, Intent, Response};
use apus_store::{Condition, Container, Error, Kind, Object, ObjectName, Timestamp, VersionId, Versioning};
use http::{HeaderMap, StatusCode};

use crate::call::Call;
use crate::header::{self, Headers};
use crate::object::{self, Destination, Upload};
use crate::path::ObjectPath;
use crate::refusal::{Refusal, Result};
use crate::{limits, versions};

/// A stored manifest says more about each segment than the request that made it.
const MANIFEST_BYTES: usize = 4 * limits::MANIFEST_BYTES;
/// A time from a clock that is far ahead would push every later write of its name there too.
const AHEAD_SECONDS_MAX: u64 = 24 * 60 * 60;

/// When the thing was made.
pub fn time(call: &Call) -> Result<Option<Timestamp>> {
    stated(call, header::TIMESTAMP.as_str())
}

/// When a container was last changed.
pub fn change_time(call: &Call) -> Result<Option<Timestamp>> {
    stated(call, "x-put-timestamp")
}

fn stated(call: &Call, name: &str) -> Result<Option<Timestamp>> {
    let Some(text) = call.is_reseller_admin().then(|| call.headers.text(name)).flatten() else {
        return Ok(None);
    };
    match text.split('_').next().unwrap_or(text).parse::<Timestamp>() {
        Ok(time) if time.seconds() <= call.store().now().seconds() + AHEAD_SECONDS_MAX => Ok(Some(time)),
        _ => Err(Refusal::bad_request(format!("{name} must be a Unix time, at most a day ahead."))),
    }
}

/// The container as this write is to treat it: `X-Import-Versioned` says whether it makes a version.
pub fn container<'a>(call: &Call, container: &'a Container) -> Cow<'a, Container> {
    match call.headers.contains_key("x-import-versioned") {
        true if call.headers.is_true("x-import-versioned") => {
            Cow::Owned(container.treated_as(Versioning::Enabled))
        }
        true => Cow::Owned(container.treated_as(Versioning::Suspended)),
        false => Cow::Borrowed(container),
    }
}

/// Whether a write of this time may replace `current`.
pub fn follows(time: Timestamp, current: Option<&Object>) -> bool {
    current.is_none_or(|current| current.created < time)
}

/// Refuses a write that has arrived before, with Swift's answer for a stale one. So it can be repeated safely.
pub async fn check_new(call: &Call, container: &Container, name: &ObjectName, time: Timestamp) -> Result<()> {
    let is_known = container.versioning != Versioning::Off
        && call.store().version(container, name, VersionId::At(time)).await?.is_some();
    if is_known { Err(stale()) } else { Ok(()) }
}

pub fn stale() -> Refusal {
    Refusal::new(StatusCode::ACCEPTED, "Nothing was written: the object has a write of that time or later.")
}

/// Stores a static large object's manifest byte for byte, without looking at its segments. Whoever reads the
/// object must still be allowed to read each, and each must still match.
pub async fn put_manifest(call: &Call, path: &ObjectPath, body: Body) -> Result<Response> {
    let destination = Destination::admit(call, path).await?;
    let json = body.read_to_end(MANIFEST_BYTES).await?;
    let whole = Manifest::decode(&json).and_then(|manifest| manifest.whole());
    let mut upload = Upload::requested(call, &path.object, Some(json.len() as u64))?;
    upload.new.kind =
        Kind::Manifest(whole.ok_or_else(|| Refusal::bad_request("This is no stored manifest."))?);
    Ok(object::created(&destination.write(call, upload, Body::from(json)).await?.object))
}

/// Deletes an object that is older than `time`. Any delete marker gets that as its id.
pub async fn delete(call: &Call, path: &ObjectPath, time: Timestamp) -> Result<HeaderMap> {
    let stored = call.admit(path.place(), Intent::Delete).await?.into_container()?;
    check_new(call, &stored, &path.object, time).await?;
    let is_older = |current: Option<&Object>| follows(time, current);
    let condition = Condition { test: Some(&is_older), seen: None };
    match call.store().delete_object_at(&container(call, &stored), &path.object, condition, Some(time)).await
    {
        Ok(deleted) if deleted.removed.is_none() && deleted.marker.is_none() => Err(Refusal::not_found()),
        Err(Error::ConditionFailed) => Err(stale()),
        deleted => Ok(deleted?.marker.map(|id| (versions::ID, header::timestamp(id))).into_iter().collect()),
    }
}
