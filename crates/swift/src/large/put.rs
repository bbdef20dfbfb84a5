//! Making a static large object: each segment is looked at with the caller's rights, and then the manifest stored.

use std::io;

use apus_gateway::resolve::{Manifest, Reference, SEGMENT_PREFIX, Segment};
use apus_gateway::{Body, Response, Selection};
use apus_store::{Kind, Object, Timestamp};
use futures_util::{FutureExt, StreamExt, stream};
use http::StatusCode;
use http::header::{ETAG, LAST_MODIFIED};

use super::request::{self, Item, Wanted};
use crate::bulk::{CONCURRENCY, Report};
use crate::call::Call;
use crate::header::{self, Headers};
use crate::listing::{Format, iso_time};
use crate::object::{self, Destination, Upload};
use crate::path::{ObjectPath, quote};
use crate::refusal::{Refusal, Result};
use crate::{limits, reply};

/// A segment's percent-encoded name, and what is wrong with it.
type Problem = (String, String);

pub async fn put(call: &Call, path: &ObjectPath, body: Body) -> Result<Response> {
    let destination = Destination::admit(call, path).await?;
    call.check_framing()?;
    let json = body.read_to_end(limits::MANIFEST_BYTES).await.map_err(|error| match error.kind() {
        io::ErrorKind::FileTooLarge => Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("Manifest File > {} bytes", limits::MANIFEST_BYTES),
        ),
        _ => error.into(),
    })?;
    let items = request::parse(&json, path)?;
    let format = Format::accepted(&call.headers).unwrap_or(Format::Text);
    if call.query.is_true("heartbeat") {
        let call = call.clone();
        let work = async move { report(store(&call, destination, items).await) };
        return Ok(Report::stream(StatusCode::ACCEPTED, format, work));
    }
    Ok(store(call, destination, items).await?.unwrap_or_else(|problems| {
        reply::content(
            StatusCode::BAD_REQUEST,
            format.media_type(),
            Report::of_errors("upload", problems, format),
        )
    }))
}

async fn store(
    call: &Call,
    destination: Destination,
    items: Vec<Item>,
) -> Result<Result<Response, Vec<Problem>>> {
    let count = items.len();
    let checks =
        items.into_iter().enumerate().map(|(index, item)| check(call, item, index + 1 == count).boxed());
    let mut checks = stream::iter(Vec::from_iter(checks)).buffered(CONCURRENCY);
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
    let json = manifest.encode();
    let mut upload = Upload::requested(call, &destination.name, Some(json.len() as u64))?;
    // The client's ETag is the large object's, not the manifest's.
    if upload.etag.take().is_some_and(|etag| etag != whole.etag) {
        return Err(StatusCode::UNPROCESSABLE_ENTITY.into());
    }
    upload.new.kind = Kind::Manifest(whole.clone());
    let mut response = object::created(&destination.write(call, upload, Body::from(json)).await?.object);
    response.headers_mut().insert(ETAG, header::etag(whole.etag, true));
    Ok(Ok(response))
}

/// The outer error is the server's, and the inner one the manifest's.
async fn check(call: &Call, item: Item, is_last: bool) -> Result<Result<Segment, Vec<Problem>>> {
    let wanted = match item {
        Item::Data(data) => return Ok(Ok(Segment::Data(data))),
        Item::Object(wanted) => wanted,
    };
    let (resolver, mut path) = (call.resolver(), wanted.path.clone());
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
