//! `kill -9` under load, of every process that sends and of the receiver. `KILLS=200` makes it a soak, and with
//! `AWAY=180` the targets are once away for that many seconds.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use super::replication::history;
use super::{
    Hook, Relay, drained, health, launch, make_synced, make_versioned, notify_of_everything, replicate,
    settings,
};
use crate::harness::{Client, Cluster, Launch, Node, S3, eventually, md5_hex};

const WRITERS: usize = 4;
const WRITES_BETWEEN_KILLS: usize = 40;

#[test]
fn a_lone_node_that_is_killed_under_load_tells_and_sends_every_acknowledged_change() {
    under_kills(|more| vec![launch(more).start()], |_| {});
}

#[test]
fn a_cluster_that_is_killed_under_load_tells_and_sends_every_acknowledged_change() {
    let cluster = Cluster::empty(&[]);
    let mut storage = [0, 1].map(|zone| cluster.storage_in(zone).start());
    let proxy = |more: &str| Launch::new("proxy").args(["--listen", "127.0.0.1:0"]).settings(&settings(more));
    let crash = |kill: usize| match storage.get_mut(kill % 4) {
        Some(node) => {
            node.kill();
            node.restart();
        }
        None if kill % 4 == 2 => {
            cluster.postgres.stop();
            cluster.postgres.start_again();
        }
        None => {}
    };
    under_kills(|more| Vec::from([(); 2].map(|()| cluster.member(proxy(more)).start())), crash);
}

fn number_in(variable: &str) -> Option<usize> {
    std::env::var(variable).ok().map(|text| text.parse().unwrap())
}

/// Before each kill of a sender, it has the other processes `crash` in turn.
fn under_kills(start: impl FnOnce(&str) -> Vec<Node>, mut crash: impl FnMut(usize)) {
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
    let (acknowledged, kills) = (Mutex::new(Vec::new()), number_in("KILLS").unwrap_or(4));
    // Through a long wait the writers go slowly.
    let is_waiting = &AtomicBool::new(false);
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
                        None => thread::sleep(Duration::from_millis(20)),
                    }
                    if is_waiting.load(SeqCst) {
                        thread::sleep(Duration::from_millis(400));
                    }
                }
            });
        }
        for kill in 0..kills {
            crash(kill);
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
            is_waiting.store(true, SeqCst);
            if let Some(seconds) = number_in("AWAY").filter(|_| kill == kills / 4 * 2) {
                thread::sleep(Duration::from_secs(seconds as u64));
            } else if kill % 10 == 9 {
                // A dead proxy's turn lasts longer than a round, so now and then a kill waits for deliveries.
                let told = || hook.records.lock().unwrap().len();
                let earlier = told();
                eventually("deliveries go on", || (told() > earlier).then_some(()));
            }
            is_waiting.store(false, SeqCst);
            let victim = kill % senders.len();
            senders[victim].kill();
            senders[victim].restart();
            clients.lock().unwrap()[victim] = senders[victim].client();
        }
    });
    hook.set_down(false);
    receiver.restart();
    relay.lead_to(Some(&receiver));
    catch_up(&senders[0], &receiver);
    assert!(drained(&senders[0]).iter().all(|target| target["given_up"] == 0));

    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    let told = hook.records().into_iter().map(|mut record| record["s3"]["object"].take());
    let told =
        BTreeMap::from_iter(told.map(|it| ((text(&it["key"]), text(&it["versionId"])), text(&it["eTag"]))));
    let kept = history(&senders[0], "photos");
    assert_eq!(told, BTreeMap::from_iter(kept.iter().map(|it| ((text(&it[0]), text(&it[1])), text(&it[2])))));
    let acknowledged = acknowledged.into_inner().unwrap();
    let counts = [acknowledged.len(), kept.len(), hook.records().len()];
    println!("{kills} kills; versions acknowledged, versions kept and events told: {counts:?}");
    for (version, etag) in acknowledged {
        assert_eq!(told.get(&version), Some(&etag), "{version:?}");
    }
    assert_eq!(history(&receiver, "photos"), kept);
    let synced = |node: &Node| {
        let listing = node.client().get("/synced?format=json").expect(200).json();
        Vec::from_iter(listing.as_array().unwrap().iter().map(|it| (text(&it["name"]), text(&it["hash"]))))
    };
    assert_eq!(synced(&senders[0]), synced(&receiver));
}

/// A soak's backlog may take longer than one wait, so this waits for as long as deliveries get on.
fn catch_up(sender: &Node, receiver: &Node) {
    let (began, client) = (Instant::now(), receiver.client());
    let state = || {
        thread::sleep(Duration::from_millis(500));
        let targets = health(sender)["targets"].take();
        let backlogs = Vec::from_iter(targets.as_array()?.iter().filter_map(|it| it["backlog"].as_u64()));
        Some((backlogs, client.head("/photos").expect(204).header("X-Container-Bytes-Used").to_owned()))
    };
    let mut last = eventually("the status shows", state);
    while last.0.iter().any(|&backlog| backlog > 0) {
        println!("after {:.0?}, the backlogs and the bytes replicated are {last:?}", began.elapsed());
        last = eventually("deliveries get on", || state().filter(|now| *now != last));
    }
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
