//! ACLs as headers, and where they are stored. Only owners reach them.

use std::fmt::Write;

use apus_auth::{AccountAcl, AclKind, clean_container_acl};
use apus_service::acl;
use apus_store::Properties;
use http::HeaderMap;
use serde_json::{Map, Value};

use crate::metadata::{Edits, Setting};
use crate::refusal::{Refusal, Result};

const ACCOUNT: Setting = Setting { header: "x-account-access-control", key: acl::ACCOUNT };
const READ: Setting = Setting { header: "x-container-read", key: acl::READ };
const WRITE: Setting = Setting { header: "x-container-write", key: acl::WRITE };
/// Kept for clients that store one, though Apus syncs no containers.
const SYNC_KEY: Setting = Setting { header: "x-container-sync-key", key: "sync-key" };

/// A reseller admin states the domain of an account that it brings from another store.
pub const PROJECT_DOMAIN: Setting =
    Setting { header: "x-account-project-domain-id", key: acl::PROJECT_DOMAIN };

pub fn edit_account(headers: &HeaderMap, edits: &mut Edits) -> Result<()> {
    edits.take(ACCOUNT, headers, |json| {
        let invalid = |error| Refusal::bad_request(format!("X-Account-Access-Control invalid: {error}\n"));
        json.parse::<AccountAcl>().map_err(invalid)?;
        let mut levels: Map<_, _> = serde_json::from_str(json).unwrap_or_default();
        levels.sort_keys();
        Ok(if levels.is_empty() { String::new() } else { ascii_json(&levels.into()) })
    })
}

pub fn edit_container(headers: &HeaderMap, edits: &mut Edits) -> Result<()> {
    for (setting, kind) in [(READ, AclKind::Read), (WRITE, AclKind::Write)] {
        edits.take(setting, headers, |acl| {
            clean_container_acl(kind, acl).map_err(|error| Refusal::bad_request(error.to_string()))
        })?;
    }
    if headers.get("x-container-sync-to").is_some_and(|url| !url.is_empty()) {
        return Err(Refusal::bad_request("Container sync is not supported; leave out X-Container-Sync-To."));
    }
    edits.take(SYNC_KEY, headers, |key| Ok(key.to_owned()))
}

pub fn show_account(properties: &Properties, headers: &mut HeaderMap) {
    ACCOUNT.show(properties, headers);
}

pub fn show_container(properties: &Properties, headers: &mut HeaderMap) {
    for setting in [READ, WRITE, SYNC_KEY] {
        setting.show(properties, headers);
    }
}

/// Clients disagree on the encoding of headers, so JSON in one is all ASCII.
fn ascii_json(value: &Value) -> String {
    value.to_string().encode_utf16().fold(String::new(), |mut json, unit| {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => json.push(byte.into()),
            _ => _ = write!(json, "\\u{unit:04x}"),
        }
        json
    })
}
