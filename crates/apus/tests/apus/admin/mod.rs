//! Running a node: its users, what it says of itself, and its edge. tools/browser has the console's tests.

mod access_log;
mod edge;
mod metrics;
mod users;

use serde_json::Value;

use crate::harness::{Launch, Node, output_of};

/// `apus ARGUMENTS` in a running node's folder.
fn command(node: &Node, arguments: &str) -> Launch {
    let mut words = arguments.split(' ');
    node.launch().beside(words.next().unwrap()).args(words)
}

#[track_caller]
fn json_of(launch: Launch) -> Value {
    serde_json::from_str(&output_of(&mut launch.args(["--json"]).command())).unwrap()
}

fn key_in(credentials: &Value) -> &str {
    credentials["key"].as_str().unwrap()
}
