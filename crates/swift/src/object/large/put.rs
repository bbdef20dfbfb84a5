//! Making a static large object: each segment is looked at with the caller's rights, and then the manifest stored.

use std::io;

use apus_gateway::resolve::{Manifest, Reference, SEGMENT_PREFIX, Segment};
use apus_gateway::{Body, Response, Selection};
use apus_service::{Destination, Opened, Test, Upload, memory};
use apus_store::{Kind, Object, Timestamp};
use futures_util::{FutureExt, StreamExt, stream};
use http::StatusCode;
use http::header::{ETAG, LAST_MODIFIED};

use super::request::{self, Item, Wanted};
use crate::call::Call;
use crate::format::Format;
use crate::header::{self, Headers};
use crate::listing::iso_time;
use crate::object::upload;
use crate::path::{ObjectPath, quote};
use crate::refusal::{Refusal, Result};
use crate::report::Report;
use crate::{limits, reply};

/// A request's text, its items, and the manifest that is made of them.
const MEMORY_FACTOR: usize = 3;
/// A stored manifest says more about each segment than the request that made it.
const STORED_BYTES_MAX: usize = 4 * limits::MANIFEST_BYTES;

/// A segment's percent-encoded name, and what is wrong with it.
type Problem = (String, String);

pub async fn put(call: &Call, path: &ObjectPath, body: Body) -> Result<Response> {
    let destination = upload::destination(call, path).await?;
    call.check_framing()?;
    let (json, loan) = body.read_to_parse(limits::MANIFEST_BYTES, MEMORY_FACTOR).await.map_err(|error| {
        match error.kind() {
            io::ErrorKind::FileTooLarge => Refusal::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("Manifest File > {} bytes", limits::MANIFEST_BYTES),
            ),
            _ => error.into(),
        }
    })?;
    let items = request::parse(&json, path)?;
    let test = upload::test(call)?;
    if call.query.is_true("heartbeat") {
        let (call, format) = (call.clone(), Format::accepted(&call.headers).unwrap_or(Format::Text));
        let work = async move {
            let _loan = loan;
            let stored = async {
                let upload = upload::requested(&call, destination.name())?;
                store(&call, destination, items, (upload, test)).await
            };
            report(stored.await)
        };
        return Ok(Report::stream(StatusCode::ACCEPTED, format, work));
    }
    Ok(store(call, destination, items, (upload::requested(call, &path.object)?, test))
        .await?
        .unwrap_or_else(|problems| refuse(call, problems)))
}

/// Makes a manifest with the segments that `source` names, as they are found from `path`.
pub async fn copy(
    call: &Call,
    source: &Opened,
    (path, destination): (&ObjectPath, Destination),
    upload: Upload,
) -> Result<Response> {
    let (manifest, _loan) = call.service().manifest(source).await?;
    let items = request::parse(&manifest.encode_as_upload(), path)?;
    Ok(store(call, destination, items, (upload, None))
        .await?
        .unwrap_or_else(|problems| refuse(call, problems)))
}

/// Stores another store's manifest byte for byte, without looking at its segments. Whoever reads the object must
/// still be allowed to read each, and each must still match.
pub async fn import(call: &Call, path: &ObjectPath, body: Body) -> Result<Response> {
    let destination = upload::destination(call, path).await?;
    let (json, _loan) = body.read_to_parse(STORED_BYTES_MAX, MEMORY_FACTOR).await?;
    let whole = Manifest::decode(&json).and_then(|manifest| manifest.whole());
    let mut upload = upload::requested(call, &path.object)?;
    upload.new.kind =
        Kind::Manifest(whole.ok_or_else(|| Refusal::bad_request("This is no stored manifest."))?);
    upload::write(call, destination, (upload, upload::test(call)?), json.into()).await
}

fn refuse(call: &Call, problems: Vec<Problem>) -> Response {
    let format = Format::accepted(&call.headers).unwrap_or(Format::Text);
    reply::text(StatusCode::BAD_REQUEST, format.media_type(), Report::of_errors("upload", problems, format))
}

