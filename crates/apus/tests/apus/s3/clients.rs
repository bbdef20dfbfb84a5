//! Real S3 clients on their default settings: on one node, over HTTPS, and on a cluster.

use std::fs;
use std::process::Command;

use crate::clients::{assert_is_the_tree, plant_tree};
use crate::harness::{Cluster, KEY, Launch, Node, USER, installed, noise, output_of, repository};
use crate::tls::over_https;

/// A client in the node's folder, told only where the node is and how to sign in.
pub fn client(node: &Node, program: &str) -> Command {
    let (home, certificate) = (node.launch().path(""), node.launch().path("site.crt"));
    let endpoint = format!("{}://{}", if certificate.exists() { "https" } else { "http" }, node.address());
    let mut command = Command::new(installed(program));
    command.current_dir(&home).env_clear().env("HOME", &home).envs([
        ("LC_ALL", "C.UTF-8"),
        ("PYTHONDONTWRITEBYTECODE", "1"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("AWS_ENDPOINT_URL", &endpoint),
        ("AWS_ACCESS_KEY_ID", USER),
        ("AWS_SECRET_ACCESS_KEY", KEY),
        ("AWS_MAX_ATTEMPTS", "1"),
        ("AWS_REGION", "us-east-1"),
        ("S3_ENDPOINT_URL", &endpoint),
        ("MC_UPDATE", "off"),
        ("RCLONE_S3_PROVIDER", "Other"),
        ("RCLONE_S3_ENDPOINT", &endpoint),
        ("RCLONE_S3_ACCESS_KEY_ID", USER),
        ("RCLONE_S3_SECRET_ACCESS_KEY", KEY),
        ("RCLONE_RETRIES", "1"),
        ("RCLONE_LOW_LEVEL_RETRIES", "1"),
        ("RESTIC_PASSWORD", "a password"),
        ("RESTIC_REPOSITORY", &format!("s3:{endpoint}/backups")),
    ]);
    if certificate.exists() {
        let names = ["RCLONE_CA_CERT", "RESTIC_CACERT", "REQUESTS_CA_BUNDLE"];
        command.envs(names.map(|name| (name, &certificate)));
    }
    command
}

#[track_caller]
pub fn run(node: &Node, program: &str, arguments: &str) -> String {
    output_of(client(node, program).args(arguments.split(' ')))
}

/// Runs the tests in `tests/boto3` whose files match `pattern`.
pub fn boto3(node: &Node, pattern: &str) {
    let folder = repository().join("crates/apus/tests/boto3");
    output_of(client(node, "python").args(["-m", "unittest", "discover", "-p", pattern, "-s"]).arg(folder));
}

fn aws_cli(node: &Node) {
    // A file from the second of its own upload would be sent again, as it is to Amazon.
    output_of(
        Command::new("find").arg(node.launch().path("tree")).args("-exec touch -d yesterday {} +".split(' ')),
    );
    run(node, "aws", "s3 mb s3://synced");
    run(node, "aws", "s3 sync tree s3://synced");
    assert_eq!(run(node, "aws", "s3 sync tree s3://synced"), "");
    run(node, "aws", "s3 sync s3://synced by-aws");
    assert_is_the_tree(node, "by-aws");
    run(node, "aws", "s3 cp s3://synced/large.bin s3://synced/copied-in-parts");
    run(node, "aws", "s3 rb --force s3://synced");
}

fn rclone(node: &Node) {
    run(node, "rclone", "sync tree :s3:files --exclude large.bin");
    run(node, "rclone", "sync tree :s3:files --s3-upload-cutoff 5M");
    run(node, "rclone", "check tree :s3:files");
    run(node, "rclone", "move :s3:files :s3:moved");
    run(node, "rclone", "copy :s3:moved by-rclone");
    assert_is_the_tree(node, "by-rclone");
    run(node, "rclone", "purge :s3:moved");
}

fn restic(node: &Node) {
    run(node, "restic", "init");
    run(node, "restic", "backup tree");
    fs::write(node.launch().path("tree/large.bin"), noise(1, 3 << 20)).unwrap();
    run(node, "restic", "backup tree");
    run(node, "restic", "forget --keep-last 1 --prune");
    run(node, "restic", "check --read-data --no-cache");
    run(node, "restic", "restore latest --target by-restic --no-cache");
    assert_is_the_tree(node, "by-restic/tree");
}

fn every_client(node: &Node) {
    plant_tree(node);
    aws_cli(node);
    rclone(node);
    restic(node);
    boto3(node, "test_transfers.py");
}

#[test]
fn clients_work_on_one_node() {
    every_client(&Node::start());
}

/// Here the AWS clients send their checksums as trailers.
#[test]
fn clients_work_over_https() {
    every_client(&over_https(Launch::serve()).start());
}

#[test]
fn clients_work_on_a_cluster() {
    let cluster = Cluster::start(3, 1, &[]);
    every_client(&cluster.proxies[0]);
}

#[test]
fn features_beyond_swifts_suites_work_through_boto3() {
    boto3(&Launch::conformance().start(), "test_feature_*.py");
}

#[test]
fn global_bucket_names_let_an_acl_reach_another_account() {
    boto3(&Launch::conformance().env("APUS_S3_GLOBAL_BUCKET_NAMES", "true").start(), "test_global_names.py");
}
