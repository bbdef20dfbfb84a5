//! No object that stands for another opens that one to someone who couldn't read it.

use serde_json::json;

use super::{Scene, now, sign, temp_url, visiting};
use crate::harness::{Client, Response};

const SECRET: &str = "the secret bytes";

/// A container that anyone may read and a guest may write, and a private object in another.
struct Setting {
    scene: Scene,
    guest: Client,
    private: String,
}

fn setting() -> Setting {
    let scene = Scene::with(&[
        ("X-Container-Read", ".r:*,.rlistings"),
        ("X-Container-Write", "test2:tester2"),
        ("X-Container-Meta-Temp-URL-Key", temp_url::KEY),
    ]);
    let private = format!("{}/object", scene.sibling("private"));
    scene.owner.put(&private).body(SECRET).expect(201);
    let guest = visiting(&scene.owner.sign_in("test2:tester2", "testing2"), &scene.owner);
    Setting { scene, guest, private }
}

#[track_caller]
fn assert_hidden(response: Response) {
    assert!(!response.text().contains(SECRET), "{response:?}");
}

impl Setting {
    /// Only the owner reads the secret at `path`. Others get these statuses: a visitor, with or without a
    /// temporary URL of the public container, and the guest, who can't copy it either.
    #[track_caller]
    fn assert_closed(&self, path: &str, [to_visitor, to_guest]: [u16; 2]) {
        let Scene { owner, visitor, .. } = &self.scene;
        assert_eq!(owner.get(path).expect(200).text(), SECRET);
        assert_hidden(visitor.get(path).expect(to_visitor));
        assert_hidden(visitor.get(path).header("Range", "bytes=0-").expect(to_visitor));
        assert_hidden(visitor.get(temp_url::link(&self.scene, "GET", path)).expect(to_visitor));
        assert_hidden(self.guest.get(path).expect(to_guest));
        let copy = self.scene.object("copy");
        self.guest.put(&copy).header("X-Copy-From", path).expect(to_guest);
        owner.head(copy).expect(404);
    }

    fn link(&self, client: &Client, name: &str, target: &str) -> String {
        let path = self.scene.object(name);
        client.put(&path).header("X-Symlink-Target", &target[1..]).expect(201);
        path
    }
}

#[test]
fn a_static_manifest_opens_no_segment() {
    let it = setting();
    let segments = json!([{"path": it.private}]);
    let refusal =
        it.guest.put(it.scene.object("mine?multipart-manifest=put")).body(segments.to_string()).expect(400);
    assert!(refusal.text().contains("403 Forbidden"));
    let inner = it.scene.manifest("inner", segments);
    it.assert_closed(&inner, [409, 409]);
    it.assert_closed(&it.scene.manifest("outer", json!([{"path": inner}])), [409, 409]);
    let link = it.link(&it.guest, "link", &it.private);
    it.assert_closed(&it.scene.manifest("linked", json!([{"path": link}])), [409, 409]);

    it.guest.delete(format!("{inner}?multipart-manifest=delete")).expect(200);
    it.scene.owner.head(&it.private).expect(200);
}

#[test]
fn a_private_segment_after_a_public_one_cuts_the_answer_off() {
    let it = setting();
    let path =
        it.scene.manifest("whole", json!([{"path": it.scene.store("open", "a")}, {"path": it.private}]));
    let rest = it.scene.visitor.get(path).begin().unwrap().hang_up();
    assert!(!rest.contains(SECRET), "{rest}");
}

#[test]
fn a_dynamic_manifest_opens_no_segment() {
    let it = setting();
    let path = it.scene.object("whole");
    it.guest.put(&path).header("X-Object-Manifest", &it.private[1..]).expect(201);
    it.assert_closed(&path, [401, 403]);
    it.guest.head(&path).expect(403);
}

#[test]
fn a_symlink_opens_no_target_and_a_static_one_confirms_no_guess() {
    let it = setting();
    let link = it.link(&it.guest, "link", &it.private);
    it.assert_closed(&link, [401, 403]);
    it.assert_closed(&it.link(&it.guest, "chain", &link), [401, 403]);
    it.guest.get(it.link(&it.guest, "dangling", &format!("{}-absent", it.private))).expect(403);
    for etag in [crate::harness::md5_hex(SECRET), "0".repeat(32)] {
        let put = it.guest.put(it.scene.object("static")).header("X-Symlink-Target", &it.private[1..]);
        put.header("X-Symlink-Target-Etag", etag).expect(403);
    }
}

#[test]
fn a_temporary_url_of_ones_own_account_opens_no_other() {
    let it = setting();
    let stranger = it.scene.owner.sign_in("test2:tester2", "testing2");
    let (container, link) = (&it.scene.container, it.scene.object("link"));
    stranger.put(container).header("X-Container-Meta-Temp-URL-Key", "mine").expect(201);
    let put = stranger.put(&link).header("X-Symlink-Target", &it.private[1..]);
    put.header("X-Symlink-Target-Account", &it.scene.owner.root["/v1/".len()..]).expect(201);
    assert_hidden(stranger.get(&link).expect(403));
    let expires = now() + 600;
    let signature = sign("mine", &format!("GET\n{expires}\n{}{link}", stranger.root));
    assert_hidden(
        stranger.get(format!("{link}?temp_url_sig={signature}&temp_url_expires={expires}")).expect(401),
    );
}

#[test]
fn a_copy_needs_the_right_to_read_its_source_and_to_write_its_destination() {
    let it = setting();
    let copy = it.scene.object("copy");
    it.guest.put(&copy).header("X-Copy-From", &it.private).expect(403);
    it.guest.request("COPY", &it.private).header("Destination", &copy).expect(403);
    it.guest.request("COPY", it.scene.store("open", "other")).header("Destination", &it.private).expect(403);
    it.scene.owner.head(copy).expect(404);
    assert_eq!(it.scene.owner.get(&it.private).expect(200).text(), SECRET);
}

#[test]
fn a_version_that_was_replaced_is_closed_to_the_containers_readers() {
    let it = setting();
    let Scene { owner, visitor, container, .. } = &it.scene;
    owner.post(container).header("X-Versions-Enabled", "true").expect(204);
    let path = it.scene.object("page");
    let id = owner.put(&path).body(SECRET).expect(201).header("X-Object-Version-Id").to_owned();
    it.scene.store("page", "public");
    let version = format!("{path}?version-id={id}");
    assert_eq!(owner.get(&version).expect(200).text(), SECRET);
    assert_hidden(visitor.get(&version).expect(401));
    assert_hidden(it.guest.get(&version).expect(403));
    it.guest.request("COPY", &version).header("Destination", it.scene.object("copy")).expect(403);
    it.guest.delete(&version).expect(403);
    let signed = format!("{}&version-id={id}", temp_url::link(&it.scene, "GET", &path));
    assert_eq!(visitor.get(signed).expect(200).text(), "public");
}

#[test]
fn an_archive_of_versions_keeps_its_own_acl() {
    let it = setting();
    let Scene { owner, container, .. } = &it.scene;
    let archive = it.scene.sibling("archive");
    it.guest.post(container).header("X-History-Location", &archive[1..]).expect(403);
    owner.post(container).header("X-History-Location", &archive[1..]).expect(204);
    it.guest.put(it.scene.store("page", SECRET)).body("public").expect(201);
    let kept = format!("{archive}/{}", owner.get(&archive).expect(200).lines()[0]);
    assert_eq!(owner.get(&kept).expect(200).text(), SECRET);
    assert_hidden(it.guest.get(&kept).expect(403));
}
