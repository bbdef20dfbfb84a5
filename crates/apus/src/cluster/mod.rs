//! Reaching a cluster from the settings: its catalog in PostgreSQL, and its storage nodes.

mod disks;
mod sharing;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use apus_catalog::Postgres;
use apus_node::{ConnectError, Credentials, Peers, Tcp, Traffic};
use apus_store::{Environment, Membership, NodeRole, Place, Store};
use apus_volume::fs::RealFs;
use tokio::task::JoinSet;

pub(crate) use self::disks::{new_disk_id, reach};
pub(crate) use self::sharing::{Sharing, port_of};
use crate::Settings;

const CATALOG_RETRY_INTERVAL: Duration = Duration::from_millis(500);
const SECRET_CHARACTERS_ADVISED: usize = 16;

/// The catalog's URL, if the settings are those of a cluster.
pub(crate) fn catalog_url(settings: &Settings) -> Option<&str> {
    settings.catalog.as_deref().filter(|catalog| Postgres::is_url(catalog))
}

/// A cluster whose catalog has been reached.
pub(crate) struct Cluster<'a> {
    settings: &'a Settings,
    catalog: Arc<Postgres>,
    credentials: Credentials,
}

/// The cluster's store for a command: every disk, none of its own, and no upkeep.
pub(crate) async fn visit(settings: &Settings) -> Result<Store> {
    Cluster::connect(settings).await?.join(NodeRole::Visitor, "").await
}

/// Gives commands on a proxy's machine an admin's rights. It takes both the catalog and the cluster's secret, so
/// neither a backup of the one nor a guess at the other yields it.
pub(crate) fn admin_token(settings: &Settings, store: &Store) -> Option<String> {
    let secret = catalog_url(settings).and(settings.cluster.secret.as_ref())?.reveal().trim();
    let key = blake3::derive_key("Apus commands on a proxy's machine, version 1", &store.token_secret());
    Some(blake3::keyed_hash(&key, secret.as_bytes()).to_hex().to_string())
}

/// How `apus status` lists this process. The host comes last, as a long name is cut short.
fn process_name(command: &str) -> String {
    format!("{command} {} on {}", std::process::id(), sharing::host_name().unwrap_or_default())
}

fn required_url(settings: &Settings) -> Result<&str> {
    catalog_url(settings).context(
        "a cluster keeps its catalog in PostgreSQL: give --catalog or APUS_CATALOG, \
         as in postgres://USER:PASSWORD@HOST/DATABASE",
    )
}

fn credentials(settings: &Settings) -> Result<Credentials> {
    // A secret that came from a file often ends in a newline on one machine, and not on another.
    let secret = settings.cluster.secret.as_ref().map(|secret| secret.reveal().trim());
    let secret = secret.filter(|secret| !secret.is_empty()).context(
        "a cluster needs a secret: set APUS_CLUSTER_SECRET to the same long random text on every node",
    )?;
    if secret.chars().count() < SECRET_CHARACTERS_ADVISED {
        tracing::warn!(
            "APUS_CLUSTER_SECRET is short enough to guess; `openssl rand -hex 32` makes a good one"
        );
    }
    Ok(Credentials::new(secret, settings.cluster.tls)?)
}

impl<'a> Cluster<'a> {
    pub async fn connect(settings: &'a Settings) -> Result<Self> {
        let (url, credentials) = (required_url(settings)?, credentials(settings)?);
        Ok(Self {
            settings,
            catalog: Arc::new(Postgres::connect_as(url, &process_name("command")).await?),
            credentials,
        })
    }

    /// For a server: after a power cut, machines come up in any order.
    pub async fn wait_for(settings: &'a Settings, role: NodeRole) -> Result<Self> {
        let (url, credentials) = (required_url(settings)?, credentials(settings)?);
        let name = process_name(match role {
            NodeRole::Proxy => "proxy",
            NodeRole::Storage => "storage",
            NodeRole::ProxyAndStorage => "serve",
            NodeRole::Visitor => "command",
        });
        let mut reported = String::new();
        loop {
            match Postgres::connect_as(url, &name).await {
                Err(apus_catalog::Error::Unavailable(cause)) if cause == reported => {}
                Err(apus_catalog::Error::Unavailable(cause)) => {
                    tracing::warn!("waiting for the catalog: {cause}");
                    reported = cause;
                }
                connected => return Ok(Self { settings, catalog: Arc::new(connected?), credentials }),
            }
            tokio::time::sleep(CATALOG_RETRY_INTERVAL).await;
        }
    }

    /// `address` is where this process serves its disks, and empty if it has none.
    pub async fn join(&self, role: NodeRole, address: &str) -> Result<Store> {
        let settings = self.settings;
        let serves_clients = matches!(role, NodeRole::Proxy | NodeRole::ProxyAndStorage);
        let peers = self.peers(if serves_clients { Traffic::Clients } else { Traffic::Upkeep });
        let listed = apus_store::listed_disks(&*self.catalog).await?.into_iter().map(|disk| disk.place.node);
        check_credentials(&peers, listed.filter(|node| !node.is_empty() && node != address).collect())
            .await?;

        let (region, zone) = (settings.region.trim().to_owned(), settings.zone.trim().to_owned());
        let membership = Membership {
            role,
            place: Place { region, zone, node: address.to_owned() },
            reach: Arc::new(move |id, address| Arc::new(peers.disk(id, address))),
            fs: Arc::new(RealFs),
            folders: if address.is_empty() { Vec::new() } else { settings.data.clone() },
        };
        Ok(Store::join(Environment::real(self.catalog.clone())?, settings.for_store(), membership).await?)
    }

    pub fn catalog(&self) -> &Postgres {
        &self.catalog
    }

    fn peers(&self, traffic: Traffic) -> Arc<Peers> {
        Arc::new(Peers::new(Arc::new(Tcp), self.credentials.clone(), traffic))
    }
}

/// Keeps out a process that the running nodes all refuse, before it changes anything in the catalog.
async fn check_credentials(peers: &Arc<Peers>, nodes: BTreeSet<String>) -> Result<()> {
    let probe = |node: String| {
        let peers = peers.clone();
        async move { (peers.probe(&node).await, node) }
    };
    let mut probes: JoinSet<_> = nodes.into_iter().map(probe).collect();
    let mut refusal = None;
    while let Some(probed) = probes.join_next().await {
        match probed? {
            (Ok(()), _) => return Ok(()),
            (Err(ConnectError::Mismatch(cause)), node) => refusal = Some((node, cause)),
            (Err(ConnectError::Unreachable(_)), _) => {}
        }
    }
    match refusal {
        Some((node, cause)) => bail!("the storage node {node} refuses this process: {cause}"),
        None => Ok(()),
    }
}
