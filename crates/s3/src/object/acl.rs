//! `?acl`

use apus_auth::rights::S3Acl;
use apus_gateway::{Body, Response};
use apus_service::acl::{bucket_owner, object_owner, s3_acl};
use apus_service::{Operation, guards};

use super::open::{admit, present, with_version};
use crate::call::Call;
use crate::error::Result;
use crate::{acl, reply};

pub async fn get(call: &Call<'_>) -> Result<Response> {
    let permit = admit(call, Operation::GetObjectAcl).await?;
    let object = present(&permit)?;
    let system = &object.attributes.system;
    let container = permit.container()?;
    let (owner, in_force) =
        (object_owner(system, container), s3_acl(system).filter(|_| guards::has_acls(container)));
    with_version(acl::show(&in_force.unwrap_or_else(|| S3Acl::private(owner)), owner), &permit, object)
}

pub async fn put(call: &Call<'_>, body: Body) -> Result<Response> {
    let permit = admit(call, Operation::PutObjectAcl).await?;
    let container = permit.container()?;
    let owner = object_owner(&present(&permit)?.attributes.system, container);
    let (wanted, _) = acl::receive(call, body, owner, bucket_owner(container)).await?;
    with_version(
        reply::ok(),
        &permit,
        &call.service().set_object_acl((&call.requester, call), &permit, &wanted).await?,
    )
}
