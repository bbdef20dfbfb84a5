//! The store behind a server's API: a lone node's own, or a cluster's.

use std::net::SocketAddr;

use anyhow::Result;
use apus_store::{NodeRole, Store};

use super::{address, folders};
use crate::Settings;
use crate::cluster::{self, Cluster, Sharing};

/// With the storage server, if the process has disks that others use. `api` is where its clients come.
pub(super) async fn open(
    settings: &Settings,
    role: NodeRole,
    api: SocketAddr,
) -> Result<(Store, Option<Sharing>)> {
    if role == NodeRole::Proxy {
        return Ok((Cluster::new(settings)?.join(role, "").await?, None));
    }
    if cluster::catalog_url(settings).is_none() {
        return Ok((folders::open_store(settings).await?, None));
    }
    let listen = match &settings.cluster.listen {
        Some(name) => address::resolve(name).await?,
        None => {
            SocketAddr::new(api.ip(), settings.advertise.as_deref().and_then(cluster::port_of).unwrap_or(0))
        }
    };
    let (store, sharing) = open_shared(settings, role, listen, "APUS_CLUSTER_LISTEN").await?;
    Ok((store, Some(sharing)))
}

/// Joins a cluster with the data folders, and serves them at `listen`.
pub(super) async fn open_shared(
    settings: &Settings,
    role: NodeRole,
    listen: SocketAddr,
    way_out: &str,
) -> Result<(Store, Sharing)> {
    let cluster = Cluster::new(settings)?;
    folders::check_data(settings)?;
    let sharing = Sharing::start(settings, listen, way_out).await?;
    let store = cluster.join(role, &sharing.advertised).await?;
    sharing.share_disks_of(&store);
    Ok((store, sharing))
}
