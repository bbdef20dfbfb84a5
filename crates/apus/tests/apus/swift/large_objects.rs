use serde_json::{Value, json};

use super::{Scene, extraction};
use crate::harness::{md5_hex, noise};

impl Scene {
    pub(super) fn manifest(&self, name: &str, segments: Value) -> String {
        let path = self.object(name);
        self.owner.put(format!("{path}?multipart-manifest=put")).body(segments.to_string()).expect(201);
        path
    }

    pub(super) fn dynamic(&self, name: &str, prefix: &str) -> String {
        let path = self.object(name);
        self.owner.put(&path).header("X-Object-Manifest", &prefix[1..]).expect(201);
        path
    }
}

#[test]
fn any_range_of_nested_and_ranged_manifests_has_the_right_bytes() {
    let (scene, mut random) = (Scene::new(), fastrand::Rng::with_seed(4));
    let mut objects = Vec::new();
    for (index, length) in [1, 700, 70_000, 1_100_000].into_iter().enumerate() {
        let (path, bytes) = (scene.object(&format!("plain-{index}")), noise(index as u64, length));
        scene.owner.put(&path).body(&bytes).expect(201);
        objects.push((path, bytes));
    }
    for level in 0..5 {
        let (mut segments, mut whole) = (vec![json!({"data": "aW5saW5l"})], b"inline".to_vec());
        for choice in [objects.len() - 1, random.usize(..objects.len()), random.usize(..objects.len())] {
            let (path, bytes) = &objects[choice];
            let first = random.usize(..bytes.len());
            let last = random.usize(first..bytes.len());
            segments.push(json!({"path": path, "range": format!("{first}-{last}")}));
            whole.extend(&bytes[first..=last]);
        }
        let path = scene.manifest(&format!("level-{level}"), segments.into());
        assert!(scene.owner.get(&path).expect(200).body == whole, "{path}");
        for _ in 0..6 {
            let first = random.usize(..whole.len());
            let last = random.usize(first..whole.len());
            let part = scene.owner.get(&path).header("Range", format!("bytes={first}-{last}")).expect(206);
            assert!(part.body == whole[first..=last], "{path} {first}-{last}");
        }
        objects.push((path, whole));
    }
}

#[test]
fn a_segment_that_has_changed_is_never_served() {
    let scene = Scene::new();
    let (first, second) = (scene.store("1", "first"), scene.store("2", "second"));
    let path = scene.manifest("whole", json!([{"path": first}, {"path": second}]));
    scene.store("2", "SECOND");
    // The answer is a refusal, or is cut off.
    assert!(scene.owner.get(&path).try_send().ok().is_none_or(|answer| answer.status >= 400));
    assert_eq!(scene.owner.get(&path).header("Range", "bytes=0-4").expect(206).text(), "first");
    scene.owner.get(&path).header("Range", "bytes=5-").expect(409);
    scene.owner.delete(first).expect(204);
    scene.owner.get(&path).expect(409);
    assert_eq!(scene.owner.head(&path).expect(200).header("Content-Length"), "11");
}

#[test]
fn a_faulty_manifest_is_refused_with_each_reason() {
    let scene = Scene::new();
    let (segment, path) = (scene.store("segment", "abc"), scene.object("whole"));
    let put = |body: String| scene.owner.put(format!("{path}?multipart-manifest=put")).body(body);
    for (manifest, reason) in [
        (json!({}), "Manifest must be a list.\n"),
        (
            json!(["x", {"path": segment, "size": 3}]),
            "Index 0: not a JSON object\nIndex 1: extraneous keys \"size\"\n",
        ),
        (json!([{"path": path}]), "Index 0: manifest must not include itself as a segment\n"),
        (json!([{"path": segment, "range": "0-0,1-1"}]), "Index 0: multiple ranges (only one allowed)\n"),
        (json!([{"path": segment, "range": "3-", "size_bytes": 3}]), "Index 0: unsatisfiable range\n"),
        (json!([{"path": segment}, {"data": "?"}]), "Index 1: data must be valid base64\n"),
        (json!([{"data": "YQ=="}]), "Inline data segments require at least one object-backed segment.\n"),
        (json!([{"path": segment, "etag": "x"}]), &format!("Errors:\n{segment}, Etag Mismatch\n")),
    ] {
        assert_eq!(put(manifest.to_string()).expect(400).text(), reason);
    }
    put("[".repeat(500)).expect(400);
    put(json!(vec![json!({"path": segment}); 1001]).to_string()).expect(413);
    put(String::new()).header("Content-Length", 9 << 20).expect(413);
    scene.owner.head(&path).expect(404);
}

