//! Fuzz targets. Each takes any bytes, and panics if a parser does or breaks its contract.
//!
//! As a test, this runs every target on a few seeded mutations of its samples. `tools/fuzz` builds it with
//! `--cfg fuzzing`, and libFuzzer then chooses the inputs by coverage.

#![allow(unexpected_cfgs, reason = "`tools/fuzz` sets `fuzzing`")]
#![cfg_attr(fuzzing, no_main)]
#![allow(clippy::unwrap_used, reason = "a panic is how a target reports")]

mod damage;
mod headers;
#[cfg(not(fuzzing))]
mod mutation;
mod node;
mod policies;
mod records;
mod requests;
mod wire;

use std::sync::LazyLock;

/// A name, what to run, and how many inputs a brief run gives it.
type Target = (&'static str, fn(&[u8]), usize);

const TARGETS: &[Target] = &[
    ("acls", headers::acls, 3000),
    ("archives", requests::archives, 50),
    ("conditions", headers::conditions, 3000),
    ("forms", headers::forms, 1000),
    ("frames", wire::frames, 200),
    ("handshakes", wire::handshakes, 200),
    ("labels", records::labels, 3000),
    ("policies", policies::policies, 3000),
    ("ranges", headers::ranges, 3000),
    ("records", records::records, 1000),
    ("rows", damage::rows, 100),
    ("s3", requests::s3, 300),
    ("sessions", policies::sessions, 1000),
    ("swift", requests::swift, 300),
    ("tokens", headers::tokens, 1000),
    ("volumes", damage::volumes, 30),
];

static CHOSEN: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    let names: Vec<_> = TARGETS.iter().map(|target| target.0).collect();
    TARGETS.iter().find(|target| target.0 == name).unwrap_or_else(|| panic!("the targets are {names:?}"))
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| CHOSEN.1(input));

#[cfg(not(fuzzing))]
fn main() {
    let filter = std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
    TARGETS.iter().filter(|target| target.0.contains(&filter)).for_each(mutation::run_briefly);
}

/// On simulated time, so that nothing waits.
fn block_on<T>(work: impl Future<Output = T>) -> T {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    let day = std::time::Duration::from_hours(24);
    runtime.block_on(async { tokio::time::timeout(day, Box::pin(work)).await.expect("it hangs") })
}

/// Takes each three bytes of `script` as a place in `bytes` and the value to put there.
fn overwrite(bytes: &mut [u8], script: &[u8]) {
    for &[low, high, value] in script.as_chunks().0 {
        if let Some(place) = usize::from(u16::from_le_bytes([low, high])).checked_rem(bytes.len()) {
            bytes[place] = value;
        }
    }
}
