//! Uploads in parts.

mod complete;
mod parts;

use apus_gateway::Response;
use apus_gateway::header::Headers;
use apus_service::Operation;
use apus_store::{Upload, UploadId};
use http::{HeaderMap, HeaderValue};

pub use self::complete::complete;
pub use self::parts::{list_parts, put_part};

use crate::bucket::schedule::Schedule;
use crate::call::Call;
use crate::checksum::{ALGORITHM_HEADER, Algorithm, COMPOSITE, FULL_OBJECT, TYPE_HEADER};
use crate::error::{INVALID_REQUEST, NO_SUCH_UPLOAD, Result};
use crate::object::{CHECKSUM, assign, destination, new_attributes};
use crate::xml::Writer;
use crate::{encryption, reply};

/// The checksum that an upload's object is to have. Until then it stands in that checksum's place, as
/// `CRC32 COMPOSITE`.
#[derive(Clone, Copy)]
struct Plan {
    algorithm: Algorithm,
    is_composite: bool,
}

pub async fn begin(call: &Call<'_>) -> Result<Response> {
    let (destination, key) = (destination(call).await?, call.key()?);
    let mut attributes = new_attributes(&call.headers, call.service().now())?;
    let plan = Plan::requested(&call.headers)?;
    if let Some(plan) = plan {
        attributes.system.set(CHECKSUM, format!("{} {}", plan.algorithm.name(), plan.kind()));
    }
    assign(call, &destination, &mut attributes).await?;
    let (bucket, schedule) = (call.bucket()?, Schedule::of(call, destination.container()).await?);
    let upload = call.service().begin_upload(&destination, attributes, &encryption::requested(call)?).await?;
    let mut response = reply::document("InitiateMultipartUploadResult", |xml| {
        xml.text("Bucket", bucket);
        xml.text("Key", key);
        xml.text("UploadId", upload.id);
    });
    encryption::show(call, upload.protection(), response.headers_mut());
    schedule.show_abort(key, &upload, response.headers_mut());
    if let Some(plan) = plan {
        response.headers_mut().insert(ALGORITHM_HEADER, HeaderValue::from_static(plan.algorithm.name()));
        response.headers_mut().insert(TYPE_HEADER, HeaderValue::from_static(plan.kind()));
    }
    Ok(response)
}

pub async fn abort(call: &Call<'_>) -> Result<Response> {
    call.service().abort_upload(&call.admit(Operation::AbortUpload).await?, upload_id(call)?).await?;
    Ok(reply::no_content())
}

/// Says which checksum the upload's object is to have.
pub fn write_plan(upload: &Upload, xml: &mut Writer) {
    if let Some(plan) = Plan::of(upload) {
        xml.text("ChecksumAlgorithm", plan.algorithm.name());
        xml.text("ChecksumType", plan.kind());
    }
}

fn upload_id(call: &Call<'_>) -> Result<UploadId> {
    let text = call.query.text("uploadId");
    text.parse().map_err(|_| NO_SUCH_UPLOAD.with("UploadId", text))
}

impl Plan {
    fn requested(headers: &HeaderMap) -> Result<Option<Self>> {
        let Some(algorithm) = Algorithm::requested(headers)? else { return Ok(None) };
        let is_composite = match headers.text(TYPE_HEADER) {
            None => algorithm != Algorithm::Crc64Nvme,
            Some(COMPOSITE) => true,
            Some(FULL_OBJECT) if algorithm.crc().is_some() => false,
            Some(_) => {
                return Err(
                    INVALID_REQUEST.saying("A checksum's type is COMPOSITE, or for a CRC FULL_OBJECT.")
                );
            }
        };
        Ok(Some(Self { algorithm, is_composite }))
    }

    fn of(upload: &Upload) -> Option<Self> {
        let (name, kind) = upload.attributes.system.text(CHECKSUM)?.split_once(' ')?;
        Some(Self { algorithm: Algorithm::named(name)?, is_composite: kind == COMPOSITE })
    }

    fn kind(self) -> &'static str {
        if self.is_composite { COMPOSITE } else { FULL_OBJECT }
    }
}
