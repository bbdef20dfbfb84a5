//! Answers that many operations have in common.

use apus_gateway::{Body, Response, header};
use apus_service::memory;
use apus_store::{Object, Versioning};
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};

use crate::xml::Writer;

pub const REQUEST_ID: HeaderName = HeaderName::from_static("x-amz-request-id");
pub const HOST_ID: HeaderName = HeaderName::from_static("x-amz-id-2");
pub const VERSION_ID: HeaderName = HeaderName::from_static("x-amz-version-id");
pub const DELETE_MARKER: HeaderName = HeaderName::from_static("x-amz-delete-marker");
pub const XML: HeaderValue = HeaderValue::from_static("application/xml");
pub const HTML: HeaderValue = HeaderValue::from_static("text/html; charset=UTF-8");
pub const TRUE: HeaderValue = HeaderValue::from_static("true");

/// Room for the usual headers and the server's own, so that the map never grows.
pub const USUAL_HEADERS: usize = 12;

/// An answer without a body. It has the type that Swift gives such answers.
pub fn empty(status: StatusCode) -> Response {
    let mut response = Response::new(Body::empty());
    *response.status_mut() = status;
    *response.headers_mut() = HeaderMap::with_capacity(USUAL_HEADERS);
    response.headers_mut().insert(CONTENT_TYPE, HTML);
    response.headers_mut().insert(CONTENT_LENGTH, const { HeaderValue::from_static("0") });
    response
}

pub fn ok() -> Response {
    empty(StatusCode::OK)
}

pub fn no_content() -> Response {
    empty(StatusCode::NO_CONTENT)
}

pub fn document(root: &str, write: impl FnOnce(&mut Writer)) -> Response {
    xml(Writer::document(root, write))
}

pub fn xml(text: impl Into<Vec<u8>>) -> Response {
    let mut response = Response::new(memory::held(text.into()).into());
    response.headers_mut().insert(CONTENT_TYPE, XML);
    response
}

pub fn version_of(object: &Object) -> String {
    object.s3_version()
}

/// Adds an object's version, unless its bucket has never had any.
pub fn show_version(name: HeaderName, versioning: Versioning, object: &Object, headers: &mut HeaderMap) {
    if versioning != Versioning::Off {
        headers.insert(name, header::value(version_of(object)));
    }
}

/// Adds the version that a write made. As on Amazon, a null version goes unnamed.
pub fn show_new_version(object: &Object, headers: &mut HeaderMap) {
    if object.versioned {
        headers.insert(VERSION_ID, header::value(version_of(object)));
    }
}
