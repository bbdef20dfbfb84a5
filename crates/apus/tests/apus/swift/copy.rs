use serde_json::json;

use super::Scene;
use crate::harness::{md5_hex, noise};

#[test]
fn a_copy_merges_metadata_unless_it_is_to_be_fresh() {
    let scene = Scene::new();
    let (source, copy, bytes) = (scene.object("source"), scene.object("copy"), noise(1, 2_500_000));
    let put = scene.owner.put(&source).header("Content-Type", "image/png").header("Content-Language", "la");
    put.header("X-Object-Meta-A", "old").header("X-Object-Meta-B", "old").body(&bytes).expect(201);
    for (is_fresh, expected) in [
        (false, [Some("image/png"), Some("la"), Some("old"), Some("new")]),
        (true, [Some("image/png"), None, None, Some("new")]),
    ] {
        let request = scene.owner.request("COPY", &source).header("Destination", &copy);
        let done = request.header("X-Fresh-Metadata", is_fresh).header("X-Object-Meta-B", "new").expect(201);
        assert_eq!((done.header("X-Copied-From"), done.header("Etag")), (&source[1..], &*md5_hex(&bytes)));
        let read = scene.owner.get(&copy).expect(200);
        let names = ["Content-Type", "Content-Language", "X-Object-Meta-A", "X-Object-Meta-B"];
        assert_eq!(names.map(|name| read.find_header(name)), expected);
        assert!(read.body == bytes);
    }
}

#[test]
fn a_copys_range_and_conditions_are_about_its_source() {
    let scene = Scene::new();
    let (source, copy) = (scene.store("source", "abcdef"), scene.object("copy"));
    let request = || scene.owner.put(&copy).header("X-Copy-From", &source);
    request().header("If-Match", md5_hex("other")).expect(412);
    request().header("Range", "bytes=9-").expect(416);
    request().body("bytes").expect(400);
    request().header("X-Copy-From", "no-object").expect(412);
    scene.owner.head(&copy).expect(404);
    request().header("Etag", md5_hex("other")).expect(201);
    request().header("If-Match", md5_hex("abcdef")).header("Range", "bytes=1-2").expect(201);
    assert_eq!(scene.owner.get(&copy).expect(200).text(), "bc");
}

#[test]
fn a_copy_of_a_broken_large_object_stores_nothing() {
    let scene = Scene::new();
    let (first, second, copy) = (scene.store("1", "a"), scene.store("2", "b"), scene.object("copy"));
    let whole = scene.manifest("whole", json!([{"path": first}, {"path": second}]));
    scene.owner.delete(second).expect(204);
    assert!(scene.owner.put(&copy).header("X-Copy-From", whole).send().status >= 400);
    scene.owner.head(&copy).expect(404);
}

#[test]
fn a_copy_counts_against_a_quota() {
    let scene = Scene::new();
    let (source, small) = (scene.store("source", "abcdef"), scene.sibling("small"));
    scene.owner.post(&small).header("X-Container-Meta-Quota-Bytes", 5).expect(204);
    scene.owner.request("COPY", source).header("Destination", format!("{small}/copy")).expect(413);
}

#[test]
fn a_copy_with_a_heartbeat_ends_in_a_report() {
    let scene = Scene::new();
    let source = scene.store("source", "abc");
    let request =
        scene.owner.request("COPY", format!("{source}?heartbeat=on")).header("Accept", "application/json");
    let report = request.header("Destination", scene.object("copy")).expect(202).json();
    assert_eq!(
        json!([report["Response Status"], report["Etag"], report["X-Copied-From"], report["Errors"]]),
        json!(["201 Created", md5_hex("abc"), source[1..], []])
    );
}
