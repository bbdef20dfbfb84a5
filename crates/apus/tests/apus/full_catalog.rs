//! With the catalog's disk full to the last byte, whatever withdraws access or frees space still works.

use std::fs::File;
use std::io::Write;
use std::time::{SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;

use crate::disk_faults::{can_mount, with_own_mounts};
use crate::harness::{KEY, Launch, Node, Response, USER, noise, output_of, quote};

/// The data disk has room throughout.
fn start() -> Option<Node> {
    let launch = Launch::serve().args(["--catalog", "small/catalog"]);
    can_mount()
        .then(|| with_own_mounts(launch, "mkdir small; mount -t tmpfs -o size=160m none small").start())
}

fn fill_disk(node: &Node) {
    let mut other = File::create(node.own_path("small/other")).unwrap();
    while other.write_all(&[1; 1 << 16]).is_ok() {}
    node.client().put("/one-more").expect(507);
}

#[track_caller]
fn command(node: &Node, name: &str, arguments: &str) -> Value {
    let launch = node.launch().beside(name).args(arguments.split(' ')).args(["--json"]);
    serde_json::from_str(&output_of(&mut launch.command())).unwrap()
}

/// A presigned request, which must succeed. `target` has at most a subresource in its query.
#[track_caller]
fn s3(node: &Node, method: &str, target: &str, acl: Option<&str>) -> Response {
    let expires = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() + 3600;
    let signed_acl = acl.map(|acl| format!("x-amz-acl:{acl}\n")).unwrap_or_default();
    let mac = Hmac::<sha1::Sha1>::new_from_slice(KEY.as_bytes()).unwrap();
    let mac = mac.chain_update(format!("{method}\n\n\n{expires}\n{signed_acl}{target}")).finalize();
    let (user, signature) = (quote(USER), quote(&BASE64_STANDARD.encode(mac.into_bytes())));
    let joint = if target.contains('?') { '&' } else { '?' };
    let target = format!("{target}{joint}AWSAccessKeyId={user}&Expires={expires}&Signature={signature}");
    let request = node.anonymous().request(method, &target).body([]);
    let response = acl.into_iter().fold(request, |request, acl| request.header("x-amz-acl", acl)).send();
    assert!(response.status < 300, "{method} {target}: {response:?}");
    response
}

#[test]
fn access_is_withdrawn_through_swift() {
    let Some(node) = start() else { return };
    let (client, anybody) = (node.client(), node.anonymous());
    for container in ["/posted", "/put"] {
        client.put(container).header("X-Container-Read", ".r:*,.rlistings").expect(201);
    }
    client.post("").header("X-Account-Meta-Temp-URL-Key", "leaked").expect(204);
    client.post("").header("X-Account-Access-Control", r#"{"read-only":["shop:ann"]}"#).expect(204);
    client.put("/put/o").header("X-Object-Meta-Secret", "told").body("bytes").expect(201);
    anybody.get("/v1/AUTH_test/put/o").expect(200);
    fill_disk(&node);

    client.post("/posted").header("X-Remove-Container-Read", "x").expect(204);
    client.put("/put").header("X-Container-Read", "test:tester").expect(202);
    client.post("/put").header("X-Container-Meta-Temp-URL-Key", "new").expect(204);
    client.post("").header("X-Account-Meta-Temp-URL-Key", "a longer one").expect(204);
    client.post("").header("X-Account-Access-Control", "{}").expect(204);
    client.post("/put/o").expect(202);
    anybody.get("/v1/AUTH_test/posted").expect(401);
    anybody.get("/v1/AUTH_test/put/o").expect(401);
    assert_eq!(client.head("").expect(204).header("X-Account-Meta-Temp-URL-Key"), "a longer one");
    client.put("/put/new").body("bytes").expect(507);
}

#[test]
fn access_is_withdrawn_and_space_freed_through_s3() {
    let Some(node) = start() else { return };
    s3(&node, "PUT", "/bucket", Some("public-read"));
    s3(&node, "PUT", "/bucket/key", Some("public-read"));
    let begun = s3(&node, "POST", "/bucket/parts?uploads", None).text();
    let upload = begun.split_once("<UploadId>").unwrap().1.split_once('<').unwrap().0;
    s3(&node, "POST", "/bucket/left-open?uploads", None);
    fill_disk(&node);

    for target in ["/bucket?acl", "/bucket/key?acl"] {
        assert!(s3(&node, "GET", target, None).text().contains("AllUsers"));
        s3(&node, "PUT", target, Some("private"));
        assert!(!s3(&node, "GET", target, None).text().contains("AllUsers"));
    }
    for target in [&format!("/bucket/parts?uploadId={upload}"), "/bucket/key", "/bucket"] {
        s3(&node, "DELETE", target, None);
    }
}

#[test]
fn a_key_is_rotated_and_a_user_removed() {
    let Some(node) = start() else { return };
    let key_of = |user: Value| user["key"].as_str().unwrap().to_owned();
    let old = key_of(command(&node, "user", "add shop:ann"));
    node.anonymous().sign_in("shop:ann", &old).put("/c").expect(201);
    fill_disk(&node);

    let new = key_of(command(&node, "user", "rotate shop:ann"));
    node.anonymous().ask_for_token("shop:ann", &old).expect(401);
    command(&node, "account", "quota AUTH_shop --bytes 1KB");
    command(&node, "user", "remove shop:ann");
    node.anonymous().ask_for_token("shop:ann", &new).expect(401);
}

#[test]
fn versions_and_containers_are_deleted_however_much_metadata_is_posted_first() {
    let Some(node) = start() else { return };
    let client = node.client();
    client.put("/v").header("X-Versions-Enabled", "true").expect(201);
    client.put("/v/small").body("bytes").expect(201);
    client.put("/v/large").body(noise(1, 3 << 20)).expect(201);
    fill_disk(&node);

    // The second DELETE only adds a marker.
    client.delete("/v/large").expect(204);
    assert!(matches!(client.delete("/v/large").send().status, 204 | 404));
    let post = || {
        let post = client.post("/v/small");
        (0..15).fold(post, |post, number| post.header(&format!("X-Object-Meta-{number}"), "x".repeat(250)))
    };
    post().expect(202);
    assert!((0..1000).any(|_| post().send().status == 507));

    client.post("/v").header("X-Container-Read", "").expect(204);
    client.delete("/v/small").expect(204);
    for version in client.get("/v?versions&format=json").expect(200).json().as_array().unwrap() {
        let [name, id] = ["name", "version_id"].map(|field| version[field].as_str().unwrap());
        client.delete(format!("/v/{name}?version-id={id}")).expect(204);
    }
    client.delete("/v").expect(204);
}
