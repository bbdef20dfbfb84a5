//! ListObjects, in both its versions, and ListObjectVersions.

use apus_gateway::Response;
use apus_service::Operation;
use apus_service::acl::object_owner;
use apus_store::{Container, Entry, Kind, ListedVersion, Object, ObjectName};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::page::Page;

use crate::call::{Call, version_id};
use crate::error::{Result, invalid_argument};
use crate::kept_id::EXACT_TIMES;
use crate::object::{checksum_of, etag};
use crate::xml::Writer;
use crate::{reply, storage_class, time};

pub async fn objects(call: &Call<'_>) -> Result<Response> {
    let permit = call.admit(Operation::ListObjects).await?;
    let (container, bucket, query) = (permit.container()?, call.bucket()?, &call.query);
    let mut page = Page::requested(call, "max-keys")?;
    page.delimiter = page.delimiter.filter(|text| !text.is_empty());
    let is_second = query.get("list-type") == Some("2");
    let marker = match (is_second, query.text("continuation-token")) {
        (false, _) => query.text("marker").to_owned(),
        (true, "") => query.text("start-after").to_owned(),
        (true, token) => {
            let name = URL_SAFE_NO_PAD.decode(token).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            name.ok_or_else(|| invalid_argument("continuation-token", token, "No listing gave this token."))?
        }
    };
    let has_owners = !is_second || query.text("fetch-owner").eq_ignore_ascii_case("true");
    let write = |out: &mut _, key: &str, object: &Object| {
        Writer::append(out, "Contents", |xml| {
            xml.text("Key", key);
            describe(call, xml, object, has_owners.then_some(container));
        });
    };
    let listed = call
        .service()
        .list_objects(&permit, page.query(&marker), |sheet, entry| page.add(sheet, entry, write))
        .await?;
    let last = listed.marker();
    Ok(reply::document("ListBucketResult", |xml| {
        xml.text("Name", bucket);
        page.write_prefix(xml);
        if is_second {
            xml.optional("NextContinuationToken", last.map(|entry| URL_SAFE_NO_PAD.encode(entry.name())));
            xml.optional("ContinuationToken", query.get("continuation-token"));
            xml.optional("StartAfter", query.get("start-after").map(|name| page.name(name)));
            xml.text("KeyCount", listed.sheet.count);
        } else {
            xml.text("Marker", page.name(&marker));
            xml.optional("NextMarker", last.map(|entry| page.name(entry.name())));
        }
        xml.text("MaxKeys", page.limit);
        page.finish(xml, &listed);
    }))
}

pub async fn versions(call: &Call<'_>) -> Result<Response> {
    let permit = call.admit(Operation::ListVersions).await?;
    let (container, bucket) = (permit.container()?, call.bucket()?);
    let page = Page::requested(call, "max-keys")?;
    let (marker, id_text) = (call.query.text("key-marker"), call.query.text("version-id-marker"));
    if !id_text.is_empty() && !call.query.has("key-marker") {
        let message = "A version-id marker cannot be specified without a key marker.";
        return Err(invalid_argument("version-id-marker", id_text, message));
    }
    let id = match (id_text, ObjectName::new(marker)) {
        ("", _) => None,
        ("null", Ok(key)) => Some(call.service().past_null_version(&permit, &key).await?),
        (_, Ok(key)) => Some(call.version_at((bucket, &key), id_text).await?),
        (_, Err(_)) => Some(version_id(id_text)?),
    };
    let is_exact = call.headers.contains_key(EXACT_TIMES);
    let write = |out: &mut _, key: &str, ListedVersion { object, is_latest }: &ListedVersion| {
        Writer::append(
            out,
            if object.kind == Kind::DeleteMarker { "DeleteMarker" } else { "Version" },
            |xml| {
                xml.text("Key", key);
                xml.text("VersionId", reply::version_of(object));
                xml.text("IsLatest", is_latest);
                if is_exact {
                    xml.text("Timestamp", object.created);
                    xml.text("IsKept", object.kept_id().is_some());
                }
                describe(call, xml, object, Some(container));
            },
        );
    };
    let listed = call
        .service()
        .list_versions(&permit, (page.query(marker), id), |sheet, entry| page.add(sheet, entry, write))
        .await?;
    let last = listed.marker();
    let mut response = reply::document("ListVersionsResult", |xml| {
        xml.text("Name", bucket);
        page.write_prefix(xml);
        xml.text("KeyMarker", page.name(marker));
        xml.text("VersionIdMarker", id_text);
        xml.optional("NextKeyMarker", last.map(|entry| page.name(entry.name())));
        if let Some(Entry::Item { item, .. }) = last {
            // An old null version's timestamp keeps its place even if it is deleted before the next page.
            xml.text("NextVersionIdMarker", item.object.version_id());
        }
        xml.text("MaxKeys", page.limit);
        page.finish(xml, &listed);
    });
    if is_exact {
        response.headers_mut().insert(EXACT_TIMES, reply::TRUE);
    }
    Ok(response)
}

/// With the object's container, its owner is shown too.
fn describe(call: &Call<'_>, xml: &mut Writer, object: &Object, container: Option<&Container>) {
    xml.text("LastModified", time::iso(object.created));
    if object.kind != Kind::DeleteMarker {
        xml.optional("ETag", etag(object).to_str().ok());
        if let Some(checksum) = checksum_of(object) {
            xml.text("ChecksumAlgorithm", checksum.algorithm.name());
            xml.text("ChecksumType", checksum.kind());
        }
        xml.text("Size", object.listed_size());
    }
    if let Some(container) = container {
        xml.user("Owner", object_owner(&object.attributes.system, container));
    }
    let class = || storage_class::of(call.service(), &object.attributes);
    xml.optional("StorageClass", (object.kind != Kind::DeleteMarker).then(class));
}
