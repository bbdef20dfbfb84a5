//! Deleting one object, or many.

use apus_gateway::archive::{self, Archive};
use apus_gateway::{Body, Response, header};
use apus_store::{Container, Kind, Object, ObjectName, Promotion, VersionId, Versioning};
use futures_util::{StreamExt, stream};

use super::put::Precondition;
use crate::access::{Bucket, Right};
use crate::address::key_name;
use crate::call::{Call, version_id};
use crate::error::{INVALID_REQUEST, MALFORMED_XML, PRECONDITION_FAILED, Result, code};
use crate::payload::Payload;
use crate::xml::{Element, Writer};
use crate::{limits, reply};

/// Enough to share the catalog's flushes.
const DELETIONS_AT_ONCE: usize = 128;

/// The version that was removed, or the marker that was added.
#[derive(Default)]
struct Outcome {
    version: Option<VersionId>,
    is_marker: bool,
}

pub async fn delete(call: &Call<'_>) -> Result<Response> {
    let (precondition, version) = (Precondition::of(&call.headers)?, call.version()?);
    let mut bucket = call.admit(Right::DELETE).await?;
    let current = bucket.current.take();
    let outcome = remove(call, &bucket, (call.key()?, version), precondition, current).await?;
    let mut response = reply::no_content();
    response
        .headers_mut()
        .extend(outcome.version.map(|id| (reply::VERSION_ID, header::value(id.to_string()))));
    response.headers_mut().extend(outcome.is_marker.then_some((reply::DELETE_MARKER, reply::TRUE)));
    Ok(response)
}

/// What isn't there counts as deleted, whatever the condition.
async fn remove(
    call: &Call<'_>,
    bucket: &Bucket,
    (key, version): (&ObjectName, Option<VersionId>),
    precondition: Precondition<'_>,
    seen: Option<Object>,
) -> Result<Outcome> {
    let (store, container) = (call.store(), &bucket.container);
    let is_of_current =
        version.is_none_or(|id| id == VersionId::Null && container.versioning == Versioning::Off);
    if is_of_current
        && archive::is_set_up(&container.properties)
        && !Box::pin(archive_deletion(call, container, key, precondition)).await?
    {
        return Ok(Outcome::default());
    }
    let test = |current: Option<&Object>| current.is_none() || precondition.holds(current);
    let Some(id) = version else {
        let marker = store.delete_object(container, key, precondition.with(&test, seen)).await?.marker;
        return Ok(Outcome { version: marker.map(VersionId::At), is_marker: marker.is_some() });
    };
    if id != VersionId::Null {
        call.check_history(Right::DELETE, bucket, None)?;
    }
    let of_version = async {
        if precondition.with(&test, None).test.is_some() {
            // The null version can change between a check and a deletion, and no other can.
            if id == VersionId::Null {
                return Err(
                    INVALID_REQUEST.saying("To delete the null version on a condition, leave out its id.")
                );
            }
            if !test(store.version(container, key, id).await?.as_ref()) {
                return Err(PRECONDITION_FAILED.into());
            }
        }
        match store.delete_version(container, key, id, Promotion::Newest).await {
            Err(apus_store::Error::NoSuchVersion) => Ok(Outcome { version, is_marker: false }),
            removed => Ok(Outcome { version, is_marker: removed?.kind == Kind::DeleteMarker }),
        }
    };
    Box::pin(of_version).await
}

/// Does the archive's share of a deletion, and says whether the object is still to be deleted.
async fn archive_deletion(
    call: &Call<'_>,
    container: &Container,
    key: &ObjectName,
    precondition: Precondition<'_>,
) -> Result<bool> {
    let store = call.store();
    let found = store.lookup(&container.account, Some(&container.name), Some(key)).await?;
    let current = found.object.filter(|object| !object.is_expired(store.now()));
    if current.is_some() && !precondition.holds(current.as_ref()) {
        return Err(PRECONDITION_FAILED.into());
    }
    let archive = Archive::of(store, container).await?;
    Ok(archive.before_delete(key, current.as_ref()).await?)
}

pub async fn delete_many(call: &Call<'_>, body: Body) -> Result<Response> {
    let payload = Payload::new(call, body)?;
    let bucket = call.admit(Right::DELETE).await?;
    if !payload.has_digest() {
        return Err(INVALID_REQUEST
            .saying("Missing required header for this request: Content-MD5 OR x-amz-checksum-*"));
    }
    let document = payload.into_xml("Delete", limits::LIST_DOCUMENT_BYTES).await?;
    let items = Vec::from_iter(document.all("Object"));
    if !(1..=limits::DELETIONS).contains(&items.len()) {
        return Err(MALFORMED_XML.saying(format!("List from 1 to {} objects.", limits::DELETIONS)));
    }
    for item in &items {
        // A condition or a version that went unread would delete the wrong thing.
        item.allow_only(&["Key", "VersionId", "ETag"])?;
        if item.text_of("Key").is_none_or(str::is_empty) {
            return Err(code(400, "UserKeyMustBeSpecified", "Each object needs a Key.").into());
        }
    }

    let removals = Vec::from_iter(items.iter().map(|item| remove_listed(call, &bucket, item)));
    let outcomes: Vec<_> = stream::iter(removals).buffered(DELETIONS_AT_ONCE).collect().await;
    let is_quiet = document.word("Quiet").is_some_and(header::is_true);
    Ok(reply::document("DeleteResult", |xml| {
        for (item, outcome) in items.iter().zip(outcomes).filter(|(_, outcome)| !is_quiet || outcome.is_err())
        {
            xml.element(if outcome.is_ok() { "Deleted" } else { "Error" }, |xml| report(item, outcome, xml));
        }
    }))
}

async fn remove_listed(call: &Call<'_>, bucket: &Bucket, item: &Element) -> Result<Outcome> {
    let key = key_name(item.text_of("Key").unwrap_or_default())?;
    let version = item.word("VersionId").filter(|id| !id.is_empty()).map(version_id).transpose()?;
    let etag = item.word("ETag").map(header::value);
    // Each counts against rate limits.
    call.authorize(Right::DELETE, bucket, None).await?;
    let outcome = remove(call, bucket, (&key, version), Precondition::matching(etag.as_ref()), None).await;
    outcome.inspect_err(|error| {
        error.log(format_args!("{} deleting in {}", call.context.transaction, call.uri.path()))
    })
}

fn report(item: &Element, outcome: Result<Outcome>, xml: &mut Writer) {
    xml.optional("Key", item.text_of("Key"));
    xml.optional("VersionId", item.word("VersionId"));
    match outcome {
        Ok(Outcome { version, is_marker: true }) => {
            xml.text("DeleteMarker", true);
            xml.optional("DeleteMarkerVersionId", version);
        }
        Ok(_) => {}
        Err(error) => error.write(xml),
    }
}
