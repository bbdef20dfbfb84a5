//! The start of a run, and its end, when nothing is wrong any more and the store has to show its state.

use apus_store::{Attributes, Condition, Error, Job, Kind, Level, NewObject, Promotion, Result};

use apus_volume::fs::simulated::Faults;
use fastrand::Rng;

use super::client::{Call, Client};
use super::ledger::Meaning;
use super::plan::{POLICIES, Request};
use super::reference::{Fact, Item};
use super::site::Site;
use super::{PATHS, PLAIN, VERSIONED, chores, homecoming, logged, salvaged, trouble};
use crate::fixture::{account, name};

pub async fn prepare(judge: &Client<'_>) {
    judge.site.assembled().await;
    judge.make_container(PLAIN, false).await.unwrap();
    judge.make_container(VERSIONED, judge.happens(0.8)).await.unwrap();
    judge.make_ruled_containers().await;
    judge.make_locked_container().await;
    judge.make_notified_container().await;
    if judge.site.plan.moves {
        judge.session().await.store.add_policy(POLICIES[1], None).await.unwrap();
        judge.site.assembled().await;
    }
    if judge.site.plan.codes {
        let erasure = ["auto", "2+2", "3+2"][judge.draw(..3)];
        chores::set_scheme(&judge.session().await.store, erasure).await.unwrap();
    }
}

pub async fn pass(judge: &Client<'_>, random: Rng) {
    judge.site.assembled().await;
    judge.make_container(PLAIN, false).await.unwrap();
    let mut calls = Vec::new();
    for path in PATHS {
        calls.push(judge.look_up(path).await.unwrap());
    }
    judge.put(&calls[0], Request::Put).await.expect("the store takes writes again");
    let containers = [&calls[0], &calls[2]];
    for call in containers {
        read_everything(judge, call).await.unwrap();
    }
    let site = judge.site;
    if site.plan.codes {
        chores::settle(site, &[Job::Close, Job::Rebalance], async || None).await;
    }
    // Two of these steps take several disks away, which is more than a log is promised to outlast.
    if site.plan.disks() >= 3 && site.log.is_none() && judge.happens(0.5) {
        any_one_copy_serves_once_healthy(judge, containers).await;
    }
    judge.ledger.check();
    logged::becomes_whole(site).await;
    let findings = calls[0].session.store.check(|_| {}).await.unwrap();
    let has_lost = !findings.damaged_objects.is_empty() && !site.plan.may_lose_bytes();
    assert!(findings.contradictions.is_empty() && findings.rollback.is_none() && !has_lost, "{findings:#?}");
    judge.judge_and_remove_ruled_containers().await.unwrap();
    judge.judge_and_remove_locked_container().await.unwrap();
    judge.judge_and_remove_notified_container().await.unwrap();
    if calls[0].session.store.level() >= Level::TWO && judge.happens(0.3) {
        one_wrong_clock_deletes_nothing(judge, &calls[0]).await;
    }
    if site.plan.disks() >= 2 && site.log.is_none() && judge.happens(0.4) {
        Box::pin(homecoming::outlive_the_replacements(judge, random)).await;
    } else if salvaged::suits(&site.plan) {
        Box::pin(salvaged::outlive_the_catalog(judge)).await;
    }
    for container in [PATHS[0], PATHS[2]] {
        delete_everything(judge, &judge.look_up(container).await.unwrap()).await.unwrap();
    }
    for (_, usage) in judge.session().await.store.account_usage(&account()).await.unwrap() {
        assert_eq!(usage, Default::default(), "an empty account counts nothing");
    }
    if site.plan.settings.snapshot_interval.is_zero() && judge.happens(0.5) {
        all_space_comes_back(site).await;
    }
}

