//! `?attributes`

use apus_gateway::Response;
use apus_gateway::header::{self, Headers};
use apus_service::Operation;
use http::header::LAST_MODIFIED;

use super::open::{Reading, admit};
use crate::call::Call;
use crate::error::{Result, invalid_argument};
use crate::unsupported::STORAGE_CLASS;
use crate::xml::Writer;
use crate::{limits, reply};

const WANTED: &str = "x-amz-object-attributes";
const KNOWN: [&str; 5] = ["ETag", "Checksum", "ObjectParts", "StorageClass", "ObjectSize"];

pub async fn describe(call: &Call<'_>) -> Result<Response> {
    let reading = Reading::new(call, admit(call, Operation::GetObject).await?).await?;
    let opened = &reading.opened;
    let lists = call.headers.get_all(WANTED).into_iter().filter_map(|list| list.to_str().ok());
    let wanted = Vec::from_iter(lists.flat_map(|list| list.split(',')).map(str::trim));
    if wanted.is_empty() || !wanted.iter().all(|name| KNOWN.contains(name)) {
        return Err(invalid_argument(
            WANTED,
            wanted.join(","),
            format!("Ask for some of {}.", KNOWN.join(", ")),
        ));
    }
    let [etag, checksum, parts, class, size] = KNOWN.map(|name| wanted.contains(&name));
    let parts = if parts { call.service().part_ranges(opened).await? } else { None };
    let mut response = reply::document("GetObjectAttributesResponse", |xml| {
        xml.optional("ETag", reading.etag.to_str().ok().filter(|_| etag).map(|text| text.trim_matches('"')));
        if let Some(checksum) = reading.checksum().filter(|_| checksum) {
            xml.element("Checksum", |xml| {
                crate::checksum::Checksum { parts: None, ..checksum.clone() }.write(xml);
                xml.text("ChecksumType", checksum.kind());
            });
        }
        if let Some(parts) = &parts {
            xml.element("ObjectParts", |xml| write_parts(call, parts, xml));
        }
        xml.optional("StorageClass", class.then_some(STORAGE_CLASS));
        xml.optional("ObjectSize", size.then_some(opened.size));
    });
    response.headers_mut().insert(LAST_MODIFIED, header::last_modified(opened.object.created));
    reading.show_version(reply::VERSION_ID, response.headers_mut());
    Ok(response)
}

fn write_parts(call: &Call<'_>, parts: &[std::ops::Range<u64>], xml: &mut Writer) {
    let number = |name| call.headers.text(name).and_then(|text| text.parse::<usize>().ok());
    let marker = number("x-amz-part-number-marker").unwrap_or(0).min(parts.len());
    let limit = number("x-amz-max-parts").unwrap_or(usize::MAX).min(limits::LISTING_ENTRIES);
    let end = parts.len().min(marker + limit);
    xml.text("PartsCount", parts.len());
    xml.text("PartNumberMarker", marker);
    xml.text("NextPartNumberMarker", end);
    xml.text("MaxParts", limit);
    xml.text("IsTruncated", end < parts.len());
    for (number, range) in (marker + 1..).zip(&parts[marker..end]) {
        xml.element("Part", |xml| {
            xml.text("PartNumber", number);
            xml.text("Size", range.end - range.start);
        });
    }
}
