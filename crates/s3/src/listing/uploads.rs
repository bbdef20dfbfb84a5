//! ListMultipartUploads.

use apus_gateway::Response;
use apus_service::Operation;
use apus_service::acl::object_owner;
use apus_store::{Entry, Upload};

use super::page::Page;

use crate::call::Call;
use crate::error::{Result, invalid_argument};
use crate::storage_class;
use crate::xml::Writer;
use crate::{multipart, reply, time};

pub async fn uploads(call: &Call<'_>) -> Result<Response> {
    let permit = call.admit(Operation::ListUploads).await?;
    let (container, bucket) = (permit.container()?, call.bucket()?);
    let page = Page::requested(call, "max-uploads")?;
    let (marker, id_text) = (call.query.text("key-marker"), call.query.text("upload-id-marker"));
    let id = (!marker.is_empty() && !id_text.is_empty()).then(|| id_text.parse()).transpose();
    let id = id.map_err(|_| invalid_argument("upload-id-marker", id_text, "No upload has such an id."))?;
    let write = |out: &mut _, key: &str, upload: &Upload| {
        Writer::append(out, "Upload", |xml| {
            xml.text("Key", key);
            xml.text("UploadId", upload.id);
            for role in ["Initiator", "Owner"] {
                xml.user(role, object_owner(&upload.attributes.system, container));
            }
            xml.text("StorageClass", storage_class::of(call.service(), &upload.attributes));
            xml.text("Initiated", time::iso(upload.begun));
            multipart::write_plan(upload, xml);
        });
    };
    let listed = call
        .service()
        .list_uploads(&permit, (page.query(marker), id), |sheet, entry| page.add(sheet, entry, write))
        .await?;
    let last = listed.last.as_ref();
    Ok(reply::document("ListMultipartUploadsResult", |xml| {
        xml.text("Bucket", bucket);
        xml.text("KeyMarker", page.name(marker));
        xml.text("UploadIdMarker", id_text);
        xml.text("NextKeyMarker", page.name(last.map_or("", Entry::name)));
        xml.element("NextUploadIdMarker", |xml| {
            if let Some(Entry::Item { item, .. }) = last {
                xml.content(item.id);
            }
        });
        page.write_prefix(xml);
        xml.text("MaxUploads", page.limit);
        page.finish(xml, &listed);
    }))
}
