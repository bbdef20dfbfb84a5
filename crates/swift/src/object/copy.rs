//! Server-side copy. The request's conditions, range and parameters are about the source, and its headers replace
//! what the copy would inherit.

use apus_gateway::resolve::SEGMENT_PREFIX;
use apus_gateway::{Body, Response, Selection, Verdict, download};
use apus_service::{Opened, Upload};
use apus_store::{Attributes, Kind};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, StatusCode};

use super::names::{DELETE_AT, LINK_TARGET, MANIFEST_PARAMETER, STATIC, VERSION_ID};
use super::open::{Reading, open};
use super::{get, large, symlink, upload};
use crate::call::Call;
use crate::format::Format;
use crate::header::{self, Headers};
use crate::metadata::{self, OBJECT_PREFIX};
use crate::path::{self, ObjectPath, quote};
use crate::refusal::{Refusal, Result};
use crate::report::Report;
use crate::sysmeta;

const FROM: HeaderName = HeaderName::from_static("x-copy-from");

pub fn is_copy(call: &Call) -> bool {
    call.headers.get(FROM).is_some_and(|from| !from.is_empty())
}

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
    upload::check_empty(body, "Copy").await?;
    let account = match call.headers.text("x-copy-from-account") {
        Some("") => None,
        _ => path::account_from_header(&call.headers, "x-copy-from-account")?,
    };
    let source =
        path::from_header(account.as_ref().unwrap_or(&destination.account), &call.headers, "X-Copy-From")?;
    copy(call, &source, destination.clone()).await
}

async fn copy(call: &Call, source: &ObjectPath, destination: ObjectPath) -> Result<Response> {
    if call.query.get(MANIFEST_PARAMETER) == Some("put") {
        return Err(Refusal::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "Multipart Manifest PUTs cannot be COPY requests",
        ));
    }
    let mut reading = open(call, source).await.map_err(|refusal| get::unless_demanded(call, refusal))?;
    let etag = header::etag(reading.opened.etag, false);
    let choice = get::choose(call, &mut reading, &etag).await?;
    if choice.verdict != Verdict::Proceed || choice.selection == Selection::Unsatisfiable {
        return get::serve(call, reading, true).await;
    }
    let (own, mut provenance) = (call.clone(), provenance(source, &reading));
    let work = async move {
        let upload = inherit(&own, &reading.opened, upload::requested(&own, &destination.object)?)?;
        let Attributes { user, expires, .. } = &upload.new.attributes;
        metadata::show(OBJECT_PREFIX, user.iter(), &mut provenance);
        provenance.extend(expires.map(|seconds| (DELETE_AT, seconds.into())));
        let mut response = store(&own, (reading.opened, choice.selection), &destination, upload).await?;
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

/// A link or a manifest that was read as such stays one, and is checked as a new one is.
async fn store(
    call: &Call,
    (source, selection): (Opened, Selection),
    path: &ObjectPath,
    mut upload: Upload,
) -> Result<Response> {
    let destination = upload::destination(call, path).await?;
    if call.headers.contains_key(STATIC) {
        return Err(upload::reserved_header());
    }
    if call.headers.contains_key(LINK_TARGET) {
        if source.size > 0 {
            return Err(upload::not_empty("Symlink"));
        }
        return symlink::store(call, destination, symlink::requested(call, path)?, (upload, None)).await;
    }
    match &source.object.kind {
        Kind::Symlink(link) if !call.headers.is_true("x-fresh-metadata") => {
            let wanted = symlink::amended(call, (**link).clone())?;
            return symlink::store(call, destination, wanted, (upload, None)).await;
        }
        Kind::Manifest(_) if !source.is_joined() => {
            return large::copy(call, &source, (path, destination), upload).await;
        }
        _ => {}
    }
    let range = match selection {
        Selection::One(range) => range,
        Selection::Many(ranges) => {
            // As in Swift, the copy is the answer that a GET would have had.
            let mut headers = HeaderMap::new();
            let body = download::ranges_body(
                call.service(),
                (source, ranges),
                &call.context.transaction,
                &mut headers,
            );
            if !call.headers.contains_key(CONTENT_TYPE) {
                upload.new.attributes.content_type =
                    headers.text(CONTENT_TYPE).unwrap_or_default().to_owned();
            }
            return upload::write(call, destination, (upload, None), body).await;
        }
        Selection::Whole | Selection::Unsatisfiable => 0..source.size,
    };
    Ok(upload::created(&call.service().copy((&source, range), destination, (upload, None), None).await?))
}

/// Adds the source's attributes, where the request states none of that name.
fn inherit(call: &Call, source: &Opened, mut upload: Upload) -> Result<Upload> {
    let (old, new) = (&source.object.attributes, &mut upload.new.attributes);
    if call.headers.text(CONTENT_TYPE).is_none_or(str::is_empty)
        && !call.headers.is_true("x-detect-content-type")
    {
        new.content_type.clone_from(&old.content_type);
    }
    if let Some(prefix) = source.segment_prefix().filter(|_| !source.is_joined()) {
        new.system.set(SEGMENT_PREFIX, prefix.clone());
    }
    if call.headers.is_true("x-fresh-metadata") {
        return Ok(upload);
    }
    let owned = |(name, value): (&str, &bytes::Bytes)| (name.to_owned(), value.clone());
    new.user = old.user.iter().chain(new.user.iter()).map(owned).collect();
    new.headers = old.headers.iter().chain(new.headers.iter()).map(owned).collect();
    new.system = sysmeta::visible(call, &old.system).chain(new.system.iter()).map(owned).collect();
    if new.expires.is_none() && source.object.is_expired(call.service().now()) {
        return Err(Refusal::bad_request("X-Delete-At in past"));
    }
    new.expires = new.expires.or(old.expires);
    metadata::check_limits(OBJECT_PREFIX, &new.user)?;
    Ok(upload)
}

fn provenance(path: &ObjectPath, source: &Reading) -> HeaderMap {
    let mut headers = HeaderMap::new();
    headers.insert("x-copied-from-account", header::value(quote(&*path.account)));
    headers.insert("x-copied-from", header::value(quote(format!("{}/{}", path.container, path.object))));
    headers.insert("x-copied-from-last-modified", header::last_modified(source.opened.object.modified));
    if let Some(id) = source.headers.get(VERSION_ID) {
        headers.insert("x-copied-from-version-id", id.clone());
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
