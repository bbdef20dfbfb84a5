//! The verbs on accounts, containers and objects.

use std::thread;

use crate::harness::{Client, Node, md5_hex, noise, quote};

/// A node with the empty container `c`.
pub fn node_with_container() -> (Node, Client) {
    let node = Node::start();
    let client = node.client();
    client.put("/c").expect(201);
    (node, client)
}

#[test]
fn objects_of_every_size_come_back_after_a_restart() {
    let (mut node, client) = node_with_container();
    let lengths = [0, 1, 4095, 4096, 65_535, 65_536, 65_537, 1 << 20, (1 << 20) + 1, 4 << 20, (8 << 20) + 1];
    for length in lengths {
        let body = noise(length as u64, length);
        assert_eq!(client.put(format!("/c/{length}")).body(&body).expect(201).header("Etag"), md5_hex(&body));
    }
    node.restart();
    for length in lengths {
        let response = node.client().get(format!("/c/{length}")).expect(200);
        assert!(response.body == noise(length as u64, length), "{length} bytes");
        assert_eq!(response.header("Etag"), md5_hex(&response.body));
    }
}

#[test]
fn names_are_opaque() {
    let (_node, client) = node_with_container();
    let mut names = [
        "a//b",
        "a/b",
        "/a",
        "a/",
        "foo",
        "foo/bar",
        "Foo",
        "%",
        "%41",
        "A",
        "a+b",
        "a b",
        " ",
        "..",
        "../c",
        "./a",
        "a/../b",
        "a?b#c",
        "a\\b",
        "a\tb",
        "é",
        "e\u{301}",
        "雨燕",
        "🐦",
        "\u{10ffff}",
        "<&>\"'",
    ];
    for name in names {
        client.put(format!("/c/{}", quote(name))).body(name).expect(201);
    }
    for name in names {
        assert_eq!(client.get(format!("/c/{}", quote(name))).expect(200).text(), name);
    }
    assert_eq!(client.get("/c/a+b").expect(200).text(), "a+b");
    names.sort();
    assert_eq!(client.get("/c").expect(200).lines(), names);
}

#[test]
fn names_are_held_to_swifts_limits() {
    let (_node, client) = node_with_container();
    client.put(format!("/c/{}", "o".repeat(1024))).expect(201);
    client.put(format!("/c/{}", "o".repeat(1025))).expect(400);
    client.put(format!("/{}", "c".repeat(256))).expect(201);
    client.put(format!("/{}", "c".repeat(257))).expect(400);
    client.put("/c/not-utf-8-%FF").expect(412);
    client.put("/c/null-%00").expect(412);
}

#[test]
fn post_replaces_an_objects_metadata_and_keeps_its_bytes() {
    let (_node, client) = node_with_container();
    let put = client.put("/c/o").header("Content-Type", "text/x-bird").header("x-object-meta-old", "雨燕");
    put.body("bytes").expect(201);
    let before = client.head("/c/o").expect(200);
    assert!(before.headers.contains(&("X-Object-Meta-Old".to_owned(), "雨燕".to_owned())), "{before:?}");
    assert_eq!(before.header("Content-Length"), "5");

    client.post("/c/o").header("X-Object-Meta-New", "2").expect(202);
    let after = client.get("/c/o").expect(200);
    assert_eq!((after.find_header("X-Object-Meta-Old"), after.header("X-Object-Meta-New")), (None, "2"));
    assert_eq!((after.header("Content-Type"), after.header("Etag")), ("text/x-bird", before.header("Etag")));
    assert_eq!(after.text(), "bytes");
    client.post("/c/absent").expect(404);
}

#[test]
fn post_merges_the_metadata_of_containers_and_accounts() {
    let (_node, client) = node_with_container();
    for (path, kind) in [("", "Account"), ("/c", "Container")] {
        let meta = |name| format!("X-{kind}-Meta-{name}");
        client.post(path).header(&meta("A"), 1).header(&meta("B"), 2).header(&meta("C"), 3).expect(204);
        client.post(path).header(&meta("B"), "").header(&format!("X-Remove-{kind}-Meta-C"), "x").expect(204);
        let response = client.head(path).expect(204);
        assert_eq!(["A", "B", "C"].map(|it| response.find_header(&meta(it))), [Some("1"), None, None]);
    }
}

