//! Deleting one object, or many.

use apus_gateway::{Body, Response, header};
use apus_service::{Error, Operation, memory};
use apus_store::{Attributes, KeptId, Kind, Object, ObjectName, Promotion, VersionId, Versioning};
use futures_util::{FutureExt, StreamExt, stream};

use super::precondition::Precondition;
use crate::address::key_name;
use crate::call::Call;
use crate::document::Element;
use crate::error::{INVALID_REQUEST, MALFORMED_XML, Result, code};
use crate::payload::Payload;
use crate::xml::Writer;
use crate::{kept_id, limits, lock, reply};

/// The version that was removed, or the marker that was added.
#[derive(Default)]
struct Outcome {
    version: Option<String>,
    is_marker: bool,
}

pub async fn delete(call: &Call<'_>) -> Result<Response> {
    let precondition = Precondition::of(&call.headers)?;
    let outcome = match kept_id::requested(&call.headers)? {
        Some(id) => Box::pin(keep_marker(call, &id, &precondition)).await?,
        None => remove(call, (call.key()?, call.query.get("versionId")), precondition).await?,
    };
    let mut response = reply::no_content();
    response.headers_mut().extend(outcome.version.map(|id| (reply::VERSION_ID, header::value(id))));
    response.headers_mut().extend(outcome.is_marker.then_some((reply::DELETE_MARKER, reply::TRUE)));
    Ok(response)
}

async fn keep_marker(call: &Call<'_>, id: &KeptId, precondition: &Precondition) -> Result<Outcome> {
    if precondition.is_set() {
        return Err(INVALID_REQUEST.saying("A delete marker with its own id takes no condition."));
    }
    let permit = call.admit(Operation::DeleteObject).await?;
    let mut attributes = Attributes::default();
    kept_id::mark_replica(&call.headers, id, &mut attributes)?;
    let marker = call.service().keep_marker((&permit, call), id, attributes).await?;
    Ok(Outcome { version: Some(reply::version_of(&marker)), is_marker: true })
}

/// What isn't there counts as deleted, whatever the condition.
async fn remove(
    call: &Call<'_>,
    (key, named): (&ObjectName, Option<&str>),
    precondition: Precondition,
) -> Result<Outcome> {
    let version = match named {
        Some(text) => Some(Box::pin(call.version_at((call.bucket()?, key), text)).await?),
        None => None,
    };
    let permit = call.admit_version(Operation::DeleteObject, key, version).await?;
    let holds = |current: Option<&Object>| current.is_none() || precondition.holds(current);
    let test = precondition.is_set().then_some(&holds as _);
    let is_versioned = permit.container()?.versioning != Versioning::Off;
    if version.is_none_or(|id| id == VersionId::Null && !is_versioned) {
        let deleted = call.service().delete_naming_marker(permit, test);
        let marker = deleted.await.map_err(|error| precondition.explain(error))?;
        return Ok(Outcome {
            version: marker.or(version).map(|id| id.to_string()),
            is_marker: marker.is_some(),
        });
    }
    let version = named.map(String::from);
    let bypasser = lock::wants_bypass(&call.headers).then_some((&call.requester, call as _));
    match Box::pin(call.service().delete_version(&permit, Promotion::Newest, test, bypasser)).await {
        Err(Error::Store(apus_store::Error::NoSuchVersion)) => Ok(Outcome { version, is_marker: false }),
        Err(error) => Err(precondition.explain(error)),
        Ok(removed) => Ok(Outcome { version, is_marker: removed.kind == Kind::DeleteMarker }),
    }
}

pub async fn delete_many(call: &Call<'_>, body: Body) -> Result<Response> {
    let payload = Payload::new(call, body)?;
    // Where rights can differ from key to key, only each key's own decision counts.
    if !call.service().is_ruled(&call.requester, &call.find((call.bucket()?, None)).await?) {
        call.admit(Operation::DeleteObject).await?;
    }
    if !payload.has_digest() {
        return Err(INVALID_REQUEST
            .saying("Missing required header for this request: Content-MD5 OR x-amz-checksum-*"));
    }
    let (document, _loan) = payload.into_xml("Delete", limits::LIST_DOCUMENT_BYTES).await?;
    let items = Vec::from_iter(document.all("Object"));
    if !(1..=limits::DELETIONS).contains(&items.len()) {
        return Err(MALFORMED_XML.saying(format!("List from 1 to {} objects.", limits::DELETIONS)));
    }
    for item in &items {
        // A condition or a version that went unread would delete the wrong thing.
        item.allow_once(&["Key", "VersionId", "ETag"])?;
        if item.text_of("Key").is_none_or(str::is_empty) {
            return Err(code(400, "UserKeyMustBeSpecified", "Each object needs a Key.").into());
        }
    }

    let (width, _loan) = memory::batch_width();
    let removals = stream::iter(0..items.len()).map(|index| remove_listed(call, items[index]).boxed());
    let outcomes: Vec<_> = removals.buffered(width).collect().await;
    let is_quiet = document.word("Quiet").is_some_and(header::is_true);
    Ok(reply::document("DeleteResult", |xml| {
        for (item, outcome) in items.iter().zip(outcomes).filter(|(_, outcome)| !is_quiet || outcome.is_err())
        {
            xml.element(if outcome.is_ok() { "Deleted" } else { "Error" }, |xml| report(item, outcome, xml));
        }
    }))
}

async fn remove_listed(call: &Call<'_>, item: &Element) -> Result<Outcome> {
    let key = key_name(item.text_of("Key").unwrap_or_default())?;
    let version = item.word("VersionId").filter(|id| !id.is_empty());
    let precondition = Precondition { if_match: item.word("ETag").map(header::value), wants_absence: false };
    remove(call, (&key, version), precondition).await.inspect_err(|error| {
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
