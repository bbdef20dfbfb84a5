//! Headers that presigners move into the query.

use apus_gateway::{Request, header};
use http::{HeaderName, Method};

use crate::query::Query;

/// How their names start. No checksum's value is among them: the JavaScript SDK signs that of an empty body
/// into every link.
const AMAZONS: &[&str] = &[
    "x-amz-acl",
    "x-amz-bucket-object-lock-enabled",
    "x-amz-bypass-governance-retention",
    "x-amz-checksum-algorithm",
    "x-amz-checksum-mode",
    "x-amz-checksum-type",
    "x-amz-client-token",
    "x-amz-copy-source",
    "x-amz-expected-bucket-owner",
    "x-amz-grant-",
    "x-amz-max-parts",
    "x-amz-meta",
    "x-amz-mp-object-size",
    "x-amz-object-attributes",
    "x-amz-object-lock-",
    "x-amz-object-ownership",
    "x-amz-part-number-marker",
    "x-amz-rename-source",
    "x-amz-security-token",
    "x-amz-server-side-encryption",
    "x-amz-source-expected-bucket-owner",
    "x-amz-storage-class",
    "x-amz-tagging",
    "x-amz-transition-",
    "x-amz-website-",
    "x-amz-write-offset-",
];
const STANDARD: [&str; 5] =
    ["cache-control", "content-disposition", "content-encoding", "content-language", "content-type"];

/// Amazon's own go in place of any header of the same name.
pub fn lower(query: &Query, request: &mut Request) {
    for (name, value) in query.iter().filter(|(name, _)| !super::v4::is_own_parameter(name)) {
        let starts_with =
            |start: &&str| name.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start));
        if AMAZONS.iter().any(starts_with)
            && let Ok(name) = HeaderName::try_from(name)
        {
            // A query can have more names than a map of headers has room for.
            let _ = request.headers_mut().try_insert(name, header::value(value));
        }
    }
}

/// What a link says of its upload counts where the request says nothing. Only V4 signs these parameters.
pub fn lower_standard(query: &Query, request: &mut Request) {
    if request.method() != Method::PUT {
        return;
    }
    for (name, value) in query.iter() {
        if let Some(name) = STANDARD.into_iter().find(|known| known.eq_ignore_ascii_case(name))
            && !request.headers().contains_key(name)
        {
            let _ = request.headers_mut().try_insert(name, header::value(value));
        }
    }
}
