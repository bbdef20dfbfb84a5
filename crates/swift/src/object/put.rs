//! PUT, of an object of any kind.

use apus_gateway::{Body, Response};
use http::StatusCode;

use super::names::{LINK_TARGET, MANIFEST_PARAMETER, STATIC};
use super::{large, post, symlink, upload, versions};
use crate::call::Call;
use crate::imported;
use crate::path::ObjectPath;
use crate::refusal::Result;

pub async fn put(call: &Call, path: &ObjectPath, body: Body) -> Result<Response> {
    let written = write(call, path, body).await;
    // Swift's container sync sends a change of metadata as a PUT, whose bytes may be here already.
    if call.requester.is_syncing
        && imported::data_time(call)? < imported::time(call)?
        && written.as_ref().err().is_none_or(|refusal| refusal.status() == StatusCode::ACCEPTED)
    {
        Box::pin(post::sync(call, path)).await?;
    }
    written
}

async fn write(call: &Call, path: &ObjectPath, body: Body) -> Result<Response> {
    if let Some(id) = versions::requested(call)? {
        return Box::pin(versions::restore(call, path, id, body)).await;
    }
    if call.headers.contains_key(LINK_TARGET) {
        return Box::pin(symlink::put(call, path, body)).await;
    }
    if call.query.get(MANIFEST_PARAMETER) == Some("put") {
        return Box::pin(large::put(call, path, body)).await;
    }
    if call.headers.contains_key(STATIC) {
        imported::time(call)?.ok_or_else(upload::reserved_header)?;
        return Box::pin(large::import(call, path, body)).await;
    }
    let destination = upload::destination(call, path).await?;
    call.check_framing()?;
    let test = upload::test(call)?;
    upload::write(call, destination, (upload::requested(call, &path.object)?, test), body).await
}
