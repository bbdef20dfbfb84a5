use super::Scene;
use crate::harness::quote;

const PUBLIC: (&str, &str) = ("X-Container-Read", ".r:*,.rlistings");

#[test]
fn a_site_serves_indexes_redirects_and_its_own_error_page() {
    let scene = Scene::with(&[
        PUBLIC,
        ("X-Container-Meta-Web-Index", "index.html"),
        ("X-Container-Meta-Web-Error", "e.html"),
    ]);
    for (name, content) in [("index.html", "home"), ("docs/index.html", "docs"), ("404e.html", "lost")] {
        scene.store(name, content);
    }
    for (name, status, text) in
        [("", 200, "home"), ("docs/", 200, "docs"), ("absent", 404, "lost"), ("x/", 404, "lost")]
    {
        assert_eq!(scene.visitor.get(scene.object(name)).expect(status).text(), text);
    }
    let moved = scene.visitor.get(scene.object("docs")).header("Host", "store.test").expect(301);
    assert_eq!(
        moved.header("Location"),
        format!("http://store.test{}{}", scene.owner.root, scene.object("docs/"))
    );
    assert_eq!(scene.owner.get(scene.object("")).expect(200).lines().len(), 3);
    assert_eq!(scene.owner.get(scene.object("")).header("X-Web-Mode", "true").expect(200).text(), "home");
}

#[test]
fn a_listing_shows_names_as_text() {
    let scene = Scene::with(&[PUBLIC, ("X-Container-Meta-Web-Listings", "true")]);
    scene.owner.put(scene.object(&quote("<b>/\"<i>"))).header("Content-Type", "\"><u>/x").expect(201);
    let page = scene.visitor.get(scene.object("%3Cb%3E/")).expect(200).text();
    assert!(page.contains("<a href=\"./%22%3Ci%3E\">&quot;&lt;i&gt;</a>"), "{page}");
    assert!(["<b>", "<i>", "<u>"].iter().all(|tag| !page.contains(tag)), "{page}");
}

#[test]
fn a_private_container_shows_nothing_as_a_site() {
    let scene = Scene::with(&[
        ("X-Container-Meta-Web-Index", "index.html"),
        ("X-Container-Meta-Web-Listings", "true"),
    ]);
    scene.store("index.html", "secret");
    scene.store("folder/a", "secret");
    for name in ["", "folder", "folder/", "index.html"] {
        scene.visitor.get(scene.object(name)).expect(401);
    }
    scene.owner.post(&scene.container).header("X-Container-Read", ".r:*").expect(204);
    scene.visitor.get(scene.object("folder/")).expect(401);
    scene.visitor.get(scene.object("folder")).expect(404);
}
