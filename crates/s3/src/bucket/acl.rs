//! `?acl`

use apus_gateway::{Body, Response};
use apus_service::Operation;
use apus_service::acl::bucket_owner;

use crate::call::Call;
use crate::error::Result;
use crate::{acl, reply};

pub async fn get(call: &Call<'_>) -> Result<Response> {
    let permit = call.admit(Operation::GetBucketAcl).await?;
    let container = permit.container()?;
    Ok(acl::show(&container.properties.system, bucket_owner(container)))
}

pub async fn put(call: &Call<'_>, body: Body) -> Result<Response> {
    let permit = call.admit(Operation::PutBucketAcl).await?;
    let owner = bucket_owner(permit.container()?);
    call.service().set_bucket_acl(&permit, &acl::receive(call, body, owner, owner).await?).await?;
    Ok(reply::ok())
}
