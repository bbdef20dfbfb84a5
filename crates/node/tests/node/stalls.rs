//! These run on a simulated clock, so the times that they compare are exact.

use std::sync::atomic::Ordering;
use std::time::Duration;

use apus_node::Traffic;
use apus_volume::{Batch, Disk, Purpose};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::rig::{Rig, name};

#[tokio::test(start_paused = true)]
async fn a_frozen_node_is_noticed_within_seconds_and_used_again_once_it_thaws() {
    let rig = Rig::new(false);
    let disk = rig.disk(Traffic::Clients);
    disk.space().await.unwrap();

    rig.wire.frozen.send_replace(true);
    let start = Instant::now();
    assert!(disk.space().await.unwrap_err().to_string().contains("no sign of life"));
    assert!(start.elapsed() <= Duration::from_secs(2));
    sleep(Duration::from_mins(1)).await;
    assert!(!disk.is_reachable());

    rig.wire.frozen.send_replace(false);
    sleep(Duration::from_secs(1)).await;
    assert!(disk.is_reachable());
    disk.space().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_large_appends_takes_bounded_memory_and_delays_nothing_else() {
    let rig = Rig::new(false);
    rig.witness.stuck.send_replace(true);
    let (batch, mut appends) = (Batch::copied_from(&vec![1; 4 << 20]), JoinSet::new());
    let proxies: Vec<_> = (0..5).map(|_| rig.disk(Traffic::Clients)).collect();
    for disk in proxies.iter().cycle().take(25) {
        let (disk, batch) = (disk.clone(), batch.clone());
        appends.spawn(async move { disk.append(name(1), 0, batch, Purpose::Client).await });
    }
    // Long enough that a slow disk would be taken for a silent node.
    sleep(Duration::from_secs(15)).await;
    let taken_bytes = || rig.witness.appended_bytes.load(Ordering::Relaxed);
    let flooded_bytes = taken_bytes();
    assert!((16 << 20..=48 << 20).contains(&flooded_bytes), "{flooded_bytes}");

    let start = Instant::now();
    proxies[0].read(name(1), 0, 4096).await.unwrap();
    assert_eq!(start.elapsed(), Duration::ZERO);
    let repairer = rig.disk(Traffic::Upkeep);
    appends.spawn(async move { repairer.append(name(2), 0, batch, Purpose::Client).await });
    sleep(Duration::from_millis(1)).await;
    assert_eq!(taken_bytes(), flooded_bytes + (4 << 20));

    rig.witness.stuck.send_replace(false);
    appends.join_all().await.into_iter().for_each(Result::unwrap);
}
