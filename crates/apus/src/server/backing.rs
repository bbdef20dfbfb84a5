//! The store behind a server's API: a lone node's own, or a cluster's.

use std::net::SocketAddr;

use anyhow::Result;
use apus_store::{NodeRole, Roots, Store};

use super::folders;
use crate::address;
use crate::cluster::{self, Cluster, Sharing};
use crate::{Configuration, Settings, root_keys};

/// Comes before the port opens, so that no client waits at a server that is itself waiting.
pub(super) async fn find_cluster(settings: &Settings, role: NodeRole) -> Result<Option<Cluster<'_>>> {
    if role != NodeRole::Proxy && cluster::catalog_url(settings).is_none() {
        return Ok(None);
    }
    Cluster::wait_for(settings, role).await.map(Some)
}

/// With the storage server, if the process has disks that others use. `api` is where its clients come.
pub(super) async fn open(
    (settings, roots): (&Configuration, Option<&Roots>),
    cluster: Option<Cluster<'_>>,
    role: NodeRole,
    api: SocketAddr,
) -> Result<(Store, Option<Sharing>)> {
    let Some(cluster) = cluster else { return Ok((folders::open_store(settings, roots).await?, None)) };
    root_keys::check(roots, cluster.catalog()).await?;
    if role == NodeRole::Proxy {
        return Ok((cluster.join(role, "").await?, None));
    }
    let listen = match &settings.cluster.listen {
        Some(name) => address::resolve(name).await?,
        None => {
            SocketAddr::new(api.ip(), settings.advertise.as_deref().and_then(cluster::port_of).unwrap_or(0))
        }
    };
    let (store, sharing) = open_shared(settings, &cluster, role, listen, "APUS_CLUSTER_LISTEN").await?;
    Ok((store, Some(sharing)))
}

/// Joins a cluster with the data folders, and serves them at `listen`.
pub(super) async fn open_shared(
    settings: &Configuration,
    cluster: &Cluster<'_>,
    role: NodeRole,
    listen: SocketAddr,
    way_out: &str,
) -> Result<(Store, Sharing)> {
    folders::check_data(settings)?;
    let mut sharing = Sharing::start(settings, listen, way_out).await?;
    let store = cluster.join(role, &sharing.advertised).await?;
    sharing.share_disks_of(&store);
    Ok((store, sharing))
}
