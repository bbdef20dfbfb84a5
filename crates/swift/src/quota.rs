//! Quotas on bytes and objects: of a container, of an account, and of an account under one policy.
//!
//! Usage is exact when an upload starts. Uploads that run at the same time can pass a quota together.

use apus_store::{Container, PolicyId, Properties, Store, Usage};
use http::{HeaderMap, StatusCode};

use crate::call::Call;
use crate::metadata::{Edits, Setting};
use crate::refusal::{Refusal, Result};

const BYTES: &str = "quota-bytes";
const COUNT: &str = "quota-count";
/// The older name of an account's quota, which many clients still use.
const LEGACY: Setting = Setting { header: "x-account-meta-quota-bytes", key: BYTES };

/// The most bytes that an upload may have under the tightest quota.
#[derive(Clone, Copy)]
pub struct Room {
    pub bytes: u64,
    message: &'static str,
}

impl Room {
    pub fn exceeded(self) -> Refusal {
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, self.message)
    }
}

/// Whether [`room`] has anything to check.
pub fn exists(account: &Properties, container: &Container) -> bool {
    let mut names = account.system.iter().chain(container.properties.user.iter());
    names.any(|(name, _)| name.starts_with("quota-"))
}

/// Refuses one more object if a quota is used up.
pub async fn room(call: &Call, account: &Properties, container: &Container) -> Result<Option<Room>> {
    let number = |text: Option<&str>| text.and_then(|text| text.parse::<u64>().ok());
    let mut quotas = Vec::new();
    let own = [BYTES, COUNT].map(|name| number(container.properties.user.text(name)));
    if own != [None; 2] {
        quotas.push((own, call.store().container_usage(container).await?, "Upload exceeds quota."));
    }
    let [overall, in_policy] = [None, Some(container.policy)]
        .map(|policy| [BYTES, COUNT].map(|name| number(account.system.text(&key(name, policy)))));
    if [overall, in_policy] != [[None; 2]; 2] && !call.is_reseller_admin() {
        let usages = call.store().account_usage(&container.account).await?;
        let sum = |only: Option<PolicyId>| -> Usage {
            usages.iter().filter(|(id, _)| only.is_none_or(|only| only == *id)).map(|(_, usage)| *usage).sum()
        };
        quotas.push((overall, sum(None), "Upload exceeds quota."));
        quotas.push((in_policy, sum(Some(container.policy)), "Upload exceeds policy quota."));
    }

    let mut rooms = Vec::new();
    for ([bytes, count], usage, message) in quotas {
        if count.is_some_and(|count| usage.objects >= count) || bytes.is_some_and(|bytes| usage.bytes > bytes)
        {
            return Err(Room { bytes: 0, message }.exceeded());
        }
        rooms.extend(bytes.map(|bytes| Room { bytes: bytes - usage.bytes, message }));
    }
    Ok(rooms.into_iter().min_by_key(|room| room.bytes))
}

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
    for (header, key) in &account_settings(call.store()) {
        edits.take(Setting { header, key }, &call.headers, clean)?;
    }
    if edits.system.len() > before && !call.is_reseller_admin() {
        return Err(StatusCode::FORBIDDEN.into());
    }
    Ok(())
}

pub fn show_account(store: &Store, properties: &Properties, headers: &mut HeaderMap) {
    LEGACY.show(properties, headers);
    for (header, key) in &account_settings(store) {
        Setting { header, key }.show(properties, headers);
    }
}

/// The header and the key of each quota that an account can have.
fn account_settings(store: &Store) -> Vec<(String, String)> {
    let mut settings = Vec::new();
    for name in [BYTES, COUNT] {
        settings.push((format!("x-account-{name}"), key(name, None)));
        for policy in store.policies() {
            let header = format!("x-account-{name}-policy-{}", policy.name.to_ascii_lowercase());
            settings.push((header, key(name, Some(policy.id))));
        }
    }
    settings
}

fn key(name: &str, policy: Option<PolicyId>) -> String {
    policy.map_or_else(|| name.to_owned(), |PolicyId(id)| format!("{name}-policy-{id}"))
}