#[test]
fn a_container_goes_only_when_it_is_empty() {
    let (_node, client) = node_with_container();
    client.put("/c").expect(202);
    client.put("/c/o").expect(201);
    client.delete("/c").expect(409);
    client.delete("/c/o").expect(204);
    client.delete("/c/o").expect(404);
    client.delete("/c").expect(204);
    client.delete("/c").expect(404);
    client.put("/c/o").expect(404);
}

#[test]
fn a_read_sees_the_write_before_it_even_when_the_old_bytes_are_cached() {
    let (_node, client) = node_with_container();
    for version in 0..20 {
        client.put("/c/o").body(version.to_string()).expect(201);
        for _ in 0..3 {
            assert_eq!(client.get("/c/o").expect(200).text(), version.to_string());
        }
    }
    client.delete("/c/o").expect(204);
    client.get("/c/o").expect(404);
}

#[test]
fn of_racing_creations_exactly_one_wins() {
    let (_node, client) = node_with_container();
    for (name, length) in [("small", 100), ("empty", 0), ("large", 5 << 20)] {
        let path = format!("/c/{name}");
        // Each racer has passed any early check by the time it is told to continue.
        let racers = (0..if length > 100 { 4 } else { 20 }).map(|racer| {
            let request = client.put(&path).header("If-None-Match", "*").header("X-Object-Meta-Racer", racer);
            let request = request.without("Content-Length").header("Transfer-Encoding", "chunked");
            let mut connection = request.header("Expect", "100-continue").begin().unwrap();
            assert_eq!(connection.head().unwrap().status, 100);
            move || {
                if length > 0 {
                    let chunk =
                        [format!("{length:x}\r\n").as_bytes(), &noise(racer, length), b"\r\n"].concat();
                    connection.write(chunk).unwrap();
                }
                connection.write("0\r\n\r\n").unwrap();
                connection.response().unwrap().status
            }
        });
        let threads: Vec<_> = racers.collect::<Vec<_>>().into_iter().map(thread::spawn).collect();
        let statuses: Vec<_> = threads.into_iter().map(|it| it.join().unwrap()).collect();
        assert_eq!(statuses.iter().filter(|&&it| it == 412).count(), statuses.len() - 1, "{statuses:?}");

        let winner = statuses.iter().position(|&it| it == 201).unwrap();
        let stored = client.get(&path).expect(200);
        assert_eq!(stored.header("X-Object-Meta-Racer"), winner.to_string());
        assert!(stored.body == noise(winner as u64, length));
    }
    assert_eq!(client.head("/c").expect(204).header("X-Container-Object-Count"), "3");
}

#[test]
fn info_and_health_need_no_token() {
    let node = Node::start();
    assert_eq!(node.anonymous().get("/healthcheck").expect(200).text(), "OK");
    let info = node.anonymous().get("/info").expect(200).json();
    assert_eq!(info["swift"]["max_object_name_length"], 1024);
    assert_eq!(info["swift"]["container_listing_limit"], 10_000);
}

#[test]
fn every_answer_has_a_transaction_id_of_its_own() {
    let (node, client) = node_with_container();
    let answers =
        [client.get("/c").send(), client.get("/d").send(), node.anonymous().get(&client.root).send()];
    let mut ids: Vec<_> = answers.iter().map(|it| it.header("X-Trans-Id")).collect();
    assert!(ids.iter().all(|id| id.starts_with("tx")), "{ids:?}");
    assert_eq!(answers[0].header("X-Openstack-Request-Id"), ids[0]);
    ids.sort();
    ids.dedup();
    assert_eq!(ids.len(), 3);
}
