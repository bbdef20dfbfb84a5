//! What every fixture holds. `tools/apus_tools/upgrade/fixtures.py` puts it there.

use crate::harness::{Node, S3, md5_hex};

pub fn assert_whole(node: &Node) {
    assert_objects_and_users(node);
    assert_rules(node);
}

pub fn assert_objects_and_users(node: &Node) {
    let client = node.client();
    let container = client.head("/things").expect(204);
    assert_eq!(container.header("X-Container-Meta-Colour"), "blue");
    assert_eq!(container.header("X-Container-Read"), ".r:*");
    assert_eq!(container.header("X-Container-Object-Count"), "6");

    let small = client.head("/things/small").expect(200);
    assert_eq!(small.header("X-Object-Meta-Shape"), "round");
    assert_eq!((small.header("X-Delete-At"), small.header("Content-Type")), ("4102444800", "text/x-small"));
    for (name, text) in [
        ("small", "small"),
        ("large", &"large ".repeat(200_000)),
        ("manifest", "smallsmall"),
        ("dynamic", "small"),
        ("link", "small"),
        ("parts", "one part"),
    ] {
        assert!(client.get(format!("/things/{name}")).expect(200).text() == text, "{name}");
    }

    let versions = client.get("/kept?versions&prefix=name&format=json").expect(200).json();
    let read = |index: usize| {
        client
            .get(format!("/kept/name?version-id={}", versions[index]["version_id"].as_str().unwrap()))
            .send()
    };
    assert_eq!((&*read(0).text(), read(1).status, &*read(2).text()), ("second", 404, "first"));
    node.anonymous().ask_for_token("photos:alice", "alices-key-for-a-fixture").expect(200);
    client.put("/kept/new").body("bytes").expect(201);
}

fn assert_rules(node: &Node) {
    let s3 = S3::new(node);
    let lifecycle = s3.request("GET", "/ruled?lifecycle").expect(200);
    assert_eq!(["ID", "Prefix", "Days"].map(|name| lifecycle.element(name)), ["a century", "old/", "36500"]);
    let cors = s3.request("GET", "/ruled?cors").expect(200);
    assert_eq!(cors.element("AllowedOrigin"), "https://example.org");
    assert_eq!(s3.request("GET", "/ruled/old/tagged?tagging").expect(200).element("Value"), "swift");
    node.client().put("/ruled/past-the-quota").body([0; 1001]).expect(413);
}

/// Salvage drops it.
pub fn unfinished_upload(node: &Node) -> String {
    S3::new(node).request("GET", "/ruled?uploads").expect(200).element("UploadId")
}

pub fn complete_unfinished_upload(node: &Node) {
    let (id, etag) = (unfinished_upload(node), md5_hex("a first part"));
    let unfinished = || {
        node.client().head("/ruled").expect(204).find_header("X-Container-Bytes-Unfinished").map(String::from)
    };
    assert_eq!(unfinished().as_deref(), Some("12"), "parts from before the upgrade are counted");
    S3::new(node).completion("/ruled/unfinished", &id, &etag).expect(200);
    assert_eq!(unfinished(), None);
    assert_eq!(node.client().get("/ruled/unfinished").expect(200).text(), "a first part");
}
