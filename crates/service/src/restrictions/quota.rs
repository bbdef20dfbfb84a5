//! Quotas on bytes and objects: of a container, of an account, and of an account under one policy.
//!
//! [`room`] refuses what it can before the bytes are sent. The commit has the last word.

use apus_store::{Container, PolicyId, Properties, Quota, QuotaScope, Rules, Store};

use super::Restricted;

/// A container keeps these in its client's metadata, and an account under [`key`] in its system metadata.
pub const BYTES: &str = "quota-bytes";
pub const COUNT: &str = "quota-count";

/// The most bytes that an upload may have under the tightest quota.
#[derive(Clone, Debug)]
pub struct Room {
    pub bytes: u64,
    /// The answer to an upload that has more.
    pub exceeded: Restricted,
}

pub fn key(name: &str, policy: Option<PolicyId>) -> String {
    policy.map_or_else(|| name.to_owned(), |PolicyId(id)| format!("{name}-policy-{id}"))
}

/// Whether [`room`] has anything to check.
pub fn exists(account: &Properties, container: &Container) -> bool {
    let mut names = account.system.iter().chain(container.properties.user.iter());
    names.any(|(name, _)| name.starts_with("quota-"))
}

/// Refuses one more object if a quota is used up. A reseller admin is bound only by the container's.
pub async fn room(
    store: &Store,
    account: &Properties,
    container: &Container,
    is_reseller_admin: bool,
) -> Result<Option<Room>, Restricted> {
    let mut rooms = Vec::new();
    for Quota { scope, objects, bytes } in applying(account, container, is_reseller_admin) {
        let usage = store.usage_under(container, scope).await?;
        let exceeded = if scope == QuotaScope::Policy { Restricted::PolicyQuota } else { Restricted::Quota };
        if objects.is_some_and(|most| usage.objects >= most) || bytes.is_some_and(|most| usage.bytes > most) {
            return Err(exceeded);
        }
        rooms.extend(bytes.map(|most| Room { bytes: most - usage.bytes, exceeded }));
    }
    Ok(rooms.into_iter().min_by_key(|room| room.bytes))
}

/// The policies under which the account has a quota. An object counts under its container's policy, so it may
/// have none of these as its own.
pub(crate) fn limited_policies(store: &Store, account: &Properties, container: &Container) -> Vec<PolicyId> {
    let is_limited =
        |&id: &PolicyId| [BYTES, COUNT].iter().any(|name| account.system.get(&key(name, Some(id))).is_some());
    store
        .policies()
        .iter()
        .map(|policy| policy.id)
        .filter(|&id| id != container.policy)
        .filter(is_limited)
        .collect()
}

/// Has the store's commits obey the quotas.
pub(crate) fn bind(account: &Properties, container: &mut Container, is_reseller_admin: bool) {
    let quotas = applying(account, container, is_reseller_admin);
    container.bind(Rules { quotas, ..container.rules().cloned().unwrap_or_default() });
}

fn applying(account: &Properties, container: &Container, is_reseller_admin: bool) -> Vec<Quota> {
    let quota = |scope, stored: &apus_store::Metadata, policy| {
        let [bytes, objects] = [BYTES, COUNT].map(|name| stored.text(&key(name, policy))?.parse().ok());
        bytes.or(objects).map(|_| Quota { scope, objects, bytes })
    };
    let own = quota(QuotaScope::Container, &container.properties.user, None);
    let accounts = [
        quota(QuotaScope::Account, &account.system, None),
        quota(QuotaScope::Policy, &account.system, Some(container.policy)),
    ];
    own.into_iter().chain(accounts.into_iter().flatten().filter(|_| !is_reseller_admin)).collect()
}
