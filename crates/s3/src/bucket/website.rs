//! `?website`, and the configuration that it keeps.

use apus_gateway::{Body, Response};
use apus_iam::Action;
use apus_store::Container;
use http::StatusCode;
use http::uri::Authority;

use crate::call::Call;
use crate::document::Element;
use crate::error::{Code, INVALID_ARGUMENT, INVALID_REQUEST, MALFORMED_XML, Result, code};
use crate::payload::Payload;
use crate::{limits, reply};

pub const NO_WEBSITE: Code = code(404, "NoSuchWebsiteConfiguration", "The bucket is no website.");

/// The key of the document in a bucket's system metadata.
const STORED: &str = "s3-website";
const ROOT: &str = "WebsiteConfiguration";
const RULES_MAX: usize = 50;

#[derive(Default)]
pub struct Website {
    pub index: Option<String>,
    pub error: Option<String>,
    /// The first that fits decides. `RedirectAllRequestsTo` is one with no condition.
    pub rules: Vec<Redirect>,
}

#[derive(Default)]
pub struct Redirect {
    /// Which keys it is for.
    pub prefix: String,
    /// It is only for a request that fails with this status.
    pub after: Option<StatusCode>,
    pub status: Option<StatusCode>,
    pub protocol: Option<String>,
    pub host: Option<String>,
    pub new_key: Option<String>,
    pub new_prefix: Option<String>,
}

pub async fn get(call: &Call<'_>) -> Result<Response> {
    let permit = call.admit_reading(Action::GetBucketWebsite).await?;
    let missing = || NO_WEBSITE.with("BucketName", call.address.bucket.as_deref().unwrap_or_default());
    Ok(reply::xml(permit.container()?.properties.system.get(STORED).cloned().ok_or_else(missing)?))
}

pub async fn put(call: &Call<'_>, body: Body) -> Result<Response> {
    let permit = call.admit_setting(Action::PutBucketWebsite).await?;
    let (document, _loan) = Payload::new(call, body)?.into_xml(ROOT, limits::DOCUMENT_BYTES).await?;
    Website::read(&document)?;
    if !call.service().take_public_name(&permit).await? {
        let message =
            "Visitors reach another account's bucket by this name. Give the site a bucket of another name.";
        return Err(super::TAKEN.saying(message));
    }
    super::update(call, &permit, |system, _| system.set(STORED, document.to_document())).await?;
    Ok(reply::ok())
}

pub async fn delete(call: &Call<'_>) -> Result<Response> {
    let permit = call.admit_setting(Action::DeleteBucketWebsite).await?;
    super::update(call, &permit, |system, _| drop(system.remove(STORED))).await?;
    Ok(reply::no_content())
}

impl Website {
    pub fn of(container: &Container) -> Option<Self> {
        Self::read(&Element::parse(container.properties.system.get(STORED)?, ROOT).ok()?).ok()
    }

    fn read(document: &Element) -> Result<Self> {
        document.allow_once(&["IndexDocument", "ErrorDocument", "RoutingRules", "RedirectAllRequestsTo"])?;
        if let Some(target) = document.child("RedirectAllRequestsTo") {
            target.allow_once(&["HostName", "Protocol"])?;
            if document.children.len() > 1 || target.child("HostName").is_none() {
                return Err(
                    INVALID_ARGUMENT.saying("RedirectAllRequestsTo needs a HostName, and stands alone.")
                );
            }
            return Ok(Self { rules: vec![Redirect::to(target)?], ..Self::default() });
        }
        let index = document.child("IndexDocument").and_then(|index| index.text_of("Suffix"));
        let Some(index) = index.filter(|index| !index.is_empty() && !index.contains('/')) else {
            return Err(
                INVALID_ARGUMENT.saying("IndexDocument needs a Suffix with no slash, such as index.html.")
            );
        };
        let error = document.child("ErrorDocument").map(|error| error.text_of("Key").unwrap_or_default());
        if error == Some("") {
            return Err(INVALID_ARGUMENT.saying("ErrorDocument needs a Key."));
        }
        let mut rules = Vec::new();
        if let Some(list) = document.child("RoutingRules") {
            list.allow_only(&["RoutingRule"])?;
            if !(1..=RULES_MAX).contains(&list.children.len()) {
                return Err(MALFORMED_XML.saying(format!("RoutingRules has from 1 to {RULES_MAX} rules.")));
            }
            rules = list.children.iter().map(Redirect::of_rule).collect::<Result<_>>()?;
        }
        Ok(Self { index: Some(index.to_owned()), error: error.map(String::from), rules })
    }
}

impl Redirect {
    fn of_rule(rule: &Element) -> Result<Self> {
        rule.allow_once(&["Condition", "Redirect"])?;
        let target = rule.child("Redirect").filter(|target| !target.children.is_empty());
        let target = target
            .ok_or_else(|| MALFORMED_XML.saying("A RoutingRule needs a Redirect that says where to."))?;
        target.allow_once(&[
            "HostName",
            "HttpRedirectCode",
            "Protocol",
            "ReplaceKeyPrefixWith",
            "ReplaceKeyWith",
        ])?;
        let mut redirect = Self::to(target)?;
        if let Some(condition) = rule.child("Condition") {
            condition.allow_once(&["HttpErrorCodeReturnedEquals", "KeyPrefixEquals"])?;
            if condition.children.is_empty() {
                return Err(
                    MALFORMED_XML.saying("A Condition can't be empty; leave it out to redirect everything.")
                );
            }
            condition.text_of("KeyPrefixEquals").unwrap_or_default().clone_into(&mut redirect.prefix);
            redirect.after = status(condition, "HttpErrorCodeReturnedEquals", 400..=599)?;
        }
        Ok(redirect)
    }

    fn to(target: &Element) -> Result<Self> {
        let [protocol, host] = ["Protocol", "HostName"].map(|name| target.word(name).map(String::from));
        let [new_key, new_prefix] =
            ["ReplaceKeyWith", "ReplaceKeyPrefixWith"].map(|name| target.text_of(name).map(String::from));
        if protocol.as_deref().is_some_and(|protocol| !["http", "https"].contains(&protocol)) {
            return Err(INVALID_REQUEST.saying("A redirect's Protocol is http or https."));
        }
        // Amazon lets a path follow the host, and sites rely on that.
        if host
            .as_ref()
            .is_some_and(|host| host.split('/').next().unwrap_or_default().parse::<Authority>().is_err())
        {
            return Err(INVALID_REQUEST.saying("A redirect's HostName is a host, such as www.example.com."));
        }
        if new_key.is_some() && new_prefix.is_some() {
            return Err(
                INVALID_REQUEST.saying("A redirect has ReplaceKeyWith or ReplaceKeyPrefixWith, not both.")
            );
        }
        let status = status(target, "HttpRedirectCode", 301..=399)?;
        Ok(Self { status, protocol, host, new_key, new_prefix, ..Self::default() })
    }
}

fn status(
    element: &Element,
    name: &str,
    allowed: std::ops::RangeInclusive<u16>,
) -> Result<Option<StatusCode>> {
    let read = |text: &str| {
        let status = text.parse::<StatusCode>().ok().filter(|status| allowed.contains(&status.as_u16()));
        status.ok_or_else(|| {
            INVALID_REQUEST.saying(format!("{name} is from {} to {}.", allowed.start(), allowed.end()))
        })
    };
    element.word(name).map(read).transpose()
}
