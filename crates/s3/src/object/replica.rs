//! `?replica`, by which another Apus passes on a change of a version's metadata, tags or lock.

use apus_gateway::Response;
use apus_service::Operation;
use apus_store::Timestamp;

use super::attributes::new_attributes;
use crate::call::Call;
use crate::error::{INVALID_REQUEST, Result};
use crate::{kept_id, lock, reply};

pub async fn amend(call: &Call<'_>) -> Result<Response> {
    let version = call.version().await?;
    let permit = call.admit_version(Operation::ReplicateObject, call.key()?, version).await?;
    let incomplete =
        || INVALID_REQUEST.saying(format!("?replica needs a versionId and {}.", kept_id::REPLICA));
    let stamp = version.and(kept_id::replica_stamp(&call.headers)?).ok_or_else(incomplete)?;
    let attributes = new_attributes(&call.headers, call.service().now())?;
    let lock = lock::requested(&call.headers, Timestamp::default())?;
    call.service().amend_replica((&permit, call), stamp, (&attributes, lock)).await?;
    Ok(reply::ok())
}
