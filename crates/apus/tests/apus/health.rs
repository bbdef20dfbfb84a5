//! Status, readiness and metrics say whether a write can commit now.

use std::fs;

use apus_test_postgres::sql;

use crate::admin::metrics::{METRICS_TOKEN, figure};
use crate::disk_faults::{can_mount, with_own_mounts};
use crate::harness::{Cluster, Launch, Node, Overseen, eventually, kinds};

const SCRAPED: [(&str, &str); 1] = [("APUS_METRICS_TOKEN", METRICS_TOKEN)];

#[track_caller]
fn wait_for_readiness(node: &Node, status: u16) {
    let ask = node.anonymous().get("/_apus/ready");
    eventually(&format!("readiness is {status}"), || (ask.send().status == status).then_some(()));
}

#[track_caller]
fn expect_catalog_down(store: &impl Overseen, node: &Node, advice: &str) {
    let status = store.status();
    assert!(status["healthy"] == false && kinds(&status["problems"]) == ["catalog"], "{status}");
    wait_for_readiness(node, 503);
    assert_eq!((figure(node, "apus_catalog_up"), figure(node, "apus_ready")), (0.0, 0.0));
    assert!(status["problems"][0]["advice"].as_str().unwrap().contains(advice), "{status}");
}

/// PostgreSQL has applied it to a new session by the time this returns.
fn set(cluster: &Cluster, setting: &str, value: &str) {
    let url = cluster.postgres.url();
    sql(&url, &format!("ALTER SYSTEM SET {setting} = '{value}'"));
    sql(&url, "SELECT pg_reload_conf()");
    eventually("the setting holds", || (sql(&url, &format!("SHOW {setting}")).trim() == value).then_some(()));
}

#[test]
fn a_lone_node_whose_catalog_has_failed_says_so_before_any_write() {
    let node = Launch::serve().args(["--data", "a"]).env(SCRAPED[0].0, SCRAPED[0].1).start();
    let client = node.client();
    client.put("/c").expect(201);
    // Commands find the node through this file, so it moves to a folder that is no disk.
    let launch = node.launch();
    fs::rename(launch.path("a"), launch.path("pulled")).unwrap();
    fs::create_dir(launch.path("a")).unwrap();
    fs::copy(launch.path("pulled/admin-access"), launch.path("a/admin-access")).unwrap();
    node.wait_for_status("it is noticed", |status| status["problems"][0]["kind"] == "catalog");
    expect_catalog_down(&node, &node, "apus salvage");
    client.put("/c/o").body("refused").expect(503);
    node.anonymous().get("/_apus/live").expect(200);
}

#[test]
fn a_node_whose_disk_has_room_and_no_inodes_is_not_ready() {
    if !can_mount() {
        return;
    }
    let launch = Launch::serve().args(["--data", "a", "--catalog", "catalog"]);
    let node = with_own_mounts(launch, "mkdir a; mount -t tmpfs -o size=160m,nr_inodes=50 none a").start();
    let (client, others) = (node.client(), node.own_path("a/others"));
    client.put("/c").expect(201);
    fs::create_dir(&others).unwrap();
    (0..).find(|number| fs::write(others.join(number.to_string()), []).is_err()).unwrap();
    let put = client.put("/c/o").body(vec![0; 300_000]);
    put.expect(507);
    assert!(node.anonymous().get("/_apus/ready").expect(503).text().contains("writes to them fail"));

    // A load balancer sends no write meanwhile.
    fs::remove_dir_all(others).unwrap();
    wait_for_readiness(&node, 200);
    put.expect(201);
}

#[test]
fn a_postgres_that_lacks_its_standby_is_not_up() {
    let cluster = Cluster::start(3, 1, &SCRAPED);
    set(&cluster, "synchronous_standby_names", "absent");
    cluster.client(0).put("/c/o").body("in doubt").expect(503);
    expect_catalog_down(&cluster, &cluster.proxies[0], "synchronous standby");

    set(&cluster, "synchronous_standby_names", "");
    wait_for_readiness(&cluster.proxies[0], 200);
    assert_eq!(figure(&cluster.proxies[0], "apus_catalog_up"), 1.0);
}

#[test]
fn a_postgres_that_is_read_only_is_not_up() {
    let cluster = Cluster::start(1, 1, &SCRAPED);
    set(&cluster, "default_transaction_read_only", "on");
    expect_catalog_down(&cluster, &cluster.proxies[0], "read-only");
    assert!(cluster.command(&["status"]).refusal().contains("To do:"));
}

#[test]
fn a_proxy_with_too_few_disks_for_a_write_is_not_ready() {
    let mut cluster = Cluster::start(1, 1, &SCRAPED);
    let proxy = cluster.proxies.remove(0);
    proxy.client().put("/c/o").body("refused").expect(503);
    assert!(proxy.anonymous().get("/_apus/ready").expect(503).text().contains("Too few disks"));
    assert_eq!((figure(&proxy, "apus_catalog_up"), figure(&proxy, "apus_healthy")), (1.0, 0.0));
    assert_eq!(kinds(&cluster.status()["problems"]), ["too_few_disks", "policy_lacks_disks"]);

    cluster.storage.push(cluster.storage_in(1).start());
    wait_for_readiness(&proxy, 200);
    proxy.client().put("/c/o").body("taken").expect(201);
}
