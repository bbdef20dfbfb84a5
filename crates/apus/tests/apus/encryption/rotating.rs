//! Changing the root key and the cluster's secrets.

use super::{KEY_FILE, MARK, keygen, lone, order, with_root};
use crate::harness::{Cluster, Launch, Node, eventually, output_of};

#[test]
fn the_root_changes_and_no_volume_does() {
    let old = with_root(lone());
    let mut node = old.start();
    node.client().put("/c").expect(201);
    node.client().put("/c/before").body(MARK.repeat(50_000)).expect(201);
    node.stop();

    let new = old.clone().env(KEY_FILE, keygen(&old, "new.key"));
    assert!(new.refusal().contains("former_key_file"));
    node = new.clone().env("APUS_ENCRYPTION_FORMER_KEY_FILE", "root.key").start();
    let stored = |node: &Node| crate::harness::Overseen::status(node)["stored_bytes"].as_u64().unwrap();
    let before = stored(&node);
    order(&node, &["encryption", "rotate"]);
    assert!(stored(&node) < before + 100_000);
    node.client().put("/c/after").body(MARK).expect(201);
    node.stop();

    assert!(old.refusal().contains("isn't this store's"));
    node = new.start();
    assert!(node.client().get("/c/before").expect(200).text() == MARK.repeat(50_000));
    assert_eq!(node.client().get("/c/after").expect(200).text(), MARK);
}

#[test]
fn the_clusters_secret_and_the_token_secret_change_while_it_serves() {
    const OTHER: &str = "the next secret of a cluster under test";
    let mut cluster =
        Cluster::start(3, 2, &[("APUS_USERS", "[{name = 'a:b', key = 'c', groups = ['.reseller_admin']}]")]);
    cluster.wait_for_writes();
    let clients = [cluster.client(0), cluster.client(1)];
    let url = format!("http://{}", cluster.proxies[0].address());
    output_of(
        &mut Launch::new("encryption").args(["rotate-tokens", "--url", &url, "--admin", "a:b:c"]).command(),
    );
    for client in clients {
        eventually("the old token ends", || (client.head("/c").send().status == 401).then_some(()));
    }
    cluster.client(0).at(&cluster.proxies[1]).head("/c").expect(204);

    let first = crate::harness::SECRET;
    for (round, (secret, accepted)) in [(first, OTHER), (OTHER, first), (OTHER, "")].into_iter().enumerate() {
        // Proxies accept no connections from nodes, so the second round alone concerns them.
        for index in 0..if round == 1 { 5 } else { 3 } {
            let node = cluster.storage.iter_mut().chain(&mut cluster.proxies).nth(index).unwrap();
            node.stop();
            *node = node
                .launch()
                .clone()
                .env("APUS_CLUSTER_SECRET", secret)
                .env("APUS_CLUSTER_ACCEPTED_SECRET", accepted)
                .start();
            assert!(!node.output().contains("APUS_CLUSTER_SECRET differs"));
            cluster.wait_for_writes();
        }
    }
    assert!(cluster.proxy().refusal().contains("APUS_CLUSTER_SECRET differs"));
}
