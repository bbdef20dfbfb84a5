//! Erasure coding through the binary, on real folders.

use std::fs;

use serde_json::Value;

use crate::harness::{Launch, Node, Overseen, noise, output_of};

const FOLDERS: [&str; 7] = ["a", "b", "c", "d", "e", "f", "g"];

fn on(launch: &Launch, folders: &[&str]) -> Launch {
    launch.clone().args(folders.iter().flat_map(|folder| ["--data", folder]))
}

fn with_policy(keys: &str) -> Launch {
    let launch =
        Launch::serve().env("APUS_STORE_UPKEEP_INTERVAL", "100ms").env("APUS_STORE_SNAPSHOT_INTERVAL", "0s");
    launch.settings(&format!("[[policies]]\nname = 'main'\n{keys}"))
}

/// How many shards and how many copies the folders hold.
fn count_files(launch: &Launch) -> (usize, usize) {
    let entries =
        FOLDERS.iter().flat_map(|folder| fs::read_dir(launch.path(folder).join("volumes")).unwrap());
    let names = Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    let shards = names.iter().filter(|name| name.contains("-ec0ded")).count();
    (shards, names.len() - shards)
}

#[track_caller]
fn set(node: &Node, words: &str) -> Launch {
    node.command(&Vec::from_iter(["policy", "set", "main"].into_iter().chain(words.split(' '))))
}

fn policy_in(status: &Value) -> &Value {
    &status["policies"][0]
}

#[test]
fn a_node_codes_what_it_holds_reads_it_without_two_folders_and_decodes_it_on_command() {
    let launch = with_policy("erasure = '4+2'\nerasure_after = '0s'");
    let (mut node, body) = (on(&launch, &FOLDERS).start(), noise(1, 1 << 20));
    node.client().put("/c").expect(201);
    node.client().put("/c/o").body(body.clone()).expect(201);
    // Stopping closes the volume.
    node.restart();
    node.wait_for_status("the copies give way to shards", |_| count_files(&launch) == (6, 0));
    let status = node.status();
    let (policy, number) = (policy_in(&status), |key| policy_in(&status)[key].as_u64().unwrap());
    assert!(status["healthy"] == true && policy["scheme"] == "4+2", "{status}");
    assert_eq!((number("waiting_bytes"), number("failures_to_spare")), (0, 2));
    assert!(number("raw_bytes") * 10 < number("live_bytes") * 16, "{policy}");
    let text = output_of(&mut node.command(&["status"]).command());
    assert!(text.contains("OVERHEAD") && text.contains(" 4+2 "), "{text}");
    node.stop();

    // The catalog's log needs its folders, so the disks lose only their shards.
    for folder in &FOLDERS[..2] {
        for entry in fs::read_dir(launch.path(folder).join("volumes")).unwrap() {
            fs::remove_file(entry.unwrap().path()).unwrap();
        }
    }
    node.restart();
    assert!(node.client().get("/c/o").expect(200).body == body);
    node.wait_for_status("the shards are made again", |status| status["healthy"] == true);

    assert!(set(&node, "--erasure 6+3").refusal().contains("6+3 needs 9 disks, and there are 7"));
    assert!(set(&node, "--erasure 4+1").refusal().contains("at least 2 of each"));
    output_of(&mut set(&node, "--erasure off").command());
    node.restart();
    assert!(node.output().contains("a command has set it"));
    node.wait_for_status("the shards give way to copies", |status| {
        // Copies take more room, so they wait on a machine whose own disk is nearly full.
        let bytes = |key| status["disks"][0][key].as_u64().unwrap();
        let may_wait = bytes("free_bytes") < bytes("capacity_bytes") / 100 * 16;
        count_files(&launch) == (0, 3) || (may_wait && policy_in(status)["waiting_bytes"] != 0)
    });
    assert!(node.client().get("/c/o").expect(200).body == body);
}

#[test]
fn settings_that_cannot_be_followed_keep_a_node_from_starting() {
    let refusal = on(&with_policy("erasure = '4+2'"), &FOLDERS[..3]).refusal();
    assert!(refusal.contains("4+2 needs 6 disks, and there are 3"), "{refusal}");
    let refusal = on(&with_policy("erasure = 'on'"), &FOLDERS).refusal();
    assert!(refusal.contains("\"main\"") && refusal.contains("such as 4+2"), "{refusal}");
}
