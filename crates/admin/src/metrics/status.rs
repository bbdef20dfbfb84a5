//! Metrics of the whole store, which every proxy reports alike.

use std::collections::BTreeSet;

use apus_store::feed::TargetStatus;
use apus_store::{DiskState, DiskStatus, EncryptionStatus, Health, PolicyStatus, Process, Status};

use super::exposition::Exposition;

pub(super) fn volumes(page: &mut Exposition, status: &Status) {
    for (name, help, value) in [
        ("apus_volumes", "Volumes.", status.volumes),
        ("apus_stored_bytes", "The volumes' lengths, of one copy.", status.stored_bytes),
        ("apus_live_bytes", "The stored bytes that are not garbage.", status.live_bytes),
        ("apus_volumes_short_of_copies", "Volumes with too few sound copies in reach.", status.short_volumes),
        ("apus_volumes_unreadable", "Volumes with no sound copy in reach.", status.unreadable_volumes),
        ("apus_volumes_misplaced", "Volumes that rebalancing has yet to move.", status.misplaced_volumes),
        ("apus_volumes_crowded", "Volumes whose copies could be farther apart.", status.crowded_volumes),
        ("apus_damaged_objects", "Objects with no intact copy within reach.", status.damaged.len() as u64),
        ("apus_catalog_rolled_back", "Whether the catalog went backwards.", status.rollback.is_some().into()),
    ] {
        page.gauge(name, help).value(value);
    }
}

pub(super) fn encryption(page: &mut Exposition, status: Option<&EncryptionStatus>) {
    page.gauge("apus_encryption_on", "Whether the store has a root key.").value(u8::from(status.is_some()));
    let Some(status) = status else { return };
    let [objects, bytes, garbage] =
        status.clear.as_ref().map_or([0; 3], |it| [it.objects, it.bytes, it.garbage_bytes]);
    for (name, help, value) in [
        (
            "apus_encryption_rotated_seconds",
            "When the root key was set or last rotated, in Unix time.",
            status.rotated,
        ),
        ("apus_clear_objects", "Objects, versions and uploads from before the root key.", objects),
        ("apus_clear_bytes", "Their bytes.", bytes),
        ("apus_clear_garbage_bytes", "The most garbage that may be in clear.", garbage),
    ] {
        page.gauge(name, help).value(value);
    }
}

pub(super) fn brakes(page: &mut Exposition, health: &Health) {
    page.gauge("apus_brake_on", "Whether the brake holds repair or destruction back.");
    for (brake, is_on) in health.brakes() {
        page.sample(&[("brake", brake)], u8::from(is_on));
    }
    page.gauge("apus_repair_limit_bytes_per_second", "What each node may copy, or 0 for no limit.")
        .value(health.repair_bytes_per_second);
}

pub(super) fn targets(page: &mut Exposition, targets: &[TargetStatus]) {
    let mut family = |name: &str, help, read: fn(&TargetStatus) -> u64| {
        let page = if name.ends_with("_total") { page.counter(name, help) } else { page.gauge(name, help) };
        for target in targets {
            page.sample(&[("kind", target.kind.name()), ("target", &target.name)], read(target));
        }
    };
    family("apus_target_backlog", "Events that wait for the target.", |it| it.backlog);
    family("apus_target_lag_seconds", "How long the oldest of them has waited.", |it| it.lag_seconds);
    family("apus_target_resyncing", "Containers that are being listed for it.", |it| it.resyncing);
    family("apus_target_failing", "Whether deliveries to it fail.", |it| it.is_failing.into());
    family("apus_target_last_error_timestamp_seconds", "When one last did, or 0.", |it| {
        it.last_error.as_ref().map_or(0, |error| error.unix_seconds)
    });
    family("apus_target_delivered_total", "Events that it has taken.", |it| it.delivered);
    family("apus_target_given_up_total", "Events that it refused for good, or that overflowed.", |it| {
        it.given_up
    });
}

pub(super) fn policies(page: &mut Exposition, policies: &[PolicyStatus]) {
    // A retired policy's name may have passed to another, and a series must be unique.
    let is_outranked = |index: usize, policy: &PolicyStatus| {
        let mut others = policies.iter().enumerate();
        others.any(|(position, other)| {
            other.name == policy.name && (other.retired, position) < (policy.retired, index)
        })
    };
    let mut gauge = |name, help, read: fn(&PolicyStatus) -> u64| {
        page.gauge(name, help);
        for (_, policy) in policies.iter().enumerate().filter(|(index, policy)| !is_outranked(*index, policy))
        {
            page.sample(&[("policy", &policy.name)], read(policy));
        }
    };
    gauge("apus_policy_wanted_copies", "The copies that the policy asks for.", |it| it.wanted_copies.into());
    gauge("apus_policy_actual_copies", "The fewest that any of its volumes has.", |it| {
        it.actual_copies.into()
    });
    gauge("apus_policy_failures_to_spare", "How many more disks can fail.", |it| {
        it.space.failures_to_spare.into()
    });
    gauge("apus_policy_live_bytes", "Its bytes that are not garbage.", |it| it.space.live_bytes);
    gauge("apus_policy_raw_bytes", "What its copies and shards take on the disks.", |it| it.space.raw_bytes);
    gauge("apus_policy_usable_bytes", "How much more would fit in it.", |it| it.space.usable_bytes);
    gauge("apus_policy_waiting_bytes", "Its volumes that wait to be recoded.", |it| it.space.waiting_bytes);
}

pub(super) fn processes(page: &mut Exposition, processes: &[Process]) {
    page.gauge("apus_process_level", "The highest feature level that the process knows.");
    // Names are cut short, and a series must be unique.
    for Process { name, version, level } in BTreeSet::from_iter(processes) {
        page.sample(&[("process", name), ("version", version.as_deref().unwrap_or_default())], level);
    }
}

pub(super) fn disks(page: &mut Exposition, disks: &[DiskStatus]) {
    let mut gauge = |name, help, read: fn(&DiskStatus) -> Option<u64>| {
        page.gauge(name, help);
        for (disk, value) in disks.iter().filter_map(|disk| Some((disk, read(disk)?))) {
            let DiskStatus { id, region, zone, node, path, .. } = disk;
            let id = id.to_string();
            page.sample(
                &[("disk", &id), ("region", region), ("zone", zone), ("node", node), ("path", path)],
                value,
            );
        }
    };
    gauge("apus_disk_up", "Whether the disk works.", |disk| Some((disk.state == DiskState::Up).into()));
    gauge("apus_disk_draining", "Whether the disk is being emptied.", |disk| Some(disk.draining.into()));
    gauge("apus_disk_capacity_bytes", "The size of the disk's file system.", |disk| {
        Some(disk.capacity_bytes)
    });
    gauge("apus_disk_free_bytes", "Its free space.", |disk| {
        (disk.state == DiskState::Up).then_some(disk.free_bytes)
    });
    gauge("apus_disk_copies", "Volumes that have a copy on the disk.", |disk| Some(disk.copies));
}
