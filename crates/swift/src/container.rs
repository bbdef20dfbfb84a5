//! Containers.

use apus_gateway::Response;
use apus_iam::Action;
use apus_service::{Error, Operation, Permit};
use apus_store::{ContainerTimes, PolicyId, Properties, Versioning};
use http::header::LAST_MODIFIED;
use http::{Method, StatusCode};

use crate::call::Call;
use crate::format::Format;
use crate::header::{self, Headers};
use crate::metadata::{self, CONTAINER_PREFIX, Edits};
use crate::path::{ContainerPath, check_length};
use crate::refusal::{Refusal, Result};
use crate::{acl, etag_quoter, imported, limits, listing, quota, reply, sysmeta, versioning};

const POLICY: &str = "x-storage-policy";

pub async fn get(call: &Call, path: &ContainerPath) -> Result<Response> {
    let format = Format::of_listing(&call.query, &call.headers)?;
    let operation = match call.method {
        Method::GET if call.query.get("versions").is_some() => Operation::ListVersions,
        Method::GET => Operation::ListObjects,
        _ => Operation::HeadBucket,
    };
    let permit = call.admit(operation, path.place()).await?;
    let container = permit.container()?;
    let mut response = match operation {
        Operation::ListVersions => listing::versions(call, &permit).await?,
        _ => listing::objects(call, &permit, format).await?,
    };

    let ((usage, unfinished_bytes), headers) =
        (call.service().container_usage(&permit).await?, response.headers_mut());
    if unfinished_bytes > 0 {
        headers.insert("x-container-bytes-unfinished", unfinished_bytes.into());
    }
    headers.insert("x-container-object-count", usage.objects.into());
    headers.insert("x-container-bytes-used", usage.bytes.into());
    headers.insert(header::TIMESTAMP, header::timestamp(container.created));
    headers.insert(LAST_MODIFIED, header::last_modified(container.modified));
    if let Some(policy) = call.service().policy(container.policy) {
        headers.insert(POLICY, header::value(&policy.name));
    }
    metadata::show_properties(CONTAINER_PREFIX, &container.properties, &permit, headers);
    etag_quoter::CONTAINER.show(&container.properties, headers);
    versioning::show(container, headers);
    sysmeta::show(call, &container.properties.system, headers);
    if permit.is_owner() {
        acl::show_container(call, container, headers);
    }
    Ok(response)
}

pub async fn put(call: &Call, path: &ContainerPath) -> Result<Response> {
    let permit = admit_creation(call, path).await?;
    let (edits, policy) = (edits(call, &permit)?, requested_policy(call)?);
    let times = ContainerTimes { created: imported::time(call)?, modified: imported::change_time(call)? };
    let change = |properties: &mut _, versioning: &mut _| apply(call, (path, &edits), properties, versioning);
    Ok(reply::put(call.service().put_container((&call.requester, &permit), (policy, times), change).await?))
}

/// Makes a container with no settings, and says whether it was new.
pub async fn create(call: &Call, path: &ContainerPath) -> Result<bool> {
    let permit = admit_creation(call, path).await?;
    call.service().put_container((&call.requester, &permit), Default::default(), |_, _| Ok(())).await
}

pub async fn post(call: &Call, path: &ContainerPath) -> Result<Response> {
    let permit = call.admit(Operation::PutBucketSetting(Action::PutBucketTagging), path.place()).await?;
    let edits = edits(call, &permit)?;
    call.service()
        .update_container(&permit, |properties, versioning| {
            apply(call, (path, &edits), properties, versioning)
        })
        .await?;
    Ok(reply::status(StatusCode::NO_CONTENT))
}

pub async fn delete(call: &Call, path: &ContainerPath) -> Result<()> {
    let permit = call.admit(Operation::DeleteBucket, path.place()).await?;
    match call.service().delete_container(&permit).await {
        Err(Error::Store(apus_store::Error::ContainerNotEmpty))
            if permit.container()?.versioning != Versioning::Off =>
        {
            Err(Refusal::conflict("Delete all versions before deleting container."))
        }
        outcome => Ok(outcome?),
    }
}

async fn admit_creation(call: &Call, path: &ContainerPath) -> Result<Permit> {
    let permit = call.admit(Operation::CreateBucket, path.place()).await?;
    check_length("Account", &path.account, limits::ACCOUNT_NAME)?;
    check_length("Container", &path.container, limits::CONTAINER_NAME)?;
    Ok(permit)
}

fn edits(call: &Call, permit: &Permit) -> Result<Edits> {
    let mut edits = Edits::new(CONTAINER_PREFIX, &call.headers, permit)?;
    quota::check_container(&edits)?;
    sysmeta::take(call, sysmeta::CONTAINER, &call.headers, &mut edits.system);
    versioning::edit_archive(&call.headers, &mut edits)?;
    etag_quoter::edit(etag_quoter::CONTAINER, &call.headers, &mut edits)?;
    // The service judges what a bounded caller changes.
    if permit.is_owner() || permit.is_bounded() {
        acl::edit_container(&call.headers, &mut edits)?;
    }
    Ok(edits)
}

fn apply(
    call: &Call,
    (path, edits): (&ContainerPath, &Edits),
    properties: &mut Properties,
    versioning: &mut Versioning,
) -> Result<()> {
    acl::apply_to_container(edits, &path.account, properties, call.service().now())?;
    if edits.system.get(apus_service::acl::SYNC_TO).is_some() {
        call.service().follow_sync_to(&mut properties.system)?;
    }
    versioning::switch(&call.headers, properties, versioning)
}

fn requested_policy(call: &Call) -> Result<Option<PolicyId>> {
    let Some(name) = call.headers.text(POLICY).filter(|name| !name.is_empty()) else { return Ok(None) };
    let unknown = || Refusal::bad_request(format!("Invalid X-Storage-Policy '{name}'"));
    Ok(Some(call.service().policy_named(name).ok_or_else(unknown)?.id))
}
