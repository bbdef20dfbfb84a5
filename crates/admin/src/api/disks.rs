use apus_store::{Health, Status};
use apus_volume::DiskId;
use http::StatusCode;
use serde::{Deserialize, Serialize};

use super::{Refusal, Result};
use crate::Node;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Drain {
    pub disks: Vec<DiskId>,
    /// Lets the disks take copies again.
    #[serde(default)]
    pub cancel: bool,
}

/// For callers that count on the disks and volumes being there.
pub(super) fn surveyed(health: &Health) -> Result<&Health> {
    match health.problems.first().filter(|_| health.status.is_none()) {
        Some(problem) => Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, problem)),
        None => Ok(health),
    }
}

pub(super) async fn drain(node: &Node, actor: &str, Drain { disks, cancel }: Drain) -> Result<Status> {
    if cancel {
        node.store.cancel_drain(&disks).await?;
        tracing::info!(?disks, by = ?actor, "disks stop draining");
    } else {
        node.store.drain(&disks).await?;
        tracing::info!(?disks, by = ?actor, "disks begin to drain");
    }
    Ok(node.store.status().await?)
}
