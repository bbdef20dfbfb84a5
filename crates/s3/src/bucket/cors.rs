//! `?cors`, and what its rules tell browsers.

use apus_gateway::header::{self, Headers};
use apus_gateway::{Body, Place, Response};
use apus_service::Operation;
use apus_store::{AccountName, Container};
use http::HeaderMap;
use http::header::{
    ACCESS_CONTROL_ALLOW_CREDENTIALS, ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS,
    ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE,
    ACCESS_CONTROL_REQUEST_HEADERS, ACCESS_CONTROL_REQUEST_METHOD, ORIGIN, VARY,
};

use crate::call::Call;
use crate::document::Element;
use crate::error::{INVALID_REQUEST, MALFORMED_XML, Result, code};
use crate::payload::Payload;
use crate::{limits, reply, signature};

/// The key of the document in a bucket's system metadata.
const STORED: &str = "s3-cors";
const ROOT: &str = "CORSConfiguration";
const RULES_MAX: usize = 100;
const REQUESTED_HEADERS_MAX: usize = 160;
const METHODS: [&str; 5] = ["GET", "HEAD", "PUT", "POST", "DELETE"];

pub async fn get(call: &Call<'_>) -> Result<Response> {
    let document =
        call.admit(Operation::GetBucketSetting).await?.container()?.properties.system.get(STORED).cloned();
    Ok(reply::xml(document.ok_or(code(404, "NoSuchCORSConfiguration", "The bucket has no CORS rules."))?))
}

pub async fn put(call: &Call<'_>, body: Body) -> Result<Response> {
    let permit = call.admit(Operation::PutBucketSetting).await?;
    let (rules, _loan) = Payload::new(call, body)?.into_xml(ROOT, limits::DOCUMENT_BYTES).await?;
    rules.allow_only(&["CORSRule"])?;
    if !(1..=RULES_MAX).contains(&rules.children.len()) {
        return Err(MALFORMED_XML.saying(format!("CORS has from 1 to {RULES_MAX} rules.")));
    }
    rules.children.iter().try_for_each(check)?;
    // A preflight has no credentials, so it finds the bucket by its public name.
    call.service().take_public_name(&permit).await?;
    super::update(call, &permit, |system, _| system.set(STORED, rules.to_document())).await?;
    Ok(reply::ok())
}

pub async fn delete(call: &Call<'_>) -> Result<Response> {
    let permit = call.admit(Operation::PutBucketSetting).await?;
    super::update(call, &permit, |system, _| drop(system.remove(STORED))).await?;
    Ok(reply::no_content())
}

fn check(rule: &Element) -> Result<()> {
    rule.allow_only(&[
        "ID",
        "AllowedOrigin",
        "AllowedMethod",
        "AllowedHeader",
        "ExposeHeader",
        "MaxAgeSeconds",
    ])?;
    rule.value::<u32>("MaxAgeSeconds")?;
    if rule.child("AllowedOrigin").and(rule.child("AllowedMethod")).is_none() {
        return Err(MALFORMED_XML.saying("A CORS rule needs an AllowedOrigin and an AllowedMethod."));
    }
    if !words(rule, "AllowedMethod").all(|method| METHODS.contains(&method)) {
        return Err(INVALID_REQUEST.saying("CORS can allow GET, HEAD, PUT, POST and DELETE."));
    }
    if words(rule, "AllowedOrigin")
        .chain(words(rule, "AllowedHeader"))
        .any(|text| text.matches('*').count() > 1)
    {
        return Err(INVALID_REQUEST.saying("An allowed origin or header can have one * at most."));
    }
    Ok(())
}

pub async fn preflight(call: &Call<'_>) -> Result<Response> {
    let method =
        call.headers.text(ACCESS_CONTROL_REQUEST_METHOD).filter(|_| call.headers.contains_key(ORIGIN));
    let method = method.ok_or_else(|| {
        INVALID_REQUEST.saying("A preflight needs Origin and Access-Control-Request-Method.")
    })?;
    let requested = call.headers.text(ACCESS_CONTROL_REQUEST_HEADERS).unwrap_or_default();
    let mut response = reply::ok();
    if !container(call)
        .await?
        .is_some_and(|container| allow(call, &container, method, requested, response.headers_mut()))
    {
        return Err(code(403, "AccessForbidden", "The bucket's CORS rules don't allow this request.").into());
    }
    Ok(response)
}

/// Lets a browser read the answer to a request that the rules allow.
pub async fn decorate(call: &Call<'_>, answer: &mut HeaderMap) {
    if let Ok(Some(container)) = container(call).await {
        allow(call, &container, call.method.as_str(), "", answer);
    }
}

async fn container(call: &Call<'_>) -> Result<Option<Container>> {
    let name = call.bucket()?;
    let presigner =
        signature::presigner(&call.query).and_then(|user| call.service().auth().credentials(user));
    if let Some((_, identity)) = presigner {
        let found = call
            .service()
            .find(Place { account: &AccountName::new(&identity.home)?, container: Some(name), object: None })
            .await?;
        if found.container.is_some() {
            return Ok(found.container);
        }
    }
    match call.find((name, None)).await {
        Err(error) if error.is(crate::error::ACCESS_DENIED) => Ok(None),
        found => Ok(found?.container),
    }
}

/// Adds the headers of the first rule that fits, and says whether one did.
fn allow(
    call: &Call<'_>,
    container: &Container,
    method: &str,
    requested: &str,
    answer: &mut HeaderMap,
) -> bool {
    let rules =
        container.properties.system.get(STORED).and_then(|document| Element::parse(document, ROOT).ok());
    let Some((rules, origin)) = rules.zip(call.headers.text(ORIGIN)) else { return false };
    answer
        .insert(VARY, header::value("Origin, Access-Control-Request-Headers, Access-Control-Request-Method"));
    let names = Vec::from_iter(requested.split(',').map(str::trim).filter(|name| !name.is_empty()));
    let fits = |rule: &&Element| {
        words(rule, "AllowedOrigin").any(|pattern| matches(pattern, origin))
            && words(rule, "AllowedMethod").any(|allowed| allowed == method)
            && names.len() <= REQUESTED_HEADERS_MAX
            && names.iter().all(|name| words(rule, "AllowedHeader").any(|pattern| matches(pattern, name)))
    };
    let Some(rule) = rules.children.iter().find(fits) else { return false };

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

fn words<'a>(rule: &'a Element, name: &'a str) -> impl Iterator<Item = &'a str> {
    rule.all(name).map(|child| child.text.trim())
}

fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, end)) = pattern.split_once('*') else { return pattern.eq_ignore_ascii_case(text) };
    let text = text.as_bytes();
    text.len() >= start.len() + end.len()
        && text[..start.len()].eq_ignore_ascii_case(start.as_bytes())
        && text[text.len() - end.len()..].eq_ignore_ascii_case(end.as_bytes())
}
