//! Reading a large object, one part of it, or its manifest.

use apus_gateway::resolve::{Manifest, SEGMENT_PREFIX};
use apus_gateway::{ByteRanges, Selection};
use apus_store::{Etag, Kind, Object};
use http::HeaderValue;
use http::header::{CONTENT_TYPE, RANGE};
use md5::{Digest, Md5};

use super::{DYNAMIC, MANIFEST_ETAG, PARAMETER, STATIC, is_static, parts};
use crate::call::Call;
use crate::header;
use crate::object::{Content, Opened};
use crate::path::ObjectPath;
use crate::refusal::{Refusal, Result};

const TRUE: HeaderValue = HeaderValue::from_static("True");

/// Opens `object`, which is at `path`, as the call asks. Any but a large one is opened as it is stored.
pub async fn open(call: &Call, path: ObjectPath, object: Object) -> Result<Opened> {
    // A multipart object's parts have no life of their own, so a copy always takes its bytes.
    let keeps_parts = matches!(object.kind, Kind::Multipart(_)) && !call.is_read();
    let is_dynamic = object.attributes.system.get(SEGMENT_PREFIX).is_some();
    if call.query.get(PARAMETER) == Some("get") && !keeps_parts {
        return open_manifest(call, &path, object).await;
    }
    if !is_dynamic && !is_static(&object) {
        return Ok(Opened::stored(object));
    }

    let resolved = call.resolver().open(path, object).await?;
    let mut opened = Opened::stored(resolved.object.clone());
    (opened.size, opened.etag, opened.is_etag_quoted) = (resolved.size, resolved.etag, true);
    if let Some(prefix) = &resolved.segment_prefix {
        opened.headers.insert(DYNAMIC, header::value(prefix));
    } else {
        opened.headers.insert(STATIC, TRUE);
        opened.headers.insert(MANIFEST_ETAG, header::etag(opened.object.etag, false));
    }
    opened.content = Content::Resolved(Box::new(resolved));
    Ok(opened)
}

async fn open_manifest(call: &Call, path: &ObjectPath, object: Object) -> Result<Opened> {
    let mut opened = Opened::stored(object);
    if !is_static(&opened.object) {
        if let Some(prefix) = opened.object.attributes.system.get(SEGMENT_PREFIX) {
            opened.headers.insert(DYNAMIC, header::value(prefix));
        }
        return Ok(opened);
    }
    opened.headers.insert(STATIC, TRUE);
    // A copy of a manifest is an upload of it, and so needs the form that uploads have.
    let is_raw = call.query.get("format") == Some("raw") || !call.is_read();
    if !is_raw {
        opened.headers.insert(CONTENT_TYPE, header::value("application/json; charset=utf-8"));
    }
    let manifest = match opened.object.kind {
        Kind::Multipart(_) => parts::manifest(call.store(), path, &opened.object).await?,
        _ if is_raw => Manifest::load(call.store(), &opened.object).await?,
        _ => return Ok(opened),
    };
    let json = if is_raw { manifest.encode_as_upload() } else { manifest.encode() };
    (opened.size, opened.etag) = (json.len() as u64, Etag(Md5::digest(&json).into()));
    opened.content = Content::Made(json);
    Ok(opened)
}

/// The bytes that `?part-number` selects, if the call has one and `opened` has parts.
pub async fn requested_part(call: &Call, opened: &mut Opened) -> Result<Option<Selection>> {
    let (Some(number), Content::Resolved(resolved)) = (call.query.get("part-number"), &opened.content) else {
        return Ok(None);
    };
    let Some(ranges) = resolved.part_ranges().await? else { return Ok(None) };
    let index = number.trim().parse::<u128>().ok().and_then(|number| number.checked_sub(1));
    let index = index.ok_or_else(|| Refusal::bad_request("Part number must be an integer greater than 0"))?;
    if call.headers.get(RANGE).is_some_and(|range| ByteRanges::parse(range.as_bytes()).is_some()) {
        return Err(Refusal::bad_request("Range requests are not supported with part number queries"));
    }
    opened.headers.insert("x-parts-count", ranges.len().into());
    let range = usize::try_from(index).ok().and_then(|index| ranges.get(index)).filter(|it| !it.is_empty());
    Ok(Some(range.cloned().map_or(Selection::Unsatisfiable, Selection::One)))
}
