//! Real clients store a directory tree and get it back.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::harness::{KEY, Node, USER, installed, md5_hex, noise, output_of, repository};

fn node_with_tree() -> Node {
    let node = Node::start();
    plant_tree(&node);
    node
}

/// Makes a folder `tree` beside a node's data: real source files, and the awkward cases.
pub fn plant_tree(node: &Node) {
    let tree = node.launch().path("tree");
    output_of(Command::new("cp").arg("-r").arg(repository().join("crates/apus")).arg(&tree));
    for (name, length) in [
        ("empty", 0),
        ("large.bin", 9 << 20 | 1),
        ("with space/a+b & c=d?.txt", 100),
        ("percent/100%25 or 100%", 4096),
        ("ünïcödé/雨燕 🐦.txt", 65_537),
        ("quotes/<\"it's\">#1", 1),
        ("a/b/c/d/e/f/deep", 1000),
    ] {
        let path = tree.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, noise(length as u64, length)).unwrap();
    }
}

fn checksums(root: &Path) -> BTreeMap<PathBuf, String> {
    let (mut files, mut folders) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else {
                files.insert(path.strip_prefix(root).unwrap().to_owned(), md5_hex(fs::read(&path).unwrap()));
            }
        }
    }
    files
}

#[track_caller]
pub fn assert_is_the_tree(node: &Node, copy: &str) {
    assert_eq!(checksums(&node.launch().path(copy)), checksums(&node.launch().path("tree")));
}

/// Runs a client in the node's folder, with none of the settings of whoever runs the tests.
#[track_caller]
fn run(node: &Node, program: &Path, arguments: &str) -> String {
    let (home, auth_url) = (node.launch().path(""), node.auth_url());
    let mut command = Command::new(program);
    command.args(arguments.split(' ')).current_dir(&home).env_clear().env("HOME", &home).envs([
        ("LC_ALL", "C.UTF-8"),
        ("ST_AUTH", &auth_url),
        ("ST_USER", USER),
        ("ST_KEY", KEY),
        ("RCLONE_SWIFT_ENV_AUTH", "true"),
        ("RCLONE_RETRIES", "1"),
        ("RCLONE_LOW_LEVEL_RETRIES", "1"),
        ("RESTIC_PASSWORD", "a password"),
        ("RESTIC_REPOSITORY", "swift:backups:/repository"),
    ]);
    output_of(&mut command)
}

#[test]
fn the_swift_cli_round_trips_a_tree() {
    let (swift, mut node) = (installed("swift"), node_with_tree());
    run(&node, &swift, "--retries 0 upload files tree");
    node.restart();
    run(&node, &swift, "--retries 0 download files --output-dir copy");
    assert_is_the_tree(&node, "copy/tree");

    let files = checksums(&node.launch().path("tree")).len();
    assert_eq!(run(&node, &swift, "list files").lines().count(), files);
    assert!(run(&node, &swift, "stat files").contains(&format!("Objects: {files}\n")));
    run(&node, &swift, "--retries 0 delete files");
    assert_eq!(run(&node, &swift, "list"), "");
}

#[test]
fn rclone_round_trips_a_tree() {
    let (rclone, mut node) = (installed("rclone"), node_with_tree());
    run(&node, &rclone, "sync tree :swift:files");
    fs::remove_file(node.launch().path("tree/a/b/c/d/e/f/deep")).unwrap();
    fs::write(node.launch().path("tree/Cargo.toml"), "changed").unwrap();
    run(&node, &rclone, "sync tree :swift:files");
    node.restart();
    run(&node, &rclone, "check tree :swift:files");
    run(&node, &rclone, "copy :swift:files copy");
    assert_is_the_tree(&node, "copy");

    run(&node, &rclone, "purge :swift:files");
    node.client().head("/files").expect(404);
}

#[test]
fn restic_backs_up_prunes_and_restores_a_tree() {
    let (restic, mut node) = (installed("restic"), node_with_tree());
    run(&node, &restic, "init");
    run(&node, &restic, "backup tree");
    fs::write(node.launch().path("tree/large.bin"), noise(1, 3 << 20)).unwrap();
    run(&node, &restic, "backup tree");
    run(&node, &restic, "forget --keep-last 1 --prune");
    node.restart();
    run(&node, &restic, "check --read-data --no-cache");
    run(&node, &restic, "restore latest --target copy --no-cache");
    assert_is_the_tree(&node, "copy/tree");
}

/// A node, and beside its data a folder `tree` with one file of a few segments.
fn node_with_large_file() -> Node {
    let node = Node::start();
    fs::create_dir(node.launch().path("tree")).unwrap();
    fs::write(node.launch().path("tree/large"), noise(7, 2_500_000)).unwrap();
    node
}

fn objects_in_account(node: &Node) -> u64 {
    node.client().head("").expect(204).header("X-Account-Object-Count").parse().unwrap()
}

#[test]
fn the_swift_cli_leaves_no_segment_behind() {
    let (swift, node) = (installed("swift"), node_with_large_file());
    for kind in ["--use-slo", "--use-dlo"] {
        run(&node, &swift, &format!("--retries 0 upload {kind} --segment-size 500000 files tree/large"));
        assert_eq!(objects_in_account(&node), 1 + 5);
        run(&node, &swift, &format!("--retries 0 upload {kind} --segment-size 1000000 files tree/large"));
        assert_eq!(objects_in_account(&node), 1 + 3);
        run(&node, &swift, "--retries 0 copy --destination /copies files tree/large");
        for container in ["files", "copies"] {
            run(&node, &swift, &format!("--retries 0 download {container} --output-dir {container}{kind}"));
            assert_is_the_tree(&node, &format!("{container}{kind}/tree"));
            run(&node, &swift, &format!("--retries 0 delete {container} tree/large"));
        }
        assert_eq!(objects_in_account(&node), 0);
    }
}

#[test]
fn rclone_leaves_no_segment_behind() {
    let (rclone, node) = (installed("rclone"), node_with_large_file());
    run(&node, &rclone, "--swift-chunk-size 500k copy tree :swift:files");
    assert_eq!(objects_in_account(&node), 1 + 5);
    run(&node, &rclone, "--swift-chunk-size 1M copy --ignore-times tree :swift:files");
    assert_eq!(objects_in_account(&node), 1 + 3);
    run(&node, &rclone, "copy :swift:files :swift:copies");
    assert_eq!(objects_in_account(&node), 2 * (1 + 3));
    run(&node, &rclone, "delete :swift:files");
    run(&node, &rclone, "copy :swift:copies copy");
    assert_is_the_tree(&node, "copy");
    run(&node, &rclone, "delete :swift:copies");
    assert_eq!(objects_in_account(&node), 0);
}
