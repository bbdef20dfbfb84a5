//! How `apus status`, `apus drain` and their like reach a store: through a cluster's catalog, or a
//! node's admin API.

use anyhow::{Error, Result};
use apus_admin::api::{ContainerMove, Drain, NewPolicy, PolicyCopies, PolicyErasure};
use apus_admin::{Client, ClientError};
use apus_store::{Health, Policy, PolicyStatus, Status, Store};
use apus_volume::DiskId;

use super::admin_flags::NodeFlags;
use super::flags::SettingsFlags;
use super::output::OutputFlags;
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

#[derive(clap::Args)]
pub struct OversightFlags {
    #[command(flatten)]
    pub output: OutputFlags,
    #[command(flatten)]
    pub overseer: OverseerFlags,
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

    pub async fn health(&self) -> Result<Health> {
        Ok(match self {
            Self::Cluster(store) => store.health().await,
            Self::Node(client) => match client.get(&["health"]).await {
                // A node of an earlier release has no such route.
                Err(ClientError::Refused { status, .. }) if status == 404 => {
                    Health::of_status(self.status().await?)
                }
                health => health?,
            },
        })
    }

    pub async fn policies(&self) -> Result<Vec<PolicyStatus>> {
        Ok(match self {
            Self::Cluster(store) => store.status_by_policy().await?.1,
            Self::Node(client) => client.get(&["policies"]).await?,
        })
    }

    pub async fn add_policy(&self, policy: NewPolicy) -> Result<Policy> {
        Ok(match self {
            Self::Cluster(store) => store.add_policy(&policy.name, policy.copies).await?,
            Self::Node(client) => client.post(&["policies"], &policy).await?,
        })
    }

    pub async fn set_copies(&self, name: &str, change: PolicyCopies) -> Result<Policy> {
        Ok(match self {
            Self::Cluster(store) => store.set_policy_copies(name, change.copies, change.yes).await?,
            Self::Node(client) => client.post(&["policies", name, "copies"], &change).await?,
        })
    }

    pub async fn set_erasure(&self, name: &str, asked: PolicyErasure) -> Result<Policy> {
        Ok(match self {
            Self::Cluster(store) => {
                store.set_policy_erasure(name, asked.change().map_err(Error::msg)?, asked.yes).await??
            }
            Self::Node(client) => client.post(&["policies", name, "erasure"], &asked).await?,
        })
    }

    pub async fn move_container(&self, policy: &str, asked: ContainerMove) -> Result<Policy> {
        Ok(match self {
            Self::Cluster(store) => asked.perform(store, policy).await?,
            Self::Node(client) => client.post(&["policies", policy, "containers"], &asked).await?,
        })
    }

    pub async fn retire_policy(&self, name: &str) -> Result<Policy> {
        Ok(match self {
            Self::Cluster(store) => store.retire_policy(name).await?,
            Self::Node(client) => client.post(&["policies", name, "retire"], &()).await?,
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