#[test]
fn deleting_a_manifest_takes_its_segments_at_every_depth() {
    let scene = Scene::new();
    let inner = scene.manifest("inner", json!([{"path": scene.store("a", "a")}, {"data": "YQ=="}]));
    let absent = scene.store("absent", "b");
    let outer =
        scene.manifest("outer", json!([{"path": inner}, {"path": absent}, {"path": scene.store("c", "c")}]));
    scene.owner.delete(absent).expect(204);
    let delete = |path: &str| {
        let request = scene.owner.delete(format!("{path}?multipart-manifest=delete"));
        let report = request.header("Accept", "application/json").expect(200).json();
        json!([report["Number Deleted"], report["Number Not Found"], report["Errors"]])
    };
    let plain = scene.store("plain", "");
    assert_eq!(delete(&plain), json!([0, 0, [[plain, "Not an SLO manifest"]]]));
    assert_eq!(delete(&outer), json!([4, 1, []]));
    assert_eq!(delete(&outer), json!([0, 1, []]));
    assert_eq!(scene.names(), ["plain"]);
}

#[test]
fn a_dynamic_large_object_is_what_its_prefix_holds_when_it_is_read() {
    let scene = Scene::new();
    let path = scene.dynamic("whole", &scene.object("part/"));
    assert_eq!(scene.owner.get(&path).expect(200).text(), "");
    for (name, content) in [("part/2", "cd"), ("part/1", "ab"), ("part/3", ""), ("parts", "no")] {
        scene.store(name, content);
    }
    let whole = scene.owner.get(&path).expect(200);
    let etag = md5_hex(["ab", "cd", ""].map(md5_hex).concat());
    assert_eq!((&*whole.text(), whole.header("Etag")), ("abcd", &*format!("\"{etag}\"")));
    assert_eq!(scene.owner.get(&path).header("Range", "bytes=1-2").expect(206).text(), "bc");
    // A POST states all of an object's metadata, and the prefix is part of that.
    scene.owner.post(&path).expect(202);
    assert_eq!(scene.owner.get(&path).expect(200).text(), "");
}

#[test]
fn unlike_swift_apus_serves_ranges_beyond_the_first_listing_of_segments() {
    let scene = Scene::new();
    let names: Vec<_> = (0..10_002).map(|number| format!("part/{number:05}")).collect();
    let files: Vec<_> = names.iter().map(|name| (&**name, &name.as_bytes()[8..])).collect();
    scene
        .owner
        .put(format!("{}?extract-archive=tar", scene.container))
        .body(extraction::tar(&files))
        .expect(200);
    let path = scene.dynamic("whole", &scene.object("part/"));
    let end = scene.owner.get(&path).header("Range", "bytes=-7").expect(206);
    assert_eq!((&*end.text(), end.header("Content-Range")), ("8990001", "bytes 19997-20003/20004"));
}

#[test]
fn unlike_swift_apus_names_a_range_that_lies_beyond_its_segment() {
    let scene = Scene::new();
    let segment = scene.store("segment", "abc");
    let put = scene.owner.put(scene.object("whole?multipart-manifest=put"));
    let refusal = put.body(json!([{"path": segment, "range": "3-"}]).to_string()).expect(400);
    assert_eq!(refusal.text(), format!("Errors:\n{segment}, Unsatisfiable Range\n"));
}

#[test]
fn unlike_swift_apus_refuses_a_manifest_that_could_never_be_read() {
    let scene = Scene::new();
    let dynamic = scene.dynamic("dynamic", &scene.store("segment", "abc"));
    let put = scene.owner.put(scene.object("whole?multipart-manifest=put"));
    assert!(
        put.body(json!([{"path": dynamic}]).to_string()).expect(400).text().contains("dynamic large object")
    );
}

#[test]
fn a_manifest_is_served_in_swifts_own_layout() {
    let scene = Scene::new();
    let (name, etag) = (scene.object("é"), md5_hex("abc"));
    scene.store("%C3%A9", "abc");
    let path = scene.manifest("whole", json!([{"path": name, "size_bytes": 3.0, "range": "-2"}]));
    let raw = scene.owner.get(format!("{path}?multipart-manifest=get&format=raw")).expect(200).text();
    let name = name.replace('é', "\\u00e9");
    assert_eq!(raw, format!(r#"[{{"etag": "{etag}", "path": "{name}", "range": "1-2", "size_bytes": 3}}]"#));
    let stored = scene.owner.get(format!("{path}?multipart-manifest=get")).expect(200).text();
    let start = format!(r#"[{{"name": "{name}", "bytes": 3, "hash": "{etag}", "content_type": "#);
    assert!(stored.starts_with(&start) && stored.ends_with(r#".000000", "range": "1-2"}]"#), "{stored}");
}