async fn any_one_copy_serves_once_healthy(judge: &Client<'_>, containers: [&Call; 2]) {
    let site = judge.site;
    let jobs = [Job::Tend, Job::Close, Job::Audit, Job::Repair, Job::Rescue, Job::Rebalance];
    // The first round may only end a pass of the auditor that began before the damage.
    chores::settle(site, &[Job::Audit], async || None).await;
    chores::settle(site, &jobs, async || {
        let status = site.session(0).await.store.status().await.unwrap();
        (!status.is_healthy()).then(|| format!("{status:#?}"))
    })
    .await;

    let disks = site.disks();
    let first = judge.draw(..disks.len());
    for (machine, disk) in disks.iter().cycle().skip(first).take(2) {
        machine.set_faults(disk, Faults { error_share: 1.0, ..site.sound_disk() });
    }
    for call in containers {
        read_everything(judge, call).await.expect("a healthy store spares two disks");
    }
    site.hosts.iter().for_each(|host| site.soothe(host));
}

async fn one_wrong_clock_deletes_nothing(judge: &Client<'_>, call: &Call) {
    const YEAR: i64 = 365 * 24 * 3600;
    let (store, container, name) = (&call.session.store, &call.container, name("expiring"));
    let attributes =
        Attributes { expires: Some(store.now().seconds() + YEAR as u64 / 2), ..Default::default() };
    let (staged, new) =
        (store.stage_bytes(container, "".into()), NewObject { attributes, ..Default::default() });
    let container =
        store.lookup(&container.account, Some(&container.name), None).await.unwrap().container.unwrap();
    store.publish(&container, &name, staged.await.unwrap(), new, Condition::default()).await.unwrap();
    store.upkeep(Job::Tend).await.unwrap();

    let host = judge.draw(..judge.site.hosts.len());
    let wrong = judge.site.session(host).await.store;
    let clock = judge.site.hosts[host].node.borrow().clock.clone();
    clock.jump(YEAR);
    for job in [Job::Tend, Job::Expire, Job::Tend, Job::Expire] {
        wrong.upkeep(job).await.unwrap();
    }
    clock.jump(-YEAR);
    let deleted = store.delete_object(&container, &name, Condition::default()).await.unwrap();
    assert!(deleted.removed.is_some(), "a clock that was a year ahead had the object deleted");
}

/// So no count of live bytes is off, and no content or file is forgotten.
async fn all_space_comes_back(site: &Site) {
    chores::settle(site, &[Job::Tend, Job::Sweep, Job::Close, Job::Delete], async || {
        let health = site.session(0).await.store.health().await;
        if let Some((encryption, status)) = health.encryption.zip(health.status) {
            // A record of the ring stays, or one for each chunk that it takes.
            let ring_bytes = 250 + 56 * encryption.keys;
            return (status.live_bytes > ring_bytes).then(|| format!("an empty store has {status:#?}"));
        }
        let left: Vec<_> =
            site.disks().iter().flat_map(|(machine, disk)| trouble::volume_files(machine, disk)).collect();
        left.iter().any(|(_, bytes)| *bytes > 0).then(|| format!("an empty store has the files {left:#?}"))
    })
    .await;
}

async fn read_everything(judge: &Client<'_>, call: &Call) -> Result<()> {
    let began = judge.ledger.moment();
    let listed = judge.list_versions(call).await?;
    for &path in PATHS.iter().filter(|path| path.0 == call.path.0) {
        let own = listed.iter().filter(|listed| listed.0 == path);
        let versions = own.map(|(_, version)| (Item::of(&version.object), version.is_latest)).collect();
        judge.record(path, began, Meaning::fact(Fact::Versions(versions)));
    }
    for (path, version) in listed.iter().filter(|listed| listed.1.object.kind != Kind::DeleteMarker) {
        let call = Call {
            session: call.session.clone(),
            path: *path,
            container: call.container.clone(),
            seen: None,
        };
        match judge.read(&call, &version.object, 0..version.object.size as usize, false).await {
            Err(Error::Damaged { .. } | Error::Unavailable(_)) if judge.site.plan.may_lose_bytes() => {}
            outcome => outcome?,
        }
    }
    Ok(())
}

async fn delete_everything(judge: &Client<'_>, call: &Call) -> Result<()> {
    let store = &call.session.store;
    for (path, version) in judge.list_versions(call).await? {
        match store
            .delete_version(&call.container, &name(path.1), version.object.version_id(), Promotion::None)
            .await
        {
            Err(Error::NoSuchVersion) if version.object.attributes.expires.is_some() => {}
            outcome => drop(outcome?),
        }
    }
    store.delete_container(&call.container).await
}
