//! What a bucket's CORS rules tell browsers. An answer has the rules of the bucket that its request went to.

use apus_gateway::header::{self, Headers};
use apus_gateway::{Caller, Request, Response};
use apus_store::{Container, ContainerName};
use http::HeaderMap;
use http::header::{
    ACCESS_CONTROL_ALLOW_CREDENTIALS, ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS,
    ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE,
    ACCESS_CONTROL_REQUEST_HEADERS, ACCESS_CONTROL_REQUEST_METHOD, ORIGIN, VARY,
};

use crate::address::Address;
use crate::bucket::cors::{rules, words};
use crate::call::{Call, Shared};
use crate::document::Element;
use crate::error::{ACCESS_DENIED, INVALID_REQUEST, Result, code};
use crate::query::Query;
use crate::{reply, signature};

const REQUESTED_HEADERS_MAX: usize = 160;
/// Anyone can send a preflight, so this bounds what one reads.
const NAMESAKES_MAX: usize = 64;

pub async fn preflight(call: &Call<'_>) -> Result<Response> {
    let method =
        call.headers.text(ACCESS_CONTROL_REQUEST_METHOD).filter(|_| call.headers.contains_key(ORIGIN));
    let method = method.ok_or_else(|| {
        INVALID_REQUEST.saying("A preflight needs Origin and Access-Control-Request-Method.")
    })?;
    let (name, requested) =
        (call.bucket()?, call.headers.text(ACCESS_CONTROL_REQUEST_HEADERS).unwrap_or_default());
    for home in possible_homes(call, method, requested).await? {
        let mut response = reply::ok();
        if let Some(container) = container(call.shared, home.as_deref(), name).await?
            && allow(&call.headers, &container, method, requested, response.headers_mut())
        {
            return Ok(response);
        }
    }
    Err(code(403, "AccessForbidden", "The bucket's CORS rules don't allow this request.").into())
}

/// The accounts from which the request after a preflight may come. `None` stands for the public name.
///
/// If that request is to be signed in a header or a form, the preflight doesn't say by whom. Then it passes if any
/// account's bucket of that name would let it, and the answer to the request itself decides what the page can read.
async fn possible_homes(call: &Call<'_>, method: &str, requested: &str) -> Result<Vec<Option<String>>> {
    if let Some(home) = presigners_home(call.shared, &call.query) {
        return Ok(vec![Some(home)]);
    }
    let is_signed = signature::presigner(&call.query).is_some()
        || (method == "POST" && call.address.key.is_none())
        || requested.split(',').any(|name| name.trim().eq_ignore_ascii_case("authorization"));
    let mut homes = vec![None];
    if is_signed && !call.address.is_website {
        let accounts = call.service().namesakes(call.bucket()?, NAMESAKES_MAX).await?;
        homes.extend(accounts.iter().map(|account| Some(account.to_string())));
    }
    Ok(homes)
}

/// Lets a browser read the answer to a request that the rules allow.
pub async fn decorate(call: &Call<'_>, answer: &mut HeaderMap) {
    let home = match call.form_caller.get().unwrap_or(&call.requester.shown) {
        Caller::Known(identity) => Some(identity.home.as_str()),
        Caller::Anonymous => None,
        Caller::Rejected => return,
    };
    let method = call.headers.text(ACCESS_CONTROL_REQUEST_METHOD).unwrap_or(call.method.as_str());
    if let Ok(name) = call.bucket()
        && let Ok(Some(container)) = container(call.shared, home, name).await
    {
        allow(&call.headers, &container, method, "", answer);
    }
}

/// Lets a browser read why its link was refused, so that it can ask for a new one.
pub async fn decorate_refusal(
    shared: &Shared,
    (address, query): (&Address, &Query),
    request: &mut Request,
    answer: &mut HeaderMap,
) {
    if let Some((name, home)) = address.bucket.as_ref().zip(presigners_home(shared, query))
        && let Ok(Some(container)) = container(shared, Some(&home), name).await
    {
        allow(request.headers(), &container, request.method().as_str(), "", answer);
    }
}

fn presigners_home(shared: &Shared, query: &Query) -> Option<String> {
    let (auth, key) = (shared.service.auth(), signature::presigner(query)?);
    let of_session = || auth.session(query.get("X-Amz-Security-Token")?.as_bytes(), 0).ok();
    Some(auth.member(key, 0).or_else(of_session)?.shown.home.clone())
}

async fn container(shared: &Shared, home: Option<&str>, name: &ContainerName) -> Result<Option<Container>> {
    match shared.find(home, (name, None)).await {
        Err(error) if error.is(ACCESS_DENIED) => Ok(None),
        found => Ok(found?.and_then(|found| found.container)),
    }
}

/// Adds the headers of the first rule that fits, and says whether one did.
fn allow(
    headers: &HeaderMap,
    container: &Container,
    method: &str,
    requested: &str,
    answer: &mut HeaderMap,
) -> bool {
    let Some((rules, origin)) = rules(container).zip(headers.text(ORIGIN)) else { return false };
    answer
        .insert(VARY, header::value("Origin, Access-Control-Request-Headers, Access-Control-Request-Method"));
    let names = Vec::from_iter(requested.split(',').map(str::trim).filter(|name| !name.is_empty()));
    let fits = |rule: &&Element| {
        words(rule, "AllowedOrigin").any(|pattern| matches(pattern, origin))
            && words(rule, "AllowedMethod").any(|allowed| allowed == method)
            && names.len() <= REQUESTED_HEADERS_MAX
            && names.iter().all(|name| words(rule, "AllowedHeader").any(|pattern| matches(pattern, name)))
    };
    let Some(rule) = rules.iter().find(fits) else { return false };

    let is_open = words(rule, "AllowedOrigin").any(|pattern| pattern == "*");
    let list = |name| Vec::from_iter(words(rule, name)).join(", ");
    for (name, value) in [
        (ACCESS_CONTROL_ALLOW_ORIGIN, if is_open { "*" } else { origin }),
        (ACCESS_CONTROL_ALLOW_CREDENTIALS, if is_open { "" } else { "true" }),
        (ACCESS_CONTROL_ALLOW_METHODS, &list("AllowedMethod")),
        (ACCESS_CONTROL_ALLOW_HEADERS, &names.join(", ")),
        (ACCESS_CONTROL_EXPOSE_HEADERS, &list("ExposeHeader")),
        (ACCESS_CONTROL_MAX_AGE, &list("MaxAgeSeconds")),
    ] {
        if !value.is_empty() {
            answer.insert(name, header::value(value));
        }
    }
    true
}

fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, end)) = pattern.split_once('*') else { return pattern.eq_ignore_ascii_case(text) };
    let text = text.as_bytes();
    text.len() >= start.len() + end.len()
        && text[..start.len()].eq_ignore_ascii_case(start.as_bytes())
        && text[text.len() - end.len()..].eq_ignore_ascii_case(end.as_bytes())
}
