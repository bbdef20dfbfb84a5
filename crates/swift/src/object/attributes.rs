//! An object's type, expiry and metadata, between headers and the store.

use apus_gateway::requested_expiry;
use apus_gateway::resolve::SEGMENT_PREFIX;
use apus_store::Attributes;
use http::header::{
    CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_ENCODING, CONTENT_LANGUAGE, CONTENT_TYPE, EXPIRES,
};
use http::{HeaderMap, HeaderValue};

use super::names::{DELETE_AFTER, DELETE_AT, DYNAMIC};
use crate::call::Call;
use crate::header::{self, Headers};
use crate::metadata::{self, OBJECT_PREFIX};
use crate::refusal::{Refusal, Result};
use crate::{path, sysmeta};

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
    sysmeta::take(call, sysmeta::OBJECT, headers, &mut attributes.system);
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
            _ if name == DYNAMIC => set_segment_prefix(&mut attributes, value)?,
            _ => {}
        }
    }
    if has_expiry {
        attributes.expires = requested_expiry(headers, call.service().now()).map_err(Refusal::bad_request)?;
    }
    sysmeta::take(call, sysmeta::TRANSIENT, headers, &mut attributes.system);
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

/// Makes `attributes` those of a dynamic large object.
fn set_segment_prefix(attributes: &mut Attributes, value: &HeaderValue) -> Result<()> {
    let is_valid = |text: &str| {
        text.split_once('/').is_some_and(|(container, prefix)| {
            !container.is_empty() && !prefix.is_empty() && !prefix.starts_with('/')
        })
    };
    let encoded = value.as_bytes();
    if encoded.iter().any(|byte| b"?&".contains(byte))
        || !path::decode(encoded).is_ok_and(|text| is_valid(&text))
    {
        return Err(Refusal::bad_request("X-Object-Manifest must be in the format container/prefix"));
    }
    attributes.system.set(SEGMENT_PREFIX, encoded.to_vec());
    Ok(())
}

fn content_type(value: &HeaderValue) -> Result<String> {
    let text = str::from_utf8(value.as_bytes()).map_err(|_| Refusal::bad_request("Invalid Content-Type"))?;
    // Swift gives these parameters a meaning, so an object that had one could not move back there.
    if text.split(';').skip(1).any(|parameter| parameter.trim_start().starts_with("swift_")) {
        return Err(Refusal::bad_request("Invalid Content-Type, swift_* is not a valid parameter name."));
    }
    Ok(text.to_owned())
}
