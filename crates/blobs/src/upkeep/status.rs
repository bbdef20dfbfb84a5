//! The state of the disks and volumes, as an operator sees it.

use std::collections::BTreeSet;
use std::sync::Arc;

use apus_volume::{DiskId, Purpose};
use serde::{Deserialize, Serialize};

use super::disk_monitor::DiskMonitor;
use super::disk_states::DiskHealth;
use super::status_sums::Sums;
use super::{DiskState, PolicySpace, RepairBrakes, file_systems};
use crate::rows::{self, DamagedObject, Departure, Policy, UnknownFiles, index_keys, keys};
use crate::{Context, Owners, PointerRows, Result, VolumeSummary, policy};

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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PolicyStatus {
    pub name: String,
    pub aliases: Vec<String>,
    pub default: bool,
    pub retired: bool,
    pub wanted_copies: u8,
    /// The fewest sound copies in reach that any of its volumes has. With no volume, what a write would get.
    pub actual_copies: u8,
    /// Those that hold live data.
    pub volumes: u64,
    pub short_volumes: u64,
    #[serde(flatten)]
    pub space: PolicySpace,
}

impl PolicyStatus {
    fn new(policy: &Policy, serving_disks: usize, sums: &Sums) -> Self {
        let with = |copies: u8| sums.get(&index_keys::total_with(policy.id, copies))[0];
        // A coded volume is short by its own scheme, whatever its shards are worth.
        let short_with = |copies: u8| {
            let [all, coded, lacking] = sums.get(&index_keys::total_with(policy.id, copies));
            lacking + if copies < policy.copies { all.saturating_sub(coded) } else { 0 }
        };
        let fewest = Sums::COPIES.clone().find(|&copies| with(copies) > 0);
        Self {
            name: policy.name.clone(),
            aliases: policy.aliases.clone(),
            default: policy.default,
            retired: policy.retired,
            wanted_copies: policy.copies,
            actual_copies: fewest.unwrap_or(serving_disks.min(policy.copies.into()) as u8),
            volumes: Sums::COPIES.clone().map(with).sum(),
            short_volumes: Sums::COPIES.clone().map(short_with).sum(),
            space: PolicySpace::default(),
        }
    }
}

impl Status {
    /// Whether the copies are in order. `Store::health` also asks whether a write can commit.
    pub fn is_healthy(&self) -> bool {
        [self.short_volumes, self.crowded_volumes, self.lacking_disks] == [0; 3]
            && self.damaged.is_empty()
            && self.rollback.is_none()
    }
}

impl DiskStatus {
    fn new(id: DiskId, disk: &DiskHealth, unknown_files: u64, sums: &Sums) -> Self {
        let [copies, stored_bytes, live_bytes] = sums.get(&index_keys::total_on(id));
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
            copies,
            stored_bytes,
            live_bytes,
            unknown_files,
        }
    }

    /// Whether it can get new copies.
    #[doc(hidden)]
    pub fn is_serving(&self) -> bool {
        self.state == DiskState::Up && !self.draining
    }

    /// It holds no copy, and can get none.
    pub fn may_be_pulled(&self) -> bool {
        self.draining && self.copies == 0
    }
}

pub struct StatusReport {
    pub(super) context: Arc<Context>,
    pub(super) monitor: Arc<DiskMonitor>,
    pub(super) owners: Arc<dyn Owners>,
}

