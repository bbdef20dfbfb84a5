//! Access keys and their scopes.

use std::fs::{self, File};

use serde_json::{Value, json};

use super::{Caller, Scene};
use crate::harness::{Cluster, S3, eventually, output_of};

fn json_of(scene: &Scene, arguments: &str) -> Value {
    serde_json::from_str(&output_of(&mut scene.command(arguments).args(["--json"]).command())).unwrap()
}

#[test]
fn a_key_is_made_used_disabled_and_removed() {
    let mut scene = Scene::start();
    let made = json_of(&scene, "key add test:tester --expires 90d");
    let (id, secret) = (made["id"].as_str().unwrap(), made["secret"].as_str().unwrap());
    assert!(id.bytes().all(|byte| byte.is_ascii_alphanumeric()) && made["expires"].is_string());
    assert_eq!(json_of(&scene, &format!("access explain {id} s3:GetObject files/open/a"))["allowed"], true);
    assert!(json_of(&scene, "key list")[0]["last_used"].is_null());
    assert!(Caller::new(&scene.node, id, secret).may("PUT", "/files/new"));

    scene.node.restart();
    let (key, listed) = (Caller::new(&scene.node, id, secret), json_of(&scene, "key list test:tester"));
    assert!(listed[0]["last_used"].is_string() && !listed.to_string().contains(secret));
    for (step, works) in [("disable", false), ("enable", true), ("remove", false)] {
        json_of(&scene, &format!("key {step} {id}"));
        assert_eq!(key.may("GET", "/files/open/a"), works, "{step}");
    }
    assert!(!scene.node.output().contains(secret));
}

#[test]
fn a_key_from_another_store_keeps_its_id_and_secret() {
    let scene = Scene::start();
    let path = scene.node.launch().path("secret");
    fs::write(&path, "\u{feff}minio/secret+1\r\n").unwrap();
    let add = || {
        scene
            .command("key add test:tester --id minioadmin --secret-stdin")
            .command()
            .stdin(File::open(&path).unwrap())
            .output()
            .unwrap()
    };
    assert_eq!([add(), add()].map(|it| it.status.success()), [true, false]);
    assert!(Caller::new(&scene.node, "minioadmin", "minio/secret+1").may("GET", "/files/open/a"));
    assert!(scene.command("key add test:tester --id a:b").refusal().contains("letters, digits"));
    assert!(scene.command("key add test:nobody").refusal().contains("no user"));
}

#[test]
fn a_key_ends_with_its_tokens_when_it_expires() {
    let scene = Scene::start();
    let key = scene.key(json!({"life_seconds": 5}));
    eventually("the token ends", || (key.swift.get("/files").send().status == 401).then_some(()));
    assert!(!key.may("GET", "/files"));
}

#[test]
fn a_key_for_a_prefix_reaches_nothing_beyond_it() {
    let scene = Scene::start();
    let (owner, key) = (&scene.owner.swift, scene.key(json!({"bucket": "files", "prefix": "open/"})));
    for (method, path, may) in [
        ("GET", "/files/open/a", true),
        ("PUT", "/files/open/b", true),
        ("DELETE", "/files/open/b", true),
        ("GET", "/files?prefix=open/", true),
        ("HEAD", "/files", true),
        ("GET", "/files", false),
        ("GET", "/files?prefix=open", false),
        ("GET", "/files/secret/a", false),
        ("GET", "/files/secret/missing", false),
        ("PUT", "/files/opened", false),
        ("DELETE", "/files", false),
    ] {
        assert_eq!(key.may(method, path), may, "{method} {path}");
    }
    key.swift.get("/files?prefix=open/&path=secret").expect(403);
    key.swift.get("").expect(403);
    assert_eq!(key.s3.request("GET", "/").expect(200).element("Name"), "files");

    for (header, value) in [("X-Symlink-Target", "files/secret/a"), ("X-Object-Manifest", "files/secret/")] {
        key.swift.put("/files/open/way").header(header, value).expect(201);
        assert!(!key.may("GET", "/files/open/way"), "{header}");
    }
    let batch = "<Delete><Object><Key>open/a</Key></Object><Object><Key>secret/a</Key></Object></Delete>";
    assert_eq!(key.s3.with("POST", "/files?delete", &[], batch).expect(200).element("Code"), "AccessDenied");
    assert_eq!(owner.get("/files").expect(200).lines(), ["open/way", "secret/a"]);
}

#[test]
fn a_scoped_key_obtains_nothing_with_more_rights() {
    let scene = Scene::start();
    scene.owner.swift.post("/files").header("X-Container-Meta-Temp-URL-Key", "hidden").expect(204);
    for scope in [json!({"bucket": "files"}), json!({"read_only": true, "user": "ops:root"})] {
        let mut key = scene.key(scope);
        "/v1/AUTH_test".clone_into(&mut key.swift.root);
        assert_eq!(key.swift.head("/files").expect(204).find_header("X-Container-Meta-Temp-URL-Key"), None);
        key.swift.post("/files").header("X-Container-Meta-Temp-URL-Key", "mine").expect(403);
        key.swift.post("/files").header("X-Versions-Location", "other").expect(403);
        key.swift.put("/other").header("X-Service-Token", key.swift.token.as_ref().unwrap()).expect(403);
        key.admin().post("/keys").body(r#"{"user": "test:tester"}"#).expect(403);
        key.admin().post("/users").body(r#"{"name": "test:eve", "groups": [".admin"]}"#).expect(403);
        key.admin()
            .post("/accounts/AUTH_test/links")
            .body(r#"{"name": "a", "account": "AUTH_b", "bucket": "c"}"#)
            .expect(403);
        for path in ["/status", "/users", "/keys?user=shop:eve"] {
            key.admin().get(path).expect(403);
        }
    }
}

#[test]
fn a_stale_client_holds_back_no_other_at_its_address() {
    let scene = Scene::start();
    let key = scene.key(json!({}));
    for caller in [&scene.owner, &key] {
        assert!(caller.may("GET", "/files"));
        let stale = S3::signed_by(&scene.node, &caller.id, "an old secret");
        eventually("wrong signatures are held back", || {
            (stale.request("GET", "/files").send().status == 503).then_some(())
        });
        caller.s3.request("GET", "/files").expect(200);
    }
    for _ in 0..50 {
        scene.node.anonymous().ask_for_token("ops:root", "an old secret").expect(401);
    }
    scene.node.anonymous().sign_in("ops:root", "root key");
}

#[test]
fn every_proxy_learns_of_a_key_and_of_its_end() {
    let mut cluster = Cluster::start(3, 1, &[]);
    let scene = Scene::on(
        cluster
            .member(super::Launch::new("proxy").args(["--listen", "127.0.0.1:0"]).settings(super::ROOT_USER))
            .start(),
    );
    scene.user("test:ann", &[".admin"]);
    let (key, other) = (scene.key(json!({"user": "test:ann", "bucket": "files"})), cluster.proxies.remove(0));
    let there =
        Caller { s3: S3::signed_by(&other, &key.id, &key.secret), swift: key.swift.at(&other), ..key };
    eventually("it works there", || (there.swift.get("/files").send().status == 200).then_some(()));
    assert!(there.may("GET", "/files/open/a") && !there.may("GET", "/c"));
    scene.root.delete("/users/test:ann").expect(200);
    eventually("it ends there", || (there.swift.get("/files").send().status == 401).then_some(()));
    assert!(!there.may("GET", "/files/open/a"));
}
