//! Server-side copy: a GET of the source and a PUT of the destination, both with the caller's rights.

use apus_gateway::{Body, Response};
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, ETAG, LAST_MODIFIED};
use http::{HeaderMap, HeaderName, StatusCode};

use crate::bulk::Report;
use crate::call::Call;
use crate::header::{self, Headers};
use crate::listing::Format;
use crate::metadata::OBJECT_PREFIX;
use crate::object::{self, DELETE_AT};
use crate::path::{self, ObjectPath, quote};
use crate::refusal::{Refusal, Result};
use crate::{large, versions};

pub const FROM: HeaderName = HeaderName::from_static("x-copy-from");

/// Answers `COPY`.
pub async fn push(call: &Call, source: &ObjectPath) -> Result<Response> {
    if call.headers.get("destination").is_none_or(|value| value.is_empty()) {
        return Err(Refusal::precondition_failed("Destination header required"));
    }
    let account = path::account_from_header(&call.headers, "destination-account")?;
    let destination =
        path::from_header(account.as_ref().unwrap_or(&source.account), &call.headers, "Destination")?;
    copy(call, source, destination).await
}

/// Answers a PUT with `X-Copy-From`.
pub async fn pull(call: &Call, destination: &ObjectPath, body: Body) -> Result<Response> {
    object::check_empty(body, "Copy").await?;
    let account = match call.headers.text("x-copy-from-account") {
        Some("") => None,
        _ => path::account_from_header(&call.headers, "x-copy-from-account")?,
    };
    let source =
        path::from_header(account.as_ref().unwrap_or(&destination.account), &call.headers, "X-Copy-From")?;
    copy(call, &source, destination.clone()).await
}

async fn copy(call: &Call, source: &ObjectPath, destination: ObjectPath) -> Result<Response> {
    if call.query.get(large::PARAMETER) == Some("put") {
        return Err(Refusal::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "Multipart Manifest PUTs cannot be COPY requests",
        ));
    }
    // The request's conditions, range and parameters are about the source.
    let (found, body) = object::get(call, source).await?.into_parts();
    if !found.status.is_success() {
        return Ok(Response::from_parts(found, body));
    }
    let mut sink = call.clone();
    sink.headers = merged_headers(call, &found.headers, found.status);
    sink.headers.insert(CONTENT_LENGTH, body.remaining().unwrap_or_default().into());
    sink.query = Default::default();
    if found.headers.contains_key(large::STATIC) && !found.headers.contains_key(large::MANIFEST_ETAG) {
        sink.query.set(large::PARAMETER, "put");
    }

    let provenance = provenance(source, &found.headers, &sink.headers);
    let work = async move {
        let mut response = object::put(&sink, &destination, body).await?;
        if response.status().is_success() {
            response.headers_mut().extend(provenance);
        }
        Ok::<_, Refusal>(response)
    };
    if !call.query.is_true("heartbeat") {
        return work.await;
    }
    let format = Format::accepted_among(&call.headers, &[Format::Text, Format::Json]).unwrap_or(Format::Text);
    let name = format!("{}/{}", source.container, source.object);
    Ok(Report::stream(StatusCode::ACCEPTED, format, async move { report(name, work.await) }))
}

/// The source's headers, where the request has none of that name.
fn merged_headers(call: &Call, source: &HeaderMap, status: StatusCode) -> HeaderMap {
    let wants_manifest = call.query.get(large::PARAMETER) == Some("get");
    let mut headers = HeaderMap::new();
    if !call.headers.is_true("x-fresh-metadata") {
        headers.clone_from(source);
        for name in [ETAG, header::TIMESTAMP, large::STATIC, large::DYNAMIC] {
            headers.remove(name);
        }
    }
    headers.extend(call.headers.clone());
    let mut inherit = |name: HeaderName| {
        if let Some(value) = source.get(&name) {
            headers.insert(name, value.clone());
        }
    };
    if call.headers.get(CONTENT_TYPE).is_none_or(|value| value.is_empty()) {
        inherit(CONTENT_TYPE);
    }
    if wants_manifest {
        inherit(large::DYNAMIC);
    }
    // The bytes are checked against the source's ETag, wherever that is their MD5.
    if status == StatusCode::OK
        && !source.contains_key(large::STATIC)
        && (wants_manifest || !source.contains_key(large::DYNAMIC))
    {
        inherit(ETAG);
    }
    headers
}

fn provenance(path: &ObjectPath, source: &HeaderMap, written: &HeaderMap) -> HeaderMap {
    let is_shown = |name: &HeaderName| name == DELETE_AT || name.as_str().starts_with(OBJECT_PREFIX);
    let shown = written.iter().filter(|(name, _)| is_shown(name));
    let mut headers: HeaderMap = shown.map(|(name, value)| (name.clone(), value.clone())).collect();
    headers.insert("x-copied-from-account", header::value(quote(&*path.account)));
    headers.insert("x-copied-from", header::value(quote(format!("{}/{}", path.container, path.object))));
    for (from, to) in
        [(LAST_MODIFIED, "x-copied-from-last-modified"), (versions::ID, "x-copied-from-version-id")]
    {
        if let Some(value) = source.get(from) {
            headers.insert(to, value.clone());
        }
    }
    headers
}

fn report(source: String, outcome: Result<Response>) -> Report {
    let mut report = Report::new("copy", StatusCode::CREATED);
    match outcome {
        Ok(response) => {
            report.status = response.status();
            for (name, value) in response.headers() {
                let value = String::from_utf8_lossy(value.as_bytes());
                report.fields.push((title_case(name.as_str()), value.into()));
            }
        }
        Err(refusal) => {
            report.fail_item(source, &refusal);
            report.fail(&refusal);
        }
    }
    report
}

fn title_case(name: &str) -> String {
    let capitalize =
        |word: &str| word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect();
    name.split('-').map(capitalize).collect::<Vec<String>>().join("-")
}
