//! How `apus status` and `apus drain` reach a store: through a cluster's catalog, or a node's admin API.

use anyhow::Result;
use apus_admin::Client;
use apus_admin::api::Drain;
use apus_store::{Status, Store};
use apus_volume::DiskId;

use super::admin_flags::NodeFlags;
use super::flags::SettingsFlags;
use crate::cluster;

#[derive(clap::Args)]
#[command(next_help_heading = "Reaching the cluster or node")]
pub struct OverseerFlags {
    #[command(flatten)]
    settings: SettingsFlags,

    #[command(flatten)]
    node: NodeFlags,
}

pub enum Overseer {
    Cluster(Store),
    Node(Client),
}

impl OverseerFlags {
    /// A cluster is asked directly, so that this works while its proxies don't.
    pub async fn connect(self) -> Result<Overseer> {
        let settings = self.settings.load()?;
        let names_a_node = self.node.url.as_ref().is_some_and(|url| !url.is_empty());
        Ok(match cluster::catalog_url(&settings) {
            Some(_) if !names_a_node => Overseer::Cluster(cluster::visit(&settings).await?),
            _ => Overseer::Node(self.node.connect(&settings).await?),
        })
    }
}

impl Overseer {
    pub async fn status(&self) -> Result<Status> {
        Ok(match self {
            Self::Cluster(store) => store.status().await?,
            Self::Node(client) => client.get(&["status"]).await?,
        })
    }

    pub async fn drain(&self, disks: Vec<DiskId>, cancel: bool) -> Result<()> {
        match self {
            Self::Cluster(store) if cancel => store.cancel_drain(&disks).await?,
            Self::Cluster(store) => store.drain(&disks).await?,
            Self::Node(client) => drop(client.post::<Status>(&["drain"], &Drain { disks, cancel }).await?),
        }
        Ok(())
    }
}
