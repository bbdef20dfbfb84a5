//! `?attributes`

use std::ops::Range;

use apus_gateway::Response;
use apus_gateway::header::Headers;
use apus_service::Operation;
use http::header::LAST_MODIFIED;

use super::open::{Reading, admit};
use crate::call::Call;
use crate::checksum::Checksum;
use crate::error::{Result, invalid_argument};
use crate::storage_class;
use crate::xml::Writer;
use crate::{encryption, limits, reply, time};

const WANTED: &str = "x-amz-object-attributes";
const KNOWN: [&str; 5] = ["ETag", "Checksum", "ObjectParts", "StorageClass", "ObjectSize"];

pub async fn describe(call: &Call<'_>) -> Result<Response> {
    let permit = admit(call, Operation::GetObject).await?;
    call.service().unless_denied((&call.requester, call), &permit, Operation::GetObjectAttributes)?;
    let reading = Reading::new(call, permit, encryption::for_reading(call)?.as_ref()).await?;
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
    let parts = if parts { Parts::requested(call, &reading).await? } else { None };
    let mut response = reply::document("GetObjectAttributesResponse", |xml| {
        xml.optional("ETag", reading.etag.to_str().ok().filter(|_| etag).map(|text| text.trim_matches('"')));
        if let Some(checksum) = reading.checksum().filter(|_| checksum) {
            xml.element("Checksum", |xml| {
                Checksum { parts: None, ..checksum.clone() }.write(xml);
                xml.text("ChecksumType", checksum.kind());
            });
        }
        if let Some(parts) = &parts {
            xml.element("ObjectParts", |xml| parts.write(xml));
        }
        xml.optional(
            "StorageClass",
            class.then(|| storage_class::of(call.service(), &opened.object.attributes)),
        );
        xml.optional("ObjectSize", size.then_some(opened.size));
    });
    response.headers_mut().insert(LAST_MODIFIED, time::http(opened.object.created));
    reading.show_version(reply::VERSION_ID, response.headers_mut());
    Ok(response)
}

/// One page of an object's parts.
struct Parts {
    ranges: Vec<Range<u64>>,
    page: Range<usize>,
    limit: usize,
    /// Those of the page, if the object has one.
    checksums: Vec<Option<Checksum>>,
}

impl Parts {
    async fn requested(call: &Call<'_>, reading: &Reading) -> Result<Option<Self>> {
        let Some(ranges) = call.service().part_ranges(&reading.opened).await? else { return Ok(None) };
        let number = |name| call.headers.text(name).and_then(|text| text.parse::<usize>().ok());
        let marker = number("x-amz-part-number-marker").unwrap_or(0).min(ranges.len());
        let limit = number("x-amz-max-parts").unwrap_or(usize::MAX).min(limits::LISTING_ENTRIES);
        let page = marker..ranges.len().min(marker + limit);
        let checksums = match reading.checksum() {
            Some(_) => reading.part_checksums(call, page.clone()).await?,
            None => Vec::new(),
        };
        Ok(Some(Self { ranges, page, limit, checksums }))
    }

    fn write(&self, xml: &mut Writer) {
        xml.text("PartsCount", self.ranges.len());
        xml.text("PartNumberMarker", self.page.start);
        xml.text("NextPartNumberMarker", self.page.end);
        xml.text("MaxParts", self.limit);
        xml.text("IsTruncated", self.page.end < self.ranges.len());
        for (index, range) in self.ranges[self.page.clone()].iter().enumerate() {
            xml.element("Part", |xml| {
                xml.text("PartNumber", self.page.start + index + 1);
                xml.text("Size", range.end - range.start);
                if let Some(Some(checksum)) = self.checksums.get(index) {
                    checksum.write(xml);
                }
            });
        }
    }
}
