//! Versioning. With `X-Versions-Enabled` the store keeps the versions; the two older forms, in [`archive`],
//! copy them to another container.

pub mod archive;
mod listing;
mod objects;

use apus_gateway::archive::{MARKER_TYPE, is_set_up};
use apus_store::{Container, Properties, Versioning};
use http::{HeaderMap, HeaderName};

pub use self::listing::list;
pub use self::objects::{delete, requested, restore, select, show_current};
use crate::header::{self, Headers};
use crate::refusal::{Refusal, Result};

pub const PARAMETER: &str = "version-id";
pub const ID: HeaderName = HeaderName::from_static("x-object-version-id");
const ENABLED: HeaderName = HeaderName::from_static("x-versions-enabled");

/// Applies a request's `X-Versions-Enabled` to a container that has `properties`.
pub fn switch(headers: &HeaderMap, properties: &Properties, versioning: &mut Versioning) -> Result<()> {
    if !headers.contains_key(ENABLED) {
        return Ok(());
    }
    if is_set_up(properties) {
        return Err(Refusal::bad_request(
            "Cannot enable object versioning on a container that is already using the legacy versioned \
             writes feature.",
        ));
    }
    *versioning = if headers.is_true(ENABLED) { Versioning::Enabled } else { Versioning::Suspended };
    Ok(())
}

pub fn show_container(container: &Container, headers: &mut HeaderMap) {
    match container.versioning {
        Versioning::Off => {}
        Versioning::Enabled => _ = headers.insert(ENABLED, header::value("True")),
        Versioning::Suspended => _ = headers.insert(ENABLED, header::value("False")),
    }
    archive::show(&container.properties, headers);
}
