//! Whatever comes by whichever route, no file shows it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use md5::{Digest, Md5};
use serde_json::{Value, json};

use super::{KEY_FILE, MARK, files_with, keygen, with_root};
use crate::harness::{
    Cluster, KEY, Launch, Node, Overseen, S3, USER, eventually, md5_hex, output_of, repository,
};
use crate::s3::clients::boto3;
use crate::swift::extraction::tar;

fn body() -> String {
    MARK.repeat(100)
}

/// Writes by every route, and gives what no file may hold.
fn write_marks(node: &Node) -> Vec<Vec<u8>> {
    let admin = |words: &[&str]| {
        let (url, admin) = (format!("http://{}", node.address()), ["--admin", "admin:admin:admin"]);
        output_of(&mut Launch::new(words[0]).args(&words[1..]).args(["--url", &url]).args(admin).command())
    };
    admin(&["encryption", "key", "add", "shop"]);
    assert_eq!(admin(&["encryption", "key", "list"]).trim(), "shop");
    let secrets = [
        (&["user", "add", "shop:ann", "--json"][..], "key"),
        (&["key", "add", "shop:ann", "--json"], "secret"),
    ]
    .map(|(words, field)| {
        serde_json::from_str::<Value>(&admin(words)).unwrap()[field].as_str().unwrap().to_owned()
    });
    node.anonymous().sign_in("shop:ann", &secrets[0]);
    boto3(node, "test_encryption.py");
    write_through_swift(node);

    let md5 = Md5::digest(body());
    [MARK.into(), md5.to_vec(), md5_hex(body()).into(), STANDARD.encode(md5).into()]
        .into_iter()
        .chain(secrets.map(String::into_bytes))
        .collect()
}

fn write_through_swift(node: &Node) {
    let (client, body) = (node.client(), body());
    client.post("").header("X-Account-Meta-Temp-URL-Key", MARK).expect(204);
    client.put("/old").expect(201);
    let container = client
        .put("/marks")
        .header("X-Container-Meta-Temp-URL-Key", MARK)
        .header("X-Container-Sync-Key", MARK);
    container.header("X-History-Location", "old").expect(201);
    let put = |name: &str| {
        client.put(format!("/marks/{name}")).header("X-Object-Meta-Note", MARK).header("Content-Type", MARK)
    };
    put("plain").body(&body).expect(201);
    put("plain").header("Content-Disposition", MARK).body(&body).expect(201);
    client.post("/marks/plain").header("X-Object-Meta-Later", MARK).expect(202);
    client.request("COPY", "/marks/plain").header("Destination", "marks/copy").expect(201);
    put("dynamic").header("X-Object-Manifest", "marks/plain").expect(201);
    put("link")
        .header("X-Symlink-Target", "marks/plain")
        .header("X-Symlink-Target-Etag", md5_hex(&body))
        .expect(201);
    let manifest =
        json!([{ "path": "marks/plain", "etag": md5_hex(&body) }, { "data": STANDARD.encode(MARK) }]);
    put("static?multipart-manifest=put").body(manifest.to_string()).expect(201);
    client.put("/marks?extract-archive=tar").body(tar(&[("extracted", body.as_bytes())])).expect(200);

    let path = format!("{}/marks/posted-", client.root);
    let mac = Hmac::<sha2::Sha256>::new_from_slice(MARK.as_bytes())
        .unwrap()
        .chain_update(format!("{path}\n\n9999\n1\n4000000000"));
    let fields = [
        ("max_file_size\"", "9999"),
        ("max_file_count\"", "1"),
        ("expires\"", "4000000000"),
        ("signature\"", &hex::encode(mac.finalize().into_bytes())),
        ("file\"; filename=\"file\"", &body),
    ];
    let form = fields.map(|(name, value)| {
        format!("--edge\r\nContent-Disposition: form-data; name=\"{name}\r\n\r\n{value}\r\n")
    });
    let post = node.anonymous().post(path).header("Content-Type", "multipart/form-data; boundary=edge");
    post.body(form.concat() + "--edge--\r\n").expect(201);
    read_through_swift(node);
}

fn read_through_swift(node: &Node) {
    let (client, body) = (node.client(), body());
    for name in ["plain", "copy", "dynamic", "link", "extracted", "posted-file"] {
        assert!(client.get(format!("/marks/{name}")).expect(200).text() == body, "{name}");
    }
    assert!(client.get("/marks/static").expect(200).text() == body.clone() + MARK);
    assert_eq!(client.head("/marks/plain").expect(200).header("X-Object-Meta-Later"), MARK);
    assert_eq!(client.head("/marks").expect(204).header("X-Container-Sync-Key"), MARK);
    let archived = client.get("/old?format=json").expect(200).json();
    assert_eq!((&archived[0]["hash"], &archived[0]["content_type"]), (&json!(md5_hex(&body)), &json!(MARK)));
}

fn slices(marks: &[Vec<u8>]) -> Vec<&[u8]> {
    marks.iter().map(Vec::as_slice).collect()
}

