//! An object's type, metadata and tags, between headers and the store.

use apus_gateway::header::{self, Headers};
use apus_gateway::{requested_expiry, unescaped_name_length};
pub use apus_service::feed::REDIRECT;
use apus_store::{Attributes, Kind, Object, Timestamp};
use http::header::{
    CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_ENCODING, CONTENT_LANGUAGE, CONTENT_TYPE, EXPIRES,
};
use http::{HeaderMap, HeaderName, HeaderValue};

use crate::checksum::Checksum;
use crate::error::{INVALID_ARGUMENT, Result, code};
use crate::limits;
use crate::tags::{self, Tags};
/// The key of an object's [`Checksum`] in its system metadata.
pub const CHECKSUM: &str = "s3-checksum";
pub const REDIRECT_HEADER: &str = "x-amz-website-redirect-location";
const REDIRECT_BYTES_MAX: usize = 2048;
const METADATA_PREFIX: &str = "x-amz-meta-";

/// What `headers` say of a new object, but for its owner and ACL.
pub fn new_attributes(headers: &HeaderMap, now: Timestamp) -> Result<Attributes> {
    let content_type =
        headers.text(CONTENT_TYPE).filter(|text| !text.is_empty()).unwrap_or("binary/octet-stream");
    let mut attributes = Attributes { content_type: content_type.to_owned(), ..Attributes::default() };
    let mut metadata_bytes = 0;
    for (name, value) in headers {
        if value.len() > limits::HEADER_VALUE_BYTES {
            return Err(INVALID_ARGUMENT
                .saying(format!("{name} is longer than {} bytes.", limits::HEADER_VALUE_BYTES)));
        }
        let text = name.as_str();
        if matches!(
            *name,
            CACHE_CONTROL | CONTENT_DISPOSITION | CONTENT_ENCODING | CONTENT_LANGUAGE | EXPIRES
        ) || text == "x-robots-tag"
        {
            attributes.headers.set(text, joined(attributes.headers.get(text), value));
        } else if let Some(own) = text.strip_prefix(METADATA_PREFIX).filter(|own| !own.is_empty()) {
            metadata_bytes += unescaped_name_length(own) + value.len();
            attributes.user.set(own, joined(attributes.user.get(own), value));
        } else if name == tags::HEADER {
            Tags::from_header(value.as_bytes())?.store(&mut attributes.system);
        } else if text == REDIRECT_HEADER {
            attributes.system.set(REDIRECT, redirect(value.as_bytes())?.to_vec());
        } else if text.starts_with("x-delete-a") {
            attributes.expires =
                requested_expiry(headers, now).map_err(|message| INVALID_ARGUMENT.saying(message))?;
        }
    }
    if metadata_bytes > limits::METADATA_BYTES || attributes.user.len() > limits::METADATA_ITEMS {
        let limits = format!(
            "Metadata may have {} items and {} bytes.",
            limits::METADATA_ITEMS,
            limits::METADATA_BYTES
        );
        return Err(code(400, "MetadataTooLarge", "").saying(limits));
    }
    Ok(attributes)
}

fn redirect(location: &[u8]) -> Result<&[u8]> {
    let starts = [&b"/"[..], b"http://", b"https://"];
    if location.len() <= REDIRECT_BYTES_MAX && starts.iter().any(|start| location.starts_with(start)) {
        return Ok(location);
    }
    let message = "A redirect starts with /, http:// or https://, and has at most 2,048 bytes.";
    Err(code(400, "InvalidRedirectLocation", message).into())
}

fn joined(earlier: Option<&bytes::Bytes>, value: &HeaderValue) -> Vec<u8> {
    earlier
        .map_or_else(|| value.as_bytes().to_vec(), |earlier| [earlier, &b","[..], value.as_bytes()].concat())
}

/// `aws-chunked` describes the request, and not the object.
pub fn forget_chunking(attributes: &mut Attributes) {
    if let Some(list) = attributes.headers.remove(CONTENT_ENCODING.as_str()) {
        let list = String::from_utf8_lossy(&list);
        let others = Vec::from_iter(list.split(',').map(str::trim).filter(|coding| *coding != "aws-chunked"));
        if !others.is_empty() {
            attributes.headers.set(CONTENT_ENCODING.as_str(), others.join(", "));
        }
    }
}

pub fn show(attributes: &Attributes, headers: &mut HeaderMap) {
    headers.insert(CONTENT_TYPE, header::value(&attributes.content_type));
    for (prefix, metadata) in [("", &attributes.headers), (METADATA_PREFIX, &attributes.user)] {
        for (name, value) in metadata.iter() {
            if let Ok(name) = HeaderName::try_from([prefix, name].concat()) {
                headers.insert(name, header::value(value));
            }
        }
    }
    if let Some(location) = attributes.system.get(REDIRECT) {
        headers.insert(REDIRECT_HEADER, header::value(location));
    }
    if let count @ 1.. = Tags::count(&attributes.system) {
        headers.insert("x-amz-tagging-count", count.into());
    }
}

/// In quotes. Clients take one with a hyphen for something other than the MD5 of the bytes.
pub fn etag(object: &Object) -> HeaderValue {
    match &object.kind {
        Kind::Multipart(assembly) => header::value(format!("\"{}-{}\"", assembly.etag, assembly.parts)),
        Kind::Manifest(whole) => opaque_etag(whole.etag),
        _ => header::etag(object.etag, true),
    }
}

/// For Swift's large objects, in the form that Swift gives them.
pub fn opaque_etag(etag: apus_store::Etag) -> HeaderValue {
    header::value(format!("\"{etag}-N\""))
}

pub fn checksum_of(object: &Object) -> Option<Checksum> {
    Checksum::from_stored(object.attributes.system.get(CHECKSUM)?)
}
