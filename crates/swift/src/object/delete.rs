//! DELETE, of an object of any kind.

use apus_gateway::Response;
use http::StatusCode;

use super::names::MANIFEST_PARAMETER;
use super::{large, removal};
use crate::call::Call;
use crate::path::ObjectPath;
use crate::refusal::Result;
use crate::reply;

pub async fn delete_requested(call: &Call, path: &ObjectPath) -> Result<Response> {
    if call.query.get(MANIFEST_PARAMETER) == Some("delete") {
        return Box::pin(large::delete(call, path)).await;
    }
    let mut response = reply::status(StatusCode::NO_CONTENT);
    let headers = removal::delete_addressed(call, path).await?;
    response.headers_mut().extend(headers);
    Ok(response)
}
