//! GET and HEAD: conditions, ranges and headers.

use apus_gateway::{
    Body, ByteRanges, Conditions, Precedence, Response, Selection, Validators, Verdict, content_range,
    download,
};
use http::header::{
    ACCEPT_RANGES, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_RANGE, ETAG, LAST_MODIFIED, RANGE,
};
use http::{HeaderMap, HeaderValue, Method, StatusCode};

use super::open::{Reading, open};
use super::{attributes, large};
use crate::call::Call;
use crate::path::ObjectPath;
use crate::refusal::{Refusal, Result};
use crate::{header, reply, sysmeta};

/// Room for the usual headers and the server's own, so that the map never grows.
const USUAL_HEADERS: usize = 12;

/// What a request's conditions, range and part number make of an object.
pub struct Choice {
    pub verdict: Verdict,
    pub selection: Selection,
    is_part: bool,
}

pub async fn get(call: &Call, path: &ObjectPath) -> Result<Response> {
    match open(call, path).await {
        Ok(reading) => serve(call, reading, true).await,
        Err(refusal) => Err(unless_demanded(call, refusal)),
    }
}

/// An object that `If-Match: *` demands isn't just missing.
pub fn unless_demanded(call: &Call, refusal: Refusal) -> Refusal {
    let is_demanded =
        refusal.status() == StatusCode::NOT_FOUND && Conditions::of(&call.headers).need_existence();
    if is_demanded { StatusCode::PRECONDITION_FAILED.into() } else { refusal }
}

/// Answers with an object. Unless it `is_asked_for`, as an error page is not, conditions and ranges don't apply.
pub async fn serve(call: &Call, mut reading: Reading, is_asked_for: bool) -> Result<Response> {
    let etag = header::etag(reading.opened.etag, reading.is_etag_quoted);
    let Choice { verdict, selection, is_part } = match is_asked_for {
        true => choose(call, &mut reading, &etag).await?,
        false => Choice { verdict: Verdict::Proceed, selection: Selection::Whole, is_part: false },
    };
    let mut headers = describe(call, &mut reading, etag);
    let (service, transaction, size) = (call.service(), &call.context.transaction, reading.opened.size);

    let mut unsent_bytes = 0;
    let (status, body) = match (verdict, selection) {
        (Verdict::NotModified, _) => (StatusCode::NOT_MODIFIED, Body::empty()),
        (Verdict::Failed, _) => (StatusCode::PRECONDITION_FAILED, Body::empty()),
        (_, Selection::One(range)) if is_part && call.method == Method::HEAD => {
            headers.insert(CONTENT_RANGE, content_range(Some(&range), size));
            unsent_bytes = range.end - range.start;
            (StatusCode::PARTIAL_CONTENT, Body::empty())
        }
        (_, Selection::Unsatisfiable) if is_part || call.method != Method::HEAD => {
            headers.insert(CONTENT_RANGE, content_range(None, size));
            headers.remove(CONTENT_ENCODING);
            let body = match is_part {
                true if call.method == Method::HEAD => Body::empty(),
                true => "The requested part number is not satisfiable".into(),
                false => reply::status(StatusCode::RANGE_NOT_SATISFIABLE).into_body(),
            };
            (StatusCode::RANGE_NOT_SATISFIABLE, body)
        }
        (_, Selection::Whole) if call.method != Method::HEAD => {
            (StatusCode::OK, download::body(service, &reading.opened, 0..size, transaction).await?)
        }
        (_, Selection::One(range)) if call.method != Method::HEAD => {
            headers.insert(CONTENT_RANGE, content_range(Some(&range), size));
            (StatusCode::PARTIAL_CONTENT, download::body(service, &reading.opened, range, transaction).await?)
        }
        (_, Selection::Many(ranges)) if call.method != Method::HEAD => (
            StatusCode::PARTIAL_CONTENT,
            download::ranges_body(service, (reading.opened, ranges), transaction, &mut headers),
        ),
        _ => {
            unsent_bytes = size;
            (StatusCode::OK, Body::empty())
        }
    };
    headers.insert(CONTENT_LENGTH, (unsent_bytes + body.remaining().unwrap_or_default()).into());
    let mut response = Response::new(body);
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    Ok(response)
}

pub async fn choose(call: &Call, reading: &mut Reading, etag: &HeaderValue) -> Result<Choice> {
    let Reading { opened, is_large, headers, .. } = reading;
    let part = if *is_large { Box::pin(large::requested_part(call, opened, headers)).await? } else { None };
    let conditions = Conditions::of(&call.headers);
    let current =
        Validators { etag: etag.as_bytes(), modified_seconds: opened.object.modified.seconds_rounded_up() };
    let ranges = call.headers.get(RANGE).filter(|_| conditions.allow_range(current));
    let selection =
        match ranges.and_then(|ranges| ByteRanges::parse(ranges.as_bytes())).map(|it| it.select(opened.size))
        {
            // Swift sends all of a dynamic large object in place of several ranges.
            Some(Selection::Many(_)) if *is_large && opened.segment_prefix().is_some() => Selection::Whole,
            selection => selection.unwrap_or(Selection::Whole),
        };
    let verdict = conditions.judge(current, Precedence::Swift);
    Ok(Choice { verdict, is_part: part.is_some(), selection: part.unwrap_or(selection) })
}

fn describe(call: &Call, reading: &mut Reading, etag: HeaderValue) -> HeaderMap {
    let (object, mut headers) = (&reading.opened.object, HeaderMap::with_capacity(USUAL_HEADERS));
    attributes::show(&object.attributes, &mut headers);
    sysmeta::show(call, &object.attributes.system, &mut headers);
    headers.insert(ETAG, etag);
    headers.insert(LAST_MODIFIED, header::last_modified(object.modified));
    // Container sync keeps back what is no later than this, and later metadata mustn't keep newer bytes out.
    let time = if call.requester.is_syncing { object.created } else { object.modified };
    headers.insert(header::TIMESTAMP, header::timestamp(time));
    headers.insert(ACCEPT_RANGES, const { HeaderValue::from_static("bytes") });
    if !reading.headers.is_empty() {
        headers.extend(std::mem::take(&mut reading.headers));
    }
    headers
}
