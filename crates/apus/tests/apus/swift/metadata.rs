use super::{Scene, visiting};

#[test]
fn internal_headers_can_be_neither_set_nor_seen() {
    let scene = Scene::with(&[("X-Container-Write", "test2:tester2")]);
    // The owner is a reseller admin, who may state a time.
    let writer = visiting(&scene.owner.sign_in("test2:tester2", "testing2"), &scene.owner);
    let path = scene.object("a");
    let put = writer.put(&path).header("X-Object-Sysmeta-A", "1").header("X-Object-Transient-Sysmeta-A", "1");
    put.header("X-Timestamp", "1000").header("X-Backend-Storage-Policy-Index", "1").expect(201);
    scene.owner.post(&scene.container).header("X-Container-Sysmeta-A", "1").expect(204);
    for path in [&path, &scene.container] {
        let answer = scene.owner.head(path).send();
        assert!(
            answer.headers.iter().all(|(name, _)| !name.contains("Sysmeta") && !name.contains("Backend"))
        );
        assert!(answer.header("X-Timestamp").parse::<f64>().unwrap() > 1e9);
    }
}

#[test]
fn metadata_names_may_be_any_unicode() {
    let scene = Scene::new();
    let name = format!("X-Object-Meta-{}", "é".repeat(64));
    scene.owner.put(scene.object("a")).header(&name, "☃").expect(201);
    assert_eq!(scene.owner.get(scene.object("a")).expect(200).header(&name), "☃");
    scene.owner.put(scene.object("a")).header(&format!("{name}x"), "☃").expect(400);
}

#[test]
fn a_containers_metadata_is_limited_across_requests() {
    let scene = Scene::new();
    let post = |items: std::ops::Range<u32>, value| {
        let request = scene.owner.post(&scene.container);
        items.fold(request, |post, item| post.header(&format!("X-Container-Meta-{item}"), value))
    };
    post(0..90, "x").expect(204);
    post(90..91, "x").expect(400);
    post(0..1, "").expect(204);
    post(90..91, "x").expect(204);
}

#[test]
fn a_post_replaces_metadata_and_expiry_and_keeps_the_type() {
    let scene = Scene::new();
    let path = scene.object("a");
    let put = scene.owner.put(&path).header("Content-Type", "a/b").header("Content-Disposition", "inline");
    put.header("X-Object-Meta-Old", "1").header("X-Delete-After", 1000).expect(201);
    for (name, value) in [("X-Delete-At", "5"), ("X-Delete-At", "soon"), ("X-Delete-After", "0")] {
        scene.owner.post(&path).header(name, value).expect(400);
    }
    scene.owner.post(&path).header("X-Object-Meta-New", "2").expect(202);
    let object = scene.owner.head(&path).expect(200);
    let names =
        ["Content-Type", "Content-Disposition", "X-Object-Meta-Old", "X-Delete-At", "X-Object-Meta-New"];
    assert_eq!(names.map(|name| object.find_header(name)), [Some("a/b"), None, None, None, Some("2")]);
}

#[test]
fn a_container_can_ask_for_quoted_etags() {
    let scene = Scene::with(&[("X-Container-Rfc-Compliant-Etags", "yes")]);
    assert_eq!(
        scene.owner.head(&scene.container).expect(204).header("X-Container-Rfc-Compliant-Etags"),
        "True"
    );
    let etag = scene.owner.get(scene.store("a", "")).expect(200).header("Etag").to_owned();
    assert_eq!(etag, "\"d41d8cd98f00b204e9800998ecf8427e\"");
}