async fn store(
    call: &Call,
    destination: Destination,
    items: Vec<Item>,
    (mut upload, test): (Upload, Test<'_>),
) -> Result<Result<Response, Vec<Problem>>> {
    let (count, (width, _loan)) = (items.len(), memory::batch_width());
    let checks =
        stream::iter(items).enumerate().map(|(index, item)| check(call, item, index + 1 == count).boxed());
    let mut checks = checks.buffered(width);
    let (mut manifest, mut problems) = (Manifest::default(), Vec::new());
    while let Some(checked) = checks.next().await {
        match checked? {
            Ok(segment) => manifest.segments.push(segment),
            Err(more) => problems.extend(more),
        }
    }
    if !problems.is_empty() {
        return Ok(Err(problems));
    }

    let whole = manifest.whole().ok_or_else(Refusal::too_large)?;

    // The client's ETag is the large object's, not the manifest's.
    if upload.md5.take().is_some_and(|etag| etag != whole.etag) {
        return Err(StatusCode::UNPROCESSABLE_ENTITY.into());
    }
    upload.new.kind = Kind::Manifest(whole.clone());
    let mut response =
        upload::write(call, destination, (upload, test), memory::held(manifest.encode().into()).into())
            .await?;
    response.headers_mut().insert(ETAG, header::etag(whole.etag, true));
    Ok(Ok(response))
}

/// The outer error is the server's, and the inner one the manifest's.
async fn check(call: &Call, item: Item, is_last: bool) -> Result<Result<Segment, Vec<Problem>>> {
    let wanted = match item {
        Item::Data(data) => return Ok(Ok(Segment::Data(data))),
        Item::Object(wanted) => wanted,
    };
    let (resolver, mut path) = (call.service().resolver((&call.requester, call)), wanted.path.clone());
    let found = match resolver.fetch(&path).await {
        Ok(object) => resolver.follow(&mut path, object).await,
        failed => failed,
    };
    let faults = match found.map_err(Refusal::from) {
        Ok(object) => match compare(&wanted, &object, is_last) {
            Ok(reference) => return Ok(Ok(Segment::Object(Box::new(reference)))),
            Err(faults) => faults.into_iter().map(String::from).collect(),
        },
        Err(refusal) if refusal.status().is_server_error() => return Err(refusal),
        Err(refusal) => vec![reply::status_line(refusal.status())],
    };
    Ok(Err(faults.into_iter().map(|fault| (quote(&wanted.name), fault)).collect()))
}

fn compare(wanted: &Wanted, object: &Object, is_last: bool) -> Result<Reference, Vec<&'static str>> {
    let mut reference = Reference::new(wanted.path.container.clone(), wanted.path.object.clone(), object);
    let (size, etag) = (reference.whole.size, reference.whole.etag);
    let selection = wanted.range.as_ref().map_or(Selection::Whole, |range| range.select(size));
    let faults = [
        (
            object.attributes.system.get(SEGMENT_PREFIX).is_some(),
            "A dynamic large object can't be a segment.",
        ),
        (selection == Selection::Unsatisfiable, "Unsatisfiable Range"),
        (size == 0 && !is_last, "Too small; each segment must be at least 1 byte."),
        (wanted.size.is_some_and(|wanted| wanted != size), "Size Mismatch"),
        (
            wanted.etag.as_ref().is_some_and(|wanted| wanted.trim_matches('"').parse() != Ok(etag)),
            "Etag Mismatch",
        ),
    ];
    let faults: Vec<_> = faults.into_iter().filter(|(holds, _)| *holds).map(|(_, fault)| fault).collect();
    if !faults.is_empty() {
        return Err(faults);
    }
    if let Selection::One(range) = selection {
        reference.range = Some(range).filter(|range| *range != (0..size));
    }
    let media_type = object.attributes.content_type.split(';').next().unwrap_or_default();
    reference.content_type = Some(media_type.to_owned());
    reference.last_modified = Some(iso_time(Timestamp::from_seconds(object.modified.seconds_rounded_up())));
    Ok(reference)
}

fn report(outcome: Result<Result<Response, Vec<Problem>>>) -> Report {
    let mut report = Report::new("upload", StatusCode::CREATED);
    match outcome {
        Ok(Ok(response)) => {
            for (field, name) in [("Etag", ETAG), ("Last Modified", LAST_MODIFIED)] {
                report.fields.push((field.into(), response.headers().text(name).into()));
            }
        }
        Ok(Err(problems)) => {
            report.fail(&Refusal::bad_request(
                "Bad Request\nThe server could not comply with the request since it is either malformed or \
                 otherwise incorrect.",
            ));
            report.errors = problems;
        }
        Err(refusal) if refusal.status() == StatusCode::UNPROCESSABLE_ENTITY => {
            report.fail(&Refusal::new(
                refusal.status(),
                "Unprocessable Entity\nUnable to process the contained instructions",
            ));
        }
        Err(refusal) => report.fail(&refusal),
    }
    report
}
