//! GET and HEAD: conditions, ranges, parts and headers.

use apus_gateway::header::{self, Headers};
use apus_gateway::{
    Body, ByteRanges, Conditions, Precedence, Response, Selection, Verdict, content_range, download,
};
use apus_service::Operation;
use apus_store::{Kind, PARTS_MAX};
use http::header::{ACCEPT_RANGES, CONTENT_LENGTH, CONTENT_RANGE, CONTENT_TYPE, ETAG, LAST_MODIFIED, RANGE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};

use super::attributes;
use super::open::{Reading, admit};
use super::precondition::unmet;
use crate::bucket::schedule::Schedule;
use crate::call::Call;
use crate::error::{INVALID_RANGE, INVALID_REQUEST, Result, code, invalid_argument};
use crate::{encryption, lock, reply, time};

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
    let permit = admit(call, Operation::GetObject).await?;
    // What the rules do to old versions goes untold.
    let schedule = if permit.is_current() {
        Schedule::of(call, permit.container()?).await?
    } else {
        Schedule::default()
    };
    let visible_lock = call.service().visible_lock((&call.requester, call), &permit);
    let replication = call.service().replication_status(&permit).await?;
    let reading = Reading::new(call, permit, encryption::for_reading(call)?.as_ref()).await?;
    let (size, conditions) = (reading.opened.size, Conditions::of(&call.headers));
    let (service, transaction, mut headers) =
        (call.service(), &call.context.transaction, describe(call, &reading)?);
    lock::show(visible_lock, &mut headers);
    if let Some(status) = replication {
        headers.insert("x-amz-replication-status", HeaderValue::from_static(status.name()));
    }
    schedule.show_expiry(call.key()?, reading.opened.named(), &mut headers);

    let selection = match conditions.judge(reading.validators(), Precedence::Standard) {
        Verdict::Failed => return Err(unmet(&conditions, Verdict::Failed, "")),
        Verdict::NotModified => return Ok(not_modified(headers)),
        Verdict::Proceed => match part {
            Some(number) => Box::pin(select_part(call, &reading, number, &mut headers)).await?,
            None => {
                let ranges = call.headers.get(RANGE).filter(|_| conditions.allow_range(reading.validators()));
                let ranges = ranges.and_then(|ranges| ByteRanges::parse(ranges.as_bytes()));
                ranges.map_or(Selection::Whole, |ranges| ranges.select(size))
            }
        },
    };
    let is_head = call.method == Method::HEAD;
    let (status, range) = match selection {
        Selection::Unsatisfiable => {
            let requested = call.headers.text(RANGE).unwrap_or_default();
            let error = INVALID_RANGE.with("RangeRequested", requested).with("ActualObjectSize", size);
            return Err(error.with_header(CONTENT_RANGE, content_range(None, size)));
        }
        Selection::Many(ranges) if !is_head => {
            let body = download::ranges_body(service, (reading.opened, ranges), transaction, &mut headers);
            return Ok(answer(
                StatusCode::PARTIAL_CONTENT,
                headers,
                body.remaining().unwrap_or_default(),
                body,
            ));
        }
        Selection::One(range) => {
            headers.extend((!range.is_empty()).then(|| (CONTENT_RANGE, content_range(Some(&range), size))));
            (StatusCode::PARTIAL_CONTENT, range)
        }
        Selection::Whole | Selection::Many(_) => (StatusCode::OK, 0..size),
    };
    if call.headers.text(CHECKSUM_MODE) == Some("ENABLED")
        && let Some(checksum) = reading.checksum()
    {
        match part.filter(|_| matches!(reading.opened.object.kind, Kind::Multipart(_))) {
            Some(number) => {
                let index = usize::from(number) - 1;
                if let Some(Some(own)) = Box::pin(reading.part_checksums(call, index..index + 1)).await?.pop()
                {
                    own.show_as(checksum.kind(), &mut headers);
                }
            }
            None if range == (0..size) => checksum.show(&mut headers),
            None => {}
        }
    }
    let length = range.end - range.start;
    let body = if is_head {
        Body::empty()
    } else {
        download::body(service, &reading.opened, range, transaction).await?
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
    Reading { opened, .. }: &Reading,
    number: u16,
    headers: &mut HeaderMap,
) -> Result<Selection> {
    let range = match call.service().part_ranges(opened).await? {
        Some(parts) => {
            headers.insert("x-amz-mp-parts-count", parts.len().into());
            parts.into_iter().nth(usize::from(number) - 1)
        }
        None => (number == 1).then_some(0..opened.size),
    };
    let range = range.ok_or(code(416, "InvalidPartNumber", "The requested partnumber is not satisfiable"))?;
    Ok(if opened.size == 0 { Selection::Whole } else { Selection::One(range) })
}

fn describe(call: &Call<'_>, reading: &Reading) -> Result<HeaderMap> {
    let mut headers = HeaderMap::with_capacity(reply::USUAL_HEADERS);
    attributes::show(&reading.opened.object.attributes, &mut headers);
    if let Some(class) = crate::storage_class::own(call.service(), &reading.opened.object.attributes) {
        headers.insert(crate::storage_class::HEADER, apus_gateway::header::value(class));
    }
    encryption::show(call, reading.opened.object.protection(), &mut headers);
    headers.insert(ETAG, reading.etag.clone());
    headers.insert(LAST_MODIFIED, time::http(reading.opened.object.created));
    headers.insert(ACCEPT_RANGES, const { HeaderValue::from_static("bytes") });
    reading.show_version(reply::VERSION_ID, &mut headers);
    for (name, value) in call.query.iter() {
        let name = name.strip_prefix("response-");
        if let Some(name) = name.and_then(|name| OVERRIDABLE.into_iter().find(|known| *known == name)) {
            // Else anyone could have a public file served as a page.
            if call.requester.identity().is_none() {
                return Err(INVALID_REQUEST.saying("Only a signed request can set the response's headers."));
            }
            headers.insert(name, header::value(value));
        }
    }
    Ok(headers)
}

/// It describes no body: a cache would take a length or a type here for those of its own copy.
fn not_modified(mut headers: HeaderMap) -> Response {
    headers.remove(CONTENT_TYPE);
    let mut response = Response::new(Body::empty());
    (*response.status_mut(), *response.headers_mut()) = (StatusCode::NOT_MODIFIED, headers);
    response
}

fn answer(status: StatusCode, mut headers: HeaderMap, length: u64, body: Body) -> Response {
    headers.insert(CONTENT_LENGTH, length.into());
    let mut response = Response::new(body);
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    response
}
