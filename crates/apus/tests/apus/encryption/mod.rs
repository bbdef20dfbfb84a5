//! Encryption at rest.

mod keys;
mod marks;
mod rotating;
mod vault;

use std::fs;
use std::path::{Path, PathBuf};

use crate::harness::{Launch, Node, Overseen, output_of};

const MARK: &str = "a mark that no file may hold";
const KEY_FILE: &str = "APUS_ENCRYPTION_KEY_FILE";

/// A new root key in the launch's folder.
fn keygen(launch: &Launch, name: &str) -> PathBuf {
    output_of(&mut launch.beside("encryption").args(["keygen", name]).command());
    launch.path(name)
}

/// A lone node on the folders `a` and `b`, with no root key.
fn lone() -> Launch {
    Launch::serve().args(["--data", "a", "--data", "b"]).env("APUS_STORE_UPKEEP_INTERVAL", "100ms")
}

pub fn with_root(launch: Launch) -> Launch {
    let key = keygen(&launch, "root.key");
    launch.env(KEY_FILE, key)
}

#[track_caller]
fn order(node: &Node, words: &[&str]) -> String {
    output_of(&mut node.command(words).command())
}

/// The files under `folder` that hold any of the marks.
pub fn files_with(folder: &Path, marks: &[&[u8]]) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for path in fs::read_dir(folder).unwrap().flatten().map(|entry| entry.path()) {
        if path.is_dir() {
            found.extend(files_with(&path, marks));
        } else if let Ok(bytes) = fs::read(&path)
            && marks.iter().any(|mark| memchr::memmem::find(&bytes, mark).is_some())
        {
            found.push(path);
        }
    }
    found
}
