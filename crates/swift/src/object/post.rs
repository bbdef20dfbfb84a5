//! Replacing an object's metadata and expiry.

use apus_gateway::Response;
use apus_gateway::resolve::SEGMENT_PREFIX;
use apus_service::acl::S3_ACL;
use apus_service::{Error, Operation};
use apus_store::{Attributes, Kind, Object};
use http::StatusCode;

use super::names::{LINK_TARGET, STATIC, VERSION_PARAMETER};
use super::{attributes, symlink, upload, versions};
use crate::call::Call;
use crate::path::ObjectPath;
use crate::refusal::{Refusal, Result};
use crate::{acl, imported, reply, sysmeta};

pub async fn post(call: &Call, path: &ObjectPath) -> Result<Response> {
    if call.requester.is_syncing {
        return Box::pin(sync(call, path)).await.map(|()| reply::status(StatusCode::ACCEPTED));
    }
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
    let replace = |old: &Object| replaced(old, &stated, is_closing);
    Ok(match call.service().update_object((&call.requester, call), &permit, time, replace).await?.kind {
        Kind::Symlink(link) => symlink::redirect(path, &link),
        _ => reply::status(StatusCode::ACCEPTED),
    })
}

/// Takes the metadata of a container sync's request, if it is the later, and the object has the bytes that it is about.
pub async fn sync(call: &Call, path: &ObjectPath) -> Result<()> {
    let permit = call.admit(Operation::UpdateObject, path.place()).await?;
    let (written, etag) = (imported::data_time(call)?, upload::expected_etag(call)?);
    let is_meant = |old: &Object| Some(old.created) == written || Some(old.etag) == etag;
    let (time, stated) = (imported::time(call)?.unwrap_or_default(), attributes::parse(call, &call.headers)?);
    let replace = |old: &Object| replaced(old, &stated, false);
    match call.service().sync_update((&call.requester, call), &permit, (time, is_meant), replace).await {
        Ok(_) | Err(Error::Stale | Error::Store(apus_store::Error::NoSuchObject)) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

fn replaced(old: &Object, stated: &Attributes, closes_acl: bool) -> Attributes {
    let typed = if stated.content_type.is_empty() { &old.attributes } else { stated };
    // Of what features keep, a POST states only a dynamic large object's prefix, and filters' transient items.
    let is_kept = |name: &str| {
        name != SEGMENT_PREFIX && !name.starts_with(sysmeta::TRANSIENT) && !(closes_acl && name == S3_ACL)
    };
    let kept = old.attributes.system.iter().filter(|(name, _)| is_kept(name));
    let system = kept.chain(stated.system.iter()).map(|(name, value)| (name, value.clone())).collect();
    Attributes { content_type: typed.content_type.clone(), system, ..stated.clone() }
}
