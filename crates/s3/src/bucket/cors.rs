//! `?cors`

use apus_gateway::{Body, Response};
use apus_iam::Action;
use apus_store::Container;

use crate::call::Call;
use crate::document::Element;
use crate::error::{INVALID_REQUEST, MALFORMED_XML, Result, code};
use crate::payload::Payload;
use crate::{limits, reply};

/// The key of the document in a bucket's system metadata.
const STORED: &str = "s3-cors";
const ROOT: &str = "CORSConfiguration";
const RULES_MAX: usize = 100;
const METHODS: [&str; 5] = ["GET", "HEAD", "PUT", "POST", "DELETE"];

pub async fn get(call: &Call<'_>) -> Result<Response> {
    let document =
        call.admit_reading(Action::GetBucketCORS).await?.container()?.properties.system.get(STORED).cloned();
    Ok(reply::xml(document.ok_or(code(404, "NoSuchCORSConfiguration", "The bucket has no CORS rules."))?))
}

pub async fn put(call: &Call<'_>, body: Body) -> Result<Response> {
    let permit = call.admit_setting(Action::PutBucketCORS).await?;
    let (rules, _loan) = Payload::new(call, body)?.into_xml(ROOT, limits::DOCUMENT_BYTES).await?;
    rules.allow_only(&["CORSRule"])?;
    if !(1..=RULES_MAX).contains(&rules.children.len()) {
        return Err(MALFORMED_XML.saying(format!("CORS has from 1 to {RULES_MAX} rules.")));
    }
    rules.children.iter().try_for_each(check)?;
    // A preflight has no credentials, so it finds the bucket by its name alone.
    call.service().take_public_name(&permit).await?;
    call.service().note_namesake(&permit, true).await?;
    super::update(call, &permit, |system, _| system.set(STORED, rules.to_document())).await?;
    Ok(reply::ok())
}

pub async fn delete(call: &Call<'_>) -> Result<Response> {
    let permit = call.admit_setting(Action::PutBucketCORS).await?;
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

pub fn rules(container: &Container) -> Option<Vec<Element>> {
    Some(Element::parse(container.properties.system.get(STORED)?, ROOT).ok()?.children)
}

pub fn words<'a>(rule: &'a Element, name: &'a str) -> impl Iterator<Item = &'a str> {
    rule.all(name).map(|child| child.text.trim())
}
