//! A lone node loses any one disk, the catalog's too, and carries on by itself.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::disk_faults::{can_mount, with_own_mounts};
use crate::harness::{Client, Launch, Node, eventually, kinds, noise, output_of};

const ANY_PORT: [&str; 2] = ["--listen", "127.0.0.1:0"];

fn data<'a>(disks: &'a [&str]) -> impl Iterator<Item = &'a str> {
    disks.iter().flat_map(|disk| ["--data", disk])
}

fn run(launch: &Launch, disks: &[&str], words: &str) -> String {
    let (name, rest) = words.split_once(' ').unwrap_or((words, ""));
    output_of(&mut launch.beside(name).args(rest.split_whitespace()).args(data(disks)).command())
}

fn status(node: &Node, disks: &[&str]) -> Value {
    let output =
        node.launch().beside("status").args(["--json"]).args(data(disks)).command().output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap_or_default()
}

/// Makes writes, deletes and withdrawals, and gives the key of the user that it removed.
fn leave_traces(node: &Node, client: &Client, disks: &[&str]) -> String {
    client.put("/c").header("X-Container-Read", ".r:*").expect(201);
    client.put("/c/large").body(noise(1, 3 << 20)).expect(201);
    client.put("/c/spared").header("X-Delete-After", "3600").body("bytes").expect(201);
    client.put("/c/deleted").body("bytes").expect(201);
    let added: Value = serde_json::from_str(&run(node.launch(), disks, "user add shop:ann --json")).unwrap();
    run(node.launch(), disks, "user remove shop:ann");
    client.post("/c").header("X-Remove-Container-Read", "x").expect(204);
    client.post("/c/spared").header("X-Object-Meta-Kept", "yes").expect(202);
    client.delete("/c/deleted").expect(204);
    added["key"].as_str().unwrap().to_owned()
}

#[track_caller]
fn expect_traces(node: &Node, client: &Client, removed_key: &str) {
    let listing = client.get("/c").expect(200);
    assert_eq!((&*listing.text(), listing.find_header("X-Container-Read")), ("large\nspared\n", None));
    assert!(client.get("/c/large").expect(200).body == noise(1, 3 << 20));
    let spared = client.head("/c/spared").expect(200);
    assert_eq!((spared.header("X-Object-Meta-Kept"), spared.find_header("X-Delete-At")), ("yes", None));
    node.anonymous().ask_for_token("shop:ann", removed_key).expect(401);
}

fn put_until_taken(client: &Client, path: &str) {
    let status = eventually("it answers", || {
        Some(client.put(path).body("bytes").send().status).filter(|&it| it != 503)
    });
    assert_eq!(status, 201);
}

#[test]
fn a_stopped_node_starts_without_any_one_disk_and_keeps_its_first_user() {
    for (disks, lost) in [(&["a", "b"][..], "a"), (&["a", "b"], "b"), (&["a", "b", "c"], "a")] {
        let launch = Launch::new("serve").args(ANY_PORT).args(data(disks));
        let mut node = launch.start();
        let first_user = fs::read_to_string(launch.path("a/first-user")).unwrap();
        let (name, key) = first_user.trim().rsplit_once(':').unwrap();
        let removed_key = leave_traces(&node, &node.anonymous().sign_in(name, key), disks);
        node.kill();
        fs::remove_dir_all(launch.path(lost)).unwrap();

        let node = launch.start();
        let client = node.anonymous().sign_in(name, key);
        expect_traces(&node, &client, &removed_key);
        client.put("/c/after").body("bytes").expect(201);
        let status = status(&node, disks);
        let findings = &status[if disks.len() == 2 { "problems" } else { "warnings" }];
        assert!(kinds(findings).contains(&"catalog_log_short"), "{status}");
        assert!(!launch.path(lost).exists());
    }
}

#[test]
fn a_running_node_loses_one_disk_after_another_once_each_is_replaced() {
    let disks = &["a", "b"];
    let launch = Launch::serve().args(data(disks)).env("APUS_STORE_UPKEEP_INTERVAL", "100ms");
    let mut node = launch.start();
    let client = node.client();
    let removed_key = leave_traces(&node, &client, disks);
    client.put("/d").expect(201);
    fs::rename(launch.path("a"), launch.path("pulled")).unwrap();
    put_until_taken(&client, "/d/meanwhile");
    expect_traces(&node, &client, &removed_key);
    eventually("the index has moved", || {
        (status(&node, disks)["catalog_log"]["index"] == "b/catalog").then_some(())
    });

    fs::create_dir(launch.path("a")).unwrap();
    eventually("all is whole", || (status(&node, disks)["healthy"] == true).then_some(()));
    node.kill();
    fs::remove_dir_all(launch.path("b")).unwrap();
    let node = launch.start();
    expect_traces(&node, &client.at(&node), &removed_key);
    client.at(&node).get("/d/meanwhile").expect(200);
}

