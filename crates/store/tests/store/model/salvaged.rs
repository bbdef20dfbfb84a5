//! A lone node loses its catalog after compaction has moved what a backup knows, and is salvaged.

use std::sync::Arc;

use apus_catalog::{Catalog, Direction, Memory, Range};
use apus_store::{Environment, FoundDisk, Job, Order, SalvageOptions, salvage_with_backup};
use apus_volume::fs::simulated::Faults;

use super::chores;
use super::client::Client;
use super::homecoming::try_everything;
use super::plan::{Plan, Upkeep};

const STRAYS: &[u8] = b"js";

pub fn suits(plan: &Plan) -> bool {
    plan.nodes.len() == 1
        && plan.logged.is_none()
        && !plan.may_lose_bytes()
        && plan.settings.snapshot_interval.is_zero()
        && matches!(plan.upkeep, Upkeep::Steps(_))
}

/// Just the same versions must be there afterwards, and read.
pub async fn outlive_the_catalog(judge: &Client<'_>) {
    let (site, node) = (judge.site, &judge.site.hosts[0].node);
    // Salvage can't know that what is still to be swept had been deleted.
    for _ in 0..3 {
        let jobs = [Job::Tend, Job::Expire, Job::Sweep, Job::Close, Job::Delete];
        chores::settle(site, &jobs, async || None).await;
    }
    judge.session().await.store.close_open_volumes().await.unwrap();
    let (before, catalog, backup) =
        (try_everything(judge).await, node.borrow().catalog.clone(), Memory::new());
    // Nor can it know that of the records in a file that is kept until its replacements have their copies.
    if !catalog.scan(Range::prefix(STRAYS), Direction::Forward, 1).await.unwrap().is_empty() {
        return;
    }
    backup.import(catalog.export().await.unwrap()).await.unwrap();
    for _ in 0..judge.draw(..3) {
        chores::settle(site, &[Job::Compact, Job::Close, Job::Delete], async || None).await;
    }

    // It takes no simulated time, so the node doesn't start again before it is done.
    site.disks().iter().for_each(|(machine, disk)| machine.set_faults(disk, Faults::default()));
    let (run, target, mut found) = (node.borrow_mut().start(), Arc::new(Memory::new()), Vec::new());
    for (_, path) in site.disks() {
        found.extend(FoundDisk::open(run.process.clone(), &path).await.unwrap());
    }
    let scratch = Environment { catalog: Arc::new(Memory::new()), ..run.environment() };
    let options = SalvageOptions { order: Order::Epoch, without_missing_disks: true, progress: &|_, _| {} };
    let salvage =
        salvage_with_backup(scratch, site.plan.settings.clone(), &found, Some(&backup), &*target, options);
    let salvaged = salvage.await.unwrap();
    tracing::info!(?salvaged);
    node.borrow_mut().catalog = target;
    site.soothe(&site.hosts[0]);

    chores::settle(site, &[Job::Sweep], async || None).await;
    assert_eq!(try_everything(judge).await, before);
    let findings = judge.session().await.store.check(|_| {}).await.unwrap();
    assert!(findings.contradictions.is_empty() && findings.damaged_objects.is_empty(), "{findings:#?}");
}
