//! A disk leaves, upkeep replaces what it held, the replacements are lost, and the disk comes back.

use std::path::PathBuf;

use apus_store::{Job, Kind};
use apus_volume::fs::simulated::{Crash, Faults};
use fastrand::Rng;
use tokio::time::sleep;

use super::client::Client;
use super::plan::GRACE;
use super::{PATHS, chores, trouble};

/// In each of them every job takes a step on every node.
const ROUNDS: usize = 3;

/// Whatever the disk could serve alone when it left must read again, whichever others were wiped.
pub async fn outlive_the_replacements(judge: &Client<'_>, mut random: Rng) {
    let site = judge.site;
    let mut others = site.disks();
    // Trouble may go on harming the first disk, and shards on the second.
    let (machine, traveller) = others.remove(random.usize(1 + usize::from(site.plan.codes)..others.len()));
    chores::settle(site, &[Job::Close], async || None).await;
    trouble::end(site).await;
    site.assembled().await;
    for (machine, disk) in &others {
        machine.set_faults(disk, Faults { error_share: 1.0, ..site.sound_disk() });
    }
    let mut held = try_everything(judge).await;
    // A shard serves a record's data even if its descriptor lies in the shard before, but only while it is listed.
    let begins_within_a_record = |(file, _): &(PathBuf, u64)| {
        let bytes = machine.contents(file).filter(|bytes| trouble::is_shard(file) && bytes.len() > 8192);
        bytes
            .is_some_and(|it| it[6] < it[4] && !it[4096..].starts_with(b"ApR") && it[4096..8192] != [0; 4096])
    };
    if trouble::volume_files(&machine, &traveller).iter().any(begins_within_a_record) {
        held.clear();
    }

    tracing::info!(?traveller, "a disk leaves");
    site.hosts.iter().for_each(|host| site.soothe(host));
    machine.set_faults(&traveller, Faults { unmounted: true, ..site.sound_disk() });
    let mut jobs = vec![Job::Tend, Job::Close, Job::Repair, Job::Delete];
    jobs.extend([Job::Compact, Job::Rebalance].into_iter().filter(|_| random.bool()));
    for _ in 0..ROUNDS {
        sleep(site.plan.settings.repair_delay).await;
        chores::settle(site, &jobs, async || None).await;
    }

    let wipes_all = random.u8(..4) > 0;
    others.retain(|_| wipes_all || random.bool());
    tracing::info!(wiped = others.len(), "the disk comes back");
    site.hosts.iter().for_each(|host| host.node.borrow().machine.crash(Crash::PowerCut));
    others.iter().for_each(|(machine, disk)| machine.replace_disk(disk));
    site.hosts.iter().for_each(|host| site.soothe(host));
    tokio::select! {
        biased;
        () = sleep(GRACE.mul_f64(random.f64())) => {}
        () = chores::do_at_random(site, random.fork()) => {}
        () = trouble::cause(site, random.fork()) => {}
    }
    trouble::end(site).await;
    site.assembled().await;

    chores::settle(site, &[Job::Tend, Job::Delete, Job::Inventory, Job::Repair, Job::Rescue], async || {
        let mut versions = try_everything(judge).await;
        versions.retain(|(version, reads)| !reads && held.contains(&(version.clone(), true)));
        (!versions.is_empty()).then(|| format!("the disk that came back held {versions:?}"))
    })
    .await;
}

/// Each version that exists, and whether it reads.
pub async fn try_everything(judge: &Client<'_>) -> Vec<(String, bool)> {
    let mut versions = Vec::new();
    for container in [PATHS[0], PATHS[2]] {
        let mut call = judge.look_up(container).await.unwrap();
        for (path, version) in judge.list_versions(&call).await.unwrap() {
            let object = version.object;
            if object.kind != Kind::DeleteMarker {
                call.path = path;
                let reads = judge.read(&call, &object, 0..object.size as usize, false).await.is_ok();
                // Encrypting gives a version other bytes, which a disk that was away never held.
                versions.push((format!("{path:?} of {}, {:?}", object.created, object.protection()), reads));
            }
        }
    }
    versions
}
