//! Partial and conditional reads.

use crate::harness::{md5_hex, noise};
use crate::objects::node_with_container;

#[test]
fn a_range_is_clipped_to_the_object() {
    let (_node, client) = node_with_container();
    client.put("/c/o").body("0123456789").expect(201);
    for (range, body, content_range) in [
        ("0-0", "0", "0-0"),
        ("2-4", "234", "2-4"),
        ("7-", "789", "7-9"),
        ("-2", "89", "8-9"),
        ("-99", "0123456789", "0-9"),
        ("8-99", "89", "8-9"),
        ("1-1,50-60", "1", "1-1"),
    ] {
        let response = client.get("/c/o").header("Range", format!("bytes={range}")).expect(206);
        assert_eq!(response.text(), body, "{range}");
        assert_eq!(response.header("Content-Range"), format!("bytes {content_range}/10"));
    }
    let beyond = client.get("/c/o").header("Range", "bytes=10-").expect(416);
    assert_eq!(beyond.header("Content-Range"), "bytes */10");
    for malformed in ["bytes=5-2", "bytes=a-b", "lines=1-2"] {
        assert_eq!(client.get("/c/o").header("Range", malformed).expect(200).text(), "0123456789");
    }
}

#[test]
fn ranges_cross_the_blocks_and_chunks_of_a_large_object() {
    let (_node, client) = node_with_container();
    let body = noise(0, 9 << 20);
    client.put("/c/o").body(&body).expect(201);
    let mut random = fastrand::Rng::with_seed(1);
    let edges = (12..24).flat_map(|bit| [((1 << bit) - 1, 1 << bit), (1 << bit, (1 << bit) + 70_000)]);
    let anywhere = (0..6).map(|_| (random.usize(..4 << 20), random.usize(4 << 20..body.len())));
    for (first, last) in edges.chain(anywhere) {
        let response = client.get("/c/o").header("Range", format!("bytes={first}-{last}")).expect(206);
        assert!(response.body == body[first..=last], "{first}-{last}");
    }
}

#[test]
fn several_ranges_come_as_the_parts_of_one_body() {
    let (_node, client) = node_with_container();
    client.put("/c/o").header("Content-Type", "text/x-a").body("0123456789").expect(201);
    let response = client.get("/c/o").header("Range", "bytes=1-2,-3").expect(206);
    let (kind, boundary) = response.header("Content-Type").split_once("boundary=").unwrap();
    assert!(kind.starts_with("multipart/byteranges;"), "{kind}");
    let part = |range, bytes| {
        format!(
            "--{boundary}\r\nContent-Type: text/x-a\r\nContent-Range: bytes {range}/10\r\n\r\n{bytes}\r\n"
        )
    };
    assert_eq!(
        response.text().trim_end(),
        format!("{}{}--{boundary}--", part("1-2", "12"), part("7-9", "789"))
    );
}

#[test]
fn conditions_decide_the_status_of_a_read() {
    let (_node, client) = node_with_container();
    client.put("/c/o").body("bytes").expect(201);
    let (etag, stored) = (md5_hex("bytes"), client.head("/c/o").expect(200));
    let (quoted, among) = (format!("\"{etag}\""), format!("\"other\", \"{etag}\""));
    let (past, modified) = ("Sat, 01 Jan 2000 00:00:00 GMT", stored.header("Last-Modified"));
    for (header, value, status) in [
        ("If-Match", etag.as_str(), 200),
        ("If-Match", &among, 200),
        ("If-Match", "*", 200),
        ("If-Match", "other", 412),
        ("If-None-Match", &quoted, 304),
        ("If-None-Match", "*", 304),
        ("If-None-Match", "other", 200),
        ("If-Modified-Since", past, 200),
        ("If-Modified-Since", modified, 304),
        ("If-Modified-Since", "no date", 200),
        ("If-Unmodified-Since", past, 412),
        ("If-Unmodified-Since", modified, 200),
    ] {
        client.head("/c/o").header(header, value).expect(status);
        let response = client.get("/c/o").header(header, value).expect(status);
        assert_eq!(response.text() == "bytes", status == 200);
    }
    client.get("/c/absent").header("If-Match", "*").expect(412);
}
