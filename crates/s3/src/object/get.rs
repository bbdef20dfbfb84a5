//! GET and HEAD: conditions, ranges, parts and headers.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use apus_gateway::header::{self, Headers};
use apus_gateway::{
    Body, ByteRanges, Conditions, Multipart, Precedence, Response, Selection, Verdict, content_range,
};
use apus_store::PARTS_MAX;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::header::{ACCEPT_RANGES, CONTENT_LENGTH, CONTENT_RANGE, CONTENT_TYPE, ETAG, LAST_MODIFIED, RANGE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};

use super::attributes;
use super::open::{Opened, cut_off};
use crate::call::Call;
use crate::error::{INVALID_RANGE, INVALID_REQUEST, PRECONDITION_FAILED, Result, code, invalid_argument};
use crate::reply;

const CHECKSUM_MODE: HeaderName = HeaderName::from_static("x-amz-checksum-mode");
const OVERRIDABLE: [&str; 6] = [
    "cache-control",
    "content-disposition",
    "content-encoding",
    "content-language",
    "content-type",
    "expires",
];

pub async fn get(call: &Call<'_>) -> Result<Response> {
    let part = call.query.get("partNumber");
    if part.is_some() && call.headers.contains_key(RANGE) {
        return Err(INVALID_REQUEST.saying("Cannot specify both Range header and partNumber query parameter"));
    }
    let part = part.map(part_number).transpose()?;
    let opened = Opened::new(call, (call.bucket()?, call.key()?), call.version()?).await?;
    let (size, conditions) = (opened.size, Conditions::of(&call.headers));
    let mut headers = describe(call, &opened)?;

    let selection = match conditions.judge(opened.validators(), Precedence::Standard) {
        Verdict::Failed => return Err(PRECONDITION_FAILED.into()),
        Verdict::NotModified => return Ok(answer(StatusCode::NOT_MODIFIED, headers, 0, Body::empty())),
        Verdict::Proceed => match part {
            Some(number) => Box::pin(select_part(call, &opened, number, &mut headers)).await?,
            None => {
                let ranges = call.headers.get(RANGE).filter(|_| conditions.allow_range(opened.validators()));
                let ranges = ranges.and_then(|ranges| ByteRanges::parse(ranges.as_bytes()));
                ranges.map_or(Selection::Whole, |ranges| ranges.select(size))
            }
        },
    };
    let is_head = call.method == Method::HEAD;
    let (status, range) = match selection {
        Selection::Unsatisfiable => {
            let error = INVALID_RANGE.with("ActualObjectSize", size);
            return Err(error.with_header(CONTENT_RANGE, content_range(None, size)));
        }
        Selection::Many(ranges) if !is_head => return Ok(ranges_answer(call, opened, ranges, headers)),
        Selection::One(range) => {
            headers.extend((!range.is_empty()).then(|| (CONTENT_RANGE, content_range(Some(&range), size))));
            (StatusCode::PARTIAL_CONTENT, range)
        }
        Selection::Whole | Selection::Many(_) => (StatusCode::OK, 0..size),
    };
    if range == (0..size)
        && call.headers.text(CHECKSUM_MODE) == Some("ENABLED")
        && let Some(checksum) = opened.checksum()
    {
        checksum.show(&mut headers);
    }
    let length = range.end - range.start;
    let body = if is_head {
        Body::empty()
    } else {
        opened.read(call.store(), &call.context.transaction, range).await?
    };
    Ok(answer(status, headers, length, body))
}

pub fn part_number(text: &str) -> Result<u16> {
    text.parse().ok().filter(|number| (1..=PARTS_MAX).contains(number)).ok_or_else(|| {
        let message = format!("Part number must be an integer between 1 and {PARTS_MAX}, inclusive");
        invalid_argument("partNumber", text, message)
    })
}

/// An object that wasn't uploaded in parts is its own first part.
async fn select_part(
    call: &Call<'_>,
    opened: &Opened,
    number: u16,
    headers: &mut HeaderMap,
) -> Result<Selection> {
    let range = match opened.parts(call).await? {
        Some(parts) => {
            headers.insert("x-amz-mp-parts-count", parts.len().into());
            parts.into_iter().nth(usize::from(number) - 1)
        }
        None => (number == 1).then_some(0..opened.size),
    };
    let range = range.ok_or(code(416, "InvalidPartNumber", "The requested partnumber is not satisfiable"))?;
    Ok(if opened.size == 0 { Selection::Whole } else { Selection::One(range) })
}

fn describe(call: &Call<'_>, opened: &Opened) -> Result<HeaderMap> {
    let mut headers = HeaderMap::with_capacity(reply::USUAL_HEADERS);
    attributes::show(&opened.shown().attributes, &mut headers);
    headers.insert(ETAG, opened.etag.clone());
    headers.insert(LAST_MODIFIED, header::last_modified(opened.shown().created));
    headers.insert(ACCEPT_RANGES, const { HeaderValue::from_static("bytes") });
    reply::show_version(reply::VERSION_ID, &opened.bucket.container, &opened.stored, &mut headers);
    for (name, value) in call.query.iter() {
        let name = name.strip_prefix("response-");
        if let Some(name) = name.and_then(|name| OVERRIDABLE.into_iter().find(|known| *known == name)) {
            // Else anyone could have a public file served as a page.
            if call.context.identity().is_none() {
                return Err(INVALID_REQUEST.saying("Only a signed request can set the response's headers."));
            }
            headers.insert(name, header::value(value));
        }
    }
    Ok(headers)
}

fn answer(status: StatusCode, mut headers: HeaderMap, length: u64, body: Body) -> Response {
    headers.insert(CONTENT_LENGTH, length.into());
    let mut response = Response::new(body);
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    response
}

/// A `multipart/byteranges` body, which reads each range when its turn comes.
fn ranges_answer(
    call: &Call<'_>,
    opened: Opened,
    ranges: Vec<Range<u64>>,
    mut headers: HeaderMap,
) -> Response {
    let framing = Multipart::new(ranges, opened.shown().attributes.content_type.as_bytes(), opened.size);
    let length = framing.length();
    headers.insert(CONTENT_TYPE, framing.content_type);
    let source = Arc::new((call.store().clone(), call.context.transaction.clone(), opened));
    let parts = stream::iter(framing.parts).then(move |(head, range)| {
        let source = Arc::clone(&source);
        async move {
            let (store, transaction, opened) = &*source;
            let bytes =
                opened.read(store, transaction, range).await.map_err(|error| cut_off(transaction, error))?;
            Ok::<_, io::Error>(Body::from(head).chain(bytes))
        }
    });
    let body = Body::from_stream(parts.try_flatten().chain(Body::from(framing.tail)), Some(length));
    answer(StatusCode::PARTIAL_CONTENT, headers, length, body)
}
