//! Requests that take long: they show signs of life, and end with their client.

use std::io::Write;
use std::os::unix::net::{UnixListener, UnixStream};

use rustix::process::Signal;
use serde_json::json;

use crate::harness::{Client, Cluster, Launch, Node, PATIENCE, S3, eventually};
use crate::stalls::status;

/// `/big/3` has a billion segments of one byte each.
fn nest_manifests(client: &Client) {
    client.put("/big").expect(201);
    client.put("/big/0").body("x").expect(201);
    for depth in 1..=3 {
        let segments = vec![json!({"path": format!("big/{}", depth - 1)}); 1000];
        client
            .put(format!("/big/{depth}?multipart-manifest=put"))
            .body(json!(segments).to_string())
            .expect(201);
    }
}

/// Whether the process comes to rest, using less than a tenth of a core.
fn wait_until_idle(node: &Node) {
    let ticks = || {
        node.proc_file("stat")
            .rsplit_once(')')
            .unwrap()
            .1
            .split(' ')
            .skip(12)
            .take(2)
            .map(|it| it.parse::<u64>().unwrap())
            .sum::<u64>()
    };
    eventually("the work has stopped", || {
        let before = ticks();
        std::thread::sleep(std::time::Duration::from_secs(1));
        (ticks() - before < 5).then_some(())
    });
}

#[test]
fn a_copy_ends_with_its_client() {
    let node = Node::start();
    let client = node.client();
    nest_manifests(&client);
    let swift = client.put("/big/copy").header("X-Copy-From", "big/3").begin().unwrap();
    let mut s3 =
        S3::new(&node).with("PUT", "/big/copy", &[("x-amz-copy-source", "/big/3")], []).begin().unwrap();
    assert_eq!(s3.head().unwrap().status, 200);
    drop((swift, s3));
    wait_until_idle(&node);
    client.head("/big/copy").expect(404);
}

#[test]
fn a_copy_through_the_wsgi_host_ends_with_its_client() {
    let launch = Launch::serve();
    let mut node = launch.start();
    let token = node.client().token;
    nest_manifests(&node.client());
    node.stop();
    let node = launch.env("APUS_WSGI_FOLDER", "wsgi").start();
    let folder = node.launch().path("wsgi");
    let host = UnixListener::bind(folder.join("host.sock")).unwrap();

    let copy = node.anonymous().put("/v1/AUTH_test/big/copy").header("X-Copy-From", "big/3");
    let client = copy.header("X-Auth-Token", token.unwrap()).body([]).begin().unwrap();
    // A host without filters passes the request on as it is.
    let (mut outward, mut inward) =
        (host.accept().unwrap().0, UnixStream::connect(folder.join("apus.sock")).unwrap());
    let mut relay = inward.try_clone().unwrap();
    std::thread::spawn(move || std::io::copy(&mut outward, &mut relay));
    drop(client);
    inward.set_read_timeout(Some(PATIENCE)).unwrap();
    assert_eq!(status(&mut inward), 408);
    wait_until_idle(&node);
}

#[test]
fn an_archive_is_not_unpacked_just_to_be_refused() {
    let node = Launch::conformance().start();
    node.client().put("/c").expect(201);
    let mut header = tar::Header::new_gnu();
    header.set_path("huge").unwrap();
    header.set_size(39 << 30);
    header.set_cksum();
    let compress = |bytes: &[u8]| {
        let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::best());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    };
    let archive = [compress(header.as_bytes()), compress(&vec![0; 16 << 20]).repeat(39 << 6)].concat();

    // The owner's file is too large, and the stranger has no right to the container.
    let mut stranger = node.anonymous().sign_in("test2:tester2", "testing2");
    stranger.root = node.client().root;
    for client in [node.client(), stranger] {
        let report = client
            .put("/c?extract-archive=tar.bz2")
            .header("Accept", "application/json")
            .body(&archive)
            .expect(200)
            .json();
        assert_eq!(report["Response Status"], "400 Bad Request");
        assert_eq!(
            report["Response Body"],
            "Too much of the archive can't be stored; leave those files out."
        );
    }
}

#[test]
fn a_long_copy_answers_at_once_and_names_its_version() {
    let cluster = Cluster::start(3, 1, &[("APUS_STORE_DISK_TIMEOUT", "1m")]);
    cluster.wait_for_writes();
    let (client, s3) = (cluster.client(0), S3::new(&cluster.proxies[0]));
    client.put("/kept").header("X-Versions-Enabled", "true").expect(201);
    client.put("/kept/source").body("bytes").expect(201);

    cluster.storage.iter().for_each(|node| node.signal(Signal::STOP));
    let mut copy = s3
        .with("PUT", "/kept/copy", &[("x-amz-copy-source", "/kept/source")], [])
        .header("Connection", "close")
        .begin()
        .unwrap();
    let head = copy.head().unwrap();
    cluster.storage.iter().for_each(|node| node.signal(Signal::CONT));
    let rest = String::from_utf8(copy.rest().unwrap()).unwrap();
    assert!(head.status == 200 && rest.contains("<?xml") && rest.contains("</CopyObjectResult>"), "{rest}");
    let copied = client.get("/kept/copy").expect(200);
    assert_eq!(
        (copied.text().as_str(), copied.header("X-Object-Version-Id")),
        ("bytes", head.header("x-amz-version-id"))
    );
}
