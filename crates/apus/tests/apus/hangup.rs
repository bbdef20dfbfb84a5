//! SIGHUP.

use std::fs;

use rustix::process::Signal;

use crate::harness::{Cluster, Launch, Node, eventually};
use crate::tls::over_https;

#[track_caller]
fn hang_up(node: &mut Node, expected: &str) {
    node.signal(Signal::HUP);
    eventually("the signal is logged", || {
        assert!(!node.has_ended(), "SIGHUP ended the server");
        node.output().contains(expected).then_some(())
    });
}

#[test]
fn sighup_ends_no_role_of_a_cluster() {
    let mut cluster = Cluster::start(3, 1, &[]);
    cluster.wait_for_writes();
    for node in cluster.storage.iter_mut().chain(&mut cluster.proxies) {
        hang_up(node, "SIGHUP");
    }
    cluster.client(0).put("/c/o").body("after").expect(201);
    cluster.proxies.iter_mut().chain(&mut cluster.storage).for_each(Node::stop);
}

#[test]
fn sighup_reopens_the_access_log_and_reads_the_certificate_again() {
    let launch = over_https(Launch::serve()).env("APUS_ACCESS_LOG_PATH", "access.log");
    let mut node = launch.start();
    fs::rename(launch.path("access.log"), launch.path("access.log.1")).unwrap();
    hang_up(&mut node, "new connections use the TLS certificate that is now in site.crt");
    eventually("the log is made anew", || launch.path("access.log").exists().then_some(()));
    node.stop();
}

#[test]
fn a_server_whose_log_can_no_longer_be_written_goes_on() {
    let launch = Launch::serve().under("exec 2>/dev/full").env("APUS_ACCESS_LOG_PATH", "access.log");
    let mut node = launch.start();
    for _ in 0..2 {
        fs::remove_file(launch.path("access.log")).unwrap();
        node.signal(Signal::HUP);
        eventually("the log is made anew", || {
            assert!(!node.has_ended(), "SIGHUP ended the server");
            launch.path("access.log").exists().then_some(())
        });
    }
    node.client().put("/c").expect(201);
    node.stop();
}
