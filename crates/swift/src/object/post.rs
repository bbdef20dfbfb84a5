//! Replacing an object's metadata and expiry.

use apus_gateway::Response;
use apus_gateway::resolve::SEGMENT_PREFIX;
use apus_store::{Attributes, Kind, Object};
use http::StatusCode;

use super::attributes;
use crate::access::Intent;
use crate::call::Call;
use crate::path::ObjectPath;
use crate::refusal::{Refusal, Result};
use crate::{filters, imported, large, reply, symlink, versions};

pub async fn post(call: &Call, path: &ObjectPath) -> Result<Response> {
    let container = call.admit(path.place(), Intent::Update).await?.into_container()?;
    if call.headers.contains_key(symlink::TARGET) {
        return Err(Refusal::bad_request("A PUT request is required to set a symlink target"));
    }
    if call.headers.contains_key(large::STATIC) {
        return Err(large::reserved_header());
    }
    let time = imported::time(call)?;
    if time.is_none() && call.query.non_empty(versions::PARAMETER).is_some() {
        return Err(Refusal::bad_request("POST to a specific version is not allowed"));
    }
    let stated = attributes::parse(call, &call.headers)?;
    let replace = |old: &Object| {
        if attributes::is_gone(call, old) {
            return Err(Refusal::not_found());
        }
        let typed = if stated.content_type.is_empty() { &old.attributes } else { &stated };
        // Of what features keep, a POST states only a dynamic large object's prefix, and filters' transient items.
        let kept = old
            .attributes
            .system
            .iter()
            .filter(|(name, _)| *name != SEGMENT_PREFIX && !name.starts_with(filters::TRANSIENT_SYSMETA));
        let system = kept.chain(stated.system.iter()).map(|(name, value)| (name, value.clone())).collect();
        Ok(Attributes { content_type: typed.content_type.clone(), system, ..stated.clone() })
    };
    let version = versions::requested(call)?;
    Ok(match call.store().update_object_at(&container, &path.object, version, time, replace).await?.kind {
        Kind::Symlink(link) => symlink::redirect(path, &link),
        _ => reply::status(StatusCode::ACCEPTED),
    })
}
