//! `?acl`

use apus_gateway::{Body, Response};
use apus_service::Operation;
use apus_service::acl::{bucket_owner, object_owner};

use super::open::{admit, present, with_version};
use crate::call::Call;
use crate::error::Result;
use crate::{acl, reply};

pub async fn get(call: &Call<'_>) -> Result<Response> {
    let permit = admit(call, Operation::GetObjectAcl).await?;
    let object = present(&permit)?;
    let system = &object.attributes.system;
    with_version(acl::show(system, object_owner(system, permit.container()?)), &permit, object)
}

pub async fn put(call: &Call<'_>, body: Body) -> Result<Response> {
    let permit = admit(call, Operation::PutObjectAcl).await?;
    let container = permit.container()?;
    let owner = object_owner(&present(&permit)?.attributes.system, container);
    let wanted = acl::receive(call, body, owner, bucket_owner(container)).await?;
    with_version(
        reply::ok(),
        &permit,
        &call.service().set_object_acl(&call.requester, &permit, &wanted).await?,
    )
}
