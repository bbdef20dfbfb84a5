//! The root key in a file, and switching encryption on.

use std::fs;

use serde_json::Value;

use super::{KEY_FILE, MARK, files_with, keygen, lone, order, with_root};
use crate::harness::{Launch, Overseen, S3, eventually, kinds};

#[test]
fn a_wrong_missing_or_malformed_root_refuses_to_start() {
    let launch = lone();
    let right = with_root(launch.clone());
    let mut node = right.start();
    node.client().put("/c").expect(201);
    node.client().put("/c/object").body(MARK).expect(201);
    assert!(node.output().contains("on the same disk as the data folder"));
    node.stop();

    fs::write(launch.path("short.key"), "0123456789abcdeg").unwrap();
    let with = |file: &str| launch.clone().env(KEY_FILE, file);
    keygen(&launch, "other.key");
    for (refused, words) in [
        (launch.clone(), "no root key"),
        (with("other.key"), "isn't this store's"),
        (with("short.key"), "64 hexadecimal digits"),
        (with("absent.key"), "cannot read the root key"),
        (launch.beside("encryption").args(["keygen", "root.key"]), "exists"),
    ] {
        let said = refused.refusal();
        assert!(said.contains(words), "{said}");
    }
    assert_eq!(right.start().client().get("/c/object").expect(200).text(), MARK);
}

#[test]
fn without_a_root_a_request_for_encryption_is_refused_with_the_way_out() {
    let node = lone().start();
    let s3 = S3::new(&node);
    s3.request("PUT", "/bucket").expect(200);
    let default = "<ServerSideEncryptionConfiguration><Rule><ApplyServerSideEncryptionByDefault><SSEAlgorithm>AES256\
                   </SSEAlgorithm></ApplyServerSideEncryptionByDefault></Rule></ServerSideEncryptionConfiguration>";
    for request in [
        s3.with("PUT", "/bucket/key", &[("x-amz-server-side-encryption", "AES256")], MARK),
        s3.with("POST", "/bucket/key?uploads", &[("x-amz-server-side-encryption", "aws:kms")], []),
        s3.with("PUT", "/bucket?encryption", &[], default),
    ] {
        assert!(request.expect(501).element("Message").contains("apus encryption keygen"));
    }
    s3.request("HEAD", "/bucket/key").expect(404);
    assert!(node.command(&["encryption", "apply"]).refusal().contains("no root key"));
}

#[test]
fn the_first_users_key_is_on_no_data_disk() {
    let launch = with_root(Launch::new("serve").args(["--listen", "127.0.0.1:0", "--data", "a"]));
    let mut node = launch.start();
    let greeting = eventually("it greets", || Some(node.output()).filter(|text| text.contains("console")));
    let key = greeting.split_once("ST_KEY=").unwrap().1.split_whitespace().next().unwrap();
    node.restart();
    node.anonymous().sign_in("admin:admin", key);
    node.stop();
    assert!(files_with(&launch.path("a"), &[key.as_bytes()]).is_empty());
    fs::remove_file(launch.path("a/first-user")).unwrap();
    node.restart();
    node.anonymous().ask_for_token("admin:admin", key).expect(401);
}

#[test]
fn apply_encrypts_what_is_older_and_status_follows_it() {
    let launch = lone().env("APUS_STORE_GRACE", "1s").env("APUS_STORE_LINGER", "0s");
    let mut node = launch.start();
    let client = node.client();
    client.put("/c").expect(201);
    for name in ["kept", "deleted"] {
        client
            .put(format!("/c/{name}"))
            .header("X-Object-Meta-Note", MARK)
            .body(MARK.repeat(50_000))
            .expect(201);
    }
    client.delete("/c/deleted").expect(204);
    let before = client.head("/c/kept").expect(200);
    node.stop();

    let node = with_root(launch.clone()).start();
    // The secret that signed it has lain on the disks in clear.
    client.at(&node).head("/c").expect(401);
    node.wait_for_status("all is counted", |status| status["encryption"]["clear"]["is_counting"] == false);
    let status = node.status();
    assert_eq!(status["encryption"]["clear"]["bytes"], MARK.len() * 50_000);
    assert!(kinds(&status["warnings"]).contains(&"stored_in_clear"));
    assert!(order(&node, &["status"]).contains("Clear:   1 object "));

    order(&node, &["encryption", "apply"]);
    node.wait_for_status("nothing is in clear", |status| status["encryption"]["clear"] == Value::Null);
    let is_gone = |disk: &str| files_with(&launch.path(disk).join("volumes"), &[MARK.as_bytes()]).is_empty();
    eventually("the old volumes' files are deleted", || (is_gone("a") && is_gone("b")).then_some(()));
    let after = node.client().get("/c/kept").expect(200);
    assert!(after.text() == MARK.repeat(50_000));
    for header in ["ETag", "X-Timestamp", "X-Object-Meta-Note"] {
        assert_eq!(after.header(header), before.header(header));
    }
}
