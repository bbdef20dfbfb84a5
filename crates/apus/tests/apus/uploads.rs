//! The ways in which a body arrives, or fails to.

use md5::{Digest, Md5};

use crate::harness::{Node, md5_hex, noise};
use crate::objects::node_with_container;

#[test]
fn a_chunked_body_is_stored_whole() {
    let (_node, client) = node_with_container();
    let body = noise(0, 5 << 20);
    let put = client.request("PUT", "/c/o").header("Transfer-Encoding", "chunked");
    let mut connection = put.begin().unwrap();
    for chunk in [&body[..1], &body[1..70_000], &body[70_000..], &[]] {
        connection.write([format!("{:X}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat()).unwrap();
    }
    let response = connection.response().unwrap();
    assert_eq!((response.status, response.header("Etag")), (201, md5_hex(&body).as_str()));
    assert!(client.get("/c/o").expect(200).body == body);
}

#[test]
fn a_body_is_asked_for_only_when_it_is_wanted() {
    let (_node, client) = node_with_container();
    let offer = |path| client.put(path).header("Content-Length", 5).header("Expect", "100-continue");
    let mut connection = offer("/c/o").begin().unwrap();
    assert_eq!(connection.response().unwrap().status, 100);
    connection.write("bytes").unwrap();
    assert_eq!(connection.response().unwrap().status, 201);

    offer("/absent/o").expect(404);
    offer("/c/o").without("X-Auth-Token").expect(401);
    offer("/c/o").header("If-None-Match", "*").expect(412);
    offer("/c/o").header("Content-Length", 6_u64 << 30).expect(413);
    client.request("PUT", "/c/o").expect(411);
    assert_eq!(client.get("/c/o").expect(200).text(), "bytes");
}

#[test]
fn an_upload_that_fails_leaves_the_old_object_as_it_was() {
    let (mut node, client) = node_with_container();
    client.put("/c/o").body("old").expect(201);
    for path in ["/c/o", "/c/new"] {
        for length in [10, 9 << 20] {
            let body = noise(0, length);
            client.put(path).header("Etag", md5_hex("other")).body(&body).expect(422);

            let sized = client.put(path).header("Content-Length", length + 1);
            let chunked = client.request("PUT", path).header("Transfer-Encoding", "chunked");
            let chunk = [format!("{length:x}\r\n").as_bytes(), &body, b"\r\n"].concat();
            for (request, bytes) in [(sized, body), (chunked, chunk)] {
                let mut connection = request.begin().unwrap();
                connection.write(bytes).unwrap();
                let answer = connection.hang_up();
                assert!(!answer.starts_with("HTTP/1.1 2"), "{answer}");
            }
        }
    }
    node.restart();
    let client = client.at(&node);
    assert_eq!(client.get("/c/o").expect(200).text(), "old");
    let listing = client.get("/c").expect(200);
    assert_eq!((listing.text().as_str(), listing.header("X-Container-Bytes-Used")), ("o\n", "3"));
}

#[test]
fn a_download_stays_on_the_content_that_it_began_with() {
    let (_node, client) = node_with_container();
    let old = noise(1, 40 << 20);
    client.put("/c/o").body(&old).expect(201);
    let mut download = client.get("/c/o").begin().unwrap();
    assert_eq!(download.head().unwrap().status, 200);
    client.put("/c/o").body("new").expect(201);
    assert!(download.read(old.len()).unwrap() == old);
}

pub fn peak_memory_bytes(node: &Node) -> usize {
    let status = node.proc_file("status");
    status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse::<usize>().unwrap() << 10
}

fn stream_through(mebibytes: u64) -> Node {
    let (node, client) = node_with_container();
    let mut connection = client.put("/c/o").header("Content-Length", mebibytes << 20).begin().unwrap();
    let mut md5 = Md5::new();
    for piece in (0..mebibytes).map(|seed| noise(seed, 1 << 20)) {
        md5.update(&piece);
        connection.write(piece).unwrap();
    }
    assert_eq!(connection.response().unwrap().header("Etag"), hex::encode(md5.finalize()));

    let mut connection = client.get("/c/o").begin().unwrap();
    assert_eq!(connection.head().unwrap().header("Content-Length"), (mebibytes << 20).to_string());
    for seed in 0..mebibytes {
        assert!(connection.read(1 << 20).unwrap() == noise(seed, 1 << 20), "mebibyte {seed}");
    }
    node
}

#[test]
fn a_large_object_streams_through_less_memory_than_its_size() {
    let peak = peak_memory_bytes(&stream_through(384));
    assert!(peak < 256 << 20, "{peak} bytes");
}

#[test]
#[ignore = "writes 5 GiB"]
fn the_largest_object_streams_in_bounded_memory() {
    let peak = peak_memory_bytes(&stream_through(5 << 10));
    assert!(peak < 512 << 20, "{peak} bytes");
}
