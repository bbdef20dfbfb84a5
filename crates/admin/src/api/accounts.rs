use apus_gateway::quota::{BYTES, COUNT};
use apus_store::{AccountName, Properties, Usage};
use futures_util::future::try_join_all;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Refusal, Result};
use crate::Node;
use crate::shared::Shared;
use apus_service::Requester;

const PAGE_ACCOUNTS: usize = 200;

#[derive(Serialize, Deserialize)]
pub struct AccountPage {
    pub accounts: Vec<AccountSummary>,
    /// The marker of the next page, if there may be one.
    pub next: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct AccountSummary {
    pub name: String,
    pub containers: u64,
    pub objects: u64,
    pub bytes: u64,
    /// How many of `bytes` are the parts of unfinished uploads.
    #[serde(default)]
    pub unfinished_bytes: u64,
    #[serde(default)]
    pub suspended: bool,
    pub quota_objects: Option<u64>,
    pub quota_bytes: Option<u64>,
}

/// A field that is left out stays as it is, and a null one lifts its quota.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QuotaChange {
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub bytes: Option<Option<u64>>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub objects: Option<Option<u64>>,
}

fn present<'de, D: Deserializer<'de>>(field: D) -> std::result::Result<Option<Option<u64>>, D::Error> {
    Option::deserialize(field).map(Some)
}

pub(super) async fn list(node: &Node, marker: &str) -> Result<AccountPage> {
    let page = node.store.list_accounts(marker, PAGE_ACCOUNTS).await?;
    let living = page.iter().filter(|(_, account)| account.deleted.is_none());
    let accounts =
        try_join_all(living.map(|(name, account)| summary(node, name, &account.properties))).await?;
    Ok(AccountPage { accounts, next: page.get(PAGE_ACCOUNTS - 1).map(|(name, _)| name.to_string()) })
}

/// Makes the account if need be, so that a quota can come before its first use.
pub(super) async fn set_quota(
    node: &Node,
    actor: &str,
    name: &str,
    change: QuotaChange,
) -> Result<AccountSummary> {
    let name = account_name(node, name)?;
    let mut changed = Properties::default();
    let edit = |properties: &mut Properties| {
        for (key, limit) in [(BYTES, change.bytes), (COUNT, change.objects)] {
            match limit {
                Some(Some(limit)) => properties.system.set(key, limit.to_string()),
                Some(None) => drop(properties.system.remove(key)),
                None => {}
            }
        }
        changed.clone_from(properties);
        Result::Ok(())
    };
    node.store.put_account(&name, edit).await?;
    tracing::info!(account = ?&*name, by = ?actor, "an account's quota is changed");
    summary(node, &name, &changed).await
}

pub(super) fn account_name(node: &Node, name: &str) -> Result<AccountName> {
    let resellers = node.auth.resellers();
    if !resellers.prefixes().any(|prefix| name.starts_with(prefix)) {
        let prefix = resellers.first_prefix();
        return Err(Refusal::bad_request(format!(
            "name the account as its storage URL does: {prefix}{name}"
        )));
    }
    Ok(AccountName::new(name)?)
}

/// An account that was never written to can be suspended too, if a user has it for its own.
pub(super) async fn suspend(
    admin: &Shared,
    caller: &Requester,
    name: &str,
    is_suspended: bool,
) -> Result<()> {
    let (node, name) = (&admin.node, AccountName::new(name)?);
    let bare = node.auth.resellers().without_prefix(&name);
    let is_known = node.auth.is_suspended(&name)
        || node.store.lookup(&name, None, None).await?.account.is_some()
        || (bare != &*name && !admin.office.directory.users(caller, Some(bare)).await?.is_empty());
    if !is_known {
        let reason =
            format!("there is no account {name}; name it as its storage URL does, such as AUTH_{bare}");
        return Err(Refusal::new(http::StatusCode::NOT_FOUND, reason));
    }
    Ok(admin.office.directory.suspend(caller, &name, is_suspended).await?)
}

async fn summary(node: &Node, name: &AccountName, properties: &Properties) -> Result<AccountSummary> {
    let (usages, unfinished_bytes) = node.store.account_usage_and_parts(name).await?;
    let Usage { objects, bytes, containers } = usages.into_iter().map(|(_, usage)| usage).sum();
    let [quota_bytes, quota_objects] = [BYTES, COUNT].map(|key| properties.system.text(key)?.parse().ok());
    Ok(AccountSummary {
        name: name.to_string(),
        containers,
        objects,
        bytes,
        unfinished_bytes,
        suspended: node.auth.is_suspended(name),
        quota_objects,
        quota_bytes,
    })
}
