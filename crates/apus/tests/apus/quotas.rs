//! Quotas under races, in both APIs.

use crate::harness::{Cluster, Launch, Node, S3, noise, race};

/// Every upload has been admitted, and has sent all but its last byte, before any ends.
fn race_for_room(nodes: &[Node], length: usize) -> usize {
    let (client, body) = (nodes[0].client(), noise(1, length));
    let begin = |number: usize| {
        let (node, path) = (&nodes[number % nodes.len()], format!("/limited/{number}"));
        let put = if number < 8 {
            client.at(node).put(path).body(&body)
        } else {
            S3::new(node).with("PUT", path, &[], &body)
        };
        let mut connection = put.header("Expect", "100-continue").begin().unwrap();
        assert_eq!(connection.head().unwrap().status, 100);
        std::sync::Mutex::new(connection)
    };
    let begun = Vec::from_iter((0..16).map(begin));
    let answers = race(16, |number| {
        let mut connection = begun[number].lock().unwrap();
        connection.write(&body).unwrap();
        connection.response().unwrap()
    });
    let (stored, refused): (Vec<_>, Vec<_>) = answers.into_iter().partition(|answer| answer.status < 300);
    assert!(refused.iter().all(|answer| answer.text().contains("Upload exceeds quota.")), "{refused:?}");
    assert_eq!(
        client.head("/limited").expect(204).header("X-Container-Object-Count"),
        stored.len().to_string()
    );
    stored.len()
}

#[test]
fn uploads_that_begin_together_fill_a_containers_quota_and_no_more() {
    let node = Node::start();
    node.client().put("/limited").header("X-Container-Meta-Quota-Bytes", 300_000).expect(201);
    assert_eq!(race_for_room(&[node], 100_000), 3);
}

#[test]
fn the_same_holds_for_an_accounts_count() {
    let node = Launch::conformance().start();
    node.client().put("/limited").expect(201);
    let mut admin = node.anonymous().sign_in("admin:admin", "admin");
    admin.root = node.client().root;
    admin.post("").header("X-Account-Quota-Count", 5).expect(204);
    assert_eq!(race_for_room(&[node], 10), 5);
}

#[test]
fn the_same_holds_across_proxies() {
    let cluster = Cluster::start(3, 2, &[]);
    cluster.wait_for_writes();
    cluster.client(0).put("/limited").header("X-Container-Meta-Quota-Bytes", 300_000).expect(201);
    assert_eq!(race_for_room(&cluster.proxies, 100_000), 3);
}

#[test]
fn the_parts_of_unfinished_uploads_are_counted_and_shown() {
    let node = Node::start();
    let (client, s3) = (node.client(), S3::new(&node));
    client.put("/limited").header("X-Container-Meta-Quota-Bytes", 250).expect(201);
    let shown = |bytes: &str, unfinished: Option<&str>| {
        let (account, container) = (client.head("").expect(204), client.head("/limited").expect(204));
        assert_eq!(
            [account.header("X-Account-Bytes-Used"), container.header("X-Container-Bytes-Used")],
            [bytes; 2]
        );
        let parts = [
            account.find_header("X-Account-Bytes-Unfinished"),
            container.find_header("X-Container-Bytes-Unfinished"),
        ];
        assert_eq!(parts, [unfinished; 2]);
    };
    let [(aborted, _), (id, completion)] =
        ["a", "b"].map(|key| s3.upload_part(&format!("/limited/{key}"), [0; 100]));
    shown("200", Some("200"));
    let part =
        |length| s3.with("PUT", format!("/limited/b?partNumber=2&uploadId={id}"), &[], vec![0; length]);
    assert_eq!(part(100).expect(400).element("Message"), "Upload exceeds quota.");
    client.put("/limited/c").body([0; 100]).expect(413);
    part(20).expect(200);
    part(30).expect(200);
    shown("230", Some("230"));

    // The part that the completion leaves out stops counting too.
    completion.expect(200);
    shown("200", Some("100"));
    s3.request("DELETE", format!("/limited/a?uploadId={aborted}")).expect(204);
    shown("100", None);
}
