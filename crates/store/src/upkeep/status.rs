//! The state of the disks and volumes, counted afresh each time.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use apus_volume::DiskId;
use serde::{Deserialize, Serialize};

use super::census::Census;
use super::fleet::{DiskState, Fleet, Sighting};
use super::{Holder, Surveyed};
use crate::model::ContentId;
use crate::rows::{self, Departure, keys};
use crate::{AccountName, ContainerName, ObjectName, PolicyStatus, Result, Store};

const DAMAGED_LISTED_MAX: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    pub disks: Vec<DiskStatus>,
    pub volumes: u64,
    /// The volumes' lengths, each counted once however many copies it has.
    pub stored_bytes: u64,
    /// The part of that which is not garbage.
    pub live_bytes: u64,
    /// Volumes that hold live data, and have fewer sound copies within reach than their policy asks for.
    pub short_volumes: u64,
    /// Those of them that have none.
    pub unreadable_volumes: u64,
    /// Volumes with a copy that rebalancing has yet to move.
    pub misplaced_volumes: u64,
    /// Those of them whose copies share a region, zone or node, so that one fault can take several.
    pub crowded_volumes: u64,
    /// How many more disks must be in service for every policy to take writes.
    pub lacking_disks: u64,
    /// Objects with no intact copy within reach: at most 100 of each volume, and 1,000 in all.
    pub damaged: Vec<DamagedObject>,
    /// Set while the catalog has gone backwards, which suspends upkeep.
    pub rollback: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DiskStatus {
    pub id: DiskId,
    pub region: String,
    pub zone: String,
    pub node: String,
    pub path: String,
    pub state: DiskState,
    pub draining: bool,
    pub capacity_bytes: u64,
    /// Zero unless the disk is up.
    pub free_bytes: u64,
    /// How many volumes list a copy here.
    pub copies: u64,
    pub stored_bytes: u64,
    pub live_bytes: u64,
    /// Volume files that the catalog doesn't know, at the last inventory.
    pub unknown_files: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct DamagedObject {
    /// Empty, as is `container`, for bytes that no object owns, such as an unfinished upload's.
    pub account: String,
    pub container: String,
    pub name: String,
}

impl Status {
    /// Whether the copies are in order. [`Store::health`] also asks whether a write can commit.
    pub fn is_healthy(&self) -> bool {
        [self.short_volumes, self.crowded_volumes, self.lacking_disks] == [0; 3]
            && self.damaged.is_empty()
            && self.rollback.is_none()
    }
}

impl DiskStatus {
    fn new(id: DiskId, disk: &Sighting, unknown_files: u64) -> Self {
        let place = disk.row.place.clone();
        Self {
            id,
            region: place.region,
            zone: place.zone,
            node: place.node,
            path: disk.row.path.clone(),
            state: disk.state,
            draining: disk.departure == Some(Departure::Draining),
            capacity_bytes: disk.row.capacity_bytes,
            free_bytes: disk.space.free_bytes,
            copies: 0,
            stored_bytes: 0,
            live_bytes: 0,
            unknown_files,
        }
    }

    /// Whether it can get new copies.
    pub(crate) fn is_serving(&self) -> bool {
        self.state == DiskState::Up && !self.draining
    }

    /// It holds no copy, and can get none.
    pub fn may_be_pulled(&self) -> bool {
        self.draining && self.copies == 0
    }
}

impl DamagedObject {
    pub(crate) fn named(account: &AccountName, container: &ContainerName, name: &ObjectName) -> Self {
        Self { account: account.to_string(), container: container.to_string(), name: name.to_string() }
    }

    pub(super) fn unnamed(content: ContentId) -> Self {
        let name = format!("content {content}, which no object owns");
        Self { account: String::new(), container: String::new(), name }
    }
}

impl fmt::Display for DamagedObject {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { account, container, name } = self;
        if account.is_empty() {
            name.fmt(formatter)
        } else {
            write!(formatter, "{account}/{container}/{name}")
        }
    }
}

impl Store {
    /// Asks every disk for its space and its files, and reads every volume's row.
    pub async fn status(&self) -> Result<Status> {
        Ok(self.status_by_policy().await?.0)
    }

    /// The status, and each policy's share of it.
    #[doc(hidden)]
    pub async fn status_by_policy(&self) -> Result<(Status, Vec<PolicyStatus>)> {
        let fleet = Fleet::observe(self).await?;
        let unknown = self
            .catalog()
            .get(&fleet.0.keys().map(|&id| keys::unknown_files(id)).collect::<Vec<_>>())
            .await?;
        let mut disks = BTreeMap::new();
        for ((&id, disk), unknown) in fleet.0.iter().zip(unknown) {
            disks.insert(id, DiskStatus::new(id, disk, unknown.as_deref().map_or(Ok(0), rows::decode)?));
        }

        let (mut status, mut damaged) = (Status::default(), BTreeSet::new());
        let serving = disks.values().filter(|disk| disk.is_serving()).count();
        let mut policies: Vec<_> =
            self.policies().iter().map(|policy| PolicyStatus::new(policy, serving)).collect();
        let mut census = Census::begin(self, &fleet).await;
        while let Some(volume) = census.next().await? {
            let (good, wanted) = (fleet.good_copies(&volume), self.copies_wanted(&volume));
            status.volumes += 1;
            status.stored_bytes += volume.length;
            status.live_bytes += volume.live_bytes;
            status.short_volumes += u64::from(!volume.is_empty && good < wanted);
            status.unreadable_volumes += u64::from(!volume.is_empty && good == 0);
            if let Some(policy) =
                policies.get_mut(usize::from(volume.row.policy.0)).filter(|_| !volume.is_empty)
            {
                policy.count(good);
            }
            if let Some(plan) = fleet.plan_rebalance(&volume, wanted) {
                status.misplaced_volumes += 1;
                status.crowded_volumes += u64::from(plan.is_crowded);
            }
            for copy in &volume.row.copies {
                let Some(disk) = disks.get_mut(&copy.disk) else { continue };
                disk.copies += 1;
                disk.stored_bytes += volume.length;
                disk.live_bytes += volume.live_bytes;
            }
            if good == 0 && damaged.len() < DAMAGED_LISTED_MAX {
                damaged.extend(self.still_damaged(&volume).await?);
            }
        }
        let offered = self.policies().iter().filter(|policy| !policy.retired);
        let needed = offered.map(|policy| u64::from(policy.copies_min())).max().unwrap_or(1);
        status.lacking_disks = needed.saturating_sub(serving as u64);
        status.damaged = damaged.into_iter().take(DAMAGED_LISTED_MAX).collect();
        status.rollback = self.catalog().rollback().map(|rollback| rollback.to_string());
        status.disks = disks.into_values().collect();
        status
            .disks
            .sort_by_key(|disk| [&disk.region, &disk.zone, &disk.node, &disk.path].map(String::clone));
        Ok((status, policies))
    }

    /// Leaves out the objects that were deleted or written again since they were found damaged.
    async fn still_damaged(&self, volume: &Surveyed) -> Result<Vec<DamagedObject>> {
        let losses = &volume.flaw.losses;
        let rows =
            self.catalog().get(&losses.iter().map(|loss| loss.holder.clone()).collect::<Vec<_>>()).await?;
        let mut damaged = Vec::new();
        for (loss, stored) in losses.iter().zip(rows) {
            let holder =
                stored.map(|stored| Holder::of_row(loss.holder.clone(), stored)).transpose()?.flatten();
            if holder.is_some_and(|holder| holder.pointer == loss.pointer) {
                damaged.push(loss.object.clone());
            }
        }
        Ok(damaged)
    }
}
