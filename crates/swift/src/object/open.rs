//! From a path to an object that the call may read, as its parameters ask to see it.

use apus_gateway::resolve;
use apus_service::{Opened, Operation, Permit, View};
use apus_store::VersionId;
use http::HeaderMap;

use super::names::{MANIFEST_PARAMETER, VERSION_ID};
use super::{large, symlink, versions};
use crate::call::Call;
use crate::listing::is_static;
use crate::path::ObjectPath;
use crate::refusal::Result;
use crate::{acl, etag_quoter};

pub struct Reading {
    pub opened: Opened,
    pub is_etag_quoted: bool,
    /// Whether it is a large object, and shown as its segments' bytes.
    pub is_large: bool,
    /// What features say of it, beside its attributes or in their place.
    pub headers: HeaderMap,
}

pub async fn open(call: &Call, path: &ObjectPath) -> Result<Reading> {
    let version = versions::requested(call)?;
    let mut permit = call.admit_version(Operation::GetObject, path.place(), version).await?;
    let is_etag_quoted = etag_quoter::applies(permit.found(), call.settings().quote_etags);
    let is_simple = permit.object().is_some_and(|object| !resolve::is_indirect(object) && !is_static(object));
    let mut headers = HeaderMap::new();
    acl::show_object(&permit, &mut headers);
    if is_simple && version.is_none() && !versions::is_versioned(&permit) {
        let opened = call.service().open(&call.requester, &mut permit, View::RESOLVED).await?;
        return Ok(Reading { opened, is_etag_quoted, is_large: false, headers });
    }
    Box::pin(open_with_features(call, (path, version), permit, (is_etag_quoted, headers))).await
}

async fn open_with_features(
    call: &Call,
    (path, version): (&ObjectPath, Option<VersionId>),
    mut permit: Permit,
    (is_etag_quoted, mut headers): (bool, HeaderMap),
) -> Result<Reading> {
    if permit.container().is_err() {
        return Ok(Reading {
            opened: large::open_part(call, path).await?,
            is_etag_quoted,
            is_large: false,
            headers,
        });
    }
    versions::check_present(&permit, version)?;
    let wants_manifest = call.query.get(MANIFEST_PARAMETER) == Some("get");
    let view =
        View { follows_links: call.query.get("symlink") != Some("get"), joins_segments: !wants_manifest };
    let mut opened = call.service().open(&call.requester, &mut permit, view).await?;
    symlink::show(&opened, &mut headers);
    match version {
        Some(id) => _ = headers.insert(VERSION_ID, versions::value(id)),
        None if versions::is_versioned(&permit) => versions::show_current(path, &opened, &mut headers),
        None => {}
    }
    let is_large = large::show(call, (path, &mut opened), wants_manifest, &mut headers).await?;
    Ok(Reading { opened, is_etag_quoted: is_etag_quoted || is_large, is_large, headers })
}
