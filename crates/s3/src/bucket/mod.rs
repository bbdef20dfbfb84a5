//! Making and deleting buckets, and their configuration.

pub mod acl;
pub mod cors;
pub mod encryption;
pub mod lacking;
pub mod lifecycle;
pub mod notification;
pub mod object_lock;
pub mod ownership;
pub mod policy;
pub mod public_block;
pub mod replication;
pub mod schedule;
pub mod tagging;
mod transitions;
pub mod versioning;
pub mod website;

use apus_gateway::header::Headers;
use apus_gateway::{Body, Place, Response, header};
use apus_service::acl::S3_OWNER;
use apus_service::guards::Ownership;
use apus_service::{Operation, Permit, links};
use apus_store::{AccountName, Container, Metadata, Versioning};
use http::header::{CONTENT_TYPE, LOCATION};

use crate::address::{invalid_bucket_name, is_bucket_name};
use crate::call::Call;
use crate::document::Element;
use crate::error::{ACCESS_DENIED, Code, INVALID_ARGUMENT, Result, code};
use crate::facts::WithBody;
use crate::payload::Payload;
use crate::settings::FIRST_REGION;
use crate::tags::Tags;
use crate::{limits, reply, storage_class};

const TAKEN: Code = code(409, "BucketAlreadyExists", "Someone else has a bucket of this name.");
const OWNED: Code = code(409, "BucketAlreadyOwnedByYou", "You have a bucket of this name already.");

pub async fn create(call: &Call<'_>, body: Body) -> Result<Response> {
    let (service, name, caller) =
        (call.service(), call.bucket()?, call.requester.identity().ok_or(ACCESS_DENIED)?);
    let place = Place {
        account: &AccountName::new(call.home().ok_or(ACCESS_DENIED)?)?,
        container: Some(name),
        object: None,
    };
    let permit = service
        .authorize(
            (&call.requester, call),
            Operation::CreateBucket,
            (place, None),
            service.find(place).await?,
        )
        .await?;
    let exists = |container: &Container| match container.properties.system.text(S3_OWNER) {
        Some(owner) if owner != caller.name => TAKEN.with("BucketName", name),
        _ => OWNED.with("BucketName", name),
    };
    match permit.container() {
        Ok(container) => return Err(exists(container)),
        Err(_) if links::find(permit.found(), name).is_some() => return Err(OWNED.with("BucketName", name)),
        Err(_) if !is_bucket_name(name) => return Err(invalid_bucket_name(name)),
        Err(_) => {}
    }
    let (mut system, location) =
        configuration(&Payload::new(call, body)?.into_bytes(limits::DOCUMENT_BYTES).await?.0)?;
    let asked = WithBody { call, tags: None, location: location.as_deref() };
    service
        .may((&call.requester, &asked), Operation::CreateBucket, place, permit.found())
        .map_err(|_| ACCESS_DENIED)?;
    if let Some(name) = call.headers.text("x-amz-object-ownership") {
        // The first release took this, and it is what holds without any.
        let wanted = Some(ownership::named(name, INVALID_ARGUMENT)?);
        Ownership::store(
            wanted.filter(|it| *it != Ownership::ObjectWriter || service.is_upgraded()),
            &mut system,
        );
    }
    object_lock::enable_as_requested(&call.headers, &mut system)?;
    let wanted = crate::acl::requested(&call.headers, &caller.name, &caller.name)?;
    let policy = storage_class::in_location(service.policies(), location.as_deref().unwrap_or_default())?;
    let is_name_global = call.shared.settings.global_bucket_names;
    match service.create_bucket((&call.requester, &permit), (system, wanted), policy, is_name_global).await? {
        None => return Err(TAKEN.with("BucketName", name)),
        Some(written) if !written.created => return Err(exists(&written.container)),
        Some(_) => {}
    }
    let mut response = reply::ok();
    response.headers_mut().insert(LOCATION, header::value(format!("/{name}")));
    Ok(response)
}

/// The system metadata that a `CreateBucketConfiguration` asks for, and its region. Any will do.
fn configuration(document: &[u8]) -> Result<(Metadata, Option<String>)> {
    let (mut system, mut location) = (Metadata::default(), None);
    if !document.is_empty() {
        let configuration = Element::parse(document, "CreateBucketConfiguration")?;
        location = configuration.word("LocationConstraint").map(String::from);
        if location.as_deref() == Some("") {
            return Err(code(
                400,
                "InvalidLocationConstraint",
                "Name a region, or leave the constraint out.",
            )
            .into());
        }
        if let Some(tags) = configuration.child("Tags") {
            Tags::of_bucket(tags)?.store(&mut system);
        }
    }
    Ok((system, location))
}

pub async fn head(call: &Call<'_>) -> Result<Response> {
    call.admit(Operation::HeadBucket).await?;
    let mut response = reply::ok();
    response.headers_mut().insert(CONTENT_TYPE, reply::XML);
    response.headers_mut().insert("x-amz-bucket-region", header::value(&call.shared.settings.region));
    Ok(response)
}

pub async fn delete(call: &Call<'_>) -> Result<Response> {
    call.service().delete_container(&call.admit(Operation::DeleteBucket).await?).await?;
    Ok(reply::no_content())
}

pub async fn location(call: &Call<'_>) -> Result<Response> {
    call.admit(Operation::GetBucketLocation).await?;
    let region = call.shared.settings.region.as_str();
    Ok(reply::document("LocationConstraint", |xml| {
        xml.content(if region == FIRST_REGION { "" } else { region })
    }))
}

/// Changes a bucket's system metadata or versioning. `change` runs again if another writer comes first.
async fn update(
    call: &Call<'_>,
    permit: &Permit,
    change: impl Fn(&mut Metadata, &mut Versioning),
) -> Result<()> {
    let updated = call.service().update_container(permit, |properties, versioning| {
        change(&mut properties.system, versioning);
        Ok(())
    });
    updated.await.map(drop)
}
