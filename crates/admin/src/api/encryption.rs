use serde::{Deserialize, Serialize};

use super::Result;
use crate::Node;
use crate::shared::Shared;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KmsKey {
    pub name: String,
}

pub(super) async fn rotate(node: &Node, actor: &str) -> Result<()> {
    node.store.rotate_root().await?;
    tracing::info!(by = ?actor, "the root key is rotated");
    Ok(())
}

pub(super) async fn rotate_tokens(admin: &Shared, actor: &str) -> Result<()> {
    admin.node.store.rotate_signing_secret().await?;
    tracing::info!(by = ?actor, "the secret that signs tokens is rotated");
    Ok(admin.office.directory.refresh().await?)
}

pub(super) async fn apply(node: &Node, actor: &str) -> Result<()> {
    node.store.apply_encryption().await?;
    tracing::info!(by = ?actor, "what is stored in clear is to be encrypted");
    Ok(())
}

pub(super) async fn add_key(node: &Node, actor: &str, key: KmsKey) -> Result<KmsKey> {
    node.store.add_kms_key(&key.name).await?;
    tracing::info!(key.name, by = ?actor, "a KMS key is added");
    Ok(key)
}

pub(super) async fn keys(node: &Node) -> Result<Vec<KmsKey>> {
    Ok(node.store.kms_keys().await?.into_iter().map(|name| KmsKey { name }).collect())
}
