use super::{Scene, now, sign};

pub const KEY: &str = "secret";

fn scene() -> Scene {
    Scene::with(&[("X-Container-Meta-Temp-URL-Key", KEY)])
}

/// The query that lets `method` reach `path`, after any lines that narrow it.
fn query(scene: &Scene, lead: &str, method: &str, kind: &str, path: &str, expires: u64) -> String {
    let signature = sign(KEY, &format!("{lead}{method}\n{expires}\n{kind}{}{path}", scene.owner.root));
    format!("?temp_url_sig={signature}&temp_url_expires={expires}")
}

pub fn link(scene: &Scene, method: &str, path: &str) -> String {
    format!("{path}{}", query(scene, "", method, "", path, now() + 600))
}

#[test]
fn a_link_reaches_one_object_with_one_method_until_it_expires() {
    let scene = scene();
    let (path, other) = (scene.store("a", "mine"), scene.store("b", "private"));
    let url = link(&scene, "GET", &path);
    assert_eq!(scene.visitor.get(&url).expect(200).text(), "mine");
    scene.visitor.get(&url).header("X-Auth-Token", "AUTH_tkexpired").expect(200);
    scene.visitor.head(&url).expect(200);
    scene.visitor.put(&url).expect(401);
    scene.visitor.delete(&url).expect(401);
    scene.visitor.get(url.replace(&path, &other)).expect(401);
    scene.visitor.get(format!("{path}{}", query(&scene, "", "GET", "", &path, now() - 5))).expect(401);
    scene.owner.post(&scene.container).header("X-Remove-Container-Meta-Temp-URL-Key", "x").expect(204);
    scene.visitor.get(&url).expect(401);
}

#[test]
fn a_link_hides_private_metadata_and_names_the_download() {
    let scene = scene();
    let path = scene.object("folder/a.txt");
    scene
        .owner
        .put(&path)
        .header("X-Object-Meta-Secret", "1")
        .header("X-Object-Meta-Public-Bird", "swift")
        .expect(201);
    let url = link(&scene, "GET", &path);
    let answer = scene.visitor.get(&url).expect(200);
    assert_eq!(answer.find_header("X-Object-Meta-Secret"), None);
    assert_eq!(answer.header("X-Object-Meta-Public-Bird"), "swift");
    for (extra, disposition) in [
        ("", "attachment; filename=\"a.txt\"; filename*=UTF-8''a.txt"),
        ("&inline", "inline"),
        ("&filename=%22a+b%0A", "attachment; filename=\"%22a b%0A\"; filename*=UTF-8''%22a%20b%0A"),
    ] {
        assert_eq!(
            scene.visitor.get(format!("{url}{extra}")).expect(200).header("Content-Disposition"),
            disposition
        );
    }
}

#[test]
fn a_link_can_be_bound_to_a_prefix_or_to_addresses() {
    let scene = scene();
    let (inside, outside) = (scene.store("shared/a", ""), scene.store("private", ""));
    let prefix = query(&scene, "", "GET", "prefix:", &scene.object("shared/"), now() + 600);
    scene.visitor.get(format!("{inside}{prefix}&temp_url_prefix=shared/")).expect(200);
    scene.visitor.get(format!("{outside}{prefix}&temp_url_prefix=shared/")).expect(401);
    scene.visitor.get(format!("{outside}{prefix}&temp_url_prefix=")).expect(401);
    for (range, status) in
        [("127.0.0.0/8", 200), ("127.0.0.1", 200), ("192.0.2.0/24", 401), ("::1", 401), ("x", 401)]
    {
        let bound = query(&scene, &format!("ip={range}\n"), "GET", "", &inside, now() + 600);
        scene.visitor.get(format!("{inside}{bound}&temp_url_ip_range={range}")).expect(status);
        scene.visitor.get(format!("{inside}{bound}")).expect(401);
    }
}

#[test]
fn an_upload_link_cannot_point_at_other_objects() {
    let scene = scene();
    let private = scene.store("private", "secret");
    let url = link(&scene, "PUT", &scene.object("drop"));
    for header in ["X-Object-Manifest", "X-Symlink-Target", "X-Copy-From"] {
        scene.visitor.put(&url).header(header, &private[1..]).expect(400);
    }
    let manifest = format!("[{{\"path\": \"{private}\"}}]");
    scene.visitor.put(format!("{url}&multipart-manifest=put")).body(&manifest).expect(201);
    assert_eq!(scene.owner.get(scene.object("drop")).expect(200).text(), manifest);
    let delete = link(&scene, "DELETE", &scene.object("drop"));
    scene.visitor.delete(format!("{delete}&bulk-delete")).body(&private).send();
    scene.owner.head(private).expect(200);
}
