//! What clients see while parts of a cluster fail.

use std::sync::Barrier;

use rustix::process::Signal;

use super::load::{Load, verify, write};
use crate::harness::{Cluster, noise};

#[test]
fn killing_any_one_storage_node_gives_clients_no_error() {
    let mut cluster = Cluster::start(4, 2, &[]);
    let load = Load::start(&cluster);
    for node in 0..4 {
        load.go_on();
        cluster.storage[node].kill();
        load.go_on();
        cluster.storage[node].restart();
    }
    let client = cluster.client(0);
    load.stop().for_each(|number| verify(&client, number));
}

#[test]
fn freezing_any_one_storage_node_gives_clients_no_error() {
    let cluster = Cluster::start(4, 2, &[]);
    let load = Load::start(&cluster);
    for node in &cluster.storage {
        load.go_on();
        node.signal(Signal::STOP);
        load.go_on();
        node.signal(Signal::CONT);
    }
    let client = cluster.client(1);
    load.stop().for_each(|number| verify(&client, number));
}

#[test]
fn a_download_goes_on_from_another_copy_when_its_node_dies() {
    // The proxy shares a zone with the first node, and so reads from it.
    let mut cluster = Cluster::start(3, 1, &[("APUS_ZONE", "z0")]);
    let (client, body) = (cluster.client(0), noise(1, 32 << 20));
    client.put("/c/large").body(&body).expect(201);

    let mut download = client.get("/c/large").begin().unwrap();
    assert_eq!(download.head().unwrap().status, 200);
    let mut received = download.read(1 << 20).unwrap();
    cluster.storage[0].kill();
    received.extend(download.read(8 << 20).unwrap());
    cluster.storage[1].signal(Signal::STOP);
    received.extend(download.read(body.len() - received.len()).unwrap());
    assert!(received == body);
}

#[test]
fn of_twenty_racing_creators_exactly_one_wins() {
    let cluster = Cluster::start(4, 2, &[]);
    let clients = [cluster.client(0), cluster.client(1)];
    for round in 0..10 {
        let (path, barrier) = (format!("/c/{round}"), Barrier::new(20));
        let statuses: Vec<u16> = std::thread::scope(|scope| {
            let race = |racer: usize| {
                let put = clients[racer % 2].put(&path).header("If-None-Match", "*").body(racer.to_string());
                let barrier = &barrier;
                scope.spawn(move || {
                    barrier.wait();
                    put.send().status
                })
            };
            let racers: Vec<_> = (0..20).map(race).collect();
            racers.into_iter().map(|racer| racer.join().unwrap()).collect()
        });
        assert_eq!(statuses.iter().filter(|&&status| status == 412).count(), 19, "{statuses:?}");
        let winner = statuses.iter().position(|&status| status == 201).unwrap();
        assert_eq!(clients[round % 2].get(&path).expect(200).text(), winner.to_string());
    }
}

#[test]
fn with_too_few_nodes_writes_get_503_and_reads_go_on() {
    let mut cluster = Cluster::start(3, 1, &[]);
    let client = cluster.client(0);
    write(&client, 0);
    cluster.storage[0].kill();
    write(&client, 1);
    cluster.storage[1].kill();
    client.put("/c/refused").body("one copy is too few").expect(503);
    (0..2).for_each(|number| verify(&client, number));

    cluster.storage[0].restart();
    cluster.wait_for_writes();
    client.get("/c/refused").expect(404);
}

#[test]
fn while_postgres_is_away_requests_get_503_and_then_resume() {
    let cluster = Cluster::start(3, 1, &[]);
    let client = cluster.client(0);
    write(&client, 0);
    type Step = fn(&apus_test_postgres::Server);
    let outages: [(Step, Step); 2] = [
        (|postgres| postgres.stop(), |postgres| postgres.start_again()),
        (|postgres| postgres.freeze(), |postgres| postgres.thaw()),
    ];
    for (begin, end) in outages {
        begin(&cluster.postgres);
        client.get("/c/0").expect(503);
        client.put("/c/1").body("never stored").expect(503);
        client.get("/c").expect(503);
        end(&cluster.postgres);
        cluster.wait_for_writes();
        verify(&client, 0);
    }
}
