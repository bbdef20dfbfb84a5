//! `apus check` and `apus salvage`.

use std::fs;
use std::process::Command;

use crate::harness::{Cluster, Launch, Node, eventually, noise, output_of};

fn run(launch: Launch) -> String {
    output_of(&mut launch.command())
}

fn node_with_objects() -> Node {
    let node = Node::start();
    let client = node.client();
    client.put("/c").header("X-Container-Meta-Colour", "blue").expect(201);
    client.put("/c/small").header("X-Object-Meta-Shape", "round").body(noise(1, 1000)).expect(201);
    client.put("/c/large").body(noise(2, 3 << 20)).expect(201);
    client.put("/c/deleted").body("bytes").expect(201);
    client.delete("/c/deleted").expect(204);
    node
}

#[test]
fn a_lost_catalog_is_salvaged_from_the_snapshot_and_newer_records() {
    let mut node = node_with_objects();
    let launch = node.launch().clone();
    assert!(run(launch.beside("check")).contains("Checked 2 objects"));
    assert!(launch.beside("salvage").refusal().contains("in use"));
    node.stop();
    assert!(launch.beside("salvage").refusal().contains("seems sound"));
    let mut node = launch.start();
    let client = node.client();
    client.put("/c/small").body("newer").expect(201);
    client.put("/d").expect(201);
    client.put("/d/o").body("newer").expect(201);
    node.kill();

    launch.lose_catalog("apus-data");
    assert!(launch.refusal().contains("apus salvage"));
    assert!(launch.beside("check").refusal().contains("apus salvage"));
    let report = run(launch.beside("salvage"));
    assert!(report.contains("2 objects from the snapshot") && report.contains("2 newer"), "{report}");
    assert!(report.contains("without their metadata and ACLs:\n  AUTH_test/d\n"), "{report}");
    assert!(run(launch.beside("check")).contains("Checked 3 objects"));

    let node = launch.start();
    let client = client.at(&node);
    let listing = client.get("/c").expect(200);
    assert_eq!(listing.text(), "large\nsmall\n");
    assert_eq!(listing.header("X-Container-Meta-Colour"), "blue");
    assert_eq!(client.head("").expect(204).header("X-Account-Object-Count"), "3");
    assert!(client.get("/c/large").expect(200).body == noise(2, 3 << 20));
    assert_eq!(client.get("/c/small").expect(200).text(), "newer");
    assert_eq!(client.get("/d/o").expect(200).text(), "newer");
}

#[test]
fn a_catalog_restored_from_a_backup_is_named_and_can_be_salvaged_or_accepted() {
    for salvages in [true, false] {
        let mut node = node_with_objects();
        let launch = node.launch().clone();
        let (catalog, backup) = (launch.path("apus-data/catalog"), launch.path("backup"));
        node.stop();
        output_of(Command::new("cp").arg("-a").args([&catalog, &backup]));
        let mut node = launch.start();
        node.client().put("/c/later").body("bytes").expect(201);
        node.stop();
        launch.lose_catalog("apus-data");
        fs::rename(&backup, &catalog).unwrap();

        assert!(launch.beside("check").refusal().contains("went backwards"));
        run(if salvages {
            launch.beside("salvage")
        } else {
            launch.beside("check").args(["--accept-rollback"])
        });
        assert!(run(launch.beside("check")).contains("all is sound"));
        launch.start().client().get("/c/later").expect(if salvages { 200 } else { 404 });
    }
}

#[test]
fn salvage_refuses_a_missing_mount_and_the_catalog_of_another_cluster() {
    let (mut node, mut other) = (node_with_objects(), Node::start());
    node.stop();
    other.stop();
    let salvage = || node.launch().beside("salvage").args(["--data", "apus-data"]);
    let foreign = other.launch().path("apus-data/catalog");
    assert!(salvage().args(["--catalog"]).args([foreign]).refusal().contains("another cluster"));

    node.launch().lose_catalog("apus-data");
    fs::create_dir(node.launch().path("bare")).unwrap();
    assert!(salvage().args(["--data", "bare"]).refusal().contains("--without-missing-disks"));
    assert!(run(salvage().args(["--data", "bare", "--without-missing-disks"])).contains("Salvaged"));
}

