//! Reading a large object, one part of it, or its manifest.

use apus_gateway::{ByteRanges, Selection};
use apus_service::{Opened, memory};
use apus_store::{Etag, Kind};
use http::header::{CONTENT_TYPE, RANGE};
use http::{HeaderMap, HeaderValue};
use md5::{Digest, Md5};

use super::parts;
use crate::call::Call;
use crate::header;
use crate::listing::is_static;
use crate::object::names::{DYNAMIC, STATIC};
use crate::path::ObjectPath;
use crate::refusal::{Refusal, Result};

/// Describes what was opened at `path` if it is a large object, and says whether it stands for its segments' bytes.
pub async fn show(
    call: &Call,
    (path, opened): (&ObjectPath, &mut Opened),
    wants_manifest: bool,
    headers: &mut HeaderMap,
) -> Result<bool> {
    if let Some(prefix) = opened.segment_prefix().filter(|_| !wants_manifest || !is_static(&opened.object)) {
        headers.insert(DYNAMIC, header::value(prefix));
        return Ok(!wants_manifest);
    }
    if !is_static(&opened.object) {
        return Ok(false);
    }
    headers.insert(STATIC, HeaderValue::from_static("True"));
    // A multipart object's parts have no life of their own, so a copy always takes its bytes.
    if !wants_manifest || (matches!(opened.object.kind, Kind::Multipart(_)) && !call.is_read()) {
        headers.insert("x-manifest-etag", header::etag(opened.object.etag, false));
        return Ok(true);
    }
    let is_raw = call.query.get("format") == Some("raw") || !call.is_read();
    if !is_raw {
        headers.insert(CONTENT_TYPE, header::value("application/json; charset=utf-8"));
    }
    let (manifest, _loan) = match opened.object.kind {
        Kind::Multipart(_) => {
            parts::manifest(call, opened.link.as_ref().map_or(path, |link| &link.target), opened).await?
        }
        _ if is_raw => call.service().manifest(opened).await?,
        _ => return Ok(false),
    };
    let json = if is_raw { manifest.encode_as_upload() } else { manifest.encode() };
    let etag = Etag(Md5::digest(&json).into());
    opened.replace_content(memory::held(json.into()), etag);
    Ok(false)
}

/// The bytes that `?part-number` selects, if the call has one and the large object has parts.
pub async fn requested_part(
    call: &Call,
    opened: &Opened,
    headers: &mut HeaderMap,
) -> Result<Option<Selection>> {
    let Some(number) = call.query.get("part-number") else { return Ok(None) };
    let Some(ranges) = call.service().part_ranges(opened).await? else { return Ok(None) };
    let index = number.trim().parse::<u128>().ok().and_then(|number| number.checked_sub(1));
    let index = index.ok_or_else(|| Refusal::bad_request("Part number must be an integer greater than 0"))?;
    if call.headers.get(RANGE).is_some_and(|range| ByteRanges::parse(range.as_bytes()).is_some()) {
        return Err(Refusal::bad_request("Range requests are not supported with part number queries"));
    }
    headers.insert("x-parts-count", ranges.len().into());
    let range = usize::try_from(index).ok().and_then(|index| ranges.get(index)).filter(|it| !it.is_empty());
    Ok(Some(range.cloned().map_or(Selection::Unsatisfiable, Selection::One)))
}
