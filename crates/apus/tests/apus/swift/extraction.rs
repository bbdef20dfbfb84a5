use std::io::Write;

use serde_json::{Value, json};
use tar::{Builder, EntryType, Header};

use super::{Scene, now};
use crate::harness::{Client, noise};

fn add(archive: &mut Builder<Vec<u8>>, kind: EntryType, name: &str, content: &[u8]) {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_size(content.len() as u64);
    archive.append_data(&mut header, name, content).unwrap();
}

pub fn tar(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = Builder::new(Vec::new());
    for (name, content) in files {
        add(&mut archive, EntryType::Regular, name, content);
    }
    archive.into_inner().unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn bzip2(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn extract(client: &Client, path: &str, format: &str, archive: &[u8]) -> Value {
    let put = client.put(format!("{path}?extract-archive={format}"));
    put.header("Accept", "application/json").body(archive).expect(200).json()
}

fn created(count: u64) -> Value {
    json!({"Response Status": "201 Created", "Response Body": "", "Number Files Created": count, "Errors": []})
}

#[test]
fn each_format_unpacks_its_regular_files_under_the_path() {
    let scene = Scene::new();
    let (long, big) = ("é".repeat(100), noise(1, 300_001));
    let mut archive = Builder::new(Vec::new());
    add(&mut archive, EntryType::Directory, "site/", b"");
    add(&mut archive, EntryType::Regular, "site/a.html", b"first");
    add(&mut archive, EntryType::Symlink, "site/link", b"");
    add(&mut archive, EntryType::Regular, &long, &big);
    add(&mut archive, EntryType::Regular, "empty", b"");
    add(&mut archive, EntryType::Regular, "site/a.html", b"second");
    let plain = archive.into_inner().unwrap();

    for (format, bytes) in [("tar.bz2", bzip2(&plain)), ("tar.gz", gzip(&plain)), ("tar", plain)] {
        let base = scene.object(format);
        assert_eq!(extract(&scene.owner, &base, format, &bytes), created(4));
        let page = scene.owner.get(format!("{base}/site/a.html")).expect(200);
        assert_eq!((&*page.text(), page.header("Content-Type")), ("second", "text/html"));
        assert!(scene.owner.get(format!("{base}/{}", "%C3%A9".repeat(100))).expect(200).body == big);
    }
    assert_eq!(scene.names().len(), 9);
}

#[test]
fn at_the_account_top_folders_become_containers() {
    let scene = Scene::new();
    let new = format!("{}-new", &scene.container[1..]);
    assert_eq!(
        extract(&scene.owner, "", "tar", &tar(&[("loose", b"x"), (&format!("{new}/a/b"), b"y")])),
        created(1)
    );
    assert_eq!(scene.owner.get(format!("/{new}/a/b")).expect(200).text(), "y");
}

#[test]
fn objects_get_the_requests_metadata_and_their_own_attributes() {
    let scene = Scene::new();
    let mut archive = Builder::new(Vec::new());
    let attributes: [(&str, &[u8]); 3] = [
        ("SCHILY.xattr.user.mime_type", b"text/x-song"),
        ("SCHILY.xattr.user.meta.bird", b"swift"),
        ("path", b"named"),
    ];
    archive.append_pax_extensions(attributes).unwrap();
    add(&mut archive, EntryType::Regular, "short", b"x");
    let expiry = now() + 1000;
    let put = scene.owner.put(format!("{}?extract-archive=tar", scene.container));
    let put =
        put.header("X-Object-Meta-Batch", "7").header("X-Delete-At", expiry).header("Content-Type", "a/b");
    put.body(archive.into_inner().unwrap()).expect(200);

    let object = scene.owner.head(scene.object("named")).expect(200);
    let headers = ["Content-Type", "X-Object-Meta-Bird", "X-Object-Meta-Batch", "X-Delete-At"];
    assert_eq!(headers.map(|name| object.header(name)), ["text/x-song", "swift", "7", &expiry.to_string()]);
}

#[test]
fn a_file_that_cannot_be_stored_is_named_and_the_rest_are() {
    let scene = Scene::new();
    let long = "n".repeat(1025);
    let report = extract(&scene.owner, &scene.container, "tar", &tar(&[(&long, b"x"), ("a", b"y")]));
    assert_eq!(report["Errors"], json!([[scene.object(&long)[1..], "400 Bad Request"]]));
    assert_eq!(
        (&report["Response Status"], &report["Number Files Created"]),
        (&json!("400 Bad Request"), &json!(1))
    );
}

#[test]
fn what_is_not_an_archive_or_comes_from_a_stranger_stores_nothing() {
    let scene = Scene::new();
    let good = tar(&[("a", b"x")]);
    for (format, bytes) in
        [("tar", &noise(2, 2000)), ("tar.gz", &good), ("tar.bz2", &good), ("tar", &tar(&[]))]
    {
        let report = extract(&scene.owner, &scene.container, format, bytes);
        assert_eq!(report["Response Status"], "400 Bad Request", "{report}");
        assert!(report["Response Body"].as_str().unwrap().starts_with("Invalid Tar File: "), "{report}");
    }
    assert_eq!(
        extract(&scene.visitor, &scene.container, "tar", &good)["Response Status"],
        "401 Unauthorized"
    );
    let zip = scene.owner.put(format!("{}?extract-archive=zip", scene.container)).body(good).expect(400);
    assert_eq!(zip.text(), "Unsupported archive format");
    assert_eq!(scene.names(), [""; 0]);
}

#[test]
fn a_truncated_archive_keeps_its_whole_files_and_no_partial_one() {
    let scene = Scene::new();
    for size in [5000, 500_000] {
        let archive = tar(&[("whole", b"x"), ("partial", &noise(3, size))]);
        let report = extract(&scene.owner, &scene.container, "tar", &archive[..size / 2]);
        assert_ne!(report["Response Status"], "201 Created");
        assert_eq!(scene.names(), ["whole"]);
    }
}

#[test]
fn concatenated_gzip_streams_are_read_and_an_enormous_name_is_not() {
    let node = crate::harness::Node::start();
    let client = node.client();
    let plain = tar(&[("a", b"x"), ("b", b"y")]);
    let streams = [gzip(&plain[..1024]), gzip(&plain[1024..]), vec![0; 100]].concat();
    assert_eq!(extract(&client, "/c", "tar.gz", &streams), created(2));
    let report = extract(&client, "/c", "tar.gz", &gzip(&tar(&[(&"n".repeat(100_000), b"x")])));
    assert_eq!(report["Response Body"], "Invalid Tar File: an extended header is longer than 65536 bytes");
}
