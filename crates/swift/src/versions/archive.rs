//! The headers that set up the older forms of versioning.

use apus_gateway::archive;
use apus_store::Properties;
use http::HeaderMap;

use crate::header::Headers;
use crate::metadata::{Edits, Setting};
use crate::path;
use crate::refusal::{Refusal, Result};

const STACK: Setting = Setting { header: "x-versions-location", key: archive::STACK };
const HISTORY: Setting = Setting { header: "x-history-location", key: archive::HISTORY };

pub fn show(properties: &Properties, headers: &mut HeaderMap) {
    STACK.show(properties, headers);
    HISTORY.show(properties, headers);
}

/// Setting either location, or removing either, removes the other.
pub fn edit(headers: &HeaderMap, edits: &mut Edits) -> Result<()> {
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
