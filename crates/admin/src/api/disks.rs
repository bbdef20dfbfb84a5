use apus_store::Status;
use apus_volume::DiskId;
use serde::{Deserialize, Serialize};

use super::Result;
use crate::Node;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Drain {
    pub disks: Vec<DiskId>,
    /// Lets the disks take copies again.
    #[serde(default)]
    pub cancel: bool,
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
