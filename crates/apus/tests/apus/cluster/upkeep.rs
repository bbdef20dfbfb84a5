//! Repair, rebalancing, and the commands that watch and steer them.

use std::fs;
use std::net::TcpListener;

use serde_json::Value;

use super::load::{verify, write};
use crate::harness::{Cluster, Launch, Overseen, output_of};

const BRISK: &[(&str, &str)] = &[("APUS_REPAIR_DELAY", "2s"), ("APUS_STORE_UPKEEP_INTERVAL", "500ms")];

fn copies_at(status: &Value, node: &str) -> u64 {
    let disks = status["disks"].as_array().unwrap().iter().filter(|disk| disk["node"] == node);
    disks.map(|disk| disk["copies"].as_u64().unwrap()).sum()
}

/// Each start of a proxy makes new volumes, and each stop closes them.
fn fill(cluster: &mut Cluster, numbers: std::ops::Range<u64>) {
    for number in numbers {
        write(&cluster.client(0), number);
        cluster.proxies[0].restart();
    }
}

fn fullest(cluster: &Cluster) -> usize {
    (0..cluster.storage.len()).max_by_key(|&node| cluster.copies_on(node).len()).unwrap()
}

#[test]
fn after_a_disk_is_wiped_and_repaired_any_two_other_nodes_may_stop() {
    let mut cluster = Cluster::start(4, 1, BRISK);
    let client = cluster.client(0);
    client.put("/versioned").header("X-Versions-Enabled", "true").expect(201);
    let versions = ["first", "second", "third"].map(|body| {
        let put = client.put("/versioned/o").body(body).expect(201);
        (put.header("X-Object-Version-Id").to_owned(), body)
    });
    fill(&mut cluster, 0..6);

    let wiped = fullest(&cluster);
    cluster.storage[wiped].kill();
    fs::remove_dir_all(cluster.storage[wiped].launch().path("disk")).unwrap();
    cluster.storage[wiped].restart();
    cluster.wait_for_status("the cluster is healthy", |status| status["healthy"] == true);

    // The survivors are the wiped node and one other, and between them they have everything.
    for node in (0..4).filter(|&node| node != wiped).take(2) {
        cluster.storage[node].kill();
    }
    let client = cluster.client(0);
    (0..6).for_each(|number| verify(&client, number));
    for (id, body) in versions {
        assert_eq!(client.get(format!("/versioned/o?version-id={id}")).expect(200).text(), body);
    }
}

#[test]
fn copies_that_vanish_under_a_running_node_are_counted_and_made_again() {
    let mut cluster = Cluster::start(3, 1, BRISK);
    fill(&mut cluster, 0..3);
    cluster.copies_on(0).iter().for_each(|copy| fs::remove_file(copy).unwrap());
    cluster.wait_for_status("the cluster is healthy", |status| status["healthy"] == true);
    cluster.storage[1..].iter_mut().for_each(|node| node.kill());
    (0..3).for_each(|number| verify(&cluster.client(0), number));
}

#[test]
fn status_counts_exactly_the_volumes_that_are_short_of_copies() {
    let mut cluster = Cluster::start(4, 1, &[("APUS_STORE_UPKEEP_INTERVAL", "1h")]);
    fill(&mut cluster, 0..4);
    let text = output_of(&mut cluster.command(&["status", "--check"]).command());
    assert!(text.contains("healthy") && text.contains("4 of 4 up") && text.contains(" 0 short"), "{text}");

    let stopped = fullest(&cluster);
    cluster.storage[stopped].kill();
    let after = cluster.status();
    let held = copies_at(&after, &cluster.storage[stopped].address().to_string());
    assert!(held > 0 && after["short_volumes"] == held && after["healthy"] == false, "{after}");
    let text = cluster.command(&["status", "--check"]).refusal();
    assert!(!text.contains("healthy") && text.contains("away"), "{text}");

    cluster.storage[stopped].restart();
    assert_eq!(cluster.status()["healthy"], true);
}

#[test]
fn a_drained_node_may_be_pulled() {
    let mut cluster = Cluster::start(4, 1, BRISK);
    fill(&mut cluster, 0..5);
    write(&cluster.client(0), 5);
    let drained = fullest(&cluster);
    let address = cluster.storage[drained].address().to_string();
    for (target, cause) in [("nowhere", "no disk or node is called"), ("127.0.0.1", "on several nodes")] {
        assert!(cluster.command(&["drain", target]).refusal().contains(cause));
    }
    let said = output_of(&mut cluster.command(&["drain", &address]).command());
    assert!(said.contains("may be pulled"), "{said}");

    cluster.storage.remove(drained).kill();
    assert_eq!(cluster.status()["healthy"], true);
    let next = cluster.storage[0].address().to_string();
    assert!(cluster.command(&["drain", &next]).refusal().contains("too few"));
    cluster.storage.truncate(1);
    (0..6).for_each(|number| verify(&cluster.client(0), number));
}

