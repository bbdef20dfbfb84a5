//! The headers that set and show quotas.

use apus_gateway::quota::{BYTES, COUNT, key};
use apus_store::{Policy, Properties};
use http::{HeaderMap, StatusCode};

use crate::call::Call;
use crate::metadata::{Edits, Setting};
use crate::refusal::{Refusal, Result};

/// The older name of an account's quota, which many clients still use.
const LEGACY: Setting = Setting { header: "x-account-meta-quota-bytes", key: BYTES };

pub fn check_container(edits: &Edits) -> Result<()> {
    for (name, message) in [(BYTES, "Invalid bytes quota."), (COUNT, "Invalid count quota.")] {
        if !edits.user.get(name).is_none_or(|value| value.iter().all(u8::is_ascii_digit)) {
            return Err(Refusal::bad_request(message));
        }
    }
    Ok(())
}

/// Only a reseller admin changes an account's quotas.
pub fn edit_account(call: &Call, edits: &mut Edits) -> Result<()> {
    let clean = |text: &str| match text.parse::<u64>() {
        Ok(number) => Ok(number.to_string()),
        Err(_) => Err(Refusal::bad_request("A quota is a whole number of bytes or objects.")),
    };
    let before = edits.system.len();
    edits.user.remove(BYTES);
    edits.take(LEGACY, &call.headers, clean)?;
    for (header, key) in &account_settings(call.service().policies()) {
        edits.take(Setting { header, key }, &call.headers, clean)?;
    }
    if edits.system.len() > before && !call.requester.is_reseller_admin() {
        return Err(StatusCode::FORBIDDEN.into());
    }
    Ok(())
}

pub fn show_account(policies: &[Policy], properties: &Properties, headers: &mut HeaderMap) {
    LEGACY.show(properties, headers);
    for (header, key) in &account_settings(policies) {
        Setting { header, key }.show(properties, headers);
    }
}

/// The header and the key of each quota that an account can have.
fn account_settings(policies: &[Policy]) -> Vec<(String, String)> {
    let mut settings = Vec::new();
    for name in [BYTES, COUNT] {
        settings.push((format!("x-account-{name}"), key(name, None)));
        for policy in policies {
            let header = format!("x-account-{name}-policy-{}", policy.name.to_ascii_lowercase());
            settings.push((header, key(name, Some(policy.id))));
        }
    }
    settings
}
