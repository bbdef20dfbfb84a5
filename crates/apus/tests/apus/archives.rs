//! `X-History-Location` and `X-Versions-Location` under races, in both APIs.

use std::collections::BTreeSet;

use crate::harness::{Client, Cluster, Node, S3, md5_hex, noise, race};

fn set_up(client: &Client, header: &str) {
    client.put("/old").expect(201);
    client.put("/live").header(header, "old").expect(201);
}

/// The ETags of all that the two containers hold, but for markers.
fn kept(client: &Client) -> Vec<String> {
    let listed = |container| {
        client.get(format!("/{container}?format=json")).expect(200).json().as_array().unwrap().clone()
    };
    let objects = [listed("live"), listed("old")].concat().into_iter().filter(|object| object["bytes"] != 0);
    objects.map(|object| object["hash"].as_str().unwrap().to_owned()).collect()
}

/// Writers of every kind race with deleters of both APIs, each through one of the nodes.
fn race_on_one_name(nodes: &[Node]) {
    let client = nodes[0].client();
    set_up(&client, "X-History-Location");
    let written = race(8, |number| {
        let node = &nodes[number / 2 % nodes.len()];
        let (swift, s3) = (client.at(node), S3::new(node));
        let step = |round| {
            let body = format!("{number} {round}");
            let (request, etag) = match number {
                0 | 2 => (swift.put("/live/o").body(&body), md5_hex(&body)),
                4 => (s3.with("PUT", "/live/o", &[], &body), md5_hex(&body)),
                6 => (s3.upload_part("/live/o", &body).1, md5_hex(&body)),
                1 | 3 => (swift.delete("/live/o"), String::new()),
                _ => (s3.request("DELETE", "/live/o"), String::new()),
            };
            let response = request.send();
            assert!(
                matches!(response.status, 200 | 201 | 204 | 404) && !response.text().contains("<Error>"),
                "{response:?}"
            );
            Some(etag).filter(|etag| !etag.is_empty())
        };
        Vec::from_iter((0..15).filter_map(step))
    });
    client.delete("/live/o").send();
    let mut kept = kept(&client);
    kept.sort();
    assert_eq!(kept, Vec::from_iter(BTreeSet::from_iter(written.concat())));
}

#[test]
fn every_acknowledged_write_is_archived_once_whatever_races_with_it() {
    race_on_one_name(&[Node::start()]);
}

#[test]
fn writers_on_different_proxies_lose_nothing_either() {
    let cluster = Cluster::start(3, 2, &[]);
    cluster.wait_for_writes();
    race_on_one_name(&cluster.proxies);
}

#[test]
fn racing_deletes_each_take_one_object_off_the_stack() {
    let node = Node::start();
    let client = node.client();
    set_up(&client, "X-Versions-Location");
    race(20, |number| client.put("/live/o").body(number.to_string()).expect(201));
    assert_eq!(kept(&client).len(), 20);
    race(15, |_| client.delete("/live/o").expect(204));
    assert_eq!(BTreeSet::from_iter(kept(&client)).len(), 5);
    assert_eq!(kept(&client).len(), 5);
}

#[test]
fn an_upload_from_before_the_archive_destroys_nothing_that_was_written_under_it() {
    let node = Node::start();
    let client = node.client();
    client.put("/live").expect(201);
    let offer = client.put("/live/o").header("Content-Length", 4).header("Expect", "100-continue");
    let mut slow = offer.begin().unwrap();
    assert_eq!(slow.response().unwrap().status, 100);
    client.put("/old").expect(201);
    client.post("/live").header("X-History-Location", "old").expect(204);
    client.put("/live/o").body("acknowledged").expect(201);
    slow.write("slow").unwrap();
    assert_eq!(slow.response().unwrap().status, 503);
    client.put("/live/o").body("slow").expect(201);
    assert_eq!(kept(&client), [md5_hex("slow"), md5_hex("acknowledged")]);
}

#[test]
fn a_refused_completion_archives_nothing() {
    let node = Node::start();
    let (client, s3) = (node.client(), S3::new(&node));
    set_up(&client, "X-Versions-Location");
    client.put("/live/o").body("first").expect(201);
    let (id, completion) = s3.upload_part("/live/o", "second");
    assert_eq!(s3.completion("/live/o", &id, &md5_hex("other")).expect(400).element("Code"), "InvalidPart");
    client.get("/old").expect(204);
    completion.expect(200);
    assert_eq!(client.get("/old?format=json").expect(200).json()[0]["hash"], md5_hex("first"));
}

#[test]
fn overwrites_that_together_exceed_the_memory_for_uploads_all_finish() {
    let node = crate::harness::Launch::serve().env("APUS_STORE_UPLOAD_MEMORY", "4MiB").start();
    let client = node.client();
    set_up(&client, "X-History-Location");
    for round in 0..2 {
        race(32, |number| {
            client
                .put(format!("/live/{}", number % 24))
                .body(noise(round * 32 + number as u64, 1_000_000))
                .expect(201)
        });
    }
    assert_eq!(
        BTreeSet::from_iter(kept(&client)),
        (0..64).map(|seed| md5_hex(noise(seed, 1_000_000))).collect()
    );
    for name in client.get("/old").expect(200).lines() {
        let copy = client.get(format!("/old/{name}")).expect(200);
        assert_eq!(copy.header("Etag"), md5_hex(&copy.body));
    }
}
