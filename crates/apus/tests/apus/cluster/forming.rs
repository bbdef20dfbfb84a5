//! Starting a cluster, joining one, and growing one from a lone node.

use std::collections::BTreeMap;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::load::{verify, write};
use crate::harness::{Cluster, Launch, Node, Overseen, eventually, output_of};

#[test]
fn a_token_and_a_write_from_one_proxy_hold_on_another() {
    let cluster = Cluster::start(3, 2, &[("APUS_CLUSTER_TLS", "on")]);
    let first = cluster.client(0);
    let second = first.at(&cluster.proxies[1]);
    for number in 0..8 {
        write(&first, number);
        verify(&second, number);
    }
    assert_eq!(second.get("/c").expect(200).lines().len(), 8);
    second.delete("/c/0").expect(204);
    first.get("/c/0").expect(404);
}

#[test]
fn a_node_joins_by_starting_and_copies_keep_to_different_zones() {
    let mut cluster = Cluster::start(2, 1, &[]);
    let client = cluster.client(0);
    write(&client, 0);
    // Nodes 0 and 2 share a zone.
    for zone in [0, 2] {
        cluster.storage.push(cluster.storage_in(zone).start());
    }
    eventually("the new zone takes writes", || {
        write(&client, 1);
        (!cluster.copies_on(3).is_empty()).then_some(())
    });

    let volumes_on = |cluster: &Cluster, node| {
        let names = cluster.copies_on(node).into_iter().map(|file| file.file_name().unwrap().to_owned());
        names.map(|name| name.to_str().unwrap()[..16].to_owned()).collect::<Vec<_>>()
    };
    let earlier: Vec<_> = (0..4).flat_map(|node| volumes_on(&cluster, node)).collect();
    for number in 2..8 {
        cluster.proxies[0].restart();
        write(&cluster.client(0), number);
    }
    let mut zones: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (node, zone) in [(0, 0), (2, 0), (1, 1), (3, 2)] {
        for volume in volumes_on(&cluster, node).into_iter().filter(|volume| !earlier.contains(volume)) {
            zones.entry(volume).or_default().push(zone);
        }
    }
    assert!(zones.len() >= 6 && zones.values().all(|zones| zones == &[0, 1, 2]), "{zones:?}");
}

#[test]
fn proxies_use_nodes_from_the_moment_that_they_listen() {
    let mut cluster = Cluster::start(0, 2, &[]);
    let (first, second) = (cluster.client(0), cluster.client(1));
    first.put("/c/early").body("no disk yet").expect(503);
    cluster.storage = (0..3).map(|zone| cluster.storage_in(zone).start()).collect();
    write(&first, 0);
    verify(&second, 0);
    assert!((0..3).all(|node| !cluster.copies_on(node).is_empty()));
}

#[test]
fn a_node_that_starts_before_postgres_waits_for_it() {
    let cluster = Cluster::empty(&[]);
    cluster.postgres.stop();
    let launch = cluster.member(Launch::serve()).under("exec 2>errors");
    let starting = std::thread::spawn({
        let launch = launch.clone();
        move || launch.start()
    });
    eventually("the node says what it waits for", || {
        std::fs::read_to_string(launch.path("errors")).ok()?.contains("waiting for the catalog").then_some(())
    });
    cluster.postgres.start_again();
    let node = starting.join().unwrap();
    node.client().put("/c").expect(201);
    write(&node.client(), 0);
}

