//! Shards across zones.

use std::fs;

use serde_json::Value;

use crate::harness::{Cluster, Overseen, kinds, noise, output_of};

const FOLDERS: [&str; 3] = ["disk", "second", "third"];

#[test]
fn nine_shards_in_three_zones_outlast_a_zone_and_are_made_again() {
    let mut cluster = Cluster::empty(&[
        ("APUS_REPAIR_DELAY", "2s"),
        ("APUS_STORE_UPKEEP_INTERVAL", "500ms"),
        ("APUS_STORE_SNAPSHOT_INTERVAL", "0s"),
    ]);
    let more = ["--data", FOLDERS[1], "--data", FOLDERS[2]];
    cluster.storage = [0, 1, 2].map(|zone| cluster.storage_in(zone).args(more).start()).into();
    cluster.proxies.push(cluster.proxy().start());
    let set = ["policy", "set", "Policy-0", "--erasure", "6+3", "--erasure-after", "0s"];
    output_of(&mut cluster.command(&set).command());

    // It lies in all six data shards.
    let body = noise(1, 1 << 20);
    cluster.client(0).put("/c").expect(201);
    cluster.client(0).put("/c/o").body(body.clone()).expect(201);
    // Stopping closes the volume.
    cluster.proxies[0].restart();
    let is_whole =
        |status: &Value| status["healthy"] == true && status["policies"][0]["failures_to_spare"] == 3;
    cluster.wait_for_status("the volume is coded", is_whole);
    // No replaced copy may be left to stand in for the shards.
    cluster.wait_for_status("the copies are deleted", |_| {
        let launches = cluster.storage.iter().map(|node| node.launch());
        let folders = launches.flat_map(|launch| FOLDERS.map(|folder| launch.path(folder).join("volumes")));
        folders.flat_map(|folder| fs::read_dir(folder).unwrap()).count() == 9
    });

    cluster.storage[0].kill();
    assert!(cluster.client(0).get("/c/o").expect(200).body == body);
    let status = cluster.status();
    assert!(status["healthy"] == false && status["policies"][0]["failures_to_spare"] == 0, "{status}");
    assert!(status["policies"][0]["failures_to_spare_without_domain"].is_null(), "{status}");
    assert!(kinds(&status["warnings"]).contains(&"erasure_exposed"), "{status}");

    output_of(&mut cluster.command(&["repair", "release"]).command());
    for folder in FOLDERS {
        fs::remove_dir_all(cluster.storage[0].launch().path(folder)).unwrap();
    }
    cluster.storage[0].restart();
    cluster.wait_for_status("the shards are made again", is_whole);
    cluster.storage[1].kill();
    assert!(cluster.client(0).get("/c/o").expect(200).body == body);
}
