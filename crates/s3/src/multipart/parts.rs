//! Uploading, copying and listing parts.

use apus_gateway::{Body, Response, header};
use apus_service::acl::object_owner;
use apus_service::{Destination, Operation};
use apus_store::{Encryption, Etag, Protection, Upload};
use http::header::{ETAG, LAST_MODIFIED};

use super::{Plan, upload_id, write_plan};
use crate::bucket::schedule::Schedule;
use crate::call::Call;
use crate::checksum::Checksum;
use crate::encryption::{self, Echo};
use crate::error::Result;
use crate::object::{
    CHECKSUM, COPY_SOURCE, Recomputed, Source, check_framing, copy_result, destination, part_number,
};
use crate::payload::Payload;
use crate::storage_class;
use crate::{keep_alive, limits, reply, time};

pub async fn put_part(call: &Call<'_>, body: Body) -> Result<Response> {
    let (service, number) = (call.service(), part_number(call.query.text("partNumber"))?);
    let destination = destination(call).await?;
    let upload = service.upload(&destination, upload_id(call)?).await?;
    if call.headers.contains_key(COPY_SOURCE) {
        return Box::pin(copy_part(call, destination, upload, number)).await;
    }
    check_framing(call)?;
    let mut payload = Payload::new(call, body)?.computing(Plan::of(&upload).map(|plan| plan.algorithm));
    let wanted = apus_service::Upload {
        length: payload.length,
        md5: payload.md5.map(Etag),
        ..part_of(call, &upload)?
    };
    let staged = service.stage(&destination, (&wanted, None), &mut payload).await?;
    let stored = payload.checksum.as_ref().map(Checksum::to_string).unwrap_or_default();
    let part = service.put_part(&upload, number, staged, stored.into()).await?;
    let mut response = reply::ok();
    response.headers_mut().insert(ETAG, header::etag(part.etag, true));
    encryption::show(call, upload.protection(), response.headers_mut());
    response.headers_mut().insert(LAST_MODIFIED, time::http(part.written));
    response
        .headers_mut()
        .extend(payload.checksum.map(|sum| (sum.algorithm.header(), header::value(sum.value()))));
    Ok(response)
}

/// A part has the storage policy and the encryption that its object is to have.
fn part_of(call: &Call<'_>, upload: &Upload) -> Result<apus_service::Upload> {
    let encryption = Encryption::of_part(upload, encryption::customer_key(call, encryption::OWN_KEY)?);
    let mut part = apus_service::Upload { encryption, ..Default::default() };
    part.new.attributes.set_own_policy(upload.attributes.own_policy());
    Ok(part)
}

async fn copy_part(
    call: &Call<'_>,
    destination: Destination,
    upload: Upload,
    number: u16,
) -> Result<Response> {
    let (service, source) = (call.service().clone(), Source::open(call, false).await?);
    let (mut wanted, mut headers) = (part_of(call, &upload)?, source.headers);
    Echo::of(call).show(upload.protection(), &mut headers);
    let early_headers = headers.clone();
    let work = async move {
        let mut digest = Recomputed::new(Plan::of(&upload).map(|plan| plan.algorithm));
        let staged = service
            .stage_copy((&source.opened, source.range), &destination, (&mut wanted, None), Some(&mut digest))
            .await?;
        let checksum = wanted.new.attributes.system.remove(CHECKSUM).unwrap_or_default();
        let part = service.put_part(&upload, number, staged, checksum).await?;
        let etag = header::etag(part.etag, true);
        let mut response = copy_result("CopyPartResult", part.written, &etag, |xml| {
            Checksum::from_stored(&part.checksum).iter().for_each(|checksum| checksum.write(xml));
        });
        response.headers_mut().extend(headers);
        Ok(response)
    };
    keep_alive::answer(call.context.transaction.clone(), work, || Some(early_headers)).await
}

pub async fn list_parts(call: &Call<'_>) -> Result<Response> {
    let permit = call.admit(Operation::ListParts).await?;
    let (container, key, id) = (permit.container()?, call.key()?, upload_id(call)?);
    let limit = call.query.count("max-parts")?.unwrap_or(usize::MAX).min(limits::LISTING_ENTRIES);
    let marker = call.query.count("part-number-marker")?.unwrap_or(0).try_into().unwrap_or(u16::MAX);
    let (upload, mut parts) = call.service().list_parts(&permit, id, marker, limit + 1).await?;
    // A checksum confirms a guess at the bytes, so it takes their key.
    // Here boto3 sends a key without encoding it, so a malformed one counts as none.
    let shows_checksums = match encryption::customer_key(call, encryption::OWN_KEY).ok().flatten() {
        Some(customer_key) => upload.check_key(Some(&customer_key)).map(|()| true)?,
        None => upload.protection() != Some(Protection::Customer),
    };
    let is_truncated = limit > 0 && parts.len() > limit;
    parts.truncate(limit);
    let bucket = call.bucket()?;
    let mut response = reply::document("ListPartsResult", |xml| {
        xml.text("Bucket", bucket);
        xml.text("Key", key);
        xml.text("UploadId", upload.id);
        for role in ["Initiator", "Owner"] {
            xml.user(role, object_owner(&upload.attributes.system, container));
        }
        xml.text("StorageClass", storage_class::of(call.service(), &upload.attributes));
        write_plan(&upload, xml);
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
                if let Some(checksum) = Checksum::from_stored(&part.checksum).filter(|_| shows_checksums) {
                    checksum.write(xml);
                }
            });
        }
    });
    Schedule::of(call, container).await?.show_abort(key, &upload, response.headers_mut());
    Ok(response)
}
