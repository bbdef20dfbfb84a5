//! ListMultipartUploads.

use apus_gateway::Response;
use apus_store::Entry;

use super::page::Page;
use crate::access::{Right, object_owner};
use crate::call::Call;
use crate::error::{Result, invalid_argument};
use crate::object::STORAGE_CLASS;
use crate::{reply, time};

pub async fn uploads(call: &Call<'_>) -> Result<Response> {
    let container = call.admit(Right::LIST).await?.container;
    let page = Page::requested(call, "max-uploads")?;
    let (marker, id_text) = (call.query.text("key-marker"), call.query.text("upload-id-marker"));
    let id = (!marker.is_empty() && !id_text.is_empty()).then(|| id_text.parse()).transpose();
    let id = id.map_err(|_| invalid_argument("upload-id-marker", id_text, "No upload has such an id."))?;
    let entries = call.store().list_uploads(&container, &page.query(marker), id).await?;
    let last = page.cut(&entries).0.last();
    Ok(reply::document("ListMultipartUploadsResult", |xml| {
        xml.text("Bucket", &container.name);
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
        page.write(xml, &entries, |xml, key, upload| {
            xml.element("Upload", |xml| {
                xml.text("Key", key);
                xml.text("UploadId", upload.id);
                for role in ["Initiator", "Owner"] {
                    xml.user(role, object_owner(&upload.attributes.system, &container));
                }
                xml.text("StorageClass", STORAGE_CLASS);
                xml.text("Initiated", time::iso(upload.begun));
            });
        });
    }))
}
