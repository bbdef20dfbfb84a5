//! The steps of docs/backup.md, and what Apus advises after an old backup is restored.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use apus_test_postgres::tool;

use crate::harness::{Client, Cluster, Launch, Node, eventually, noise, output_of};

/// Volumes are compacted within a second or two of closing, and no snapshot is taken.
const BRISK: [(&str, &str); 3] = [
    ("APUS_STORE_UPKEEP_INTERVAL", "100ms"),
    ("APUS_STORE_GRACE", "6s"),
    ("APUS_STORE_SNAPSHOT_INTERVAL", "0s"),
];
const OBJECTS: u64 = 12;

fn run(launch: Launch) -> String {
    output_of(&mut launch.command())
}

fn copy(from: PathBuf, to: PathBuf) {
    output_of(Command::new("cp").arg("-a").args([from, to]));
}

fn content(number: u64) -> Vec<u8> {
    noise(number, 20_000)
}

fn fill(client: &Client) {
    client.put("/c").send();
    client.post("/c").header("X-Container-Meta-Colour", "blue").expect(204);
    for number in 0..OBJECTS {
        client.put(format!("/c/{number}")).body(content(number)).expect(201);
    }
}

/// Deletes all but every fourth object, and adds one.
fn carry_on(client: &Client) {
    for number in (0..OBJECTS).filter(|number| number % 4 != 0) {
        client.delete(format!("/c/{number}")).expect(204);
    }
    client.put(format!("/c/{OBJECTS}")).body(content(OBJECTS)).expect(201);
}

#[track_caller]
fn expect_objects(client: &Client, numbers: impl Iterator<Item = u64>) {
    for number in numbers {
        assert!(client.get(format!("/c/{number}")).expect(200).body == content(number));
    }
    assert_eq!(client.head("/c").expect(204).header("X-Container-Meta-Colour"), "blue");
}

fn volume_files(disk: &Path) -> Vec<PathBuf> {
    fs::read_dir(disk.join("volumes")).unwrap().map(|file| file.unwrap().path()).collect()
}

fn wait_for_compaction_of(files: &[PathBuf]) {
    eventually("the old volumes are gone", || files.iter().all(|file| !file.exists()).then_some(()));
}

#[track_caller]
fn assert_advises_only_salvage(check: Launch) {
    let report = check.refusal();
    assert!(report.contains("  AUTH_test/c/4\n") && report.contains("apus salvage"), "{report}");
    for harmful in ["delete", "upload them again", "accept-rollback", "mends them"] {
        assert!(!report.contains(harmful), "{report}");
    }
    assert!(check.args(["--accept-rollback"]).refusal().contains("can't be accepted"));
}

fn lone_node() -> Launch {
    BRISK.iter().fold(Launch::serve(), |launch, (name, value)| launch.env(name, value))
}

#[test]
fn a_lone_node_is_restored_on_another_machine() {
    let on_two_disks = || Launch::serve().args(["--data", "disk1", "--data", "disk2"]);
    let mut node = on_two_disks().start();
    let (client, other) = (node.client(), on_two_disks());
    fill(&client);
    node.stop();
    ["disk1", "disk2"].into_iter().for_each(|disk| copy(node.launch().path(disk), other.path(disk)));

    let report = run(other.beside("check").args(["--data", "disk1", "--data", "disk2"]));
    assert!(report.contains("all is sound"), "{report}");
    let restored = other.start();
    expect_objects(&client.at(&restored), 0..OBJECTS);
    carry_on(&client.at(&restored));
}

#[test]
fn a_lone_nodes_old_catalog_is_brought_up_to_date_from_the_disks() {
    let launch = lone_node();
    let (mut node, catalog) = (launch.start(), launch.path("apus-data/catalog"));
    fill(&node.client());
    node.stop();
    copy(catalog.clone(), launch.path("backup"));
    let old_volumes = volume_files(&launch.path("apus-data"));
    node.restart();
    carry_on(&node.client());
    wait_for_compaction_of(&old_volumes);
    node.stop();

    launch.lose_catalog("apus-data");
    copy(launch.path("backup"), catalog);
    assert_advises_only_salvage(launch.beside("check"));
    node.restart();
    node.client().get("/c/4").expect(503);
    node.stop();

    let report = run(launch.beside("salvage").args(["--backup", "backup"]));
    assert!(report.contains("3 objects from the backup") && report.contains("1 newer"), "{report}");
    assert!(run(launch.beside("check")).contains("all is sound"));
    expect_objects(&launch.start().client(), (0..=OBJECTS).step_by(4));
}

