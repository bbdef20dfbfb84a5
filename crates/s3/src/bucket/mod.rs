//! Making and deleting buckets, and their configuration.

pub mod cors;
pub mod lacking;
pub mod lifecycle;
pub mod versioning;

use apus_auth::Grant;
use apus_gateway::{Body, Response, header};
use apus_store::{Container, Metadata, Versioning};
use http::header::{CONTENT_TYPE, LOCATION};

use crate::access::{Acl, OWNER, Right};
use crate::address::{invalid_bucket_name, is_bucket_name};
use crate::call::Call;
use crate::error::{ACCESS_DENIED, Code, Error, Result, code};
use crate::payload::Payload;
use crate::settings::FIRST_REGION;
use crate::xml::Element;
use crate::{limits, reply, tagging};

const TAKEN: Code = code(409, "BucketAlreadyExists", "Someone else has a bucket of this name.");
const OWNED: Code = code(409, "BucketAlreadyOwnedByYou", "You have a bucket of this name already.");

pub async fn create(call: &Call<'_>, body: Body) -> Result<Response> {
    let (store, name) = (call.store(), call.bucket()?);
    let (caller, account) = call.context.identity().zip(call.home()?).ok_or(ACCESS_DENIED)?;
    let found = store.lookup(&account, Some(name), None).await?;
    let right = Right::CREATE;
    let grant = call.asker().decide(right, &account, found.account.as_ref(), None).ok_or(ACCESS_DENIED)?;
    call.shared.restrictions.admit(store, &account, None, right.level, right.intent).await?;
    if found.container.is_none() && !is_bucket_name(name) {
        return Err(invalid_bucket_name(name));
    }
    let exists = |container: &Container| match container.properties.system.text(OWNER) {
        Some(owner) if owner != caller.name => TAKEN.with("BucketName", name),
        _ => OWNED.with("BucketName", name),
    };
    if let Some(container) = &found.container {
        return Err(exists(container));
    }

    let mut system = configuration(&Payload::new(call, body)?.into_bytes(limits::DOCUMENT_BYTES).await?)?;
    system.set(OWNER, caller.name.clone());
    let acl = Acl::requested(&call.headers, &caller.name, &caller.name)?;
    if let Some(acl) = acl.as_ref().filter(|acl| acl.reaches_beyond(&caller.name)) {
        if grant != Grant::Owner {
            return Err(ACCESS_DENIED.saying("Only the account's owners may open a bucket to others."));
        }
        acl.store(&mut system);
    }
    let is_global = call.shared.settings.global_bucket_names;
    if is_global && store.account_of_public_name(name).await?.is_some() {
        return Err(TAKEN.with("BucketName", name));
    }

    let written = store.create_container(&account, name, system).await?;
    if !written.created {
        return Err(exists(&written.container));
    }
    if is_global || acl.is_some_and(|acl| acl.is_public()) {
        store.take_public_name(&written.container).await?;
    }
    let mut response = reply::ok();
    response.headers_mut().insert(LOCATION, header::value(format!("/{name}")));
    Ok(response)
}

/// The system metadata that a `CreateBucketConfiguration` asks for. Any region will do.
fn configuration(document: &[u8]) -> Result<Metadata> {
    let mut system = Metadata::default();
    if !document.is_empty() {
        let configuration = Element::parse(document, "CreateBucketConfiguration")?;
        if configuration.word("LocationConstraint") == Some("") {
            return Err(code(
                400,
                "InvalidLocationConstraint",
                "Name a region, or leave the constraint out.",
            )
            .into());
        }
        if let Some(tags) = configuration.child("Tags") {
            tagging::Tags::of_bucket(tags)?.store(&mut system);
        }
    }
    Ok(system)
}

pub async fn head(call: &Call<'_>) -> Result<Response> {
    call.admit(Right::HEAD).await?;
    let mut response = reply::ok();
    response.headers_mut().insert(CONTENT_TYPE, reply::XML);
    response.headers_mut().insert("x-amz-bucket-region", header::value(&call.shared.settings.region));
    Ok(response)
}

pub async fn delete(call: &Call<'_>) -> Result<Response> {
    call.store().delete_container(&call.admit(Right::REMOVE).await?.container).await?;
    Ok(reply::no_content())
}

pub async fn location(call: &Call<'_>) -> Result<Response> {
    // Clients ask this before anything else, so whoever may use the bucket in any way gets an answer.
    let bucket = call.find(call.bucket()?, None).await?;
    if call.context.identity().is_none() {
        call.authorize(Right::HEAD, &bucket, None).await?;
    }
    let region = call.shared.settings.region.as_str();
    Ok(reply::document("LocationConstraint", |xml| {
        xml.content(if region == FIRST_REGION { "" } else { region })
    }))
}

/// Changes a bucket's system metadata or versioning. `change` runs again if another writer comes first.
pub async fn update(
    call: &Call<'_>,
    container: &Container,
    change: impl Fn(&mut Metadata, &mut Versioning),
) -> Result<()> {
    let updated =
        call.store().update_container(&container.account, &container.name, |properties, versioning| {
            change(&mut properties.system, versioning);
            Ok::<_, Error>(())
        });
    updated.await.map(drop)
}
