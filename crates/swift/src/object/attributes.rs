//! An object's type, expiry and metadata, between headers and the store.

use apus_gateway::requested_expiry;
use apus_store::{Attributes, Object};
use http::header::{
    CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_ENCODING, CONTENT_LANGUAGE, CONTENT_TYPE, EXPIRES,
};
use http::{HeaderMap, HeaderName, HeaderValue};

use crate::call::Call;
use crate::filters;
use crate::header::{self, Headers};
use crate::large;
use crate::metadata::{self, OBJECT_PREFIX};
use crate::refusal::{Refusal, Result};

pub const DELETE_AT: HeaderName = HeaderName::from_static("x-delete-at");
pub const DELETE_AFTER: HeaderName = HeaderName::from_static("x-delete-after");

/// The attributes of a new object. Without a `Content-Type`, the ending of its name gives one.
pub fn new_attributes(call: &Call, headers: &HeaderMap, name: &str) -> Result<Attributes> {
    let mut attributes = parse(call, headers)?;
    if attributes.content_type.is_empty() || headers.is_true("x-detect-content-type") {
        let guess =
            name.rsplit_once('.').and_then(|(_, ending)| match mime_guess::from_ext(ending).first_raw() {
                // Swift's clients know it by its older name.
                Some("audio/wav") => Some("audio/x-wav"),
                guess => guess,
            });
        guess.unwrap_or("application/octet-stream").clone_into(&mut attributes.content_type);
    }
    filters::take_sysmeta(call, filters::OBJECT_SYSMETA, headers, &mut attributes.system);
    Ok(attributes)
}

/// The attributes that `headers` state. The type is empty if they state none.
pub fn parse(call: &Call, headers: &HeaderMap) -> Result<Attributes> {
    let mut attributes =
        Attributes { user: metadata::from_headers(OBJECT_PREFIX, headers)?, ..Attributes::default() };
    let mut has_expiry = false;
    for (name, value) in headers {
        match *name {
            CONTENT_TYPE => attributes.content_type = content_type(value)?,
            CACHE_CONTROL | CONTENT_DISPOSITION | CONTENT_ENCODING | CONTENT_LANGUAGE | EXPIRES => {
                attributes.headers.set(name.as_str(), value.as_bytes().to_vec());
            }
            _ if name == "x-robots-tag" => attributes.headers.set(name.as_str(), value.as_bytes().to_vec()),
            _ if name == DELETE_AT || name == DELETE_AFTER => has_expiry = true,
            _ if name == large::DYNAMIC => large::set_segment_prefix(&mut attributes, value)?,
            _ => {}
        }
    }
    if has_expiry {
        attributes.expires = requested_expiry(headers, call.store().now()).map_err(Refusal::bad_request)?;
    }
    filters::take_sysmeta(call, filters::TRANSIENT_SYSMETA, headers, &mut attributes.system);
    Ok(attributes)
}

pub fn show(attributes: &Attributes, headers: &mut HeaderMap) {
    headers.insert(CONTENT_TYPE, header::value(&attributes.content_type));
    metadata::show("", attributes.headers.iter(), headers);
    metadata::show(OBJECT_PREFIX, attributes.user.iter(), headers);
    if let Some(seconds) = attributes.expires {
        headers.insert(DELETE_AT, seconds.into());
    }
}

/// Whether the object has expired, and the call doesn't reach it all the same with `X-Open-Expired`.
pub fn is_gone(call: &Call, object: &Object) -> bool {
    object.attributes.expires.is_some() && object.is_expired(call.store().now()) && !call.opens_expired()
}

pub fn present(call: &Call, object: Option<Object>) -> Option<Object> {
    object.filter(|object| !is_gone(call, object))
}

fn content_type(value: &HeaderValue) -> Result<String> {
    let text = str::from_utf8(value.as_bytes()).map_err(|_| Refusal::bad_request("Invalid Content-Type"))?;
    // Swift gives these parameters a meaning, so an object that had one could not move back there.
    if text.split(';').skip(1).any(|parameter| parameter.trim_start().starts_with("swift_")) {
        return Err(Refusal::bad_request("Invalid Content-Type, swift_* is not a valid parameter name."));
    }
    Ok(text.to_owned())
}
