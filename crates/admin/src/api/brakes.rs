use apus_volume::DiskId;
use serde::{Deserialize, Serialize};

use super::Result;
use crate::Node;

#[derive(Serialize, Deserialize)]
pub struct Released {
    pub disks: Vec<DiskId>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RepairLimit {
    /// For each node. Zero sets no limit.
    pub bytes_per_second: u64,
}

#[derive(Serialize, Deserialize)]
pub struct AcceptedTime {
    pub unix_seconds: u64,
}

pub(super) async fn release(node: &Node, actor: &str) -> Result<Released> {
    let disks = node.store.release_repair().await?;
    tracing::info!(?disks, by = ?actor, "the brakes are taken off repair");
    Ok(Released { disks })
}

pub(super) async fn limit(node: &Node, actor: &str, limit: RepairLimit) -> Result<RepairLimit> {
    node.store.limit_repair(limit.bytes_per_second).await?;
    tracing::info!(limit.bytes_per_second, by = ?actor, "the limit on repair is set");
    Ok(limit)
}

pub(super) async fn accept_clock(node: &Node, actor: &str) -> Result<AcceptedTime> {
    let time = node.store.accept_clock().await?;
    tracing::info!(%time, by = ?actor, "this process's clock is accepted");
    Ok(AcceptedTime { unix_seconds: time.seconds() })
}
