//! Accounts. One that was never written to reads as empty, and its first write makes it.

use apus_gateway::Response;
use apus_service::{Error, Operation, Permit};
use apus_store::{AccountName, Usage};
use http::{HeaderMap, HeaderName, Method, StatusCode};

use crate::call::Call;
use crate::format::Format;
use crate::metadata::{self, ACCOUNT_PREFIX, Edits};
use crate::path::{Place, check_length};
use crate::refusal::{Refusal, Result};
use crate::{acl, etag_quoter, header, imported, limits, listing, quota, reply, sysmeta};

pub async fn get(call: &Call, name: &AccountName) -> Result<Response> {
    let format = Format::of_listing(&call.query, &call.headers)?;
    let operation =
        if call.method == Method::GET { Operation::ListContainers } else { Operation::HeadAccount };
    let permit = call.admit(operation, Place::account(name)).await?;
    check_length("Account", name, limits::ACCOUNT_NAME)?;
    let (created, properties) = match &permit.found().account {
        Some(account) if account.deleted.is_some() => return Err(Refusal::account_deleted(StatusCode::GONE)),
        Some(account) => (account.created, &account.properties),
        None => (call.service().now(), &Default::default()),
    };

    let mut response = listing::containers(call, &permit, format, name).await?;
    let headers = response.headers_mut();
    show_usage(call, &permit, headers).await?;
    headers.insert(header::TIMESTAMP, header::timestamp(created));
    metadata::show_properties(ACCOUNT_PREFIX, properties, &permit, headers);
    quota::show_account(call.service().policies(), properties, headers);
    etag_quoter::ACCOUNT.show(properties, headers);
    sysmeta::show(call, &properties.system, headers);
    acl::PROJECT_DOMAIN.show(properties, headers);
    if permit.is_owner() {
        acl::show_account(properties, headers);
    }
    Ok(response)
}

pub async fn put_or_post(call: &Call, name: &AccountName) -> Result<Response> {
    let is_put = call.method == Method::PUT;
    // As in Swift, a project's operators may make its account, and TempAuth's owners may not.
    let is_from_keystone = call.requester.identity().is_some_and(|caller| caller.keystone.is_some());
    let operation =
        if is_put && !is_from_keystone { Operation::CreateAccount } else { Operation::UpdateAccount };
    let permit = call.admit(operation, Place::account(name)).await?;
    check_length("Account", name, limits::ACCOUNT_NAME)?;

    let mut edits = Edits::new(ACCOUNT_PREFIX, &call.headers, &permit)?;
    quota::edit_account(call, &mut edits)?;
    etag_quoter::edit(etag_quoter::ACCOUNT, &call.headers, &mut edits)?;
    if permit.is_owner() {
        acl::edit_account(&call.headers, &mut edits)?;
    } else if permit.is_bounded() {
        acl::refuse_account_edit(&call.headers)?;
    }
    if call.requester.is_reseller_admin() {
        edits.take(acl::PROJECT_DOMAIN, &call.headers, |id| Ok(id.to_owned()))?;
    }
    sysmeta::take(call, sysmeta::ACCOUNT, &call.headers, &mut edits.system);
    let (by, time) = ((&call.requester, &permit), imported::time(call)?);
    let created = call
        .service()
        .put_account(by, time, |properties| acl::apply_to_account(&edits, properties, call.service().now()))
        .await?;
    Ok(if is_put { reply::put(created) } else { reply::status(StatusCode::NO_CONTENT) })
}

pub async fn delete(call: &Call, name: &AccountName) -> Result<Response> {
    let permit = call.admit(Operation::DeleteAccount, Place::account(name)).await?;
    // A misspelt `?bulk-delete` must not take the whole account.
    if !call.query.is_empty() {
        return Err(Refusal::bad_request("Deleting an account takes no query parameters."));
    }
    match call.service().delete_account(&permit).await {
        Err(Error::Store(apus_store::Error::AccountDeleted)) => {
            return Err(Refusal::account_deleted(StatusCode::NOT_FOUND));
        }
        outcome => outcome?,
    }
    let mut response = reply::status(StatusCode::NO_CONTENT);
    response.headers_mut().insert(reply::ACCOUNT_STATUS, header::value("Deleted"));
    Ok(response)
}

async fn show_usage(call: &Call, permit: &Permit, headers: &mut HeaderMap) -> Result<()> {
    let (usages, unfinished_bytes) = call.service().account_usage(permit).await?;
    if unfinished_bytes > 0 {
        headers.insert("x-account-bytes-unfinished", unfinished_bytes.into());
    }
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
        if let Some(policy) = call.service().policy(id) {
            show(&format!("x-account-storage-policy-{}", policy.name), usage);
        }
    }
    Ok(())
}
