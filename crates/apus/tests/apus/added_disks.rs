//! `apus disk add`, and the starts that follow it.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::harness::{Cluster, Launch, Node, Overseen, eventually, output_of};

fn disks_up(status: &Value) -> usize {
    status["disks"].as_array().unwrap().iter().filter(|disk| disk["state"] == "up").count()
}

fn lone_node_with_an_added_disk() -> Node {
    let node = Launch::serve().args(["--data", "a"]).env("APUS_STORE_UPKEEP_INTERVAL", "200ms").start();
    node.client().put("/c").expect(201);
    node.client().put("/c/o").body("kept").expect(201);
    fs::create_dir(node.launch().path("b")).unwrap();
    let said = output_of(&mut node.command(&["disk", "add", "b"]).command());
    assert!(said.contains("in service") && said.contains("Policy-0 2"), "{said}");
    node.wait_for_status("the object has two copies", |it| it["healthy"] == true && disks_up(it) == 2);
    node
}

#[test]
fn an_added_disk_is_kept_by_every_later_start_and_command() {
    let mut node = lone_node_with_an_added_disk();
    node.kill();
    // Only the added disk has the object now.
    for copy in fs::read_dir(node.launch().path("a/volumes")).unwrap() {
        fs::remove_file(copy.unwrap().path()).unwrap();
    }
    node.restart();
    assert_eq!(node.client().get("/c/o").expect(200).text(), "kept");
    node.wait_for_status("the copy is back", |status| status["healthy"] == true);
    node.stop();
    assert!(output_of(&mut node.command(&["check"]).command()).contains("all is sound"));

    let node = node.launch().clone().args(["--data", "./b"]).start();
    assert_eq!(disks_up(&node.status()), 2);
}

#[test]
fn a_folder_inside_a_data_folder_is_no_new_disk() {
    let node = Launch::serve().args(["--data", "a"]).start();
    let refusal = node.command(&["disk", "add", "a/volumes"]).refusal();
    assert!(refusal.contains("inside the data folder"), "{refusal}");
    assert_eq!(disks_up(&node.status()), 1);
}

#[test]
fn an_added_disk_that_is_mounted_late_is_taken_up_and_its_mount_point_left_bare() {
    let mut node = lone_node_with_an_added_disk();
    node.stop();
    let (folder, away) = (node.launch().path("b"), node.launch().path("away"));
    fs::rename(&folder, &away).unwrap();
    fs::create_dir(&folder).unwrap();
    node.restart();
    eventually("the log says so", || node.output().contains("holds no disk").then_some(()));
    // Only an empty folder can be replaced.
    fs::rename(&away, &folder).unwrap();
    node.wait_for_status("the disk is back", |status| status["healthy"] == true && disks_up(status) == 2);
}

#[test]
fn a_copy_of_a_data_folder_leaves_the_originals_added_disk_alone_and_a_moved_one_keeps_it() {
    let mut node = lone_node_with_an_added_disk();
    node.stop();
    let launch = node.launch();
    output_of(Command::new("cp").arg("-a").args([launch.path("a"), launch.path("copy")]));
    let report = launch.beside("check").args(["--data", "copy"]).refusal();
    assert!(report.contains("its log is in 2 folders"), "{report}");

    fs::rename(launch.path("a"), launch.path("moved")).unwrap();
    assert!(
        output_of(&mut launch.beside("check").args(["--data", "moved"]).command()).contains("all is sound")
    );
}

#[test]
fn a_node_starts_without_its_added_disk_though_its_settings_count_on_it() {
    let mut node = lone_node_with_an_added_disk();
    node.stop();
    fs::remove_dir_all(node.launch().path("b")).unwrap();
    let node = node.launch().clone().env("APUS_POLICIES", "[{name = 'Policy-0', copies = 2}]").start();
    assert_eq!(node.client().get("/c/o").expect(200).text(), "kept");
}

#[test]
fn a_folder_that_cannot_be_added_is_refused_and_not_remembered() {
    let mut node = Launch::serve().args(["--data", "a"]).start();
    node.launch().beside("serve").args(["--listen", "127.0.0.1:0", "--data", "foreign"]).start().stop();
    for (folder, cause) in [("missing", "cannot find"), ("a", "in use"), ("foreign", "another cluster")] {
        let refusal = node.command(&["disk", "add", folder]).refusal();
        assert!(refusal.contains(cause), "{refusal}");
    }
    node.kill();
    assert!(node.command(&["disk", "add", "foreign"]).refusal().contains("no node is running"));
    node.restart();
    assert_eq!(node.status()["disks"].as_array().unwrap().len(), 1);
}

#[test]
fn a_storage_node_takes_a_disk_and_keeps_it_at_another_address() {
    let mut cluster = Cluster::start(2, 1, &[("APUS_STORE_UPKEEP_INTERVAL", "200ms")]);
    cluster.client(0).put("/c/o").body("kept").expect(201);
    let launch = cluster.storage[0].launch().clone();
    fs::create_dir(launch.path("more")).unwrap();
    output_of(&mut launch.beside("disk").args(["add", "more", "--data", "disk"]).command());
    cluster.wait_for_status("there are three copies", |status| status["healthy"] == true);

    cluster.storage[0].restart();
    cluster.wait_for_status("all are up", |status| status["healthy"] == true && disks_up(status) == 3);
}
