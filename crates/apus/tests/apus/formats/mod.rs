//! What a release stored opens in every later one, before and after `apus upgrade finish`.
//!
//! A fixture is a stopped store, as `tools/upgrade fixtures` makes it. It never changes once its format is
//! released: a new format gets new ones, with the same contents.

mod cluster;
mod contents;
mod node;

use std::fs::{self, File};
use std::path::Path;

use crate::harness::repository;

/// Each has a fixture of a lone node, and one of a cluster.
const FORMATS: [u64; 2] = [1, 2];
const NEWEST: u64 = 2;

fn unpack(fixture: &str, folder: &Path) {
    let file = File::open(repository().join(format!("crates/apus/tests/fixtures/{fixture}.tar.gz"))).unwrap();
    tar::Archive::new(flate2::read::GzDecoder::new(file)).unpack(folder).unwrap();
}

/// The version of a data folder's label, which is all that the first release's salvage looks at.
fn label_version(folder: &Path) -> u64 {
    fs::read_to_string(folder.join("apus-disk")).unwrap().split(' ').nth(1).unwrap().parse().unwrap()
}
