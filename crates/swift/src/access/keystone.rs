//! Keystone's tokens, and the domain of the project that an account belongs to.

use apus_auth::Keystone;
use apus_gateway::{Caller, Request, Response, acl};
use apus_store::{AccountName, Found, Properties};
use http::header::RETRY_AFTER;
use http::{HeaderValue, StatusCode};

use super::sign_in::SERVICE_TOKEN;
use crate::call::Call;
use crate::metadata::{Edits, Setting};
use crate::refusal::{Refusal, Result};
use crate::{Swift, path};

pub const PROJECT_DOMAIN: Setting =
    Setting { header: "x-account-project-domain-id", key: acl::PROJECT_DOMAIN };

/// A token that isn't valid is like none, so that it doesn't stand in the way of a public container.
pub fn identify<'a>(
    swift: &'a Swift,
    keystone: &'a Keystone,
    token: HeaderValue,
    request: &Request,
) -> impl Future<Output = Result<Caller, Box<Response>>> + use<'a> {
    let service_token = request.headers().get(SERVICE_TOKEN).cloned();
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let root = swift.domain_root(request.headers()).ok().flatten();
    async move {
        let path = || root.as_deref().map(path::quote).unwrap_or_default() + uri.path();
        match keystone.identify(&token, service_token.as_ref(), method.as_str(), path).await {
            Ok(identity) => Ok(identity.map_or(Caller::Anonymous, Caller::Known)),
            Err(_) => {
                let message = "Keystone can't confirm the token now. Try again later.";
                let refusal = Refusal::new(StatusCode::SERVICE_UNAVAILABLE, message);
                Err(Box::new(refusal.with_header(RETRY_AFTER, 1.into()).into_response()))
            }
        }
    }
}

/// Records the project's domain before a write that may make the account.
pub async fn record_domain(call: &Call, name: &AccountName, found: &Found) -> Result<bool> {
    let Some((keystone, caller)) = call.swift.0.auth.keystone().zip(call.context.identity()) else {
        return Ok(false);
    };
    let recorded = found.account.as_ref().map(|account| PROJECT_DOMAIN.get(&account.properties));
    let Some(domain) = keystone.rules().domain_to_record(caller, name, recorded) else { return Ok(false) };
    let record = |properties: &mut Properties| {
        if PROJECT_DOMAIN.get(properties) == recorded.flatten() {
            properties.system.set(PROJECT_DOMAIN.key, domain.to_owned());
        }
        Ok(())
    };
    call.store().put_account(name, record).await
}

/// A reseller admin states the domain of an account that it brings from another store.
pub fn edit_account(call: &Call, edits: &mut Edits) -> Result<()> {
    if call.is_reseller_admin() {
        edits.take(PROJECT_DOMAIN, &call.headers, |id| Ok(id.to_owned()))?;
    }
    Ok(())
}