impl StatusReport {
    /// The status, each policy's share of it, and what holds repair back.
    pub async fn count(&self) -> Result<(Status, Vec<PolicyStatus>, RepairBrakes)> {
        let states = self.monitor.observe().await?;
        let unknown = self
            .context
            .catalog()
            .get(&states.0.keys().map(|&id| keys::unknown_files(id)).collect::<Vec<_>>())
            .await?;
        let sums = Sums::gather(&self.context, &states).await?;
        let [volumes, stored_bytes, live_bytes] = sums.get(&index_keys::total());
        let mut status = Status { volumes, stored_bytes, live_bytes, ..Status::default() };
        for ((&id, disk), unknown) in states.0.iter().zip(unknown) {
            let UnknownFiles(unknown) = unknown.as_deref().map(rows::decode).transpose()?.unwrap_or_default();
            status.disks.push(DiskStatus::new(id, disk, unknown, &sums));
            if disk.takes_more() {
                let [misplaced, crowded, _] = sums.get(&index_keys::total_wanted_on(id));
                status.misplaced_volumes += misplaced;
                status.crowded_volumes += crowded;
            }
        }

        let (serving, mut policies) =
            (status.disks.iter().filter(|disk| disk.is_serving()).count(), Vec::new());
        let (rules, _) = policy::erasure_rules(self.context.catalog()).await?;
        let shared = self.shared_file_systems(status.disks.iter().filter(|disk| disk.is_serving())).await?;
        let counted_already = BTreeSet::from_iter(shared.iter().flat_map(|disks| &disks[1..]));
        let free_bytes = (states.0.iter())
            .filter(|(id, disk)| {
                disk.member.is_some() && disk.departure.is_none() && !counted_already.contains(id)
            })
            .map(|(_, disk)| disk.space.usable_bytes(Purpose::Client))
            .sum();
        for policy in self.context.policies.all() {
            let copies = PolicyStatus::new(policy, serving, &sums);
            let space = PolicySpace::new(
                policy,
                rules.get(policy.id),
                copies.actual_copies,
                (&states, free_bytes),
                &sums,
            );
            policies.push(PolicyStatus { space, ..copies });
            status.unreadable_volumes += sums.get(&index_keys::total_with(policy.id, 0))[0];
        }
        status.short_volumes = policies.iter().map(|policy| policy.short_volumes).sum();
        let mut damaged = BTreeSet::new();
        for volume in &sums.with_losses {
            if damaged.len() < DAMAGED_LISTED_MAX {
                damaged.extend(self.still_damaged(volume).await?);
            }
        }
        let offered = self.context.policies.all().iter().filter(|policy| !policy.retired);
        let needed = offered.map(|policy| u64::from(policy.copies_min())).max().unwrap_or(1);
        status.lacking_disks = needed.saturating_sub(serving as u64);
        status.damaged = damaged.into_iter().take(DAMAGED_LISTED_MAX).collect();
        status.rollback = self.context.catalog().rollback().map(|rollback| rollback.to_string());
        status
            .disks
            .sort_by_key(|disk| [&disk.region, &disk.zone, &disk.node, &disk.path].map(String::clone));
        let holds_copies = |disk| status.short_volumes > 0 && sums.get(&index_keys::total_on(disk))[0] > 0;
        let brakes = states.brakes(&self.monitor.pace, holds_copies);
        Ok((status, policies, brakes))
    }

    /// The groups of those disks that are up and on one file system.
    pub async fn shared_file_systems(
        &self,
        disks: impl Iterator<Item = &DiskStatus>,
    ) -> Result<Vec<Vec<DiskId>>> {
        let up = disks.filter(|disk| disk.state == DiskState::Up);
        file_systems::shared(&self.context, up.map(|disk| (disk.id, &*disk.node, &*disk.path)).collect())
            .await
    }

    /// Leaves out the objects that were deleted or written again since they were found damaged.
    async fn still_damaged(&self, volume: &VolumeSummary) -> Result<Vec<DamagedObject>> {
        let losses = &volume.damage.losses;
        let pointer_rows = PointerRows { catalog: self.context.catalog(), owners: &*self.owners };
        let held =
            pointer_rows.pointers_under(losses.iter().map(|loss| loss.row_key.clone()).collect()).await?;
        Ok(losses
            .iter()
            .filter(|loss| held.contains(&loss.pointer))
            .map(|loss| loss.object.clone())
            .collect())
    }
}
