//! From a key to an object that the caller may use.

use std::ops::Range;

use apus_gateway::{Response, Validators, header};
use apus_service::{Opened, Operation, Permit, View};
use apus_store::{Object, ObjectName, Secret, VersionId, Versioning};
use http::{HeaderMap, HeaderName, HeaderValue};

use super::attributes::{checksum_of, etag, opaque_etag};
use crate::call::{Call, NO_VERSION};
use crate::checksum::Checksum;
use crate::error::{Error, METHOD_NOT_ALLOWED, NO_SUCH_KEY, NO_SUCH_VERSION, Result};
use crate::reply;

/// An object as a reader sees it, through any of Swift's links and manifests.
pub struct Reading {
    pub opened: Opened,
    pub etag: HeaderValue,
    versioning: Versioning,
}

/// A permit for the call's own object or version, which is there.
pub async fn admit(call: &Call<'_>, operation: Operation) -> Result<Permit> {
    let (key, version) = (call.key()?, call.version().await?);
    let permit = call.admit_version(operation, key, version).await?;
    if permit.object().is_some() {
        Ok(permit)
    } else {
        Err(Box::pin(absence(call, &permit, key, version)).await?)
    }
}

pub fn present(permit: &Permit) -> Result<&Object> {
    Ok(permit.object().ok_or(NO_SUCH_KEY)?)
}

pub fn with_version(mut response: Response, permit: &Permit, object: &Object) -> Result<Response> {
    reply::show_version(reply::VERSION_ID, permit.container()?.versioning, object, response.headers_mut());
    Ok(response)
}

/// Why the permit found no object.
pub async fn absence(
    call: &Call<'_>,
    permit: &Permit,
    key: &ObjectName,
    version: Option<VersionId>,
) -> Result<Error> {
    let marked = |error: Error, marker: &Object| {
        let id = header::value(reply::version_of(marker));
        error.with_header(reply::DELETE_MARKER, reply::TRUE).with_header(reply::VERSION_ID, id)
    };
    let missing = NO_SUCH_KEY.with("Key", key);
    Ok(match (permit.marker(), version) {
        (Some(marker), _) => marked(METHOD_NOT_ALLOWED.saying("This version is a delete marker."), marker),
        (None, Some(id)) if id == *NO_VERSION => NO_SUCH_VERSION.with("Key", key),
        (None, Some(id)) => NO_SUCH_VERSION.with("Key", key).with("VersionId", id),
        (None, None) if permit.container()?.versioning == Versioning::Off => missing,
        (None, None) => match call.service().latest_marker(permit).await? {
            Some(marker) => marked(missing, &marker),
            None => missing,
        },
    })
}

impl Reading {
    /// With the customer's key, if the call has brought one for this object.
    pub async fn new(call: &Call<'_>, mut permit: Permit, key: Option<&Secret>) -> Result<Self> {
        let opened = call.service().open_with(&call.requester, &mut permit, View::RESOLVED, key).await?;
        let etag =
            if opened.segment_prefix().is_some() { opaque_etag(opened.etag) } else { etag(&opened.object) };
        Ok(Self { opened, etag, versioning: permit.container()?.versioning })
    }

    /// A dynamic large object has none: what it stores is not what it serves.
    pub fn checksum(&self) -> Option<Checksum> {
        checksum_of(&self.opened.object).filter(|_| self.opened.segment_prefix().is_none())
    }

    /// Those of the parts at these places in the object's list. A part may have none.
    pub async fn part_checksums(
        &self,
        call: &Call<'_>,
        places: Range<usize>,
    ) -> Result<Vec<Option<Checksum>>> {
        let stored = call.service().part_checksums(&self.opened, places).await?;
        Ok(stored.iter().map(|stored| Checksum::from_stored(stored)).collect())
    }

    pub fn validators(&self) -> Validators<'_> {
        Validators { etag: self.etag.as_bytes(), modified_seconds: self.opened.object.created.seconds() }
    }

    pub fn show_version(&self, name: HeaderName, headers: &mut HeaderMap) {
        reply::show_version(name, self.versioning, self.opened.named(), headers);
    }
}
