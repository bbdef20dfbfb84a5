//! What comes along with an object when it is copied.

use super::{Scene, statement};

#[test]
fn a_copy_shows_no_tags_past_a_deny() {
    let scene = Scene::start();
    let s3 = &scene.owner.s3;
    s3.with("PUT", "/files/secret/tagged", &[("x-amz-tagging", "bird=swift")], "a").expect(200);
    scene.owner.swift.put("/files/link").header("X-Symlink-Target", "files/secret/tagged").expect(201);
    scene.set_policy("files", statement("Deny", "*", "s3:GetObjectTagging", "files/secret/*"));
    for (source, directive, status) in [
        ("/files/secret/tagged", "COPY", 403),
        ("/files/secret/tagged", "REPLACE", 200),
        ("/files/secret/a", "COPY", 200),
        ("/files/link", "COPY", 200),
    ] {
        let headers = [("x-amz-copy-source", source), ("x-amz-tagging-directive", directive)];
        s3.with("PUT", "/files/copy", &headers, []).expect(status);
        assert!(!s3.request("GET", "/files/copy?tagging").send().text().contains("bird"), "{source}");
    }
}

#[test]
fn an_object_that_comes_back_from_an_archive_grants_a_namesake_nothing() {
    let scene = Scene::start();
    let (first, owner) = (scene.user("test:ann", &[]), &scene.owner);
    owner.swift.put("/archive").expect(201);
    owner.swift.post("/files").header("X-Versions-Location", "archive").expect(204);
    owner.s3.with("PUT", "/files/shared", &[("x-amz-grant-read", "id=test:ann")], "old").expect(200);
    first.s3.request("GET", "/files/shared").expect(200);

    scene.root.delete("/users/test:ann").expect(200);
    let second = scene.user("test:ann", &[]);
    owner.swift.put("/files/shared").body("new").expect(201);
    owner.swift.delete("/files/shared").expect(204);
    assert_eq!(owner.s3.request("GET", "/files/shared").expect(200).text(), "old");
    second.s3.request("GET", "/files/shared").expect(403);
}
