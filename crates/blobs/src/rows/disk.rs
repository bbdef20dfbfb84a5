use std::collections::BTreeMap;

use apus_catalog::Catalog;
use apus_volume::{ClusterId, DiskId};
use serde::{Deserialize, Serialize};

use super::{Pages, keys};
use crate::{Result, rows};

/// Made once, by the first process to open a catalog.
#[derive(Clone, Serialize, Deserialize)]
pub struct ClusterRow {
    pub cluster: ClusterId,
    /// Signs tokens, so that they outlast a restart and work on every proxy.
    pub secret: [u8; 32],
}

/// The failure domains that a disk is in. All empty on a lone node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailureDomain {
    pub region: String,
    pub zone: String,
    /// The address at which the node serves its disks.
    pub node: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DiskRow {
    pub place: FailureDomain,
    /// The folder, as its node last opened it.
    pub path: String,
    pub capacity_bytes: u64,
}

/// The disks that get no new copies.
pub async fn departures(catalog: &dyn Catalog) -> Result<BTreeMap<DiskId, Departure>> {
    let rows = Pages::new(catalog, keys::departures()).all().await?;
    rows.iter().map(|(key, stored)| Ok((DiskId(keys::last_id(key)?), rows::decode(stored)?))).collect()
}

/// Why a disk gets no new copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Departure {
    Draining,
    /// Another disk has its folder, so there is no point in waiting for it.
    Replaced,
}

/// What a data folder held when it was last opened.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DataFolderRow {
    pub disk: DiskId,
    pub mount_point: String,
}

/// The disk's place and id, for a message.
pub async fn describe_disk(catalog: &dyn Catalog, disk: DiskId) -> Result<String> {
    Ok(match rows::get::<DiskRow>(catalog, keys::disk(disk)).await? {
        Some(DiskRow { place, path, .. }) => {
            format!("{} {path} (disk {disk})", place.node).trim_start().into()
        }
        None => format!("disk {disk}"),
    })
}
