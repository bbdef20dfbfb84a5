//! Options that clients send with no value when their user has set none.

use http::HeaderMap;

/// How their names start. Others keep a meaning when empty: a copy without a source is no upload of nothing.
const OPTIONS: [&str; 17] = [
    "x-amz-acl",
    "x-amz-bucket-object-lock-enabled",
    "x-amz-checksum-algorithm",
    "x-amz-checksum-type",
    "x-amz-copy-source-range",
    "x-amz-copy-source-server-side-encryption",
    "x-amz-expected-bucket-owner",
    "x-amz-grant-",
    "x-amz-metadata-directive",
    "x-amz-mfa",
    "x-amz-object-lock-",
    "x-amz-object-ownership",
    "x-amz-server-side-encryption",
    "x-amz-source-expected-bucket-owner",
    "x-amz-storage-class",
    "x-amz-tagging-directive",
    "x-amz-website-redirect-location",
];

pub fn is_blank(name: &str, value: &[u8]) -> bool {
    value.is_empty() && OPTIONS.iter().any(|start| name.starts_with(start))
}

/// Call it once the signature is checked, since that covers them.
pub fn remove(headers: &mut HeaderMap) {
    let blanks = headers.iter().filter(|(name, value)| is_blank(name.as_str(), value.as_bytes()));
    for name in Vec::from_iter(blanks.map(|(name, _)| name.clone())) {
        if headers.get_all(&name).iter().all(|value| value.is_empty()) {
            headers.remove(name);
        }
    }
}
