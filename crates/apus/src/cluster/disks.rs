//! A cluster's catalog and disks apart from any store, for a catalog that may be damaged or lost.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use apus_catalog::Catalog;
use apus_node::Traffic;
use apus_store::{FoundDisk, ListedDisk, Place};
use apus_volume::DiskId;

use super::Cluster;
use crate::Settings;

pub(crate) struct Reached {
    pub catalog: Arc<dyn Catalog>,
    pub disks: Vec<FoundDisk>,
}

/// For a disk whose label can't be read.
pub(crate) fn new_disk_id() -> Result<DiskId> {
    Ok(DiskId(getrandom::u64()?.to_le_bytes()))
}

/// The disks that the catalog lists, and those of `nodes`: addresses of `apus storage --salvage`.
pub(crate) async fn reach(settings: &Settings, nodes: &[String]) -> Result<Reached> {
    let cluster = Cluster::connect(settings).await?;
    let catalog = cluster.catalog.clone();
    let peers = cluster.peers(Traffic::Upkeep);
    let mut disks = BTreeMap::new();
    let mut add = |ListedDisk { id, place, path }, label| {
        disks.insert(id, FoundDisk { disk: Arc::new(peers.disk(id, &place.node)), place, path, label });
    };
    apus_store::listed_disks(&*catalog).await?.into_iter().for_each(|listed| add(listed, None));
    for node in nodes {
        for offer in peers.offers(node).await.with_context(|| format!("cannot list the disks of {node}"))? {
            let place = Place { region: offer.region, zone: offer.zone, node: node.clone() };
            add(ListedDisk { id: offer.label.disk, place, path: offer.path }, offer.label.if_known());
        }
    }
    Ok(Reached { catalog, disks: disks.into_values().collect() })
}
