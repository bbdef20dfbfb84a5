//! Replacing an object's metadata and expiry.

use apus_gateway::Response;
use apus_store::{Attributes, Object};
use http::StatusCode;

use super::attributes;
use crate::access::Intent;
use crate::call::Call;
use crate::path::ObjectPath;
use crate::refusal::{Refusal, Result};
use crate::reply;

pub async fn post(call: &Call, path: &ObjectPath) -> Result<Response> {
    let container = call.admit(path.place(), Intent::Update).await?.into_container()?;
    let stated = attributes::parse(call, &call.headers)?;
    let replace = |old: &Object| {
        if attributes::is_gone(call, old) {
            return Err(Refusal::not_found());
        }
        let typed = if stated.content_type.is_empty() { &old.attributes } else { &stated };
        Ok(Attributes {
            content_type: typed.content_type.clone(),
            system: old.attributes.system.clone(),
            ..stated.clone()
        })
    };
    call.store().update_object(&container, &path.object, None, replace).await?;
    Ok(reply::status(StatusCode::ACCEPTED))
}
