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
    let number = |text: Option<&str>| text.and_then(|text| text.parse::<u64>().ok());
    let mut quotas = Vec::new();
    let own = [BYTES, COUNT].map(|name| number(container.properties.user.text(name)));
    if own != [None; 2] {
        quotas.push((own, store.container_usage(container).await?, Restricted::Quota));
    }
    let [overall, in_policy] = [None, Some(container.policy)]
        .map(|policy| [BYTES, COUNT].map(|name| number(account.system.text(&key(name, policy)))));
    if [overall, in_policy] != [[None; 2]; 2] && !is_reseller_admin {
        let usages = store.account_usage(&container.account).await?;
        let sum = |only: Option<PolicyId>| -> Usage {
            usages.iter().filter(|(id, _)| only.is_none_or(|only| only == *id)).map(|(_, usage)| *usage).sum()
        };
        quotas.push((overall, sum(None), Restricted::Quota));
        quotas.push((in_policy, sum(Some(container.policy)), Restricted::PolicyQuota));
    }

    let mut rooms = Vec::new();
    for ([bytes, count], usage, exceeded) in quotas {
        if count.is_some_and(|count| usage.objects >= count) || bytes.is_some_and(|bytes| usage.bytes > bytes)
        {
            return Err(exceeded);
        }
        rooms.extend(bytes.map(|bytes| Room { bytes: bytes - usage.bytes, exceeded }));
    }
    Ok(rooms.into_iter().min_by_key(|room| room.bytes))
}
