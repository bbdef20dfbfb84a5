//! ACLs as headers, and where they are stored. Only owners reach them.

use std::fmt::Write;

use apus_auth::{AccountAcl, AclKind, Denial, clean_container_acl};
use apus_service::acl::across::{self, Side};
use apus_service::{Permit, acl};
use apus_store::{Container, Properties, Timestamp};
use http::{HeaderMap, HeaderName};
use serde_json::{Map, Value};

use crate::call::Call;
use crate::header;
use crate::metadata::{Edits, Setting};
use crate::refusal::{Refusal, Result};

const ACCOUNT: Setting = Setting { header: "x-account-access-control", key: acl::ACCOUNT };
const READ: Setting = Setting { header: "x-container-read", key: acl::READ };
const WRITE: Setting = Setting { header: "x-container-write", key: acl::WRITE };
const SIDES: [(Setting, Side); 2] = [(READ, Side::Read), (WRITE, Side::Write)];
const OBJECT_GRANTEES: HeaderName = HeaderName::from_static("x-object-s3-grantees");
const SYNC_TO: Setting = Setting { header: "x-container-sync-to", key: acl::SYNC_TO };
const SYNC_KEY: Setting = Setting { header: "x-container-sync-key", key: acl::SYNC_KEY };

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

pub fn refuse_account_edit(headers: &HeaderMap) -> Result<()> {
    let mut edits = Edits::default();
    edits.take(ACCOUNT, headers, |json| Ok(json.to_owned()))?;
    if edits.system.is_empty() { Ok(()) } else { Err(Denial::Forbidden.into()) }
}

pub fn apply_to_account(edits: &Edits, properties: &mut Properties, now: Timestamp) -> Result<()> {
    edits.apply(properties)?;
    if edits.system.get(acl::ACCOUNT).is_some() {
        acl::note_saved(&mut properties.system, acl::ACCOUNT, now);
    }
    Ok(())
}

pub fn edit_container(headers: &HeaderMap, edits: &mut Edits) -> Result<()> {
    for (setting, kind) in [(READ, AclKind::Read), (WRITE, AclKind::Write)] {
        edits.take(setting, headers, |acl| {
            clean_container_acl(kind, acl).map_err(|error| Refusal::bad_request(error.to_string()))
        })?;
    }
    edits.take(SYNC_TO, headers, |target| Ok(target.to_owned()))?;
    edits.take(SYNC_KEY, headers, |key| Ok(key.to_owned()))
}

pub fn show_account(properties: &Properties, headers: &mut HeaderMap) {
    ACCOUNT.show(properties, headers);
}

pub fn show_container(call: &Call, container: &Container, headers: &mut HeaderMap) {
    // A filter judges requests by what it reads here, and would take S3's grants for Swift's.
    let is_filters =
        call.filter.is_some() && call.requester.identity().is_some_and(|it| it.entrusted.is_some());
    for (setting, side) in SIDES {
        if is_filters {
            setting.show(&container.properties, headers);
            continue;
        }
        let shown = across::shown_in_swift(&container.properties.system, acl::bucket_owner(container), side);
        if !shown.is_empty() {
            headers.insert(setting.header, header::value(shown));
        }
    }
    SYNC_KEY.show(&container.properties, headers);
    SYNC_TO.show(&container.properties, headers);
}

/// Applies a container's edits. Those to its ACLs reach the grants of S3's that it shows too.
pub fn apply_to_container(
    edits: &Edits,
    account: &str,
    properties: &mut Properties,
    now: Timestamp,
) -> Result<()> {
    let mut edits = edits.clone();
    let owner = properties.system.text(acl::S3_OWNER).unwrap_or(account).to_owned();
    for (setting, side) in SIDES {
        if let Some(wanted) = edits.system.remove(setting.key) {
            across::set_in_swift(&mut properties.system, &owner, side, &String::from_utf8_lossy(&wanted));
            acl::note_saved(&mut properties.system, setting.key, now);
        }
    }
    edits.apply(properties)
}

/// Tells an owner who else is in the S3 ACL of the permit's object.
pub fn show_object(permit: &Permit, headers: &mut HeaderMap) {
    let system = permit.object().map(|object| &object.attributes.system);
    if let Some(system) = system.filter(|system| permit.is_owner() && system.get(acl::S3_ACL).is_some())
        && let Ok(container) = permit.container()
    {
        let grantees = across::object_grantees(system, acl::bucket_owner(container));
        headers.extend((!grantees.is_empty()).then(|| (OBJECT_GRANTEES, header::value(grantees))));
    }
}

/// Whether a POST is to remove its object's S3 ACL.
pub fn closes_object(headers: &HeaderMap, permit: &Permit) -> Result<bool> {
    match headers.contains_key("x-remove-object-s3-grantees") {
        true if !permit.is_owner() => Err(Denial::Forbidden.into()),
        closes => Ok(closes),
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
