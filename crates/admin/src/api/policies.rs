use apus_store::Policy;
use serde::{Deserialize, Serialize};

use super::Result;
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
