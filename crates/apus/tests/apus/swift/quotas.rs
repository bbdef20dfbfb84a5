use super::visiting;
use crate::harness::{Launch, Node};

#[test]
fn a_container_quota_stops_uploads_of_known_and_unknown_length() {
    let node = Node::start();
    let client = node.client();
    client.put("/c").header("X-Container-Meta-Quota-Bytes", "ten").expect(400);
    client
        .put("/c")
        .header("X-Container-Meta-Quota-Bytes", 10)
        .header("X-Container-Meta-Quota-Count", 2)
        .expect(201);
    client.put("/c/a").body("123456").expect(201);
    assert_eq!(client.put("/c/b").body("12345").expect(413).text(), "Upload exceeds quota.");
    let chunked = client.put("/c/b").body("5\r\n12345\r\n0\r\n\r\n").without("Content-Length");
    assert_eq!(chunked.header("Transfer-Encoding", "chunked").expect(413).text(), "Upload exceeds quota.");
    client.put("/c/b").body("1234").expect(201);
    client.put("/c/empty").expect(413);
    client.delete("/c/a").expect(204);
    client.put("/c/empty").expect(201);
}

#[test]
fn only_a_reseller_admin_sets_or_exceeds_an_accounts_quotas() {
    let node = Launch::conformance().start();
    let owner = node.anonymous().sign_in("test:tester", "testing");
    let admin = visiting(&node.anonymous().sign_in("admin:admin", "admin"), &owner);
    owner.put("/gold").expect(201);
    owner.put("/silver").header("X-Storage-Policy", "silver").expect(201);
    admin
        .post("")
        .header("X-Account-Quota-Bytes", 5)
        .header("X-Account-Quota-Count-Policy-Silver", 1)
        .expect(204);
    admin.post("").header("X-Account-Quota-Count", "-1").expect(400);
    owner.post("").header("X-Remove-Account-Quota-Bytes", "x").expect(403);
    assert_eq!(owner.head("").expect(204).header("X-Account-Quota-Bytes"), "5");

    owner.put("/silver/a").body("123").expect(201);
    assert_eq!(owner.put("/silver/b").expect(413).text(), "Upload exceeds policy quota.");
    assert_eq!(owner.put("/gold/a").body("123").expect(413).text(), "Upload exceeds quota.");
    owner.put("/gold/a").body("12").expect(201);
    admin.put("/gold/b").body("123").expect(201);
}

#[test]
fn the_size_limit_is_the_operators_to_set() {
    let announce = |node: &Node, length: u64| {
        node.client().put("/c").send();
        let put = node.client().put("/c/o").header("Content-Length", length).header("Expect", "100-continue");
        put.begin().unwrap().head().unwrap().status
    };
    let node = Node::start();
    assert_eq!([5_368_709_122, 5_368_709_123].map(|length| announce(&node, length)), [100, 413]);
    let node = Launch::serve().settings("[swift]\nmax_file_size = '1 TiB'").start();
    assert_eq!([1 << 40, (1 << 40) + 1].map(|length| announce(&node, length)), [100, 413]);
    assert_eq!(node.anonymous().get("/info").expect(200).json()["swift"]["max_file_size"], 1_u64 << 40);
}

#[test]
fn the_size_limit_is_the_operators_and_binds_copies_too() {
    let mut node = Launch::serve().env("APUS_SWIFT_MAX_FILE_SIZE", "100").start();
    let client = node.client();
    client.put("/c").expect(201);
    client.put("/c/part").body([0; 101]).expect(413);
    client.put("/c/part").body([0; 100]).expect(201);
    client.put("/c/part2").body([0]).expect(201);
    client.put("/c/whole").header("X-Object-Manifest", "c/part").expect(201);
    client.put("/c/copy").header("X-Copy-From", "c/whole").expect(413);

    node.stop();
    let node = node.launch().clone().env("APUS_SWIFT_MAX_FILE_SIZE", "6GiB").start();
    let announce = |bytes: u64| {
        let put =
            node.client().put("/c/huge").header("Content-Length", bytes).header("Expect", "100-continue");
        put.begin().unwrap().head().unwrap().status
    };
    assert_eq!([announce(6 << 30), announce((6 << 30) + 1)], [100, 413]);
}