#[test]
fn a_process_that_cannot_belong_is_refused_with_the_cause() {
    let cluster = Cluster::start(1, 1, &[]);
    let mut lone = Launch::serve().args(["--data", "disk"]).start();
    lone.stop();
    let foreign = lone.launch().beside("storage").args(["--listen", "127.0.0.1:0", "--data", "disk"]);
    for (launch, cause) in [
        (cluster.proxy().env("APUS_CLUSTER_SECRET", ""), "set APUS_CLUSTER_SECRET"),
        (cluster.proxy().env("APUS_CLUSTER_SECRET", "another"), "APUS_CLUSTER_SECRET differs"),
        (cluster.storage_in(1).env("APUS_CLUSTER_SECRET", "another"), "APUS_CLUSTER_SECRET differs"),
        (cluster.storage_in(1).env("APUS_CLUSTER_TLS", "on"), "APUS_CLUSTER_TLS is off there"),
        (cluster.storage_in(1).env("APUS_CATALOG", "folder"), "keeps its catalog in PostgreSQL"),
        (cluster.storage_in(1).args(["--advertise", "0.0.0.0"]), "cannot advertise"),
        (cluster.proxy().env("APUS_CATALOG", cluster.postgres.url() + "x"), "does not exist"),
        (cluster.member(foreign), "belongs to another cluster"),
    ] {
        let refusal = launch.refusal();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn requests_share_a_few_connections_to_a_storage_node() {
    let mut cluster = Cluster::empty(&[("APUS_POLICIES", "[{name = 'single', copies = 1}]")]);
    let relay = TcpListener::bind("127.0.0.1:0").unwrap();
    let advertised = relay.local_addr().unwrap().to_string();
    cluster.storage.push(cluster.storage_in(0).args(["--advertise", &advertised]).start());
    let connections = count_connections(relay, cluster.storage[0].address());
    cluster.proxies.push(cluster.proxy().start());

    let client = cluster.client(0);
    client.put("/c").expect(201);
    for number in 0..100 {
        write(&client, number);
        verify(&client, number);
    }
    // A probe and four lanes, and some to spare for a machine so busy that a link is given up.
    assert!((1..=12).contains(&connections.load(Ordering::Relaxed)), "{connections:?}");
}

fn count_connections(relay: TcpListener, target: SocketAddr) -> Arc<AtomicUsize> {
    let connections = Arc::new(AtomicUsize::new(0));
    let count = connections.clone();
    std::thread::spawn(move || {
        for near in relay.incoming().flatten() {
            count.fetch_add(1, Ordering::Relaxed);
            let Ok(far) = TcpStream::connect(target) else { return };
            for (from, to) in [(&near, &far), (&far, &near)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                to.set_nodelay(true).unwrap();
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    connections
}

#[test]
fn a_lone_node_becomes_the_first_of_a_cluster() {
    let mut cluster = Cluster::empty(&[]);
    let mut node = Node::start();
    let (launch, client) = (node.launch().clone(), node.client());
    client.put("/c").expect(201);
    (0..8).for_each(|number| write(&client, number));

    let moving = launch.beside("catalog").args(["move", "--to", &cluster.postgres.url()]);
    assert!(moving.refusal().contains("in use by another process"));
    node.stop();
    let files = || {
        let files = std::fs::read_dir(launch.path("apus-data/volumes")).unwrap().flatten();
        files.map(|file| (file.path(), file.metadata().unwrap().modified().unwrap())).collect::<Vec<_>>()
    };
    let files_before = files();
    assert!(output_of(&mut moving.command()).contains("verified"));
    assert_eq!(files(), files_before);
    assert!(moving.refusal().contains("there is no catalog"));
    assert!(launch.refusal().contains("apus salvage"));

    // The token outlasts the move, and so do the counts.
    node = cluster.member(launch).start();
    let client = client.at(&node);
    assert_eq!(client.head("/c").expect(204).header("X-Container-Object-Count"), "8");
    write(&client, 8);
    cluster.storage = (0..2).map(|zone| cluster.storage_in(zone).start()).collect();
    eventually("the new nodes take writes", || {
        write(&client, 9);
        (0..2).all(|node| !cluster.copies_on(node).is_empty()).then_some(())
    });
    cluster.proxies.push(cluster.proxy().start());
    (0..10).for_each(|number| verify(&cluster.client(0), number));
}

#[test]
fn a_catalog_is_not_moved_into_another_clusters_database() {
    let cluster = Cluster::start(1, 1, &[]);
    let mut node = Node::start();
    node.client().put("/kept").expect(201);
    node.stop();
    let refusal = cluster.member(node.launch().beside("catalog").args(["move"])).refusal();
    assert!(refusal.contains("isn't empty"), "{refusal}");
    node.restart();
    node.client().head("/kept").expect(204);
    cluster.client(0).head("/kept").expect(404);
}

#[test]
fn an_address_is_refused_to_a_second_node_until_the_first_has_stopped() {
    let mut cluster = Cluster::start(1, 1, &[]);
    let address = cluster.storage[0].address().to_string();
    let twin = cluster.storage_in(1).args(["--data", "other", "--advertise", &address]);
    let refusal = twin.refusal();
    assert!(refusal.contains(&format!("another node is running as {address}")), "{refusal}");
    assert_eq!(cluster.status()["disks"].as_array().unwrap().len(), 1);

    cluster.storage[0].kill();
    twin.start();
}
