//! Replacing an object's metadata and expiry.

use apus_gateway::Response;
use apus_gateway::resolve::SEGMENT_PREFIX;
use apus_service::Operation;
use apus_service::acl::S3_ACL;
use apus_store::{Attributes, Kind, Object};
use http::StatusCode;

use super::names::{LINK_TARGET, STATIC, VERSION_PARAMETER};
use super::{attributes, symlink, upload, versions};
use crate::call::Call;
use crate::path::ObjectPath;
use crate::refusal::{Refusal, Result};
use crate::{acl, imported, reply, sysmeta};

pub async fn post(call: &Call, path: &ObjectPath) -> Result<Response> {
    let time = imported::time(call)?;
    let version = if time.is_some() { versions::requested(call)? } else { None };
    let permit = call.admit_version(Operation::UpdateObject, path.place(), version).await?;
    permit.container()?;
    if call.headers.contains_key(LINK_TARGET) {
        return Err(Refusal::bad_request("A PUT request is required to set a symlink target"));
    }
    if call.headers.contains_key(STATIC) {
        return Err(upload::reserved_header());
    }
    if time.is_none() && call.query.non_empty(VERSION_PARAMETER).is_some() {
        return Err(Refusal::bad_request("POST to a specific version is not allowed"));
    }
    let stated = attributes::parse(call, &call.headers)?;
    let is_closing = acl::closes_object(&call.headers, &permit)?;
    let replace = |old: &Object| {
        let typed = if stated.content_type.is_empty() { &old.attributes } else { &stated };
        // Of what features keep, a POST states only a dynamic large object's prefix, and filters' transient items.
        let is_kept = |name: &str| {
            name != SEGMENT_PREFIX && !name.starts_with(sysmeta::TRANSIENT) && !(is_closing && name == S3_ACL)
        };
        let kept = old.attributes.system.iter().filter(|(name, _)| is_kept(name));
        let system = kept.chain(stated.system.iter()).map(|(name, value)| (name, value.clone())).collect();
        Attributes { content_type: typed.content_type.clone(), system, ..stated.clone() }
    };
    Ok(match call.service().update_object((&call.requester, call), &permit, time, replace).await?.kind {
        Kind::Symlink(link) => symlink::redirect(path, &link),
        _ => reply::status(StatusCode::ACCEPTED),
    })
}
