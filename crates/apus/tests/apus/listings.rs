//! Listings of containers and accounts, and their counts.

use serde_json::json;

use crate::harness::{Client, Node, md5_hex, quote};
use crate::objects::node_with_container;

const NAMES: [&str; 10] = ["a", "a/1", "a/2", "a/x/1", "a0", "b/1", "b/2", "b/3", "c", "é/1"];

fn node_with_names() -> (Node, Client) {
    let (node, client) = node_with_container();
    for name in NAMES {
        client.put(format!("/c/{}", quote(name))).expect(201);
    }
    (node, client)
}

#[test]
fn a_query_selects_and_orders_names() {
    let (_node, client) = node_with_names();
    for (query, expected) in [
        ("prefix=a/", "a/1 a/2 a/x/1"),
        ("prefix=%C3%A9", "é/1"),
        ("marker=b/2", "b/3 c é/1"),
        ("end_marker=a/2", "a a/1"),
        ("marker=a0&end_marker=b/3", "b/1 b/2"),
        ("limit=2", "a a/1"),
        ("delimiter=/", "a a/ a0 b/ c é/"),
        ("delimiter=/&prefix=a/", "a/1 a/2 a/x/"),
        ("delimiter=/&marker=a/", "a0 b/ c é/"),
        ("delimiter=/x", "a a/1 a/2 a/x a0 b/1 b/2 b/3 c é/1"),
        ("path=a", "a/1 a/2"),
        ("path=", "a a0 c"),
        ("reverse=true&limit=3", "é/1 c b/3"),
        ("reverse=true&marker=b/2&end_marker=a/2", "b/1 a0 a/x/1"),
        ("reverse=true&delimiter=/", "é/ c b/ a0 a/ a"),
        ("reverse=true&prefix=b/", "b/3 b/2 b/1"),
    ] {
        assert_eq!(client.get(format!("/c?{query}")).expect(200).lines().join(" "), expected, "{query}");
    }
    client.get("/c?prefix=z").expect(204);
    client.get("/c?limit=10001").expect(412);
}

#[test]
fn every_page_but_the_last_is_full() {
    let (_node, client) = node_with_names();
    client.delete("/c/b/1").expect(204);
    for query in ["", "delimiter=/", "reverse=true", "reverse=true&delimiter=/", "prefix=a&delimiter=/"] {
        let whole = client.get(format!("/c?{query}")).expect(200).lines();
        for limit in 1..=4 {
            let mut marker = String::new();
            for expected in whole.chunks(limit) {
                let page = client.get(format!("/c?{query}&limit={limit}&marker={marker}")).expect(200);
                assert_eq!(page.lines(), expected, "{query}, {limit} after {marker}");
                marker = quote(expected.last().unwrap());
            }
            client.get(format!("/c?{query}&limit={limit}&marker={marker}")).expect(204);
        }
    }
}

#[test]
fn json_and_xml_describe_each_object_and_keep_names_as_text() {
    let (_node, client) = node_with_container();
    assert_eq!(client.get("/c?format=json").expect(200).json(), json!([]));
    client.put(format!("/c/{}", quote("<&\">"))).header("Content-Type", "text/x-a").body("abc").expect(201);
    client.put("/c/d/1").expect(201);

    let mut listing = client.get("/c?delimiter=/").header("Accept", "application/json").expect(200).json();
    let modified = listing[0].as_object_mut().unwrap().remove("last_modified").unwrap();
    assert_eq!(modified.as_str().unwrap().len(), "2000-01-01T00:00:00.000000".len());
    let object = json!({"name": "<&\">", "bytes": 3, "hash": md5_hex("abc"), "content_type": "text/x-a"});
    assert_eq!(listing, json!([object, {"subdir": "d/"}]));

    let xml = client.get("/c?delimiter=/&format=xml").expect(200);
    assert_eq!(xml.header("Content-Type"), "application/xml; charset=utf-8");
    for part in ["<container name=\"c\">", "<name>&lt;&amp;", "<bytes>3</bytes>", "<subdir name=\"d/\">"] {
        assert!(xml.text().contains(part), "no {part} in {}", xml.text());
    }
}

#[test]
fn counts_are_exact_after_every_change() {
    let (_node, client) = node_with_container();
    client.put("/d").expect(201);
    client.put("/d/o").body("1000 bytes".repeat(100)).expect(201);
    for (change, objects, bytes) in [
        (client.put("/c/a").body("12345"), 1, 5),
        (client.put("/c/b").body("123"), 2, 8),
        (client.put("/c/a").body("1"), 2, 4),
        (client.put("/c/a").header("If-None-Match", "*").body("12"), 2, 4),
        (client.post("/c/a"), 2, 4),
        (client.delete("/c/b"), 1, 1),
        (client.delete("/c/b"), 1, 1),
    ] {
        change.send();
        let container = client.head("/c").expect(204);
        assert_eq!(container.header("X-Container-Object-Count"), objects.to_string());
        assert_eq!(container.header("X-Container-Bytes-Used"), bytes.to_string());
        let account = client.get("?format=json").expect(200);
        assert_eq!(account.header("X-Account-Container-Count"), "2");
        assert_eq!(account.header("X-Account-Object-Count"), (objects + 1).to_string());
        assert_eq!(account.header("X-Account-Bytes-Used"), (bytes + 1000).to_string());
        let listed = &account.json()[0];
        assert_eq!(json!([listed["name"], listed["count"], listed["bytes"]]), json!(["c", objects, bytes]));
    }
}

#[test]
fn an_account_lists_its_containers_by_the_same_rules() {
    let node = Node::start();
    let client = node.client();
    client.get("").expect(204);
    for name in ["b", "a-2", "a-1", "c"] {
        client.put(format!("/{name}")).expect(201);
    }
    for (query, expected) in [
        ("", "a-1 a-2 b c"),
        ("delimiter=-", "a- b c"),
        ("marker=a-2&limit=1", "b"),
        ("reverse=on&prefix=a", "a-2 a-1"),
    ] {
        assert_eq!(client.get(format!("?{query}")).expect(200).lines().join(" "), expected, "{query}");
    }
}
