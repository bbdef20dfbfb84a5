//! Upkeep deletes nothing that a client couldn't.

use crate::harness::{Client, Cluster, Launch, Node, Overseen, eventually, kinds};

/// An expired object can be reached for a third of the grace period.
const BRISK: [(&str, &str); 2] = [("APUS_STORE_UPKEEP_INTERVAL", "100ms"), ("APUS_STORE_GRACE", "3s")];
/// Its account stays writable, and shows that expiry has had its chance.
const OTHER: &str = "other:user:key";

fn with_other(launch: Launch) -> Launch {
    launch.args(["--user", OTHER])
}

fn read_only(launch: &Launch) -> Launch {
    let launch = launch.clone().env("APUS_SWIFT_READ_ONLY_ENABLED", "true");
    launch.env("APUS_SWIFT_READ_ONLY_WRITABLE_ACCOUNTS", "AUTH_other")
}

fn put_expiring(client: &Client, seconds: u64) {
    client.put("/c").send();
    client.put("/c/o").header("X-Delete-After", seconds).body("brief").expect(201);
}

fn count(client: &Client) -> String {
    client.head("/c").expect(204).header("X-Container-Object-Count").to_owned()
}

fn wait_for_expiry(client: &Client) {
    eventually("the object is removed", || (count(client) == "0").then_some(()));
}

/// Until an object of the writable account, which expires no sooner, has been removed.
fn let_expiry_pass(node: &Node, seconds: u64) {
    let other = node.anonymous().sign_in("other:user", "key");
    put_expiring(&other, seconds + 1);
    wait_for_expiry(&other);
}

#[test]
fn a_read_only_node_removes_no_expired_object_unless_deletes_are_allowed() {
    let launch =
        BRISK.iter().fold(with_other(Launch::serve()), |launch, (name, value)| launch.env(name, value));
    let mut node = launch.clone().env("APUS_STORE_UPKEEP_INTERVAL", "1h").start();
    put_expiring(&node.client(), 1);
    node.stop();

    let mut node = read_only(&launch).start();
    let_expiry_pass(&node, 1);
    assert_eq!(count(&node.client()), "1");
    node.stop();
    let node = read_only(&launch).env("APUS_SWIFT_READ_ONLY_ALLOW_DELETES", "true").start();
    wait_for_expiry(&node.client());
}

#[test]
fn storage_nodes_obey_a_read_only_proxy_until_it_is_replaced() {
    let mut cluster = Cluster::start(2, 1, &BRISK);
    let frozen = read_only(&with_other(cluster.proxy())).start();
    put_expiring(&cluster.client(0), 1);
    let_expiry_pass(&frozen, 1);
    assert_eq!(count(&cluster.client(0)), "1");

    cluster.proxies[0].stop();
    drop(frozen);
    assert_eq!(kinds(&cluster.status()["warnings"]), ["read_only"]);
    cluster.proxies[0].restart();
    wait_for_expiry(&cluster.client(0));
}

#[test]
fn a_storage_node_obeys_its_own_read_only_setting() {
    let mut cluster = Cluster::empty(&BRISK);
    cluster.storage.push(read_only(&cluster.storage_in(0).args(["--data", "second"])).start());
    cluster.proxies.push(with_other(cluster.proxy()).start());
    put_expiring(&cluster.client(0), 1);
    let_expiry_pass(&cluster.proxies[0], 1);
    assert_eq!(count(&cluster.client(0)), "1");
}
