//! The headers that set up a container's versioning. With `X-Versions-Enabled` the store keeps the versions; the
//! two older forms copy them to another container.

use apus_service::archive;
use apus_store::{Container, Properties, Versioning};
use http::{HeaderMap, HeaderName};

use crate::header::{self, Headers};
use crate::metadata::{Edits, Setting};
use crate::path;
use crate::refusal::{Refusal, Result};

const STACK: Setting = Setting { header: "x-versions-location", key: archive::STACK };
const HISTORY: Setting = Setting { header: "x-history-location", key: archive::HISTORY };

const ENABLED: HeaderName = HeaderName::from_static("x-versions-enabled");

pub fn show(container: &Container, headers: &mut HeaderMap) {
    match container.versioning {
        Versioning::Off => {}
        Versioning::Enabled => _ = headers.insert(ENABLED, header::value("True")),
        Versioning::Suspended => _ = headers.insert(ENABLED, header::value("False")),
    }
    STACK.show(&container.properties, headers);
    HISTORY.show(&container.properties, headers);
}

/// Applies a request's `X-Versions-Enabled` to a container that has `properties`.
pub fn switch(headers: &HeaderMap, properties: &Properties, versioning: &mut Versioning) -> Result<()> {
    if !headers.contains_key(ENABLED) {
        return Ok(());
    }
    if archive::is_set_up(properties) {
        return Err(Refusal::bad_request(
            "Cannot enable object versioning on a container that is already using the legacy versioned \
             writes feature.",
        ));
    }
    *versioning = if headers.is_true(ENABLED) { Versioning::Enabled } else { Versioning::Suspended };
    Ok(())
}

/// Setting either location, or removing either, removes the other.
pub fn edit_archive(headers: &HeaderMap, edits: &mut Edits) -> Result<()> {
    let stated = |setting: Setting| headers.text(setting.header).filter(|name| !name.is_empty());
    let is_removed = |name| headers.get(name).is_some_and(|value| !value.is_empty());
    let names = [stated(STACK), stated(HISTORY)];
    match names {
        [Some(_), Some(_)] => {
            return Err(Refusal::bad_request(
                "Only one of x-versions-location or x-history-location may be specified",
            ));
        }
        [Some(name), None] | [None, Some(name)] => path::check_single("Container", name)?,
        _ if headers.contains_key(STACK.header) || headers.contains_key(HISTORY.header) => {}
        _ if is_removed("x-remove-versions-location") || is_removed("x-remove-history-location") => {}
        _ => return Ok(()),
    }
    for (setting, name) in [STACK, HISTORY].into_iter().zip(names) {
        edits.system.set(setting.key, name.unwrap_or_default().to_owned());
    }
    Ok(())
}
