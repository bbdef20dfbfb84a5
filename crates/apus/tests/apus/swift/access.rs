use super::{visiting, without_token};
use crate::harness::{Client, Launch, Node};

/// An owner with `/c/o`, and a user of the same account who has no rights.
fn start() -> (Node, Client, Client) {
    let node = Launch::conformance().start();
    let owner = node.anonymous().sign_in("test:tester", "testing");
    let guest = node.anonymous().sign_in("test:tester3", "testing3");
    owner.put("/c").header("X-Container-Meta-Temp-URL-Key", "secret").expect(201);
    owner.put("/c/o").expect(201);
    (node, owner, guest)
}

#[test]
fn a_stranger_cannot_tell_what_exists() {
    let (_node, owner, guest) = start();
    for path in ["", "/c", "/c/o", "/c/absent", "/absent", "/absent/o"] {
        for method in ["GET", "HEAD", "PUT", "POST", "DELETE"] {
            guest.request(method, path).body([]).expect(403);
            let refusal = without_token(&owner).request(method, path).body([]).expect(401);
            assert_eq!(refusal.header("Www-Authenticate"), "Swift realm=\"AUTH_test\"");
        }
    }
}

#[test]
fn a_public_container_shows_no_keys_or_acls_and_still_refuses_a_bad_token() {
    let (_node, owner, _) = start();
    let visitor = without_token(&owner);
    owner.post("/c").header("X-Container-Read", ".referrer:*.site.test, .rlistings").expect(204);
    assert_eq!(owner.head("/c").expect(204).header("X-Container-Read"), ".r:.site.test,.rlistings");
    visitor.get("/c/o").expect(401);
    let listing = visitor.get("/c").header("Referer", "https://www.site.test/page").expect(200);
    assert_eq!(
        ["X-Container-Read", "X-Container-Meta-Temp-Url-Key"].map(|name| listing.find_header(name)),
        [None; 2]
    );
    visitor
        .get("/c/o")
        .header("Referer", "https://www.site.test/")
        .header("X-Auth-Token", "AUTH_tkold")
        .expect(401);
    owner.post("/c").header("X-Container-Write", ".r:*").expect(400);
}

#[test]
fn a_guest_who_may_write_cannot_widen_its_rights() {
    let (_node, owner, guest) = start();
    owner.post("").header("X-Account-Access-Control", r#"{"read-write": ["test:tester3"]}"#).expect(204);
    guest.post("").header("X-Account-Access-Control", r#"{"admin": ["test:tester3"]}"#).expect(403);
    let post =
        guest.post("/c").header("X-Container-Read", ".r:*").header("X-Container-Meta-Temp-URL-Key-2", "mine");
    post.header("X-Remove-Container-Meta-Temp-URL-Key", "x")
        .header("X-Container-Meta-Bird", "swift")
        .expect(204);
    let container = owner.head("/c").expect(204);
    let names = ["Read", "Meta-Temp-Url-Key-2", "Meta-Temp-Url-Key", "Meta-Bird"];
    let values = names.map(|name| container.find_header(&format!("X-Container-{name}")));
    assert_eq!(values, [None, None, Some("secret"), Some("swift")]);
    assert_eq!(guest.head("").expect(204).find_header("X-Account-Access-Control"), None);
}

#[test]
fn a_service_account_needs_both_tokens() {
    let (node, mut owner, _) = start();
    let service = node.anonymous().sign_in("test5:tester5", "testing5");
    owner.root = "/v1/SERVICE_test".into();
    owner.put("/images").expect(403);
    visiting(&service, &owner).put("/images").expect(403);
    owner.put("/images").header("X-Service-Token", "AUTH_tkold").expect(403);
    owner.put("/images").header("X-Service-Token", service.token.unwrap()).expect(201);
}

#[test]
fn read_only_mode_refuses_every_kind_of_write() {
    let (mut node, owner, _) = start();
    node.stop();
    let launch = node.launch().clone().env("APUS_SWIFT_READ_ONLY_ENABLED", "true");
    let mut node = launch.start();
    let client = owner.at(&node);
    for (method, path) in
        [("POST", ""), ("PUT", "/d"), ("POST", "/c"), ("PUT", "/c/p"), ("POST", "/c/o"), ("DELETE", "/c/o")]
    {
        assert_eq!(
            client.request(method, path).body([]).expect(405).text(),
            "Writes are disabled for this account."
        );
    }
    assert!(client.post("?bulk-delete").body("/c/o").expect(200).text().contains("405 Method Not Allowed"));
    client.get("/c/o").expect(200);
    assert!(node.anonymous().get("/info").expect(200).json()["read_only"].is_object());

    node.stop();
    let node = launch.env("APUS_SWIFT_READ_ONLY_ALLOW_DELETES", "true").start();
    owner.at(&node).delete("/c/o").expect(204);
}