#[test]
fn check_names_a_damaged_object_and_leaves_an_unknown_file_alone() {
    let mut node = node_with_objects();
    let volumes = node.launch().path("apus-data/volumes");
    for entry in fs::read_dir(&volumes).unwrap() {
        let (path, start) = (entry.unwrap().path(), noise(1, 32));
        let mut bytes = fs::read(&path).unwrap();
        if let Some(offset) = bytes.windows(32).position(|window| window == start) {
            bytes[offset] ^= 1;
            fs::write(path, bytes).unwrap();
        }
    }
    let stranger = volumes.join("0123456789abcdef-0123456789abcdef.vol");
    fs::write(&stranger, "bytes").unwrap();

    let running = node.launch().beside("check").refusal();
    node.stop();
    for report in [running, node.launch().beside("check").refusal()] {
        assert!(report.contains("  AUTH_test/c/small\n") && !report.contains("large"), "{report}");
        assert!(report.contains("0123456789abcdef.vol") && stranger.exists(), "{report}");
    }
}

#[test]
fn check_and_salvage_accept_a_damaged_label() {
    for disks in [&["apus-data"][..], &["apus-data", "second"]] {
        let data = Vec::from_iter(disks.iter().flat_map(|disk| ["--data", disk]));
        let launch = Launch::serve().args(&data);
        let command = |name| run(launch.beside(name).args(&data));
        let damage = || fs::write(launch.path("apus-data/apus-disk"), "garbage").unwrap();
        let mut node = launch.start();
        let client = node.client();
        client.put("/c").expect(201);
        client.put("/c/o").body("bytes").expect(201);
        node.stop();

        damage();
        assert!(command("check").contains("all is sound"));
        damage();
        launch.lose_catalog("apus-data");
        let _ = fs::remove_dir_all(launch.path("second/catalog-log"));
        assert!(command("salvage").contains("Salvaged 1 objects from the snapshot"));
        assert!(command("check").contains("all is sound"));
        let node = launch.start();
        assert_eq!(client.at(&node).get("/c/o").expect(200).text(), "bytes");
        assert!(command("status").contains(&format!("Disks:   {0} of {0} up", disks.len())));
    }
}

#[test]
fn after_a_salvage_expiry_is_held_until_the_operator_releases_it() {
    let mut node = node_with_objects();
    let (launch, client) = (node.launch().clone(), node.client());
    client.put("/c/doomed").header("X-Delete-After", "2").body("bytes").expect(201);
    node.stop();
    launch.lose_catalog("apus-data");
    assert!(run(launch.beside("salvage")).contains("apus catalog review"));

    let node = launch.start();
    let (client, catalog) =
        (client.at(&node), |arguments: &[&str]| run(launch.beside("catalog").args(arguments)));
    eventually("it expires", || (client.get("/c/doomed").send().status == 404).then_some(()));
    assert!(run(launch.beside("status")).contains("apus catalog release"));
    assert!(catalog(&["review"]).contains("Z  AUTH_test/c/doomed\n"));
    assert!(catalog(&["release", "--keep-expired"]).contains("no longer expire: 1."));
    assert_eq!(client.get("/c/doomed").expect(200).text(), "bytes");
    assert_eq!(catalog(&["review"]), "Nothing is held.\n");
}

#[test]
fn a_cluster_is_checked_while_it_runs_and_salvaged_into_a_new_database() {
    let mut cluster = Cluster::start(3, 1, &[]);
    let client = cluster.client(0);
    client.put("/c/large").body(noise(2, 3 << 20)).expect(201);
    client.put("/c/small").body("bytes").expect(201);
    assert!(run(cluster.member(Launch::new("check"))).contains("Checked 2 objects"));

    cluster.proxies.iter_mut().chain(&mut cluster.storage).for_each(Node::kill);
    fs::write(cluster.storage[0].launch().path("disk/apus-disk"), "garbage").unwrap();
    let mut reborn = Cluster::empty(&[]);
    let storage = |node: &Node| {
        reborn.member(node.launch().beside("storage").args(["--listen", "127.0.0.1:0", "--data", "disk"]))
    };
    let lenders: Vec<_> =
        cluster.storage.iter().map(|node| storage(node).args(["--salvage"]).start()).collect();
    let nodes = lenders.iter().flat_map(|node| ["--node".to_owned(), node.address().to_string()]);
    assert!(run(reborn.member(Launch::new("salvage")).args(nodes)).contains("Salvaged 2 objects"));
    drop(lenders);

    reborn.storage = cluster.storage.iter().map(|node| storage(node).start()).collect();
    reborn.proxies.push(reborn.proxy().start());
    assert!(reborn.client(0).get("/c/large").expect(200).body == noise(2, 3 << 20));
    assert!(run(reborn.member(Launch::new("check"))).contains("all is sound"));
}
