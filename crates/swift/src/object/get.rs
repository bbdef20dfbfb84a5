//! GET and HEAD: conditions, ranges and headers.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use apus_gateway::{
    Body, ByteRanges, Conditions, Multipart, Precedence, Response, Selection, Validators, Verdict,
    content_range,
};
use futures_util::{StreamExt, TryStreamExt, stream};
use http::header::{
    ACCEPT_RANGES, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_RANGE, CONTENT_TYPE, ETAG, LAST_MODIFIED, RANGE,
};
use http::{HeaderMap, HeaderValue, Method, StatusCode};

use super::attributes;
use super::open::{Content, Opened, open};
use crate::call::Call;
use crate::filters;
use crate::path::ObjectPath;
use crate::refusal::Result;
use crate::{header, large, reply};

/// Room for the usual headers and the server's own, so that the map never grows.
const USUAL_HEADERS: usize = 12;

pub async fn get(call: &Call, path: &ObjectPath) -> Result<Response> {
    match open(call, path).await {
        Ok(opened) => serve(call, opened, true).await,
        Err(refusal)
            if refusal.status() == StatusCode::NOT_FOUND
                && Conditions::of(&call.headers).need_existence() =>
        {
            Err(StatusCode::PRECONDITION_FAILED.into())
        }
        Err(refusal) => Err(refusal),
    }
}

/// Answers with an object. Unless it `is_asked_for`, as an error page is not, conditions and ranges don't apply.
pub async fn serve(call: &Call, mut opened: Opened, is_asked_for: bool) -> Result<Response> {
    let part = match opened.content {
        Content::Resolved(_) if is_asked_for => Box::pin(large::requested_part(call, &mut opened)).await?,
        _ => None,
    };
    let etag = header::etag(opened.etag, opened.is_etag_quoted);
    let (verdict, selection) =
        if is_asked_for { judge(call, &opened, &etag) } else { (Verdict::Proceed, Selection::Whole) };
    let (is_part, selection) = (part.is_some(), part.unwrap_or(selection));
    let mut headers = describe(call, &mut opened, etag);
    let size = opened.size;
    let mut unsent_bytes = 0;
    let (status, body) = match (verdict, selection) {
        (Verdict::NotModified, _) => (StatusCode::NOT_MODIFIED, Body::empty()),
        (Verdict::Failed, _) => (StatusCode::PRECONDITION_FAILED, Body::empty()),
        (_, Selection::One(range)) if is_part && call.method == Method::HEAD => {
            headers.insert(CONTENT_RANGE, content_range(Some(&range), size));
            unsent_bytes = range.end - range.start;
            (StatusCode::PARTIAL_CONTENT, Body::empty())
        }
        (_, Selection::Unsatisfiable) if is_part => {
            headers.insert(CONTENT_RANGE, content_range(None, size));
            headers.remove(CONTENT_ENCODING);
            let message =
                if call.method == Method::HEAD { "" } else { "The requested part number is not satisfiable" };
            (StatusCode::RANGE_NOT_SATISFIABLE, message.into())
        }
        _ if call.method == Method::HEAD => {
            unsent_bytes = size;
            (StatusCode::OK, Body::empty())
        }
        (_, Selection::Whole) => (StatusCode::OK, opened.read(call, 0..size).await?),
        (_, Selection::One(range)) => {
            headers.insert(CONTENT_RANGE, content_range(Some(&range), size));
            (StatusCode::PARTIAL_CONTENT, opened.read(call, range).await?)
        }
        (_, Selection::Many(ranges)) => {
            (StatusCode::PARTIAL_CONTENT, parts(call, opened, ranges, &mut headers))
        }
        (_, Selection::Unsatisfiable) => {
            headers.insert(CONTENT_RANGE, content_range(None, size));
            headers.remove(CONTENT_ENCODING);
            (StatusCode::RANGE_NOT_SATISFIABLE, reply::status(StatusCode::RANGE_NOT_SATISFIABLE).into_body())
        }
    };
    headers.insert(CONTENT_LENGTH, (unsent_bytes + body.remaining().unwrap_or_default()).into());
    let mut response = Response::new(body);
    *response.status_mut() = status;
    *response.headers_mut() = headers;
    Ok(response)
}

fn judge(call: &Call, opened: &Opened, etag: &HeaderValue) -> (Verdict, Selection) {
    let conditions = Conditions::of(&call.headers);
    let current =
        Validators { etag: etag.as_bytes(), modified_seconds: opened.object.modified.seconds_rounded_up() };
    let ranges = call.headers.get(RANGE).filter(|_| conditions.allow_range(current));
    let ranges = ranges.and_then(|ranges| ByteRanges::parse(ranges.as_bytes()));
    let selection = match (ranges.map(|ranges| ranges.select(opened.size)), &opened.content) {
        // Swift sends all of a dynamic large object in place of several ranges.
        (Some(Selection::Many(_)), Content::Resolved(it)) if it.segment_prefix.is_some() => Selection::Whole,
        (selection, _) => selection.unwrap_or(Selection::Whole),
    };
    (conditions.judge(current, Precedence::Swift), selection)
}

fn describe(call: &Call, opened: &mut Opened, etag: HeaderValue) -> HeaderMap {
    let mut headers = HeaderMap::with_capacity(USUAL_HEADERS);
    attributes::show(&opened.object.attributes, &mut headers);
    filters::show_sysmeta(call, &opened.object.attributes.system, &mut headers);
    headers.insert(ETAG, etag);
    headers.insert(LAST_MODIFIED, header::last_modified(opened.object.modified));
    headers.insert(header::TIMESTAMP, header::timestamp(opened.object.modified));
    headers.insert(ACCEPT_RANGES, const { HeaderValue::from_static("bytes") });
    if !opened.headers.is_empty() {
        headers.extend(std::mem::take(&mut opened.headers));
    }
    headers
}

/// A `multipart/byteranges` body, which reads each range when its turn comes.
fn parts(call: &Call, opened: Opened, ranges: Vec<Range<u64>>, headers: &mut HeaderMap) -> Body {
    let framing = Multipart::new(ranges, opened.object.attributes.content_type.as_bytes(), opened.size);
    let length = framing.length();
    headers.insert(CONTENT_TYPE, framing.content_type);
    let source = Arc::new((call.clone(), opened));
    let parts = stream::iter(framing.parts).then(move |(head, range)| {
        let source = Arc::clone(&source);
        async move {
            let (call, opened) = &*source;
            let bytes = opened.read(call, range).await.inspect_err(|refusal| refusal.log(call.uri.path()))?;
            Ok::<_, io::Error>(Body::from(head).chain(bytes))
        }
    });
    Body::from_stream(parts.try_flatten().chain(Body::from(framing.tail)), Some(length))
}
