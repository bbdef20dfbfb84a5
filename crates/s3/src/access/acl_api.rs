//! `?acl`

use apus_gateway::{Body, Response};
use apus_store::{Container, Metadata};

use super::{Acl, Right, bucket_owner, object_owner};
use crate::call::Call;
use crate::error::{Result, code};
use crate::payload::Payload;
use crate::{bucket, limits, object, reply};

pub async fn get_of_bucket(call: &Call<'_>) -> Result<Response> {
    let container = call.admit(Right::READ_ACL).await?.container;
    Ok(show(&container.properties.system, bucket_owner(&container)))
}

pub async fn put_on_bucket(call: &Call<'_>, body: Body) -> Result<Response> {
    let container = call.admit(Right::WRITE_ACL).await?.container;
    let acl = receive(call, body, &container, bucket_owner(&container)).await?;
    bucket::update(call, &container, |system, _| acl.store(system)).await?;
    Ok(reply::ok())
}

pub async fn get_of_object(call: &Call<'_>) -> Result<Response> {
    let (bucket, object) = object::admit(call, Right::READ_ACL).await?;
    let system = &object.attributes.system;
    let mut response = show(system, object_owner(system, &bucket.container));
    reply::show_version(reply::VERSION_ID, &bucket.container, &object, response.headers_mut());
    Ok(response)
}

pub async fn put_on_object(call: &Call<'_>, body: Body) -> Result<Response> {
    let (bucket, object) = object::admit(call, Right::WRITE_ACL).await?;
    let owner = object_owner(&object.attributes.system, &bucket.container);
    let acl = receive(call, body, &bucket.container, owner).await?;
    // The right may have come from the object's own ACL, so it is judged again at the commit.
    let may = |object: &_| call.may(Right::WRITE_ACL, &bucket, Some(object)).is_some();
    object::update(call, &bucket.container, may, |system| acl.store(system)).await
}

fn show(system: &Metadata, owner: &str) -> Response {
    let acl = Acl::stored(system).unwrap_or_else(|| Acl::private(owner));
    reply::document("AccessControlPolicy", |xml| {
        xml.user("Owner", owner);
        xml.element("AccessControlList", |xml| acl.write(xml));
    })
}

async fn receive(call: &Call<'_>, body: Body, container: &Container, owner: &str) -> Result<Acl> {
    let document = Payload::new(call, body)?.into_bytes(limits::DOCUMENT_BYTES).await?;
    let acl = match (Acl::requested(&call.headers, owner, bucket_owner(container))?, document.is_empty()) {
        (Some(acl), true) => acl,
        (None, false) => Acl::parse(&document)?,
        (Some(_), false) => {
            return Err(
                code(400, "UnexpectedContent", "Send an ACL in headers or in the body, not both.").into()
            );
        }
        (None, true) => {
            return Err(
                code(400, "MissingSecurityHeader", "Send an ACL in x-amz-acl, or in the body.").into()
            );
        }
    };
    if acl.is_public() {
        call.store().take_public_name(container).await?;
    }
    Ok(acl)
}
