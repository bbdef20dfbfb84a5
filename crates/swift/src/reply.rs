//! Building responses.

use apus_gateway::{Body, ObjectPath, Response};
use apus_service::memory;
use http::header::CONTENT_TYPE;
use http::{HeaderName, HeaderValue, StatusCode};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

/// What is percent-encoded in a name.
pub const RESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'_').remove(b'.').remove(b'-').remove(b'~');

pub const ACCOUNT_STATUS: HeaderName = HeaderName::from_static("x-account-status");

pub const PLAIN: &str = "text/plain; charset=utf-8";
pub const HTML: &str = "text/html; charset=UTF-8";

pub const BLOCKED: StatusCode = custom(497);
pub const RATE_LIMITED: StatusCode = custom(498);
pub const CLIENT_DISCONNECT: StatusCode = custom(499);

const fn custom(code: u16) -> StatusCode {
    match StatusCode::from_u16(code) {
        Ok(status) => status,
        Err(_) => panic!("not a status code"),
    }
}

pub fn content(status: StatusCode, content_type: &'static str, body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

/// An answer whose size the client has a say in.
pub fn text(status: StatusCode, content_type: &'static str, text: impl Into<Vec<u8>>) -> Response {
    content(status, content_type, memory::held(text.into()))
}

pub fn quote(name: impl AsRef<[u8]>) -> String {
    percent_encode(name.as_ref(), RESERVED).to_string()
}

/// An object's path as a URL has it.
pub fn url(account: &str, container: &str, object: &str) -> String {
    quote(format!("/v1/{account}/{container}/{object}"))
}

pub fn url_of(path: &ObjectPath) -> String {
    url(&path.account, &path.container, &path.object)
}

/// An answer that says no more than its status.
pub fn status(status: StatusCode) -> Response {
    // Clients match these pages byte for byte, so they are part of the protocol.
    let explanation = match status.as_u16() {
        401 => "This server could not verify that you are authorized to access the document you requested.",
        403 => "Access was denied to this resource.",
        404 => "The resource could not be found.",
        409 => "There was a conflict when trying to complete your request.",
        416 => "The Range requested is not available.",
        400.. => return content(status, HTML, format!("<html><h1>{}</h1></html>", reason(status))),
        _ => return content(status, HTML, Body::empty()),
    };
    content(status, HTML, format!("<html><h1>{}</h1><p>{explanation}</p></html>", reason(status)))
}

/// Swift's name for a status, which clients read in reports of bulk operations.
pub fn reason(status: StatusCode) -> &'static str {
    match status.as_u16() {
        413 => "Request Entity Too Large",
        416 => "Requested Range Not Satisfiable",
        497 => "Blacklisted",
        498 => "Rate Limited",
        499 => "Client Disconnect",
        500 => "Internal Error",
        _ => status.canonical_reason().unwrap_or("Unknown"),
    }
}

/// Such as `404 Not Found`.
pub fn status_line(status: StatusCode) -> String {
    format!("{} {}", status.as_u16(), reason(status))
}

/// The answer to a PUT of an account or a container.
pub fn put(is_new: bool) -> Response {
    status(if is_new { StatusCode::CREATED } else { StatusCode::ACCEPTED })
}
