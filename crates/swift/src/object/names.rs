//! The headers and parameters that several features of objects share.

use http::HeaderName;

pub const DELETE_AT: HeaderName = HeaderName::from_static("x-delete-at");
pub const DELETE_AFTER: HeaderName = HeaderName::from_static("x-delete-after");
pub const VERSION_ID: HeaderName = HeaderName::from_static("x-object-version-id");
pub const LINK_TARGET: HeaderName = HeaderName::from_static("x-symlink-target");
pub const STATIC: HeaderName = HeaderName::from_static("x-static-large-object");
pub const DYNAMIC: HeaderName = HeaderName::from_static("x-object-manifest");

/// With `get`, `put` or `delete`, a request is about a large object's manifest.
pub const MANIFEST_PARAMETER: &str = "multipart-manifest";
pub const VERSION_PARAMETER: &str = "version-id";
