//! `apus bench` and `apus doctor`, against Apus and against servers that misbehave.

mod doctor;
mod faults;
mod reports;
mod workloads;

use std::fs;

use serde_json::Value;

use crate::harness::{KEY, Launch, Node, USER, repository};

const ONE_CLASS: &str = r#"{
    "name": "one class",
    "sizes": [{"name": "only", "size_min": 1000, "size_max": 1000}],
    "initial_files": {"only": 4},
    "crud_profile": [0, 1, 0, 0],
    "operation_count": 20,
    "user_count": 2,
    "container_count": 1
}"#;

/// `apus bench` with these words, in a folder that holds the examples, and [`ONE_CLASS`] as `one.scenario`.
fn bench(words: &str) -> Launch {
    let launch = Launch::new("bench").args(words.split_whitespace());
    fs::write(launch.path("one.scenario"), ONE_CLASS).unwrap();
    std::os::unix::fs::symlink(repository().join("examples/bench"), launch.path("examples")).unwrap();
    launch
}

fn bench_on(node: &Node, words: &str) -> Launch {
    bench(words).env("ST_AUTH", node.auth_url()).env("ST_USER", USER).env("ST_KEY", KEY)
}

struct Measured {
    printed: String,
    file: Value,
}

impl Measured {
    fn run(&self, index: usize) -> &Value {
        &self.file["runs"][index]
    }

    /// One field of every run, named by a JSON pointer.
    fn each(&self, pointer: &str) -> Vec<Value> {
        let runs = self.file["runs"].as_array().unwrap();
        runs.iter().map(|run| run.pointer(pointer).unwrap().clone()).collect()
    }
}

/// Leaves the results in `results.json`.
#[track_caller]
fn measure(launch: &Launch, exit_code: i32) -> Measured {
    let output = launch.command().args(["--stats-file", "results.json"]).output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(exit_code), "{printed}{}", String::from_utf8_lossy(&output.stderr));
    Measured {
        printed,
        file: serde_json::from_slice(&fs::read(launch.path("results.json")).unwrap()).unwrap(),
    }
}
