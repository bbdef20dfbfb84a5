//! Containers.

use apus_auth::Grant;
use apus_gateway::Response;
use apus_store::{Container, ContainerTimes, Error, Folders, PolicyId, Properties, Versioning};
use http::header::LAST_MODIFIED;
use http::{HeaderMap, Method, StatusCode};

use crate::access::{Admitted, Intent, acl, keystone};
use crate::call::Call;
use crate::header::{self, Headers};
use crate::listing::{self, Format, ObjectRow};
use crate::metadata::{self, CONTAINER_PREFIX, Edits};
use crate::path::{ContainerPath, check_length};
use crate::refusal::{Refusal, Result};
use crate::{etag_quoter, filters, imported, limits, quota, reply, versions};

const POLICY: &str = "x-storage-policy";

pub async fn get(call: &Call, path: &ContainerPath) -> Result<Response> {
    let format = Format::of_listing(&call.query, &call.headers)?;
    let admitted = call.admit(path.place(), listing::intent(call)).await?;
    let (grant, container) = (admitted.grant, admitted.into_container()?);

    let mut entries = Vec::new();
    if call.method == Method::GET {
        let mut selection = listing::selection(&call.query)?;
        let folder = call.query.get("path").map(|path| match path {
            "" => String::new(),
            path => format!("{}/", path.trim_end_matches('/')),
        });
        if let Some(folder) = &folder {
            (selection.prefix, selection.folders) = (folder, Folders::Hidden);
        }
        if call.query.get("versions").is_some() {
            let mut response = versions::list(call, &container, &selection).await?;
            show(call, &container, grant, response.headers_mut()).await?;
            return Ok(response);
        }
        entries = call.store().list_objects(&container, &selection).await?;
    }
    let rows = listing::rows(&entries, |name, object| ObjectRow::current(&container, name, object));
    let mut response = listing::respond(call, format, &path.container, rows);
    show(call, &container, grant, response.headers_mut()).await?;
    Ok(response)
}

async fn show(call: &Call, container: &Container, grant: Grant, headers: &mut HeaderMap) -> Result<()> {
    let usage = call.store().container_usage(container).await?;
    headers.insert("x-container-object-count", usage.objects.into());
    headers.insert("x-container-bytes-used", usage.bytes.into());
    headers.insert(header::TIMESTAMP, header::timestamp(container.created));
    headers.insert(LAST_MODIFIED, header::last_modified(container.modified));
    if let Some(policy) = call.store().policy(container.policy) {
        headers.insert(POLICY, header::value(&policy.name));
    }
    metadata::show_properties(CONTAINER_PREFIX, &container.properties, grant, headers);
    etag_quoter::CONTAINER.show(&container.properties, headers);
    versions::show_container(container, headers);
    filters::show_sysmeta(call, &container.properties.system, headers);
    if grant == Grant::Owner {
        acl::show_container(&container.properties, headers);
    }
    Ok(())
}

pub async fn put(call: &Call, path: &ContainerPath) -> Result<Response> {
    let admitted = admit_creation(call, path).await?;
    let (edits, policy) = (edits(call, admitted.grant)?, requested_policy(call)?);
    let times = ContainerTimes { created: imported::time(call)?, modified: imported::change_time(call)? };
    let store = call.store();
    let written =
        store.put_container_at(&path.account, &path.container, policy, times, |properties, versioning| {
            apply(call, &edits, properties, versioning)
        });
    Ok(reply::put(written.await?.created))
}

/// Makes a container with no settings, unless it exists, and says whether it did.
pub async fn ensure(call: &Call, path: &ContainerPath) -> Result<bool> {
    if call.store().lookup(&path.account, Some(&path.container), None).await?.container.is_some() {
        return Ok(false);
    }
    admit_creation(call, path).await?;
    let written =
        call.store().put_container(&path.account, &path.container, None, |_, _| Ok::<_, Refusal>(()));
    Ok(written.await?.created)
}

pub async fn post(call: &Call, path: &ContainerPath) -> Result<Response> {
    let admitted = call.admit(path.place(), Intent::Update).await?;
    let edits = edits(call, admitted.grant)?;
    admitted.into_container()?;
    call.store()
        .update_container(&path.account, &path.container, |properties, versioning| {
            apply(call, &edits, properties, versioning)
        })
        .await?;
    Ok(reply::status(StatusCode::NO_CONTENT))
}

pub async fn delete(call: &Call, path: &ContainerPath) -> Result<()> {
    let container = call.admit(path.place(), Intent::Delete).await?.into_container()?;
    match call.store().delete_container(&container).await {
        Err(Error::ContainerNotEmpty) if container.versioning != Versioning::Off => {
            Err(Refusal::conflict("Delete all versions before deleting container."))
        }
        outcome => Ok(outcome?),
    }
}

async fn admit_creation(call: &Call, path: &ContainerPath) -> Result<Admitted> {
    let admitted = call.admit(path.place(), Intent::Write).await?;
    check_length("Account", &path.account, limits::ACCOUNT_NAME)?;
    check_length("Container", &path.container, limits::CONTAINER_NAME)?;
    keystone::record_domain(call, &path.account, &admitted.found).await?;
    Ok(admitted)
}

fn edits(call: &Call, grant: Grant) -> Result<Edits> {
    let mut edits = Edits::new(CONTAINER_PREFIX, &call.headers, grant)?;
    quota::check_container(&edits)?;
    filters::take_sysmeta(call, filters::CONTAINER_SYSMETA, &call.headers, &mut edits.system);
    versions::archive::edit(&call.headers, &mut edits)?;
    etag_quoter::edit(etag_quoter::CONTAINER, &call.headers, &mut edits)?;
    if grant == Grant::Owner {
        acl::edit_container(&call.headers, &mut edits)?;
    }
    Ok(edits)
}

fn apply(call: &Call, edits: &Edits, properties: &mut Properties, versioning: &mut Versioning) -> Result<()> {
    edits.apply(properties)?;
    versions::switch(&call.headers, properties, versioning)
}

fn requested_policy(call: &Call) -> Result<Option<PolicyId>> {
    let Some(name) = call.headers.text(POLICY).filter(|name| !name.is_empty()) else {
        return Ok(None);
    };
    match call.store().policy_named(name) {
        Some(policy) if policy.retired => {
            Err(Refusal::bad_request(format!("Storage Policy '{name}' is deprecated")))
        }
        Some(policy) => Ok(Some(policy.id)),
        None => Err(Refusal::bad_request(format!("Invalid X-Storage-Policy '{name}'"))),
    }
}
