use apus_store::Upgrade;
use http::StatusCode;

use super::{Refusal, Result};
use crate::Node;

pub(super) async fn finish(node: &Node, actor: &str) -> Result<Upgrade> {
    let upgrade = node.store.finish_upgrade().await?;
    if let Some(obstacle) = upgrade.obstacle() {
        return Err(Refusal::new(StatusCode::CONFLICT, obstacle));
    }
    tracing::info!(level = %upgrade.level, by = ?actor, "an upgrade is finished");
    Ok(upgrade)
}
