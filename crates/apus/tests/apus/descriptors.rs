//! Volumes and connections together stay within the limit on open files.

use std::net::TcpStream;

use crate::harness::{Client, Cluster, Connection, Launch};

/// Each has volumes of its own, so between them they need more files than the limit allows.
const POLICIES: usize = 70;

fn many_policies() -> String {
    let policies: Vec<_> =
        (0..POLICIES).map(|number| format!("{{name = 'p{number}', copies = 2}}")).collect();
    format!("[{}]", policies.join(", "))
}

fn write_and_read_every_policy(client: &Client, round: &str) {
    for number in 0..POLICIES {
        client.put(format!("/p{number}")).header("X-Storage-Policy", format!("p{number}")).send();
        client.put(format!("/p{number}/{round}")).body(round).expect(201);
    }
    for number in 0..POLICIES {
        assert_eq!(client.get(format!("/p{number}/{round}")).expect(200).text(), round);
    }
}

#[test]
fn more_volumes_than_descriptors_work_beside_a_full_set_of_connections() {
    let launch = Launch::serve().args(["--data", "a", "--data", "b"]).env("APUS_POLICIES", many_policies());
    let node = launch.env("APUS_STORE_CACHE_SIZE", "0").under("ulimit -n 128").start();
    let client = node.client();
    write_and_read_every_policy(&client, "first");
    let _idle: Vec<_> = (0..60).map(|_| Connection::open(node.address()).unwrap()).collect();
    write_and_read_every_policy(&client, "second");
    assert!(!node.output().contains("Too many open files"), "{}", node.output());
}

#[test]
fn a_storage_node_keeps_its_descriptors_from_volumes_and_silent_connections() {
    let mut cluster = Cluster::empty(&[("APUS_POLICIES", &many_policies())]);
    cluster.storage.push(cluster.storage_in(0).args(["--data", "second"]).under("ulimit -n 128").start());
    cluster.proxies.push(cluster.proxy().start());
    let (node, client) = (&cluster.storage[0], cluster.client(0));
    write_and_read_every_policy(&client, "first");
    let _silent: Vec<_> = (0..110).map(|_| TcpStream::connect(node.address()).unwrap()).collect();
    write_and_read_every_policy(&client, "second");
    assert!(!node.output().contains("Too many open files"), "{}", node.output());
}
