//! `?acl`

use apus_gateway::{Body, Response};
use apus_service::Operation;
use apus_service::acl::across::shown_in_s3;
use apus_service::acl::bucket_owner;

use crate::call::Call;
use crate::error::Result;
use crate::{acl, reply};

pub async fn get(call: &Call<'_>) -> Result<Response> {
    let permit = call.admit(Operation::GetBucketAcl).await?;
    let container = permit.container()?;
    let owner = bucket_owner(container);
    Ok(acl::show(&shown_in_s3(&container.properties.system, owner), owner))
}

pub async fn put(call: &Call<'_>, body: Body) -> Result<Response> {
    let permit = call.admit(Operation::PutBucketAcl).await?;
    let owner = bucket_owner(permit.container()?);
    let (wanted, origin) = acl::receive(call, body, owner, owner).await?;
    call.service().set_bucket_acl(&permit, &wanted, origin).await?;
    Ok(reply::ok())
}