#[test]
fn salvage_prefers_a_newer_snapshot_to_the_backup_and_refuses_a_wrong_one() {
    let (mut node, mut stranger) = (Node::start(), Node::start());
    let launch = node.launch().clone();
    node.stop();
    stranger.stop();
    copy(launch.path("apus-data/catalog"), launch.path("backup"));
    node.restart();
    fill(&node.client());
    node.stop();
    launch.lose_catalog("apus-data");

    let from = |backup: PathBuf| launch.beside("salvage").args(["--backup"]).args([backup]);
    assert!(from(launch.path("apus-data")).refusal().contains("no catalog"));
    assert!(from(stranger.launch().path("apus-data/catalog")).refusal().contains("another cluster"));
    assert!(run(from(launch.path("backup"))).contains("snapshot is newer than the backup"));
    expect_objects(&launch.start().client(), 0..OBJECTS);
}

fn stop(cluster: &mut Cluster) {
    cluster.proxies.iter_mut().chain(&mut cluster.storage).for_each(Node::stop);
}

/// Gives the dump's path.
fn dump(cluster: &Cluster) -> String {
    let file = cluster.postgres.write_file("apus.dump", b"").display().to_string();
    tool("pg_dump", &cluster.postgres.url(), &["--format=custom", "--file", &file]);
    file
}

fn restore(dump: &str, url: &str) {
    tool("pg_restore", url, &["--single-transaction", "--no-owner", dump]);
}

#[test]
fn a_cluster_is_restored_on_other_machines() {
    let (mut cluster, mut other) = (Cluster::start(3, 1, &[]), Cluster::empty(&[]));
    let client = cluster.client(0);
    fill(&client);
    stop(&mut cluster);

    restore(&dump(&cluster), &other.postgres.url());
    for (zone, node) in cluster.storage.iter().enumerate() {
        let launch = other.storage_in(zone);
        copy(node.launch().path("disk"), launch.path("disk"));
        other.storage.push(launch.start());
    }
    other.proxies.push(other.proxy().start());
    assert!(run(other.member(Launch::new("check"))).contains("all is sound"));
    expect_objects(&client.at(&other.proxies[0]), 0..OBJECTS);
    other.wait_for_writes();
}

#[test]
fn a_clusters_old_dump_is_brought_up_to_date_from_the_disks() {
    let mut cluster = Cluster::start(3, 1, &BRISK);
    let client = cluster.client(0);
    fill(&client);
    let dump = dump(&cluster);
    let old_volumes: Vec<_> = (0..3).flat_map(|node| cluster.copies_on(node)).collect();
    // A proxy that stops closes its volumes.
    cluster.proxies[0].restart();
    carry_on(&cluster.client(0));
    wait_for_compaction_of(&old_volumes);
    stop(&mut cluster);

    let (restored, rebuilt) = (cluster.postgres.new_database(), cluster.postgres.new_database());
    restore(&dump, &restored);
    let on = |url: &str, launch: Launch| launch.env("APUS_CATALOG", url);
    let start_storage = |url: &str, flags: &[&str]| -> Vec<Node> {
        cluster.storage.iter().map(|node| on(url, node.launch().clone()).args(flags).start()).collect()
    };
    let hasty = start_storage(&restored, &[]);
    assert_advises_only_salvage(on(&restored, cluster.member(Launch::new("check"))));
    drop(hasty);

    let lenders = start_storage(&rebuilt, &["--salvage"]);
    let nodes = lenders.iter().flat_map(|node| ["--node".to_owned(), node.address().to_string()]);
    let salvage = on(&rebuilt, cluster.member(Launch::new("salvage"))).args(["--backup", &restored]);
    let report = run(salvage.args(nodes));
    assert!(report.contains("from the backup"), "{report}");
    drop(lenders);

    let (_storage, proxy) = (start_storage(&rebuilt, &[]), on(&rebuilt, cluster.proxy()).start());
    assert!(run(on(&rebuilt, cluster.member(Launch::new("check")))).contains("all is sound"));
    expect_objects(&client.at(&proxy), (0..=OBJECTS).step_by(4));
}
