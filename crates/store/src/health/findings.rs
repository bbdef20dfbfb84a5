//! What a scan of the disks and volumes means to an operator.

use apus_volume::DiskId;

use crate::{DiskState, DiskStatus, PolicyStatus, Problem, Result, Status, Store};

const MOVING_NAMED_MAX: usize = 5;

/// There is one whenever [`Status::is_healthy`] is false.
pub(super) fn problems_in(status: &Status, policies: &[PolicyStatus]) -> Vec<Problem> {
    let mut problems = Vec::new();
    if let Some(rollback) = &status.rollback {
        let advice = "Run `apus check`, which says what was lost and how to get it back.";
        problems.push(Problem::new("rollback", format!("Upkeep is suspended: {rollback}."), advice));
    }
    if status.lacking_disks > 0 {
        problems.push(Problem::too_few_disks(status.lacking_disks));
    }
    let serving = serving_disks(status);
    // Its writes are short of copies from the start, whether or not there has been one yet.
    let is_starved =
        |policy: &&PolicyStatus| is_in_use(policy) && usize::from(policy.wanted_copies) > serving;
    if let Some(policy) = policies.iter().filter(is_starved).max_by_key(|policy| policy.wanted_copies) {
        problems.push(Problem::policy_lacks_disks(&policy.name, policy.wanted_copies, serving));
    }
    if status.unreadable_volumes > 0 {
        problems.push(Problem::new(
            "unreadable_volumes",
            format!("Volumes with no sound copy in reach: {}.", status.unreadable_volumes),
            "Bring back every missing disk as it is, even one that was replaced, and wipe none. \
             Then run `apus check`.",
        ));
    }
    if !status.damaged.is_empty() {
        problems.push(Problem::new(
            "damaged_objects",
            format!("Objects with no intact copy in reach: {}.", status.damaged.len()),
            "Bring back any missing disk, and run `apus check`. Upload again what it still names.",
        ));
    }
    if status.short_volumes > 0 {
        problems.push(Problem::new(
            "short_volumes",
            format!("Volumes that are short of copies: {}.", status.short_volumes),
            "Bring back the disks that aren't up, or wait for repair. That begins after repair_delay, or at \
             once with `apus drain`, and needs enough other disks with room.",
        ));
    }
    if status.crowded_volumes > 0 {
        problems.push(Problem::new(
            "crowded_volumes",
            format!("Volumes whose copies share a region, zone or node: {}.", status.crowded_volumes),
            "Wait for rebalancing to part them, which it does while no disk is away.",
        ));
    }
    problems
}

pub(super) fn warnings_in(status: &Status, policies: &[PolicyStatus]) -> Vec<Problem> {
    let serving = serving_disks(status);
    let unused = policies.iter().filter(|policy| !policy.retired && !is_in_use(policy));
    let mut warnings: Vec<_> = (unused.filter(|policy| usize::from(policy.wanted_copies) > serving))
        .map(|policy| Problem::policy_lacks_disks(&policy.name, policy.wanted_copies, serving))
        .collect();
    for (name, hindrance) in policies.iter().filter_map(|it| Some((&it.name, it.space.hindrance.as_ref()?))) {
        warnings.push(Problem::new(
            "erasure_hindered",
            format!("The storage policy {name} codes no volume, since {hindrance}."),
            "Its new volumes stay in copies meanwhile. `apus policy set` changes the scheme.",
        ));
    }
    for policy in policies.iter().filter(|it| it.volumes > 0) {
        if let (Some(domain), None) = (&policy.space.domain, policy.space.failures_to_spare_without_domain) {
            warnings.push(Problem::new(
                "erasure_exposed",
                format!(
                    "The coded volumes of {} may not survive the loss of a {domain}, since too few disks are up \
                     to keep their shards apart.",
                    policy.name
                ),
                "Bring back or replace the disks that aren't up. Until then new volumes stay in copies.",
            ));
        }
    }
    let down = status.disks.iter().filter(|disk| disk.state != DiskState::Up && !disk.draining).count();
    if down > 0 {
        warnings.push(Problem::new(
            "disks_down",
            format!("Disks that aren't up: {down}."),
            "Bring them back or replace them. `apus drain` removes one for good.",
        ));
    }
    for disk in status.disks.iter().filter(|disk| disk.unknown_files > 0) {
        warnings.push(Problem::new(
            "unknown_files",
            format!("Disk {} has {} files that the catalog doesn't know.", disk.id, disk.unknown_files),
            "`apus check` names them.",
        ));
    }
    warnings
}

fn serving_disks(status: &Status) -> usize {
    status.disks.iter().filter(|disk| disk.is_serving()).count()
}

fn is_in_use(policy: &PolicyStatus) -> bool {
    policy.default || policy.volumes > 0
}

impl Store {
    /// What takes more than the scan to know: other processes' stalled uploads, and the warnings.
    pub(super) async fn further_findings(&self) -> Result<(Option<Problem>, Vec<Problem>)> {
        let mut warnings = Vec::new();
        let scope = self.0.read_only.scope().await?;
        if scope.awaits_review {
            warnings.push(Problem::new(
                "destruction_held",
                "Expiry, lifecycle rules and reaping wait, and no version is deleted in a container with object lock, \
                 since the recovered catalog may lack changes to them.",
                "See what they would delete with `apus catalog review`, and let them go on with \
                 `apus catalog release`.",
            ));
        }
        if scope.has_read_only() {
            warnings.push(Problem::new(
                "read_only",
                "Expiry, lifecycle rules and reaping wait in the accounts that are read-only.",
                "They go on once no running process has those accounts in swift.read_only.",
            ));
        }
        let moving = self.moving_containers(MOVING_NAMED_MAX).await?;
        if !moving.is_empty() {
            let more = if moving.len() == MOVING_NAMED_MAX { ", and perhaps more" } else { "" };
            warnings.push(Problem::new(
                "bytes_moving",
                format!(
                    "Containers whose bytes are moving to another storage policy: {}{more}.",
                    moving.join(", ")
                ),
                "Wait. Until they have moved, they have the copies of their old policy.",
            ));
        }
        Ok((self.0.blobs.upkeep.stalls.is_any_posted().await?.then(Problem::uploads_stalled), warnings))
    }
}

pub(super) fn of_shared_file_system(disks: &[DiskStatus], sharing: &[DiskId]) -> Problem {
    let sharing = Vec::from_iter(disks.iter().filter(|disk| sharing.contains(&disk.id)));
    let node = sharing.first().map(|disk| &disk.node).filter(|node| !node.is_empty());
    let place = node.map(|node| format!(" on {node}")).unwrap_or_default();
    let folders = Vec::from_iter(sharing.iter().map(|disk| &*disk.path)).join(", ");
    Problem::new(
        "shared_file_system",
        format!("The folders {folders}{place} share a file system, so their copies are lost together."),
        "Give each data folder a disk of its own.",
    )
}
