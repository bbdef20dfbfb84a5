//! The commands that watch and steer a store.

use std::time::Duration;

use serde_json::Value;

use super::{Cluster, Launch, Node, eventually};

/// A store that `apus status` and its like can be aimed at.
pub trait Overseen {
    fn command(&self, words: &[&str]) -> Launch;

    /// What `apus status --json` prints, whatever it exits with.
    #[track_caller]
    fn status(&self) -> Value {
        let output = self.command(&["status", "--json"]).command().output().unwrap();
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
    }

    #[track_caller]
    fn wait_for_status(&self, what: &str, holds: impl Fn(&Value) -> bool) {
        eventually(what, || {
            std::thread::sleep(Duration::from_millis(300));
            holds(&self.status()).then_some(())
        });
    }
}

impl Overseen for Cluster {
    fn command(&self, words: &[&str]) -> Launch {
        self.member(Launch::new(words[0]).args(&words[1..]))
    }
}

/// A lone node, one of whose data folders is `a`.
impl Overseen for Node {
    fn command(&self, words: &[&str]) -> Launch {
        self.launch().beside(words[0]).args(&words[1..]).args(["--data", "a"])
    }
}

/// The kinds in a status's `problems` or `warnings`, each of which must say what to do.
#[track_caller]
pub fn kinds(findings: &Value) -> Vec<&str> {
    let findings = findings.as_array().unwrap();
    assert!(findings.iter().all(|finding| !finding["advice"].as_str().unwrap().is_empty()));
    findings.iter().map(|finding| finding["kind"].as_str().unwrap()).collect()
}
