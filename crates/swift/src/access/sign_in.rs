//! TempAuth v1.0: trading a user's key for a token, and tokens for callers.

use std::sync::Arc;

use apus_auth::rights::joined;
use apus_auth::{Auth, SignInError};
use apus_gateway::{Caller, Context, Response};
use http::header::{CACHE_CONTROL, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};

use crate::call::Call;
use crate::header::{self, Headers};
use crate::path::quote;
use crate::refusal::{Refusal, Result};
use crate::reply;

const AUTH_TOKEN: HeaderName = HeaderName::from_static("x-auth-token");
const STORAGE_TOKEN: HeaderName = HeaderName::from_static("x-storage-token");
pub const SERVICE_TOKEN: HeaderName = HeaderName::from_static("x-service-token");

pub fn token(headers: &HeaderMap) -> Option<&HeaderValue> {
    headers.get(&AUTH_TOKEN).or_else(|| headers.get(&STORAGE_TOKEN))
}

pub fn identify(auth: &Auth, headers: &HeaderMap, context: &Context) -> Caller {
    let Some(token) = token(headers) else {
        return Caller::Anonymous;
    };
    let now = context.arrival.as_secs();
    let Some(user) = auth.check(token.as_bytes(), now) else {
        return if auth.recognises(token.as_bytes()) { Caller::Rejected } else { Caller::Anonymous };
    };
    match headers.get(&SERVICE_TOKEN).and_then(|token| auth.check(token.as_bytes(), now)) {
        Some(service) => Caller::Known(Arc::new(joined(&user, &service))),
        None => Caller::Known(user),
    }
}

/// Answers a request for `/auth/` followed by `path`.
pub fn sign_in(call: &Call, path: &str) -> Result<Response> {
    if call.method != Method::GET {
        return Err(Refusal::not_allowed("GET"));
    }
    let named_account = match path.trim_end_matches('/').split('/').collect::<Vec<_>>()[..] {
        ["v1.0" | "auth", ..] => None,
        ["v1", account, "auth"] => Some(account),
        _ => return Err(Refusal::bad_request("Sign in at /auth/v1.0.")),
    };
    let either =
        |first, second| call.headers.text(first).or_else(|| call.headers.text(second)).unwrap_or_default();
    let name = match (named_account, call.headers.text("x-storage-user")) {
        (Some(account), Some(user)) => format!("{account}:{user}"),
        _ => either("x-auth-user", "x-storage-user").to_owned(),
    };
    let account = name.split_once(':').map(|(account, _)| account);
    let key = either("x-auth-key", "x-storage-pass");
    let Context { client, arrival, .. } = call.context;
    let session = if named_account.is_none() || named_account == account {
        call.service().auth().sign_in_from(client.ip(), &name, key.as_bytes(), arrival)
    } else {
        Err(SignInError::Wrong)
    };
    call.requester.note_sign_in(Some(&name), session.as_ref().err().map(|cause| cause as _));
    let session = session.map_err(|error| match error {
        SignInError::Wrong => {
            let realm = challenge(named_account.or(account).unwrap_or_default());
            Refusal::from(StatusCode::UNAUTHORIZED).with_header(WWW_AUTHENTICATE, realm)
        }
        SignInError::Throttled(throttled) => {
            Refusal::new(StatusCode::TOO_MANY_REQUESTS, throttled.to_string())
                .with_header(RETRY_AFTER, throttled.retry_after_seconds.into())
        }
    });
    call.requester.conclude(session.as_ref().map_or_else(Refusal::status, |_| StatusCode::OK).as_u16());
    let session = session?;

    let mut response = reply::status(StatusCode::OK);
    let headers = response.headers_mut();
    headers.insert(AUTH_TOKEN, header::value(&session.token));
    headers.insert(STORAGE_TOKEN, header::value(&session.token));
    headers.insert("x-auth-token-expires", session.life.as_secs().into());
    headers.insert(
        "x-storage-url",
        header::value(format!("{}/v1/{}", call.origin(), quote(&session.identity.home))),
    );
    headers.insert(CACHE_CONTROL, header::value("no-store"));
    Ok(response)
}

/// The `WWW-Authenticate` of a 401.
pub fn challenge(account: &str) -> HeaderValue {
    header::value(format!(
        "Swift realm=\"{}\"",
        if account.is_empty() { "unknown".into() } else { quote(account) }
    ))
}
