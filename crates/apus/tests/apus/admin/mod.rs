//! Running a node: its users, what it says of itself, and its edge. tools/browser tests the console's pages.

mod access_log;
mod console;
mod edge;
pub mod metrics;
mod users;

use std::time::{SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;

use crate::harness::{Launch, Node, output_of, quote};

/// `apus ARGUMENTS` in a running node's folder.
fn command(node: &Node, arguments: &str) -> Launch {
    let mut words = arguments.split(' ');
    node.launch().beside(words.next().unwrap()).args(words)
}

#[track_caller]
fn json_of(launch: Launch) -> Value {
    serde_json::from_str(&output_of(&mut launch.args(["--json"]).command())).unwrap()
}

/// The status of S3's list of buckets, by a presigned URL.
fn s3_status(node: &Node, user: &str, key: &str) -> u16 {
    node.anonymous().get(format!("/?{}", presigned("/", user, key))).send().status
}

/// The query that lets anybody GET `resource` through S3.
fn presigned(resource: &str, user: &str, key: &str) -> String {
    let expires = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() + 3600;
    let mac = Hmac::<sha1::Sha1>::new_from_slice(key.as_bytes()).unwrap();
    let signature = BASE64_STANDARD
        .encode(mac.chain_update(format!("GET\n\n\n{expires}\n{resource}")).finalize().into_bytes());
    format!("AWSAccessKeyId={}&Expires={expires}&Signature={}", quote(user), quote(&signature))
}

fn key_in(credentials: &Value) -> &str {
    credentials["key"].as_str().unwrap()
}
