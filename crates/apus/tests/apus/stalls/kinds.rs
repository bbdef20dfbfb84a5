//! The points at which a client can stall. To test another, add its row, and to [`fill`] what it reads.

use std::io::Write;

use super::site::{Site, Stream, send};
use crate::harness::{Node, noise};

#[derive(Clone, Copy, PartialEq)]
pub enum Over {
    Http,
    Https,
    /// HTTPS, and then most of a further record, which the server has to keep.
    HttpsCutShort,
    /// An HTTPS port, to which the bytes are sent as they are.
    RawHttps,
}

pub struct Kind {
    pub name: &'static str,
    pub over: &'static [Over],
    /// All that the client sends. It reads nothing.
    pub bytes: fn(&Site) -> Vec<u8>,
}

const BOTH: &[Over] = &[Over::Http, Over::Https];

pub const KINDS: &[Kind] = &[
    Kind { name: "silent", over: &[Over::Http, Over::RawHttps], bytes: |_| Vec::new() },
    Kind { name: "large handshake", over: &[Over::RawHttps], bytes: |_| handshake(60_000) },
    Kind { name: "handshake", over: &[Over::RawHttps], bytes: |_| handshake(20_000) },
    Kind { name: "small head", over: &[Over::Http], bytes: |_| unfinished_head(7900) },
    Kind { name: "large head", over: BOTH, bytes: |_| unfinished_head(72_000) },
    Kind {
        name: "idle after an upload",
        over: &[Over::Http],
        bytes: |site| {
            [site.head("PUT", "/c/up", "Content-Length: 130000\r\nEtag: 0\r\n"), vec![0; 130_000]].concat()
        },
    },
    Kind { name: "upload", over: &[Over::Http, Over::HttpsCutShort], bytes: |site| upload(site, "") },
    Kind {
        name: "upload with many headers",
        over: &[Over::Http, Over::HttpsCutShort],
        bytes: |site| upload(site, &headers(155, 48)),
    },
    Kind {
        name: "upload with metadata",
        over: &[Over::Http, Over::HttpsCutShort],
        bytes: |site| upload(site, &(headers(25, 150).replace("X-", "X-Object-Meta-") + &headers(15, 200))),
    },
    Kind {
        name: "upload with a large head",
        over: &[Over::Http],
        bytes: |site| upload(site, &headers(8, 7500)),
    },
    Kind {
        name: "refused upload",
        over: &[Over::Http],
        bytes: |site| {
            [site.head("PUT", "/absent/up", "Content-Length: 2000000\r\n"), vec![0; 130_000]].concat()
        },
    },
    Kind { name: "download", over: BOTH, bytes: |site| site.head("GET", "/c/large", "") },
    Kind {
        name: "pipelined requests",
        over: &[Over::Http],
        bytes: |_| b"GET /info HTTP/1.1\r\n\r\n".repeat(3000),
    },
];

/// Stores what the kinds ask for.
pub fn fill(node: &Node) {
    let client = node.client();
    client.put("/c").expect(201);
    client.put("/c/large").body(noise(0, 8 << 20)).expect(201);
}

impl Kind {
    pub fn named(name: &str) -> &'static Kind {
        KINDS.iter().find(|kind| kind.name == name).unwrap()
    }
}

/// A connection that has sent `bytes`, unless the server has closed it first.
pub fn stall(site: &Site, over: Over, bytes: &[u8]) -> Box<dyn Stream> {
    // Thousands of full buffers of the usual size would exhaust the kernel's memory for sockets.
    let tcp = site.tcp(Some(4096));
    let mut beneath = tcp.try_clone().unwrap();
    let mut stream = if matches!(over, Over::Http | Over::RawHttps) { Box::new(tcp) } else { site.over(tcp) };
    let _ = send(&mut stream, bytes);
    if over == Over::HttpsCutShort {
        let _ = send(&mut beneath, &[&[23, 3, 3, 0x40, 0x10], &[0; 16_390][..]].concat());
    }
    stream
}

pub fn headers(count: usize, line_bytes: usize) -> String {
    (0..count).map(|number| format!("X-Filler-{number:03}: {}\r\n", "a".repeat(line_bytes - 16))).collect()
}

fn unfinished_head(bytes: usize) -> Vec<u8> {
    format!("GET /healthcheck HTTP/1.1\r\n{}", headers(100, bytes / 100)).into()
}

fn upload(site: &Site, headers: &str) -> Vec<u8> {
    [site.head("PUT", "/c/up", &format!("Content-Length: 2000000\r\n{headers}")), vec![0; 130_000]].concat()
}

/// TLS records with the first `bytes` of a ClientHello that says that it has 65,000.
fn handshake(bytes: usize) -> Vec<u8> {
    let mut message = [&[1, 0], &65_000_u16.to_be_bytes()[..]].concat();
    message.resize(bytes, 0);
    let mut records = Vec::new();
    for piece in message.chunks(10_000) {
        records.write_all(&[&[22, 3, 1], &(piece.len() as u16).to_be_bytes()[..], piece].concat()).unwrap();
    }
    records
}
