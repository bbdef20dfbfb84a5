//! Large objects: static ones, whose manifest lists their segments; dynamic ones, which name a prefix;
//! and S3's multipart objects, which show as static ones.

mod delete;
mod open;
mod parts;
mod put;
mod request;

use apus_gateway::resolve::SEGMENT_PREFIX;
use apus_store::{Attributes, Kind, Object};
use http::{HeaderName, HeaderValue};

pub use self::delete::delete;
pub use self::open::{open, requested_part};
pub use self::parts::open_part;
pub use self::put::put;
use crate::path;
use crate::refusal::{Refusal, Result};

/// With `get`, `put` or `delete`, a request is about the manifest.
pub const PARAMETER: &str = "multipart-manifest";
pub const STATIC: HeaderName = HeaderName::from_static("x-static-large-object");
/// Sent with a static large object's bytes, and not with its manifest.
pub const MANIFEST_ETAG: HeaderName = HeaderName::from_static("x-manifest-etag");
pub const DYNAMIC: HeaderName = HeaderName::from_static("x-object-manifest");

pub fn is_static(object: &Object) -> bool {
    matches!(object.kind, Kind::Manifest(_) | Kind::Multipart(_))
}

/// Makes `attributes` those of a dynamic large object.
pub fn set_segment_prefix(attributes: &mut Attributes, value: &HeaderValue) -> Result<()> {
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

pub fn reserved_header() -> Refusal {
    Refusal::bad_request(
        "X-Static-Large-Object is a reserved header. To create a static large object add query param \
         multipart-manifest=put.",
    )
}