#[test]
fn no_file_of_a_lone_node_holds_a_mark_and_salvage_brings_all_back() {
    let launch = with_root(Launch::conformance().args(["--data", "a", "--data", "b"]));
    let mut node = launch.start();
    let marks = write_marks(&node);
    assert_eq!(node.status()["encryption"]["clear"], Value::Null);
    node.stop();
    for folder in ["a", "b"] {
        assert_eq!(files_with(&launch.path(folder), &slices(&marks)), [""; 0].map(std::path::PathBuf::from));
    }
    // The search finds what is there.
    assert!(!files_with(&launch.path("a"), &[b"posted-file"]).is_empty());

    let keyless =
        |command: &str| output_of(&mut launch.beside(command).args(["--data", "a", "--data", "b"]).command());
    keyless("check");
    launch.lose_catalog("a");
    std::fs::remove_dir_all(launch.path("b/catalog-log")).unwrap();
    keyless("salvage");
    node.restart();
    read_through_swift(&node);
}

#[test]
fn no_file_of_a_cluster_or_its_postgresql_holds_a_mark_and_its_storage_nodes_need_no_key() {
    let mut cluster =
        Cluster::empty(&[("APUS_STORE_UPKEEP_INTERVAL", "100ms"), ("APUS_STORE_SNAPSHOT_INTERVAL", "2s")]);
    let settings = repository().join("examples/conformance.toml");
    let keyless =
        cluster.member(Launch::new("proxy").args(["--listen", "127.0.0.1:0", "--config"]).args([settings]));
    let proxy = keyless.clone().env(KEY_FILE, keygen(&keyless, "root.key"));
    // The first starts before there is any disk to save the ring on.
    cluster.proxies.push(proxy.start());
    cluster.storage = Vec::from_iter((0..3).map(|zone| cluster.storage_in(zone).start()));
    cluster.proxies.push(proxy.start());
    cluster.client(0).put("/c").expect(201);
    cluster.wait_for_writes();
    assert!(keyless.refusal().contains("no root key"));

    let marks = write_marks(&cluster.proxies[0]);
    read_through_swift(&cluster.proxies[1]);
    let (url, client) = (format!("http://{}", cluster.proxies[0].address()), cluster.client(0));
    output_of(
        &mut Launch::new("encryption")
            .args(["rotate", "--url", &url, "--admin", "admin:admin:admin"])
            .command(),
    );
    client.put("/c/after").body(body()).expect(201);
    assert_eq!(cluster.client(1).get("/c/after").expect(200).text(), body());

    // Lifecycle rules run on the storage nodes, and go by tags.
    let s3 = S3::signed_by(&cluster.proxies[0], USER, KEY);
    s3.with("PUT", "/c/tagged", &[("x-amz-tagging", "old=yes")], body()).expect(200);
    let rule = "<LifecycleConfiguration><Rule><Status>Enabled</Status><Filter><Tag><Key>old</Key><Value>yes</Value></Tag>\
                </Filter><Expiration><Date>2020-01-01T00:00:00Z</Date></Expiration></Rule></LifecycleConfiguration>";
    s3.with("PUT", "/c?lifecycle", &[], rule).expect(200);
    eventually("the rule deletes", || (client.head("/c/tagged").send().status == 404).then_some(()));
    client.head("/c/after").expect(200);
    output_of(&mut cluster.command(&["check"]).command());
    assert_eq!(cluster.status()["encryption"]["keys"], 3);

    apus_test_postgres::sql(&cluster.postgres.url(), "CHECKPOINT");
    let disks = cluster.storage.iter().map(|node| node.launch().path("disk"));
    for folder in disks.chain([cluster.postgres.data_dir()]) {
        assert_eq!(files_with(&folder, &slices(&marks)), [""; 0].map(std::path::PathBuf::from));
        assert!(!files_with(&folder, &[b"posted-file"]).is_empty());
    }
}

#[test]
fn swift_refuses_what_a_customers_key_protects_and_its_archives_keep_it() {
    let node = with_root(Launch::serve()).start();
    let (client, s3, key) = (node.client(), S3::new(&node), [7; 32]);
    let (encoded, md5) = (STANDARD.encode(key), STANDARD.encode(Md5::digest(key)));
    let headers = [
        ("x-amz-server-side-encryption-customer-algorithm", "AES256"),
        ("x-amz-server-side-encryption-customer-key", &encoded),
        ("x-amz-server-side-encryption-customer-key-md5", &md5),
    ];
    client.put("/old").expect(201);
    client.put("/stack").header("X-Versions-Location", "old").expect(201);
    let id = s3.with("POST", "/stack/object?uploads", &headers, []).expect(200).element("UploadId");
    let part =
        s3.with("PUT", format!("/stack/object?partNumber=1&uploadId={id}"), &headers, "in parts").expect(200);
    s3.completion("/stack/object", &id, part.header("ETag")).expect(200);
    s3.with("PUT", "/stack/object", &headers, "whole").expect(200);
    assert!(client.get("/stack/object").expect(400).text().contains("customer's key"));
    client.request("COPY", "/stack/object").header("Destination", "old/copy").expect(400);

    client.put("/stack/object").body("newest").expect(201);
    for older in ["whole", "in parts"] {
        client.delete("/stack/object").expect(204);
        assert_eq!(s3.with("GET", "/stack/object", &headers, []).expect(200).text(), older);
    }
}
