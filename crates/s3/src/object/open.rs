//! From a key to an object that the caller may use, and its bytes.

use std::io;
use std::ops::Range;

use apus_gateway::resolve::{self, Resolved};
use apus_gateway::{Body, ObjectPath, Response, TransactionId, Validators, header};
use apus_store::{
    Container, ContainerName, Download, Kind, Metadata, Object, ObjectName, Query, Store, VersionId,
    Versioning,
};
use futures_util::{StreamExt, TryStreamExt};
use http::HeaderValue;

use super::attributes::{checksum_of, etag, opaque_etag};
use crate::access::{Bucket, Right};
use crate::call::Call;
use crate::checksum::Checksum;
use crate::error::{ACCESS_DENIED, Error, METHOD_NOT_ALLOWED, NO_SUCH_KEY, NO_SUCH_VERSION, Result};
use crate::reply;

/// An object as a reader sees it.
pub struct Opened {
    pub bucket: Bucket,
    /// What has the key.
    pub stored: Object,
    pub size: u64,
    pub etag: HeaderValue,
    /// What it stands for, if it is one of Swift's links or large objects.
    resolved: Option<Box<Resolved>>,
}

/// The call's own object, if the caller has this right to it.
pub async fn admit(call: &Call<'_>, right: Right) -> Result<(Bucket, Object)> {
    find(call, right, (call.bucket()?, call.key()?), call.version()?).await
}

async fn find(
    call: &Call<'_>,
    right: Right,
    (name, key): (&ContainerName, &ObjectName),
    version: Option<VersionId>,
) -> Result<(Bucket, Object)> {
    let mut bucket = call.find(name, Some(key)).await?;
    let object = match version {
        None => bucket.current.take(),
        Some(id) => Box::pin(call.store().version(&bucket.container, key, id)).await?,
    };
    match object
        .filter(|object| object.attributes.expires.is_none() || !object.is_expired(call.store().now()))
    {
        Some(object) if object.kind != Kind::DeleteMarker => {
            call.authorize(right, &bucket, Some(&object)).await?;
            call.check_expected_owner(&bucket)?;
            if version.is_some_and(|id| bucket.is_history(id, call.store().now())) {
                call.check_history(right, &bucket, Some(&object))?;
            }
            Ok((bucket, object))
        }
        marker => Err(Box::pin(absence(call, &bucket, key, version, marker)).await?),
    }
}

/// Why there is no object, for a caller who could find that out anyway.
async fn absence(
    call: &Call<'_>,
    bucket: &Bucket,
    key: &ObjectName,
    version: Option<VersionId>,
    marker: Option<Object>,
) -> Result<Error> {
    call.may(Right::READ, bucket, None).ok_or(ACCESS_DENIED)?;
    let marked = |error: Error, marker: &Object| {
        let id = header::value(marker.version_id().to_string());
        error.with_header(reply::DELETE_MARKER, reply::TRUE).with_header(reply::VERSION_ID, id)
    };
    let missing = NO_SUCH_KEY.with("Key", key);
    Ok(match (marker, version) {
        (Some(marker), _) => marked(METHOD_NOT_ALLOWED.saying("This version is a delete marker."), &marker),
        (None, Some(id)) => NO_SUCH_VERSION.with("Key", key).with("VersionId", id),
        (None, None) if bucket.container.versioning == Versioning::Off => missing,
        (None, None) => {
            let newest = Query { prefix: key, limit: 1, ..Query::default() };
            match call.store().list_versions(&bucket.container, &newest, None).await?.pop() {
                Some(apus_store::Entry::Item { name, item })
                    if name == **key && item.object.kind == Kind::DeleteMarker =>
                {
                    marked(missing, &item.object)
                }
                _ => missing,
            }
        }
    })
}

/// Changes the system metadata of the call's object, if `may` still accepts it.
pub async fn update(
    call: &Call<'_>,
    container: &Container,
    may: impl Fn(&Object) -> bool,
    change: impl Fn(&mut Metadata),
) -> Result<Response> {
    let changed = call.store().update_object(container, call.key()?, call.version()?, |object| {
        if object.is_expired(call.store().now()) {
            return Err(Error::from(NO_SUCH_KEY));
        }
        let mut attributes = may(object).then(|| object.attributes.clone()).ok_or(ACCESS_DENIED)?;
        change(&mut attributes.system);
        Ok(attributes)
    });
    let (object, mut response) = (changed.await?, reply::ok());
    reply::show_version(reply::VERSION_ID, container, &object, response.headers_mut());
    Ok(response)
}

impl Opened {
    pub async fn new(
        call: &Call<'_>,
        names: (&ContainerName, &ObjectName),
        version: Option<VersionId>,
    ) -> Result<Self> {
        let (bucket, stored) = find(call, Right::READ, names, version).await?;
        if !resolve::is_indirect(&stored) {
            return Ok(Self { bucket, size: stored.size, etag: etag(&stored), stored, resolved: None });
        }
        let account = bucket.container.account.clone();
        let path = ObjectPath { account, container: names.0.clone(), object: names.1.clone() };
        let resolved = Box::new(Box::pin(call.resolver().resolve(path, stored.clone())).await?);
        let etag = if resolved.segment_prefix.is_some() {
            opaque_etag(resolved.etag)
        } else {
            etag(&resolved.object)
        };
        Ok(Self { bucket, stored, size: resolved.size, etag, resolved: Some(resolved) })
    }

    /// The object whose attributes are shown: for a link, its target.
    pub fn shown(&self) -> &Object {
        self.resolved.as_ref().map_or(&self.stored, |resolved| &resolved.object)
    }

    /// A dynamic large object has none: what it stores is not what it serves.
    pub fn checksum(&self) -> Option<Checksum> {
        let is_dynamic = self.resolved.as_ref().is_some_and(|resolved| resolved.segment_prefix.is_some());
        checksum_of(self.shown()).filter(|_| !is_dynamic)
    }

    pub fn validators(&self) -> Validators<'_> {
        Validators { etag: self.etag.as_bytes(), modified_seconds: self.shown().created.seconds_rounded_up() }
    }

    /// Where its parts lie, if it has any.
    pub async fn parts(&self, call: &Call<'_>) -> Result<Option<Vec<Range<u64>>>> {
        Ok(match (&self.resolved, &self.stored.kind) {
            (Some(resolved), _) => resolved.part_ranges().await?,
            (None, Kind::Multipart(_)) => {
                Some(call.store().part_ranges(&self.stored).await?.map(|(_, range)| range).collect())
            }
            (None, _) => None,
        })
    }

    /// The bytes of `range`, which lies within `size`.
    pub async fn read(&self, store: &Store, transaction: &TransactionId, range: Range<u64>) -> Result<Body> {
        let length = range.end - range.start;
        let frames = match &self.resolved {
            Some(resolved) => Box::pin(resolved.read(range)).await?.map_err(Error::from).boxed(),
            None => match store.read(&self.stored, range).await? {
                Download::Whole(bytes) => return Ok(bytes.into()),
                Download::Stream(frames) => frames.map_err(Error::from).boxed(),
            },
        };
        let transaction = transaction.clone();
        Ok(Body::from_stream(frames.map_err(move |error| cut_off(&transaction, error)), Some(length)))
    }
}

/// Ends an answer that has begun.
pub fn cut_off(transaction: &TransactionId, error: Error) -> io::Error {
    error.log(format_args!("{transaction} reading an object"));
    io::Error::other(error)
}
