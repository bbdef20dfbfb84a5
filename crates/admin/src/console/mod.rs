//! The web console: its files, and what keeps it apart from uploaded pages.
//!
//! Users' HTML is served from the same host and port. So the console is sandboxed into an origin of its
//! own, which no other page can script and which shares no storage with any. It calls the server as any
//! foreign origin does, with a token in a header, and no API takes a cookie that another page could ride on.

mod attributes;
mod cookie;
mod files;
mod home;
mod relay;
mod single_sign_on;

use crate::Front;
use apus_gateway::{Api, Body, Context, Request, Response};
use http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE, ACCESS_CONTROL_REQUEST_HEADERS, CACHE_CONTROL,
    CONTENT_SECURITY_POLICY, LOCATION, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use http::{HeaderValue, StatusCode};

pub(crate) use self::attributes::attributes;
use self::cookie::HOME;
pub(crate) use self::relay::{download, relay, relay_to_s3};
use crate::api::{self, Refusal, Result};

/// Without `allow-modals`, a browser wouldn't ask before it leaves a page that is uploading.
const PAGE_POLICY: &str = "sandbox allow-scripts allow-forms allow-downloads allow-modals; default-src 'none'; \
    script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; \
    base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
const INERT_POLICY: &str = "sandbox allow-downloads; default-src 'none'; frame-ancestors 'none'";

pub(crate) async fn page(
    front: &Front<impl Api>,
    request: Request,
    context: &mut Context,
) -> Result<Response> {
    let path = request.uri().path();
    if matches!(path, "/" | "/_apus/" | "/_apus/console") {
        let mut response = api::text(StatusCode::FOUND, HOME);
        response.headers_mut().insert(LOCATION, HeaderValue::from_static(HOME));
        return Ok(response);
    }
    if let Some(name) = path.strip_prefix(HOME).and_then(|rest| rest.strip_prefix("sign-in/")) {
        return single_sign_on::leave(&front.admin, name, request.headers(), context).await;
    }
    let mut response = if path == HOME {
        home::answer(front, request, context).await?
    } else {
        let (kind, text) = path.strip_prefix(HOME).and_then(files::find).ok_or_else(Refusal::no_route)?;
        api::content(StatusCode::OK, kind, text)
    };
    response.extensions_mut().insert(OwnFile);
    Ok(response)
}

/// Marks the only answers in which a script may run.
#[derive(Clone)]
struct OwnFile;

pub(crate) fn preflight(request: &Request) -> Response {
    let mut response = Response::new(Body::empty());
    let headers = response.headers_mut();
    headers.insert(ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("GET, HEAD, PUT, POST, DELETE"));
    headers.insert(ACCESS_CONTROL_MAX_AGE, HeaderValue::from_static("7200"));
    if let Some(wanted) = request.headers().get(ACCESS_CONTROL_REQUEST_HEADERS) {
        headers.insert(ACCESS_CONTROL_ALLOW_HEADERS, wanted.clone());
    }
    response
}

/// Sets the headers of every answer under `/_apus/`, over any that an object brought.
pub(crate) fn finish(response: &mut Response, has_console: bool) {
    let policy = if response.extensions().get::<OwnFile>().is_some() { PAGE_POLICY } else { INERT_POLICY };
    let mut set = |name, value| response.headers_mut().insert(name, HeaderValue::from_static(value));
    set(CONTENT_SECURITY_POLICY, policy);
    set(X_CONTENT_TYPE_OPTIONS, "nosniff");
    set(CACHE_CONTROL, "no-store");
    set(REFERRER_POLICY, "no-referrer");
    if has_console {
        set(ACCESS_CONTROL_ALLOW_ORIGIN, "*");
        set(ACCESS_CONTROL_EXPOSE_HEADERS, "*");
    }
}