#[test]
fn an_only_disk_rebuilds_an_index_that_is_gone_or_damaged() {
    let disks = &["a"];
    let launch = Launch::serve().args(data(disks));
    let mut node = launch.start();
    let removed_key = leave_traces(&node, &node.client(), disks);
    let index = launch.path("a/catalog");
    fs::rename(&index, launch.path("gone")).unwrap();
    eventually("it is rebuilt", || (status(&node, disks)["catalog_log"]["rebuilds"] == 1).then_some(()));
    expect_traces(&node, &node.client(), &removed_key);

    node.stop();
    output_of(
        Command::new("find").arg(&index).args(["-type", "f", "-exec", "shred", "-n1", "-s4096", "{}", "+"]),
    );
    node.restart();
    expect_traces(&node, &node.client(), &removed_key);

    node.kill();
    fs::remove_dir_all(&index).unwrap();
    assert!(run(&launch, disks, "salvage").contains("has lost nothing"));
    assert!(run(&launch, disks, "check").contains("all is sound"));
    node.restart();
    expect_traces(&node, &node.client(), &removed_key);
}

#[test]
fn a_catalog_whose_own_disk_is_lost_stays_on_a_data_disk_until_its_folder_is_back() {
    if !can_mount() {
        return;
    }
    let disks = &["a"];
    let launch = Launch::serve().args(data(disks)).args(["--catalog", "ssd/catalog"]);
    let mut node = with_own_mounts(launch.clone(), "mkdir ssd; mount -t tmpfs -o size=200m none ssd").start();
    let removed_key = leave_traces(&node, &node.client(), disks);
    assert!(run(&launch, disks, "status").contains("log in ssd/catalog, a"));
    node.kill();

    for _ in 0..2 {
        let node = launch.start();
        expect_traces(&node, &node.client(), &removed_key);
        assert!(kinds(&status(&node, disks)["warnings"]).contains(&"catalog_displaced"));
        assert!(!launch.path("ssd/catalog").exists());
    }
    fs::create_dir(launch.path("ssd/catalog")).unwrap();
    let node = launch.start();
    expect_traces(&node, &node.client(), &removed_key);
    assert!(launch.path("ssd/catalog/tree").exists() && !launch.path("a/catalog").exists());
}

/// Every write and flush of the files that match stands still for longer than the test takes.
fn hang(node: &Node, files: &[&str]) -> impl Drop + use<> {
    struct Tracer(std::process::Child);
    impl Drop for Tracer {
        fn drop(&mut self) {
            let _ = self.0.kill();
            let _ = self.0.wait();
        }
    }
    let process = node.proc_file("stat").split(' ').next().unwrap().to_owned();
    let paths = files.iter().flat_map(|folder| fs::read_dir(node.launch().path(folder)).unwrap());
    let mut strace = Command::new("strace");
    strace.args([
        "-f",
        "-qq",
        "-o",
        "/dev/null",
        "-p",
        &process,
        "-e",
        "inject=pwrite64,fdatasync:delay_enter=300s",
    ]);
    paths.for_each(|file| _ = strace.arg("-P").arg(file.unwrap().path()));
    let tracer = Tracer(strace.spawn().unwrap());
    eventually("it is traced", || (!node.proc_file("status").contains("TracerPid:\t0\n")).then_some(()));
    tracer
}

#[test]
fn a_catalog_whose_disk_hangs_moves_and_with_no_other_disk_answers_503() {
    for disks in [&["a", "b"][..], &["a"]] {
        let node = Launch::serve().args(data(disks)).env("APUS_STORE_DISK_TIMEOUT", "2s").start();
        let client = node.client();
        client.put("/c").expect(201);
        let tracer = hang(&node, &["a/catalog", "a/catalog-log"]);
        eventually("a write meets the hang", || (client.post("/c").send().status == 503).then_some(()));
        if disks.len() == 1 {
            client.post("/c").expect(503);
            drop(tracer);
        }
        put_until_taken(&client, "/c/o");
    }
}
