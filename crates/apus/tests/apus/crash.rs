//! `kill -9` under load, again and again.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use crate::harness::{Client, Launch, eventually, md5_hex, noise};

const ROUNDS: usize = 12;
const WRITERS: u64 = 8;
const NAMES_FOR_EACH_WRITER: u64 = 24;

#[derive(Debug, Clone, PartialEq)]
struct Content {
    etag: String,
    length: u64,
    /// Kept in the object's metadata, which must change with its bytes.
    seed: String,
}

/// Changes its own names, one request at a time, so it knows what each must hold.
struct Writer {
    id: u64,
    random: fastrand::Rng,
    acknowledged: BTreeMap<String, Option<Content>>,
    /// The request that the kill cut off, which may or may not have happened.
    in_doubt: Option<(String, Option<Content>)>,
}

impl Writer {
    fn write_until_cut_off(&mut self, client: &Client, answered: &AtomicUsize) {
        loop {
            let name = format!("{}-{}", self.id, self.random.u64(..NAMES_FOR_EACH_WRITER));
            let path = format!("/crash/{name}");
            let exists = matches!(self.acknowledged.get(&name), Some(Some(_)));
            let (request, status, content) = if self.random.u8(..4) == 0 {
                (client.delete(path), if exists { 204 } else { 404 }, None)
            } else {
                let (seed, length) = (self.random.u64(..), self.length());
                let body = noise(seed, length);
                let content = Content { etag: md5_hex(&body), length: length as u64, seed: seed.to_string() };
                (client.put(path).header("X-Object-Meta-Seed", seed).body(body), 201, Some(content))
            };
            let Ok(response) = request.try_send() else {
                self.in_doubt = Some((name, content));
                return;
            };
            assert_eq!(response.status, status, "{name}: {response:?}");
            self.acknowledged.insert(name, content);
            answered.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// One writer's objects are mostly of several chunks, and the others' small.
    fn length(&mut self) -> usize {
        match self.random.u8(..8) {
            0 => 0,
            1..4 if self.id == 0 => self.random.usize(4 << 20..10 << 20),
            1 => self.random.usize(..300_000),
            _ => self.random.usize(..8192),
        }
    }

    fn verify(&mut self, client: &Client) {
        if let Some((name, content)) = self.in_doubt.take()
            && fetch(client, &name) == content
        {
            self.acknowledged.insert(name, content);
        }
        for (name, content) in &self.acknowledged {
            assert_eq!(&fetch(client, name), content, "{name}");
        }
    }
}

fn fetch(client: &Client, name: &str) -> Option<Content> {
    let response = client.get(format!("/crash/{name}")).send();
    if response.status == 404 {
        return None;
    }
    assert_eq!(response.status, 200, "{name}: {response:?}");
    let etag = md5_hex(&response.body);
    assert_eq!(response.header("Etag"), etag, "{name}");
    let seed = response.header("X-Object-Meta-Seed").to_owned();
    Some(Content { etag, length: response.body.len() as u64, seed })
}

fn verify_listing_and_counts(client: &Client, writers: &[Writer]) {
    let objects = writers.iter().flat_map(|writer| &writer.acknowledged);
    let expected: Vec<_> = objects
        .filter_map(|(name, content)| content.as_ref().map(|it| (name.as_str(), it.etag.as_str(), it.length)))
        .collect();
    let (container, account) = (client.get("/crash?format=json").expect(200), client.head("").expect(204));
    let listing = container.json();
    let listed: Vec<_> = (listing.as_array().unwrap().iter())
        .map(|it| (it["name"].as_str().unwrap(), it["hash"].as_str().unwrap(), it["bytes"].as_u64().unwrap()))
        .collect();
    assert_eq!(listed, expected);

    let totals = [expected.len() as u64, expected.iter().map(|it| it.2).sum()].map(|it| it.to_string());
    assert_eq!(["X-Container-Object-Count", "X-Container-Bytes-Used"].map(|it| container.header(it)), totals);
    assert_eq!(["X-Account-Object-Count", "X-Account-Bytes-Used"].map(|it| account.header(it)), totals);
}

#[test]
fn every_acknowledged_write_outlives_repeated_kills() {
    let mut node = Launch::serve().args(["--data", "one", "--data", "two"]).start();
    node.client().put("/crash").expect(201);
    let mut random = fastrand::Rng::with_seed(9);
    let mut writers: Vec<_> = (0..WRITERS)
        .map(|id| Writer { id, random: random.fork(), acknowledged: BTreeMap::new(), in_doubt: None })
        .collect();

    for _ in 0..ROUNDS {
        let (client, answered, enough) = (node.client(), AtomicUsize::new(0), random.usize(1..400));
        node = thread::scope(|scope| {
            // Owned here, so that a panic ends the server, and with it the writers.
            let mut node = node;
            let threads: Vec<_> = (writers.iter_mut())
                .map(|writer| scope.spawn(|| writer.write_until_cut_off(&client, &answered)))
                .collect();
            eventually("enough writes are answered", || {
                assert!(!threads.iter().any(|it| it.is_finished()), "a write failed before the kill");
                (answered.load(Ordering::Relaxed) >= enough).then_some(())
            });
            node.kill();
            node
        });
        node.restart();
        let client = node.client();
        writers.iter_mut().for_each(|writer| writer.verify(&client));
        verify_listing_and_counts(&client, &writers);
    }
}
