use apus_store::{AccountName, ContainerName, ErasureChange, Policy, Store};
use serde::{Deserialize, Serialize};

use super::{Refusal, Result};
use crate::Node;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewPolicy {
    pub name: String,
    pub copies: Option<u8>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PolicyCopies {
    pub copies: u8,
    /// Confirms that copies may be deleted.
    #[serde(default)]
    pub yes: bool,
}

/// What is left out stays as it is.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PolicyErasure {
    /// `off`, `auto`, or a scheme such as `4+2`.
    pub erasure: Option<String>,
    /// Such as `1h`.
    pub erasure_after: Option<String>,
    /// Confirms that the policy may survive fewer lost disks.
    #[serde(default)]
    pub yes: bool,
}

impl PolicyErasure {
    pub fn change(&self) -> std::result::Result<ErasureChange, String> {
        let after = self.erasure_after.as_deref().map(humantime::parse_duration).transpose();
        Ok(ErasureChange {
            erasure: self.erasure.as_deref().map(str::parse).transpose().map_err(String::from)?,
            after: after.map_err(|error| format!("erasure_after is a duration such as 1h: {error}"))?,
        })
    }
}

/// A container that is to get the policy.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ContainerMove {
    pub account: String,
    pub container: String,
    /// Confirms that the policy may keep fewer copies or less parity than the container has.
    #[serde(default)]
    pub yes: bool,
}

impl ContainerMove {
    pub async fn perform(&self, store: &Store, policy: &str) -> apus_store::Result<Policy> {
        let (account, container) = (AccountName::new(&self.account)?, ContainerName::new(&self.container)?);
        store.move_container((&account, &container), policy, self.yes).await
    }
}

pub(super) async fn move_container(
    node: &Node,
    actor: &str,
    name: &str,
    asked: ContainerMove,
) -> Result<Policy> {
    let policy = asked.perform(&node.store, name).await?;
    let ContainerMove { account, container, .. } = asked;
    tracing::info!(name = %policy.name, ?account, ?container, by = ?actor, "a container got another storage policy");
    Ok(policy)
}

pub(super) async fn set_erasure(
    node: &Node,
    actor: &str,
    name: &str,
    asked: PolicyErasure,
) -> Result<Policy> {
    let change = asked.change().map_err(Refusal::bad_request)?;
    let policy =
        node.store.set_policy_erasure(name, change, asked.yes).await?.map_err(Refusal::bad_request)?;
    tracing::info!(name = %policy.name, ?change, by = ?actor, "a storage policy's erasure coding was set");
    Ok(policy)
}

pub(super) async fn add(node: &Node, actor: &str, NewPolicy { name, copies }: NewPolicy) -> Result<Policy> {
    let policy = node.store.add_policy(&name, copies).await?;
    tracing::info!(name = %policy.name, copies = policy.copies, by = ?actor, "a storage policy was added");
    Ok(policy)
}

pub(super) async fn set_copies(node: &Node, actor: &str, name: &str, change: PolicyCopies) -> Result<Policy> {
    let policy = node.store.set_policy_copies(name, change.copies, change.yes).await?;
    tracing::info!(name = %policy.name, copies = policy.copies, by = ?actor, "a storage policy's copies were set");
    Ok(policy)
}

pub(super) async fn retire(node: &Node, actor: &str, name: &str) -> Result<Policy> {
    let policy = node.store.retire_policy(name).await?;
    tracing::info!(name = %policy.name, by = ?actor, "a storage policy was retired");
    Ok(policy)
}
