use std::collections::BTreeMap;

use apus_catalog::Catalog;
use apus_volume::DiskId;
use serde::{Deserialize, Serialize};

use super::{Departure, DiskRow, Pages, keys};
use crate::{Result, rows};

/// The failure domains that a disk is in. All empty on a lone node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailureDomain {
    pub region: String,
    pub zone: String,
    /// The address at which the node serves its disks.
    pub node: String,
}

/// The disks that get no new copies.
pub async fn departures(catalog: &dyn Catalog) -> Result<BTreeMap<DiskId, Departure>> {
    let rows = Pages::new(catalog, keys::departures()).all().await?;
    rows.iter().map(|(key, stored)| Ok((DiskId(keys::last_id(key)?), rows::decode(stored)?))).collect()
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
