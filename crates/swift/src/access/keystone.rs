//! Keystone's tokens.

use apus_auth::Keystone;
use apus_gateway::{Caller, Request, Response};
use http::header::RETRY_AFTER;
use http::{HeaderValue, StatusCode};

use super::sign_in::SERVICE_TOKEN;
use crate::call::Shared;
use crate::path;
use crate::refusal::Refusal;

/// A token that isn't valid is like none, so that it doesn't stand in the way of a public container.
pub fn identify<'a>(
    shared: &'a Shared,
    keystone: &'a Keystone,
    token: HeaderValue,
    request: &Request,
) -> impl Future<Output = Result<Caller, Box<Response>>> + use<'a> {
    let service_token = request.headers().get(SERVICE_TOKEN).cloned();
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let root = shared.domain_root(request.headers()).ok().flatten();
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
