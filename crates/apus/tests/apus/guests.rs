//! What the guests of a container can't do, in either API.

use crate::harness::{Client, Launch, Node, S3};

const GUEST: (&str, &str) = ("test:tester3", "testing3");

/// The container `/shared` is open to the guest for reading and writing.
fn scene() -> (Node, Client, Client, S3) {
    let node = Launch::conformance().start();
    let (owner, guest) = (node.client(), node.anonymous().sign_in(GUEST.0, GUEST.1));
    owner.put("/shared").header("X-Container-Read", GUEST.0).header("X-Container-Write", GUEST.0).expect(201);
    let s3 = S3::signed_by(&node, GUEST.0, GUEST.1);
    (node, owner, guest, s3)
}

#[test]
fn a_guest_restores_no_old_version() {
    let (_node, owner, guest, _) = scene();
    owner.post("/shared").header("X-Versions-Enabled", "true").expect(204);
    let secret = owner.put("/shared/o").body("secret").expect(201);
    owner.put("/shared/o").body("public").expect(201);
    let restore = format!("/shared/o?version-id={}", secret.header("X-Object-Version-Id"));
    guest.put(&restore).expect(403);
    assert_eq!(guest.get("/shared/o").expect(200).text(), "public");
    owner.put(&restore).expect(201);
}

#[test]
fn a_guest_destroys_no_object_from_before_versioning() {
    let (_node, owner, guest, s3) = scene();
    owner.put("/shared/o").body("only copy").expect(201);
    owner.post("/shared").header("X-Versions-Enabled", "true").expect(204);
    guest.delete("/shared/o?version-id=null").expect(403);
    guest.post("/shared/o").header("X-Delete-After", 1).expect(403);
    s3.request("DELETE", "/shared/o?versionId=null").expect(403);
    let list = "<Delete><Object><Key>o</Key><VersionId>null</VersionId></Object></Delete>";
    assert_eq!(s3.with("POST", "/shared?delete", &[], list).expect(200).element("Code"), "AccessDenied");

    guest.delete("/shared/o").expect(204);
    let versions = owner.get("/shared?versions").expect(200).json();
    assert_eq!(versions[1]["bytes"], "only copy".len());
}

#[test]
fn a_guest_has_no_object_expire_past_its_history_location() {
    let (_node, owner, guest, _) = scene();
    owner.put("/old").expect(201);
    owner.post("/shared").header("X-History-Location", "old").expect(204);
    owner.put("/shared/o").body("only copy").expect(201);
    guest.post("/shared/o").header("X-Delete-After", 1).expect(403);
    guest.post("/shared/o").header("X-Object-Meta-Colour", "red").expect(202);
    guest.put("/shared/own").header("X-Delete-After", 60).body("passing").expect(201);
    owner.post("/shared/o").header("X-Delete-After", 60).expect(202);
}

#[test]
fn a_guest_by_swifts_acl_sets_no_acl_and_owns_nothing() {
    let (node, owner, _, s3) = scene();
    owner.put("/shared/o").body("bytes").expect(201);
    let onto_itself = [("x-amz-copy-source", "/shared/o"), ("x-amz-metadata-directive", "REPLACE")];
    for grant in [("x-amz-acl", "public-read"), ("x-amz-acl", "authenticated-read")] {
        s3.with("PUT", "/shared/o", &[&[grant], &onto_itself[..]].concat(), []).expect(403);
        s3.with("PUT", "/shared/new", &[grant], "bytes").expect(403);
        s3.with("POST", "/shared/new?uploads", &[grant], []).expect(403);
    }
    s3.with("PUT", "/shared/new", &[("x-amz-grant-read", "id=test:tester3")], "bytes").expect(403);
    s3.with("PUT", "/shared/o", &onto_itself, []).expect(200);
    // Some clients send this with every upload.
    s3.with("PUT", "/shared/new", &[("x-amz-acl", "private")], "bytes").expect(200);
    s3.with("PUT", "/shared/new?acl", &[("x-amz-acl", "public-read")], []).expect(403);

    owner.post("/shared").header("X-Container-Read", "").header("X-Container-Write", "").expect(204);
    for name in ["o", "new"] {
        s3.request("GET", format!("/shared/{name}")).expect(403);
        node.anonymous().get(format!("/shared/{name}")).expect(403);
        assert_eq!(
            S3::new(&node).request("GET", format!("/shared/{name}?acl")).expect(200).element("ID"),
            "AUTH_test"
        );
    }
}
