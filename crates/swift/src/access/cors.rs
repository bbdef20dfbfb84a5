//! Cross-origin requests, by the rules in a container's metadata.

use apus_gateway::Response;
use apus_store::Metadata;
use http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE, ACCESS_CONTROL_REQUEST_HEADERS,
    ACCESS_CONTROL_REQUEST_METHOD, ALLOW, ORIGIN, VARY,
};
use http::{HeaderMap, StatusCode};

use crate::call::Call;
use crate::header::{self, Headers};
use crate::path::{Place, Target};
use crate::refusal::Result;
use crate::reply;

const ALWAYS_EXPOSED: &str = "cache-control content-language content-type etag expires last-modified pragma \
    x-openstack-request-id x-timestamp x-trans-id";

/// The rules of a container that allows the request's origin.
pub struct Permission {
    origin: String,
    rules: Metadata,
}

/// Answers OPTIONS, which needs no token.
pub async fn options(call: &Call, target: &Target) -> Result<Response> {
    let methods = target.methods();
    let mut response = reply::status(StatusCode::OK);
    response.headers_mut().insert(ALLOW, header::value(methods));
    if !call.headers.contains_key(ORIGIN) || matches!(target, Target::Account(_)) {
        return Ok(response);
    }
    let method = call.headers.text(ACCESS_CONTROL_REQUEST_METHOD);
    let is_known = methods.split(", ").any(|allowed| Some(allowed) == method);
    let Some(permission) = Permission::find(call, target).await?.filter(|_| is_known) else {
        *response.status_mut() = StatusCode::UNAUTHORIZED;
        return Ok(response);
    };

    let headers = response.headers_mut();
    permission.allow_origin(headers);
    headers.insert(ACCESS_CONTROL_ALLOW_METHODS, header::value(methods));
    if let Some(seconds) = permission.rules.get("access-control-max-age") {
        headers.insert(ACCESS_CONTROL_MAX_AGE, header::value(seconds));
    }
    let wanted = call.headers.text(ACCESS_CONTROL_REQUEST_HEADERS).unwrap_or_default();
    let wanted: Vec<_> = wanted.split(',').map(str::trim).filter(|name| !name.is_empty()).collect();
    if !wanted.is_empty() {
        headers.insert(ACCESS_CONTROL_ALLOW_HEADERS, header::value(wanted.join(", ")));
        header::add_to_list(headers, VARY, "Access-Control-Request-Headers");
    }
    Ok(response)
}

impl Permission {
    pub async fn find(call: &Call, target: &Target) -> Result<Option<Self>> {
        let place = target.place();
        let (Some(origin), Some(_)) = (call.headers.text(ORIGIN), place.container) else {
            return Ok(None);
        };
        let found = call.service().find(Place { object: None, ..place }).await?;
        let rules = found.container.map(|container| container.properties.user).unwrap_or_default();
        let own = rules.text("access-control-allow-origin").unwrap_or_default();
        let everywhere = call.settings().cors_allow_origin.iter().map(String::as_str);
        if !own.split_whitespace().chain(everywhere).any(|allowed| allowed == "*" || allowed == origin) {
            return Ok(None);
        }
        Ok(Some(Self { origin: if own == "*" { own } else { origin }.to_owned(), rules }))
    }

    fn allow_origin(&self, headers: &mut HeaderMap) {
        headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, header::value(&self.origin));
        if self.origin != "*" {
            header::add_to_list(headers, VARY, "Origin");
        }
    }

    /// Lets the origin read an answer, with the headers that are exposed `everywhere` and by the container.
    pub fn show(&self, everywhere: &[String], headers: &mut HeaderMap) {
        self.allow_origin(headers);
        let own = self.rules.text("access-control-expose-headers").unwrap_or_default();
        let metadata = headers.keys().map(|name| name.as_str());
        let metadata = metadata
            .filter(|name| name.starts_with("x-object-meta-") || name.starts_with("x-container-meta-"));
        let names = ALWAYS_EXPOSED
            .split(' ')
            .chain(own.split([' ', ',']))
            .chain(everywhere.iter().map(String::as_str));
        let mut names: Vec<_> =
            names.chain(metadata).filter(|name| !name.is_empty()).map(str::to_lowercase).collect();
        names.sort_unstable();
        names.dedup();
        headers.insert(ACCESS_CONTROL_EXPOSE_HEADERS, header::value(names.join(", ")));
    }
}
