use std::fs;

use apus_test_postgres::{OpenTransaction, sql, tool};

use super::{FORMATS, NEWEST, contents, label_version, unpack};
use crate::harness::{Cluster, Launch, Node, Overseen, eventually, output_of};

/// The fixture's catalog in PostgreSQL, and its storage nodes, not yet started.
fn restore(format: u64) -> (Cluster, Vec<Launch>) {
    let (cluster, folder) = (Cluster::empty(&[]), Launch::new("storage"));
    unpack(&format!("format-{format}-cluster"), &folder.path("."));
    // PostgreSQL's programs may run as another user.
    let dump = cluster.postgres.write_file("catalog.sql", &fs::read(folder.path("catalog.sql")).unwrap());
    tool("psql", &cluster.postgres.url(), &["--set=ON_ERROR_STOP=1", "--file", dump.to_str().unwrap()]);
    let storage = |disk| {
        let arguments = ["--listen", "127.0.0.1:0", "--data", disk, "--zone", disk];
        cluster.member(folder.beside("storage").args(arguments))
    };
    let launches = ["disk0", "disk1", "disk2"].map(storage).to_vec();
    (cluster, launches)
}

fn start(format: u64) -> Cluster {
    let (mut cluster, launches) = restore(format);
    cluster.storage = launches.iter().map(Launch::start).collect();
    cluster.proxies = vec![cluster.proxy().start()];
    cluster
}

fn labels(storage: &[Node]) -> Vec<u64> {
    let label = |(number, node): (_, &Node)| label_version(&node.launch().path(format!("disk{number}")));
    storage.iter().enumerate().map(label).collect()
}

fn run(cluster: &Cluster, words: &[&str]) -> String {
    output_of(&mut cluster.command(words).command())
}

/// As the first release reads it.
fn format_of(url: &str) -> u64 {
    sql(url, "SELECT format FROM apus.catalog").parse().unwrap()
}

#[test]
fn a_cluster_of_each_format_opens_whole_before_and_after_finish() {
    for format in FORMATS {
        let mut cluster = start(format);
        contents::assert_whole(&cluster.proxies[0]);
        contents::unfinished_upload(&cluster.proxies[0]);
        assert!(run(&cluster, &["check"]).contains("all is sound"));
        run(&cluster, &["upgrade", "status"]);
        assert_eq!((format_of(&cluster.postgres.url()), labels(&cluster.storage)), (format, vec![format; 3]));

        cluster.storage[2].kill();
        let finished = run(&cluster, &["upgrade", "finish"]);
        assert!(finished.contains("disk2") && !finished.contains("disk1"), "{finished}");
        assert_eq!(format_of(&cluster.postgres.url()), NEWEST);
        assert_eq!(labels(&cluster.storage), [NEWEST, NEWEST, format]);
        contents::assert_whole(&cluster.proxies[0]);
        cluster.storage[2].restart();
        eventually("the label follows", || (labels(&cluster.storage) == [NEWEST; 3]).then_some(()));

        cluster.proxies[0].restart();
        contents::assert_whole(&cluster.proxies[0]);
        contents::complete_unfinished_upload(&cluster.proxies[0]);
        assert!(run(&cluster, &["check"]).contains("all is sound"));
    }
}

#[test]
fn finish_refuses_while_a_process_of_the_first_release_is_connected_and_names_it() {
    let cluster = start(1);
    // That release holds a slot's lock, and no other.
    let earlier = OpenTransaction::begin(&cluster.postgres.url(), "SELECT pg_advisory_lock(1634760051, 900)");
    let status = cluster.status();
    let processes = status["processes"].as_array().unwrap();
    let count =
        |command| processes.iter().filter(|it| it["name"].as_str().unwrap().starts_with(command)).count();
    assert_eq!((count("storage "), count("proxy ")), (3, 1), "{status}");
    let (told, untold): (Vec<_>, Vec<_>) = processes.iter().partition(|it| it["level"] == NEWEST);
    assert!(
        told.iter().all(|it| it["version"] == env!("CARGO_PKG_VERSION")) && untold.len() == 1,
        "{status}"
    );

    let name = untold[0]["name"].as_str().unwrap();
    assert!(run(&cluster, &["upgrade", "status"]).contains("can't be finished"));
    let refusal = cluster.command(&["upgrade", "finish"]).refusal();
    assert!(name.contains("127.0.0.1") && refusal.contains(name), "{refusal}");
    assert_eq!((format_of(&cluster.postgres.url()), labels(&cluster.storage)), (1, vec![1; 3]));

    drop(earlier);
    let finish = cluster.command(&["upgrade", "finish"]);
    eventually("its slot is free", || finish.command().output().unwrap().status.success().then_some(()));
    assert_eq!(cluster.status()["level"], NEWEST);
}

#[test]
fn salvage_gives_a_new_database_the_level_of_the_disks() {
    for level in [1, NEWEST] {
        let mut cluster = start(1);
        if level == NEWEST {
            run(&cluster, &["upgrade", "finish"]);
        }
        cluster.proxies.iter_mut().chain(&mut cluster.storage).for_each(Node::kill);
        let offering =
            Vec::from_iter(cluster.storage.iter().map(|it| it.launch().clone().args(["--salvage"]).start()));
        let url = cluster.postgres.new_database();
        let nodes = offering.iter().map(|node| format!("--node={}", node.address()));
        output_of(&mut cluster.command(&["salvage"]).env("APUS_CATALOG", &url).args(nodes).command());
        assert_eq!(format_of(&url), level);
    }
}
