//! More real clients, each doing a round of its usual work. The SDKs' rounds are in `tests/sdks`.

use std::fs;
use std::process::Command;

use super::clients::{client, run};
use crate::clients::{assert_is_the_tree, plant_tree};
use crate::encryption::with_root;
use crate::harness::{Launch, Node, S3, installed, output_of, repository};

#[test]
fn s5cmd_gets_back_at_once_what_it_has_put() {
    let node = Node::start();
    plant_tree(&node);
    run(&node, "s5cmd", "mb s3://files");
    // It passes over objects that seem newer than its listing.
    run(&node, "s5cmd", "cp --part-size 5 tree/ s3://files/");
    run(&node, "s5cmd", "cp s3://files/* copy/");
    assert_is_the_tree(&node, "copy");

    fs::remove_file(node.launch().path("tree/empty")).unwrap();
    fs::write(node.launch().path("tree/Cargo.toml"), "changed").unwrap();
    run(&node, "s5cmd", "sync --delete tree/ s3://files/");
    run(&node, "s5cmd", "mb s3://moved");
    run(&node, "s5cmd", "mv s3://files/* s3://moved/");
    run(&node, "s5cmd", "sync s3://moved/* synced/");
    assert_is_the_tree(&node, "synced");
    run(&node, "s5cmd", "rm s3://moved/*");
    run(&node, "s5cmd", "rb s3://moved");
    run(&node, "s5cmd", "rb s3://files");
}

#[test]
fn mc_mirrors_a_tree_and_manages_its_bucket() {
    let node = Launch::serve().args(["--user", "shop:ann:at-least-eight"]).start();
    plant_tree(&node);
    // S3's times are whole seconds, so `diff` would take a file of the upload's own second for newer.
    let backdate = ["-exec", "touch", "--date=1 minute ago", "{}", "+"];
    output_of(Command::new("find").arg(node.launch().path("tree")).args(backdate));
    let mc = |arguments: &str| run(&node, "mc", arguments);
    mc(&format!("alias set apus http://{} shop:ann at-least-eight", node.address()));
    mc("mb apus/files");
    mc("mirror tree apus/files");
    assert_eq!(mc("diff tree apus/files"), "");
    mc("mirror apus/files copy");
    assert_is_the_tree(&node, "copy");

    mc("version enable apus/files");
    mc("cp tree/Cargo.toml apus/files/empty");
    assert_eq!(mc("cat --version-id null apus/files/empty"), "");
    mc("tag set apus/files/empty bird=swift");
    mc("ilm rule add --expire-days 30 apus/files");
    assert!(mc("stat --json apus/files/empty").contains(r#""expirationRuleID":"#));
    mc("rm --recursive --force --versions apus/files");
    mc("rb apus/files");
}

#[test]
fn mc_sets_retention_and_legal_holds() {
    let node = Launch::serve().args(["--user", "shop:ann:at-least-eight"]).start();
    fs::write(node.launch().path("file"), "bytes").unwrap();
    let mc = |arguments: &str| run(&node, "mc", arguments);
    let can_remove = |arguments: &str| {
        let removal = format!("rm --recursive --force --versions {arguments}");
        client(&node, "mc").args(removal.split(' ')).output().unwrap();
        mc(&format!("ls --versions {}", arguments.rsplit(' ').next().unwrap())).is_empty()
    };
    mc(&format!("alias set apus http://{} shop:ann at-least-eight", node.address()));
    mc("mb --with-lock apus/vault");
    mc("retention set --default governance 30d apus/vault");
    assert!(mc("retention info --default apus/vault").contains("30DAYS"));
    for folder in ["governed", "cleared", "held", "compliant"] {
        mc(&format!("cp file apus/vault/{folder}/file"));
    }
    assert!(mc("retention info apus/vault/governed/file").contains("GOVERNANCE"));
    assert!(!can_remove("apus/vault/governed/") && can_remove("--bypass apus/vault/governed/"));
    mc("retention clear apus/vault/cleared/file");
    assert!(can_remove("apus/vault/cleared/"));

    mc("legalhold set apus/vault/held/file");
    assert!(
        mc("legalhold info apus/vault/held/file").contains("ON") && !can_remove("--bypass apus/vault/held/")
    );
    mc("legalhold clear apus/vault/held/file");
    assert!(can_remove("--bypass apus/vault/held/"));
    mc("retention set --bypass compliance 1y apus/vault/compliant/file");
    assert!(!can_remove("--bypass apus/vault/compliant/"));
    mc("retention clear --default apus/vault");
}

fn python_round(file: &str) {
    let (node, folder) = (Node::start(), repository().join("crates/apus/tests/sdks/python"));
    output_of(
        client(&node, "data-python").args(["-m", "unittest", "discover", "-p", file, "-s"]).arg(folder),
    );
}

#[test]
fn s3fs_does_its_round() {
    python_round("test_s3fs.py");
}

#[test]
fn pyarrow_does_its_round() {
    python_round("test_pyarrow.py");
}

#[test]
fn the_javascript_sdk_does_its_round() {
    let node = Node::start();
    output_of(client(&node, "node").arg(installed("javascript-round")));
}

#[test]
fn the_go_sdk_does_its_round() {
    let node = Node::start();
    output_of(&mut client(&node, "go-round"));
}

/// `terraform_data` is built in, so no provider is downloaded.
const TOFU_MODULE: &str = r#"
terraform {
  backend "s3" {
    bucket                      = "state"
    key                         = "site.tfstate"
    encrypt                     = true
    use_lockfile                = true
    skip_credentials_validation = true
    skip_metadata_api_check     = true
    skip_requesting_account_id  = true
  }
}
variable "bird" {}
resource "terraform_data" "bird" { input = var.bird }
output "bird" { value = terraform_data.bird.output }
"#;

#[test]
fn opentofu_keeps_and_locks_its_state() {
    let node = with_root(Launch::serve()).start();
    let (s3, tofu) = (S3::new(&node), |arguments: &str| run(&node, "tofu", arguments));
    s3.request("PUT", "/state").expect(200);
    fs::write(node.launch().path("main.tf"), TOFU_MODULE).unwrap();
    tofu("init");
    tofu("apply -auto-approve -var bird=swift");
    tofu("workspace new staging");
    assert!(tofu("workspace list").contains("* staging"));
    tofu("workspace select default");
    assert_eq!(tofu("output -raw bird"), "swift");

    s3.with("PUT", "/state/site.tfstate.tflock", &[], r#"{"ID": "held"}"#).expect(200);
    let refused =
        client(&node, "tofu").args(["apply", "-auto-approve", "-var", "bird=lark"]).output().unwrap();
    assert!(
        String::from_utf8_lossy(&refused.stderr).contains("Error acquiring the state lock"),
        "{refused:?}"
    );
    tofu("force-unlock -force held");
    tofu("destroy -auto-approve -var bird=swift");
    assert!(!s3.request("GET", "/state/site.tfstate").expect(200).text().contains("swift"));
}
