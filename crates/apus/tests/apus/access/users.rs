//! Who manages whom, and what becomes of a user's rights.

use serde_json::json;

use super::{Caller, Scene, own_statement, statement};
use crate::harness::output_of;

#[test]
fn users_manage_their_own_keys_and_owners_their_accounts_users() {
    let scene = Scene::start();
    scene.user("test:boss", &[".reseller_admin"]);
    let (ann, owner, stranger) = (
        scene.user("test:ann", &[]).admin(),
        scene.owner.admin(),
        scene.user("shop:eve", &[".admin"]).admin(),
    );
    for (by, path, body, status) in [
        (&ann, "/keys", json!({"user": "test:ann"}), 200),
        (&ann, "/keys", json!({"user": "test:tester"}), 403),
        (&ann, "/keys", json!({"user": "test:ann", "id": "chosen"}), 403),
        (&ann, "/users/test:ann/groups", json!({"groups": [".admin"]}), 403),
        (
            &ann,
            "/users/test:ann/policies/all",
            json!({"policy": super::policy(own_statement("Allow", "*", "*"))}),
            403,
        ),
        (&owner, "/keys", json!({"user": "test:ann"}), 200),
        (&owner, "/users", json!({"name": "test:bob", "groups": [".admin"]}), 200),
        (&owner, "/users", json!({"name": "test:root", "groups": [".reseller_admin"]}), 403),
        (&owner, "/users", json!({"name": "test:spy", "groups": ["shop:eve"]}), 403),
        (&owner, "/keys", json!({"user": "test:boss"}), 403),
        (&owner, "/users/test:boss/key", json!({}), 403),
        (&owner, "/accounts/AUTH_shop/suspend", json!({}), 403),
        (&stranger, "/keys", json!({"user": "test:ann"}), 403),
        (&stranger, "/users/test:ann/disable", json!({}), 403),
    ] {
        by.post(path).body(body.to_string()).expect(status);
    }
    assert_eq!(ann.get("/keys").expect(200).json().as_array().unwrap().len(), 2);
    assert_eq!(stranger.get("/keys").expect(200).json(), json!([]));
}

#[test]
fn users_are_regrouped_and_disabled_and_accounts_suspended_at_once() {
    let scene = Scene::start();
    let (ann, key) = (scene.user("test:ann", &[]), scene.key(json!({"user": "test:ann"})));
    scene.owner.swift.put("/public").header("X-Container-Read", ".r:*,.rlistings").expect(201);
    let visit = scene.node.anonymous().get("/v1/AUTH_test/public");
    for (command, may, visitors_status) in [
        ("user list", false, 204),
        ("user groups test:ann .admin", true, 204),
        ("user disable test:ann", false, 204),
        ("user enable test:ann", true, 204),
        ("account suspend AUTH_test", false, 403),
        ("account resume AUTH_test", true, 204),
    ] {
        output_of(&mut scene.command(command).command());
        assert_eq!([&ann, &key].map(|caller| caller.may("GET", "/files/open/a")), [may; 2], "{command}");
        visit.expect(visitors_status);
    }
}

#[test]
fn a_condition_on_a_name_does_not_mean_a_namesake() {
    let scene = Scene::start();
    let named = |effect, operator: &str| {
        let mut statement = statement(effect, "*", "s3:GetObject", "files/*");
        statement["Condition"] = json!({operator: {"aws:PrincipalArn": "arn:aws:iam::test:user/ann"}});
        statement
    };
    for (statement, groups) in
        [(named("Allow", "ArnEquals"), &[][..]), (named("Deny", "ArnNotEquals"), &[".admin"])]
    {
        scene.user("test:ann", groups);
        scene.set_policy("files", statement.clone());
        scene.root.delete("/users/test:ann").expect(200);
        let second = scene.user("test:ann", groups);
        assert!(!second.may("GET", "/files/open/a"), "{statement}");
        scene.set_policy("files", statement);
        assert!(second.may("GET", "/files/open/a"));
        scene.root.delete("/users/test:ann").expect(200);
    }
}

#[test]
fn links_are_set_by_a_namesake_who_is_an_owner_and_not_in_a_suspended_account() {
    let scene = Scene::start();
    scene.user("shop:eve", &[]);
    scene.root.delete("/users/shop:eve").expect(200);
    let eve = scene.user("shop:eve", &[".admin"]).admin();
    scene.owner.swift.post("").header("X-Account-Access-Control", r#"{"admin":["shop:eve"]}"#).expect(204);
    for account in ["AUTH_shop", "AUTH_test"] {
        eve.get(format!("/accounts/{account}/links")).expect(200);
    }
    let guest = scene.user("press:bob", &[]).admin();
    scene.owner.swift.post("").header("X-Account-Access-Control", r#"{"admin":["press:bob"]}"#).expect(204);
    scene.post("/accounts/AUTH_test/suspend", json!({}));
    guest.get("/accounts/AUTH_test/links").expect(403);
}

#[test]
fn a_namesake_has_a_grant_only_once_that_is_saved_again() {
    let scene = Scene::start();
    let first = scene.user("test:ann", &[]);
    let grants: [(&str, &dyn Fn()); 3] = [
        ("/files/open/a", &|| {
            scene.set_policy("files", statement("Allow", "test:ann", "s3:GetObject", "files/open/*"))
        }),
        ("/files/secret/a", &|| {
            drop(scene.owner.swift.post("/files").header("X-Container-Read", "test:ann").expect(204))
        }),
        ("/other", &|| {
            drop(
                scene
                    .owner
                    .swift
                    .post("")
                    .header("X-Account-Access-Control", r#"{"read-only":["test:ann"]}"#)
                    .expect(204),
            )
        }),
    ];
    scene.owner.swift.put("/other").expect(201);
    for (path, grant) in grants {
        grant();
        assert!(first.may("GET", path), "{path}");
    }
    scene.root.delete("/users/test:ann").expect(200);
    scene.post("/users", json!({"name": "test:ann", "groups": [], "key": first.secret}));
    first.swift.get("/files/open/a").expect(401);
    let second = Caller::new(&scene.node, "test:ann", &first.secret);
    for (path, grant) in grants {
        assert!(!second.may("GET", path), "{path}");
        grant();
        assert!(second.may("GET", path), "{path}");
    }
}