#[test]
fn a_new_zone_gets_its_copies_by_itself() {
    let mut cluster = Cluster::empty(BRISK);
    cluster.storage = [0, 0, 1].map(|zone| cluster.storage_in(zone).start()).into();
    cluster.proxies.push(cluster.proxy().start());
    cluster.client(0).put("/c").expect(201);
    fill(&mut cluster, 0..6);

    cluster.storage.push(cluster.storage_in(2).start());
    let address = cluster.storage[3].address().to_string();
    cluster.wait_for_status("every volume has a copy in the new zone", |status| {
        status["volumes"] == copies_at(status, &address)
    });
    cluster.storage.drain(..3);
    (0..6).for_each(|number| verify(&cluster.client(0), number));
}

#[test]
fn copies_that_share_a_node_are_parted_before_the_cluster_is_healthy() {
    let mut cluster = Cluster::empty(&[("APUS_STORE_UPKEEP_INTERVAL", "500ms")]);
    cluster.storage.push(cluster.storage_in(0).args(["--data", "second", "--data", "third"]).start());
    cluster.proxies.push(cluster.proxy().start());
    cluster.client(0).put("/c").expect(201);
    // Both volumes are nearly all padding, and the second stays open.
    fill(&mut cluster, 0..1);
    write(&cluster.client(0), 1);

    cluster.storage.extend([1, 2].map(|zone| cluster.storage_in(zone).start()));
    cluster.wait_for_status("the cluster is healthy", |status| status["healthy"] == true);
    cluster.storage.drain(..2);
    (0..2).for_each(|number| verify(&cluster.client(0), number));
}

#[test]
fn a_cluster_that_can_take_no_write_is_not_healthy() {
    let mut cluster = Cluster::start(1, 1, &[]);
    let alone = cluster.status();
    assert!(alone["lacking_disks"] == 1 && alone["healthy"] == false, "{alone}");
    cluster.storage.push(cluster.storage_in(1).start());
    cluster.wait_for_status("two disks are enough", |status| status["lacking_disks"] == 0);
}

#[test]
fn status_and_drain_reach_a_lone_node_through_its_admin_api() {
    let folders = ["--data", "a", "--data", "b", "--data", "c"];
    let mut node = Launch::serve().env("APUS_POLICIES", "[{name = 'two', copies = 2}]").args(folders).start();
    let client = node.client();
    client.put("/c").expect(201);
    (0..6).for_each(|number| write(&client, number));
    let run = |words: &[&str]| {
        output_of(&mut node.launch().beside(words[0]).args(&words[1..]).args(folders).command())
    };
    assert!(run(&["status"]).contains("3 of 3 up"));
    assert!(run(&["drain", "b", "--no-wait"]).contains("is draining"));
    assert!(run(&["drain", "b", "--cancel"]).contains("back in service"));
    assert!(run(&["drain", "a/"]).contains("may be pulled"));
    assert!(run(&["status"]).contains("drained"));

    node.stop();
    fs::remove_dir_all(node.launch().path("a/volumes")).unwrap();
    node.restart();
    (0..6).for_each(|number| verify(&node.client(), number));
}

#[test]
fn a_node_that_returns_with_the_last_copy_keeps_it() {
    let mut cluster = Cluster::start(4, 1, BRISK);
    write(&cluster.client(0), 1);
    let away = fullest(&cluster);
    cluster.storage[away].kill();
    cluster.wait_for_status("repair is done", |status| status["healthy"] == true);

    for node in (0..4).filter(|&node| node != away) {
        cluster.storage[node].kill();
        fs::remove_dir_all(cluster.storage[node].launch().path("disk/volumes")).unwrap();
        fs::create_dir(cluster.storage[node].launch().path("disk/volumes")).unwrap();
    }
    cluster.storage.iter_mut().for_each(|node| node.restart());
    cluster.wait_for_status("the cluster is healthy", |status| {
        assert!(
            !cluster.copies_on(away).is_empty() || status["unreadable_volumes"] == 0,
            "the last copy is gone"
        );
        status["healthy"] == true
    });
    verify(&cluster.client(0), 1);
}

#[test]
fn a_node_that_runs_but_cannot_be_reached_is_repaired_around_until_it_can() {
    let mut cluster = Cluster::start(4, 1, BRISK);
    fill(&mut cluster, 0..4);
    let hidden = fullest(&cluster);
    let launch = cluster.storage[hidden].launch().clone();
    // Nothing answers on this port.
    let dead_end = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = dead_end.local_addr().unwrap().to_string();
    std::thread::spawn(move || dead_end.incoming().for_each(drop));
    cluster.storage[hidden].stop();
    cluster.storage[hidden] = launch.clone().args(["--advertise", &address]).start();
    cluster.wait_for_status("its copies are made again", |status| {
        status["healthy"] == true && copies_at(status, &address) == 0
    });
    (0..4).for_each(|number| verify(&cluster.client(0), number));

    cluster.storage[hidden].stop();
    cluster.storage[hidden] = launch.start();
    cluster.wait_for_status("every disk is up", |status| {
        status["disks"].as_array().unwrap().iter().all(|disk| disk["state"] == "up")
    });
}
