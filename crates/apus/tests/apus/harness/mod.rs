//! Starts the binary and talks to it.
//!
//! ```text
//! let node = Node::start();
//! let client = node.client();
//! client.put("/photos").expect(201);
//! client.put("/photos/a").header("X-Object-Meta-Bird", "swift").body("bytes").expect(201);
//! assert_eq!(client.get("/photos/a").expect(200).text(), "bytes");
//! ```

mod client;
mod cluster;
mod connection;
pub mod mock;
mod node;
mod programs;
mod s3;
mod status;

use std::time::{Duration, Instant};

use md5::{Digest, Md5};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub use client::Client;
pub use cluster::{Cluster, SECRET};
pub use connection::{Connection, Response};
pub use node::{KEY, Launch, Node, USER};
pub use programs::{installed, output_of, repository};
pub use status::{Overseen, kinds};

pub use s3::S3;

/// Longer than anything takes on a machine that is busy with much else.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Polls until `attempt` gives a value.
#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Runs `racer` on `count` threads that start together, each with its number.
pub fn race<T: Send>(count: usize, racer: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let start = std::sync::Barrier::new(count);
    std::thread::scope(|scope| {
        let (start, racer) = (&start, &racer);
        let run = move |number| {
            start.wait();
            racer(number)
        };
        let threads = Vec::from_iter((0..count).map(|number| scope.spawn(move || run(number))));
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// Incompressible bytes that depend on the seed alone.
pub fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    blake3::Hasher::new().update(&seed.to_le_bytes()).finalize_xof().fill(&mut bytes);
    bytes
}

pub fn md5_hex(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Md5::digest(bytes))
}

/// A name as it stands in a path or a query.
pub fn quote(name: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-');
    utf8_percent_encode(name, ESCAPED).to_string()
}
