//! SIGTERM and SIGINT.

use rustix::process::Signal;

use crate::harness::{Client, Connection, Launch, Node, eventually, noise};
use crate::objects::node_with_container;

/// An upload of ten bytes that the server is waiting for.
fn begin_upload(client: &Client) -> Connection {
    let request = client.put("/c/slow").header("Content-Length", 10).header("Expect", "100-continue");
    let mut upload = request.begin().unwrap();
    assert_eq!(upload.head().unwrap().status, 100);
    upload
}

fn begin_to_stop(node: &Node, signal: Signal) {
    node.signal(signal);
    eventually("new connections are refused", || Connection::open(node.address()).err());
}

#[test]
fn running_requests_finish_before_the_server_ends() {
    for signal in [Signal::TERM, Signal::INT] {
        let (mut node, client) = node_with_container();
        let large = noise(0, 24 << 20);
        client.put("/c/large").body(&large).expect(201);
        let mut download = client.get("/c/large").begin().unwrap();
        assert_eq!(download.head().unwrap().status, 200);
        let mut upload = begin_upload(&client);

        begin_to_stop(&node, signal);
        upload.write("0123456789").unwrap();
        assert_eq!(upload.response().unwrap().status, 201);
        assert!(download.read(large.len()).unwrap() == large);
        assert!(node.wait().success());

        node.restart();
        assert_eq!(node.client().get("/c/slow").expect(200).text(), "0123456789");
    }
}

#[test]
fn idle_connections_do_not_hold_up_the_end() {
    let mut node = Launch::serve().env("APUS_SHUTDOWN_TIMEOUT", "1h").start();
    let _silent = Connection::open(node.address()).unwrap();
    let mut kept_alive = node.anonymous().get("/healthcheck").begin().unwrap();
    assert_eq!(kept_alive.response().unwrap().status, 200);
    node.stop();
}

#[test]
fn a_stalled_request_holds_up_the_end_only_for_the_timeout() {
    let mut node = Launch::serve().env("APUS_SHUTDOWN_TIMEOUT", "100ms").start();
    node.client().put("/c").expect(201);
    let _stalled = begin_upload(&node.client());
    node.restart();
    node.client().get("/c/slow").expect(404);
}

#[test]
fn a_second_signal_ends_the_server_at_once() {
    let (mut node, client) = node_with_container();
    let _stalled = begin_upload(&client);
    begin_to_stop(&node, Signal::TERM);
    node.signal(Signal::INT);
    assert_eq!(node.wait().code(), Some(1));
}
