//! `kill -9` under load, of the sender and of the receiver. `KILLS=200` makes it a soak.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::thread;

use super::replication::history;
use super::{
    Hook, Relay, drained, launch, make_synced, make_versioned, notify_of_everything, replicate, settings,
};
use crate::harness::{Client, Cluster, Launch, Node, S3, eventually, md5_hex};

const WRITERS: usize = 4;
const WRITES_BETWEEN_KILLS: usize = 40;

#[test]
fn a_lone_node_that_is_killed_under_load_tells_and_sends_every_acknowledged_change() {
    under_kills(|more| vec![launch(more).start()]);
}

#[test]
fn proxies_that_are_killed_under_load_tell_and_send_every_acknowledged_change() {
    let cluster = Cluster::empty(&[]);
    let _storage = [0, 1].map(|zone| cluster.storage_in(zone).start());
    let proxy = |more: &str| Launch::new("proxy").args(["--listen", "127.0.0.1:0"]).settings(&settings(more));
    under_kills(|more| Vec::from([(); 2].map(|()| cluster.member(proxy(more)).start())));
}

fn under_kills(start: impl FnOnce(&str) -> Vec<Node>) {
    let (hook, relay) = (Hook::start(), Relay::start());
    let mut senders = start(&(hook.settings() + &relay.settings()));
    let mut receiver = launch(&relay.settings()).start();
    relay.lead_to(Some(&receiver));
    for (node, sends) in [(&receiver, false), (&senders[0], true)] {
        make_versioned(&S3::new(node), "photos");
        make_synced(node, "synced", sends);
    }
    replicate(&senders[0], "photos");
    notify_of_everything(&S3::new(&senders[0]), "photos");

    let clients = Mutex::new(Vec::from_iter(senders.iter().map(Node::client)));
    let acknowledged = Mutex::new(Vec::new());
    thread::scope(|scope| {
        // The writers stop when this is dropped, by a panic too.
        let running = Arc::new(());
        for writer in 0..WRITERS {
            let (clients, acknowledged, running) = (&clients, &acknowledged, Arc::downgrade(&running));
            scope.spawn(move || {
                for round in (0..usize::MAX).take_while(|_| running.strong_count() > 0) {
                    let client = clients.lock().unwrap().iter().cycle().nth(writer).cloned().unwrap();
                    match write(&client, format!("{writer} {round}"), round) {
                        Some(version) => acknowledged.lock().unwrap().push(version),
                        None => thread::sleep(std::time::Duration::from_millis(20)),
                    }
                }
            });
        }
        let kills = std::env::var("KILLS").map_or(4, |count| count.parse().unwrap());
        for kill in 0..kills {
            let wanted = acknowledged.lock().unwrap().len() + WRITES_BETWEEN_KILLS;
            eventually("more is written", || (acknowledged.lock().unwrap().len() >= wanted).then_some(()));
            // The targets are away through every other kill.
            hook.set_down(kill % 2 == 0);
            if kill % 2 == 0 {
                relay.lead_to(None);
                receiver.kill();
            } else {
                receiver.restart();
                relay.lead_to(Some(&receiver));
            }
            let victim = kill % senders.len();
            senders[victim].kill();
            senders[victim].restart();
            clients.lock().unwrap()[victim] = senders[victim].client();
        }
    });
    hook.set_down(false);
    receiver.restart();
    relay.lead_to(Some(&receiver));
    assert!(drained(&senders[0]).iter().all(|target| target["given_up"] == 0));

    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    let told = hook.records().into_iter().map(|mut record| record["s3"]["object"].take());
    let told =
        BTreeMap::from_iter(told.map(|it| ((text(&it["key"]), text(&it["versionId"])), text(&it["eTag"]))));
    let kept = history(&senders[0], "photos");
    assert_eq!(told, BTreeMap::from_iter(kept.iter().map(|it| ((text(&it[0]), text(&it[1])), text(&it[2])))));
    for (version, etag) in acknowledged.into_inner().unwrap() {
        assert_eq!(told.get(&version), Some(&etag), "{version:?}");
    }
    assert_eq!(history(&receiver, "photos"), kept);
    let synced = |node: &Node| {
        let listing = node.client().get("/synced?format=json").expect(200).json();
        Vec::from_iter(listing.as_array().unwrap().iter().map(|it| (text(&it["name"]), text(&it["hash"]))))
    };
    assert_eq!(synced(&senders[0]), synced(&receiver));
}

/// Changes both containers, and gives the name, id and ETag of the version if that was acknowledged.
fn write(client: &Client, body: String, round: usize) -> Option<((String, String), String)> {
    let name = (round % 23).to_string();
    let synced = format!("/synced/{name}");
    let _ = if round % 5 == 4 { client.delete(synced) } else { client.put(synced).body(&body) }.try_send();
    let answer =
        client.put(format!("/photos/{name}")).body(&body).try_send().ok().filter(|it| it.status == 201)?;
    Some(((name, answer.header("X-Object-Version-Id").to_owned()), md5_hex(body)))
}
