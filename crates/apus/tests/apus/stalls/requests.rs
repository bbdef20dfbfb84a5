//! Requests whose body or answer the handlers hold in memory, each stalled where that is largest.

use std::io::Write;

use serde_json::json;

use super::kinds::{Kind, Over};
use super::site::Site;
use crate::harness::{Node, S3, noise};
use crate::memory::empty_files;

const HTTP: &[Over] = &[Over::Http];

pub const KINDS: &[Kind] = &[
    Kind {
        name: "bulk delete",
        over: HTTP,
        bytes: |site| unfinished(site.head("POST", "?bulk-delete", LONGER), &names()),
    },
    Kind {
        name: "stranger's bulk delete",
        over: HTTP,
        bytes: |_| {
            let head =
                "POST /v1/AUTH_test?bulk-delete HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n400000\r\n";
            unfinished(head.into(), &names())
        },
    },
    Kind {
        name: "manifest upload",
        over: HTTP,
        bytes: |site| unfinished(site.head("PUT", "/c/up?multipart-manifest=put", LONGER), &[b' '; 130_000]),
    },
    Kind {
        name: "compressed archive",
        over: HTTP,
        bytes: |site| {
            let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::best());
            encoder.write_all(&noise(0, 130_000)).unwrap();
            unfinished(
                site.head("PUT", "/c?extract-archive=tar.bz2", LONGER),
                &encoder.finish().unwrap()[..120_000],
            )
        },
    },
    Kind {
        name: "form",
        over: HTTP,
        bytes: |site| {
            let field = |name| {
                format!("--b\r\nContent-Disposition: form-data; name={name}\r\n\r\n{}\r\n", "1".repeat(4000))
            };
            let fields = [
                "redirect",
                "max_file_size",
                "max_file_count",
                "expires",
                "signature",
                "x_delete_at",
                "content-type",
            ];
            let headers = format!("{LONGER}Content-Type: multipart/form-data; boundary=b\r\n");
            unfinished(
                site.head("POST", "/c", &headers),
                (fields.map(field).concat() + &field("other").repeat(20)).as_bytes(),
            )
        },
    },
    Kind {
        name: "S3 list of deletions",
        over: HTTP,
        bytes: |_| {
            let head = format!(
                "POST /open?delete HTTP/1.1\r\nContent-MD5: AAAAAAAAAAAAAAAAAAAAAA==\r\n{LONGER}\r\n"
            );
            unfinished(head.into(), &[b' '; 130_000])
        },
    },
    Kind {
        name: "admin sign-in",
        over: HTTP,
        bytes: |_| {
            unfinished(
                "POST /_apus/v1/session HTTP/1.1\r\nContent-Length: 65000\r\n\r\n".into(),
                &[b' '; 64_000],
            )
        },
    },
    Kind { name: "listing", over: HTTP, bytes: |site| site.head("GET", "/open?format=json", "") },
    Kind { name: "S3 listing", over: HTTP, bytes: |_| "GET /open HTTP/1.1\r\n\r\n".into() },
    Kind { name: "static large object", over: HTTP, bytes: |site| site.head("GET", "/c/static", "") },
    Kind {
        name: "raw manifest",
        over: HTTP,
        bytes: |site: &Site| site.head("GET", "/c/static?multipart-manifest=get&format=raw", ""),
    },
    Kind { name: "dynamic large object", over: HTTP, bytes: |site| site.head("GET", "/c/dynamic", "") },
    Kind {
        name: "several ranges",
        over: HTTP,
        bytes: |site| site.head("GET", "/c/large", "Range: bytes=1-999999,2000000-\r\n"),
    },
];

const LONGER: &str = "Content-Length: 4000000\r\n";

/// Stores what these kinds ask for, beside what all have.
pub fn fill(node: &Node) {
    let client = node.client();
    S3::new(node).with("PUT", "/open", &[("x-amz-acl", "public-read-write")], []).expect(200);
    let files = empty_files((0..1000).map(|number| format!("{number:0>200}")));
    client.put("/open?extract-archive=tar").body(files).expect(200);
    client.put("/open/0").header("X-Copy-From", "c/large").expect(201);
    client.put("/c/dynamic").header("X-Object-Manifest", "open/0").expect(201);
    let segments = vec![json!({"path": "c/large", "range": "0-99999"}); 1000];
    client.put("/c/static?multipart-manifest=put").body(json!(segments).to_string()).expect(201);
}

fn unfinished(head: Vec<u8>, start: &[u8]) -> Vec<u8> {
    [&head, start].concat()
}

fn names() -> Vec<u8> {
    format!("c/{}\n", "n".repeat(1000)).repeat(130).into()
}
