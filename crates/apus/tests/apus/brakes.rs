//! The commands that release the brakes.

use serde_json::Value;

use crate::harness::{Cluster, Launch, Overseen, kinds, output_of};

#[track_caller]
fn said(store: &impl Overseen, words: &[&str]) -> String {
    output_of(&mut store.command(words).command())
}

fn warns_of(status: &Value, kind: &str) -> bool {
    kinds(&status["warnings"]).contains(&kind)
}

#[test]
fn the_repair_of_a_lost_zone_waits_for_its_release() {
    let mut cluster = Cluster::empty(&[("APUS_REPAIR_DELAY", "1s"), ("APUS_STORE_UPKEEP_INTERVAL", "200ms")]);
    cluster.storage = [0, 0, 1, 2, 2].map(|zone| cluster.storage_in(zone).start()).into();
    cluster.proxies = vec![cluster.proxy().start()];
    cluster.client(0).put("/c").expect(201);
    cluster.wait_for_writes();

    cluster.storage.truncate(3);
    cluster.wait_for_status("the brake is on", |status| warns_of(status, "repair_outage"));
    assert!(said(&cluster, &["status"]).contains("apus repair release"));
    assert_eq!(cluster.status()["policies"][0]["actual_copies"], 2);
    assert!(said(&cluster, &["repair", "release"]).contains("released: 2"));
    cluster.wait_for_status("the copy is made", |it| it["healthy"] == true && !warns_of(it, "repair_outage"));
    assert!(said(&cluster, &["clock", "accept"]).contains("counts from 2"));
}

#[test]
fn a_lone_node_takes_a_limit_on_repair_and_keeps_it() {
    let mut node = Launch::serve().args(["--data", "a"]).start();
    assert!(said(&node, &["status"]).contains("256.0 MiB a second"));
    assert!(node.command(&["repair", "limit", "5KiB"]).refusal().contains("at least 1 MiB"));
    said(&node, &["repair", "limit", "10MiB"]);
    node.restart();
    assert_eq!(node.status()["repair_bytes_per_second"], 10 << 20);
    assert!(said(&node, &["repair", "release"]).contains("No disk is down"));
    assert!(said(&node, &["clock", "accept"]).contains("counts from 2"));
}
