//! Accounts. One that was never written to reads as empty, and its first write makes it.

use apus_auth::Grant;
use apus_gateway::Response;
use apus_store::{AccountName, Error, Store, Usage};
use http::{HeaderMap, HeaderName, Method, StatusCode};

use crate::access::{Intent, acl, keystone};
use crate::call::Call;
use crate::listing::{self, ContainerRow, Format};
use crate::metadata::{self, ACCOUNT_PREFIX, Edits};
use crate::path::{Place, check_length};
use crate::refusal::{Refusal, Result};
use crate::{etag_quoter, filters, header, imported, limits, quota, reply};

const STATUS: HeaderName = HeaderName::from_static("x-account-status");

pub async fn get(call: &Call, name: &AccountName) -> Result<Response> {
    let format = Format::of_listing(&call.query, &call.headers)?;
    let admitted = call.admit(Place::account(name), listing::intent(call)).await?;
    check_length("Account", name, limits::ACCOUNT_NAME)?;
    let store = call.store();
    let (created, properties) = match admitted.found.account {
        Some(account) if account.deleted.is_some() => return Err(deleted(StatusCode::GONE)),
        Some(account) => (account.created, account.properties),
        None => (store.now(), Default::default()),
    };

    let mut entries = Vec::new();
    if call.method == Method::GET {
        entries = store.list_containers(name, &listing::selection(&call.query)?).await?;
    }
    let rows =
        listing::rows(&entries, |name, (container, usage)| ContainerRow::new(store, name, container, *usage));
    let mut response = listing::respond(call, format, name, rows);
    let headers = response.headers_mut();
    show_usage(store, name, headers).await?;
    headers.insert(header::TIMESTAMP, header::timestamp(created));
    metadata::show_properties(ACCOUNT_PREFIX, &properties, admitted.grant, headers);
    quota::show_account(store, &properties, headers);
    etag_quoter::ACCOUNT.show(&properties, headers);
    filters::show_sysmeta(call, &properties.system, headers);
    keystone::PROJECT_DOMAIN.show(&properties, headers);
    if admitted.grant == Grant::Owner {
        acl::show_account(&properties, headers);
    }
    Ok(response)
}

pub async fn put_or_post(call: &Call, name: &AccountName) -> Result<Response> {
    let is_put = call.method == Method::PUT;
    // As in Swift, a project's operators may make its account, and TempAuth's owners may not.
    let is_from_keystone = call.context.identity().is_some_and(|caller| caller.keystone.is_some());
    let intent = if is_put && !is_from_keystone { Intent::Write } else { Intent::Update };
    let admitted = call.admit(Place::account(name), intent).await?;
    check_length("Account", name, limits::ACCOUNT_NAME)?;
    let mut edits = Edits::new(ACCOUNT_PREFIX, &call.headers, admitted.grant)?;
    quota::edit_account(call, &mut edits)?;
    etag_quoter::edit(etag_quoter::ACCOUNT, &call.headers, &mut edits)?;
    if admitted.grant == Grant::Owner {
        acl::edit_account(&call.headers, &mut edits)?;
    }
    keystone::edit_account(call, &mut edits)?;
    filters::take_sysmeta(call, filters::ACCOUNT_SYSMETA, &call.headers, &mut edits.system);
    let time = imported::time(call)?;
    let mut created = keystone::record_domain(call, name, &admitted.found).await?;
    created |= call.store().put_account_at(name, time, |properties| edits.apply(properties)).await?;
    Ok(if is_put { reply::put(created) } else { reply::status(StatusCode::NO_CONTENT) })
}

pub async fn delete(call: &Call, name: &AccountName) -> Result<Response> {
    call.admit(Place::account(name), Intent::Delete).await?;
    // A misspelt `?bulk-delete` must not take the whole account.
    if !call.query.is_empty() {
        return Err(Refusal::bad_request("Deleting an account takes no query parameters."));
    }
    match call.store().delete_account(name).await {
        Err(Error::AccountDeleted) => return Err(deleted(StatusCode::NOT_FOUND)),
        outcome => outcome?,
    }
    let mut response = reply::status(StatusCode::NO_CONTENT);
    response.headers_mut().insert(STATUS, header::value("Deleted"));
    Ok(response)
}

/// The answer about an account that is deleted and not yet reaped.
pub fn deleted(status: StatusCode) -> Refusal {
    Refusal::new(status, "Recently deleted").with_header(STATUS, header::value("Deleted"))
}

async fn show_usage(store: &Store, name: &AccountName, headers: &mut HeaderMap) -> Result<()> {
    let usages = store.account_usage(name).await?;
    let mut show = |prefix: &str, usage: Usage| {
        for (name, count) in [
            ("container-count", usage.containers),
            ("object-count", usage.objects),
            ("bytes-used", usage.bytes),
        ] {
            if let Ok(name) = HeaderName::try_from(format!("{prefix}-{name}")) {
                headers.insert(name, count.into());
            }
        }
    };
    show("x-account", usages.iter().map(|(_, usage)| *usage).sum());
    for (id, usage) in usages.into_iter().filter(|(_, usage)| usage.containers > 0) {
        if let Some(policy) = store.policy(id) {
            show(&format!("x-account-storage-policy-{}", policy.name), usage);
        }
    }
    Ok(())
}
