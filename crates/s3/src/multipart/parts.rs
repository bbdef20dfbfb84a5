//! Uploading, copying and listing parts.

use apus_gateway::{Body, Response, header};
use http::header::{ETAG, LAST_MODIFIED};

use super::{Plan, find};
use crate::access::{Right, object_owner};
use crate::call::Call;
use crate::checksum::Checksum;
use crate::error::Result;
use crate::object::{
    COPY_SOURCE, Destination, STORAGE_CLASS, Source, check_framing, copy_result, part_number,
};
use crate::payload::Payload;
use crate::{limits, reply, time};

pub async fn put_part(call: &Call<'_>, body: Body) -> Result<Response> {
    let number = part_number(call.query.text("partNumber"))?;
    let destination = Destination::admit(call).await?;
    let upload = find(call, &destination.bucket.container).await?;
    let source = if call.headers.contains_key(COPY_SOURCE) { Some(Source::open(call).await?) } else { None };
    let payload = match &source {
        Some(source) => source.read(call).await?,
        None => check_framing(call).and_then(|()| Payload::new(call, body))?,
    };
    let mut payload = payload.computing(Plan::of(&upload).map(|plan| plan.algorithm));
    let staged = destination.stage(call, &mut payload).await?;
    let stored = payload.checksum.as_ref().map(Checksum::to_string).unwrap_or_default();
    let part = call.store().put_part(&upload, number, staged, stored.into()).await?;

    let etag = header::etag(part.etag, true);
    if let Some(source) = source {
        let mut response = copy_result("CopyPartResult", part.written, &etag, payload.checksum);
        source.show_version(response.headers_mut());
        return Ok(response);
    }
    let mut response = reply::ok();
    response.headers_mut().insert(ETAG, etag);
    response.headers_mut().insert(LAST_MODIFIED, header::last_modified(part.written));
    response
        .headers_mut()
        .extend(payload.checksum.map(|sum| (sum.algorithm.header(), header::value(sum.value()))));
    Ok(response)
}

pub async fn list_parts(call: &Call<'_>) -> Result<Response> {
    let (container, key) = (call.admit(Right::LIST_PARTS).await?.container, call.key()?);
    let upload = find(call, &container).await?;
    let limit = call.query.count("max-parts")?.unwrap_or(usize::MAX).min(limits::LISTING_ENTRIES);
    let marker = call.query.count("part-number-marker")?.unwrap_or(0).try_into().unwrap_or(u16::MAX);
    let mut parts = call.store().list_parts(upload.id, marker, limit + 1).await?;
    let is_truncated = limit > 0 && parts.len() > limit;
    parts.truncate(limit);
    Ok(reply::document("ListPartsResult", |xml| {
        xml.text("Bucket", &container.name);
        xml.text("Key", key);
        xml.text("UploadId", upload.id);
        for role in ["Initiator", "Owner"] {
            xml.user(role, object_owner(&upload.attributes.system, &container));
        }
        xml.text("StorageClass", STORAGE_CLASS);
        xml.optional("ChecksumAlgorithm", Plan::of(&upload).map(|plan| plan.algorithm.name()));
        xml.optional("ChecksumType", Plan::of(&upload).map(Plan::kind));
        xml.text("PartNumberMarker", marker);
        xml.text("NextPartNumberMarker", parts.last().map_or(marker, |part| part.number));
        xml.text("MaxParts", limit);
        xml.text("IsTruncated", is_truncated);
        for part in &parts {
            xml.element("Part", |xml| {
                xml.text("PartNumber", part.number);
                xml.text("LastModified", time::iso(part.written));
                xml.text("ETag", format_args!("\"{}\"", part.etag));
                xml.text("Size", part.size);
                if let Some(checksum) = Checksum::from_stored(&part.checksum) {
                    checksum.write(xml);
                }
            });
        }
    }))
}
