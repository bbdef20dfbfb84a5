//! Policies, the public access block and ownership, as both APIs meet them.

use serde_json::json;

use super::{Scene, own_statement, statement};
use crate::harness::output_of;
use crate::swift::{now, sign};

#[test]
fn a_users_policy_gives_it_a_home_of_its_own() {
    let scene = Scene::start();
    let ann = scene.user("test:ann", &[]);
    let mut listing = own_statement("Allow", "s3:ListBucket", "files");
    listing["Condition"] = json!({"StringLike": {"s3:prefix": "${aws:username}/*"}});
    scene.give_policy(
        "test:ann",
        json!([own_statement("Allow", "s3:*Object", "files/${aws:username}/*"), listing]),
    );
    for (method, path, may) in [
        ("PUT", "/files/ann/a", true),
        ("GET", "/files?prefix=ann/", true),
        ("GET", "/files", false),
        ("PUT", "/files/bob/a", false),
        ("GET", "/files/open/a", false),
    ] {
        assert_eq!(ann.may(method, path), may, "{method} {path}");
    }
    ann.s3.with("PUT", "/files/ann/b", &[("x-amz-acl", "public-read")], "b").expect(403);
    assert!(scene.owner.may("GET", "/files/ann/a"));
}

#[test]
fn a_deny_holds_against_links_temporary_urls_archives_and_reseller_admins() {
    let scene = Scene::start();
    let owner = &scene.owner;
    owner.swift.put("/old").expect(201);
    owner.swift.put("/other").header("X-History-Location", "old").expect(201);
    owner.swift.post("").header("X-Account-Meta-Temp-URL-Key", "key").expect(204);
    owner.swift.put("/other/link").header("X-Symlink-Target", "files/secret/a").expect(201);
    owner.swift.put("/other/joined").header("X-Object-Manifest", "files/secret/").expect(201);
    let (path, end) = ("/v1/AUTH_test/files/secret/a", now() + 600);
    let signature = sign("key", &format!("GET\n{end}\n{path}"));
    let link = scene.node.anonymous().get(format!("{path}?temp_url_sig={signature}&temp_url_expires={end}"));
    link.expect(200);

    scene.set_policy("files", statement("Deny", "*", "s3:GetObject", "files/secret/*"));
    scene.set_policy("old", statement("Deny", "*", "s3:PutObject", "old/*"));
    link.expect(403);
    assert!(!owner.may("GET", "/other/link") && !owner.may("DELETE", "/other/link"));
    owner.swift.get("/other/joined").expect(409);
    scene.node.anonymous().get(path).header("X-Auth-Token", scene.root.token.as_ref().unwrap()).expect(403);
}

#[test]
fn an_owner_can_always_replace_a_policy_and_it_outlasts_a_restart() {
    let mut scene = Scene::start();
    scene.set_policy("files", statement("Deny", "*", "s3:*", "files*"));
    scene.node.restart();
    let owner = super::Caller::new(&scene.node, "test:tester", "testing");
    assert!(!owner.may("GET", "/files"));
    owner.s3.request("DELETE", "/files?policy").expect(204);
    assert!(owner.may("GET", "/files"));
}

#[test]
fn what_cannot_be_enforced_is_refused_by_name() {
    let scene = Scene::start();
    for (field, value, named) in [
        ("Condition", json!({"StringEquals": {"aws:SourceVpc": "a"}}), "aws:SourceVpc"),
        ("Action", json!("s3:GetObjetc"), "s3:GetObjetc"),
        ("Resource", json!("arn:aws:s3:::other/*"), "can name only files"),
        ("Sid", json!("a".repeat(30_000)), "20480 bytes"),
    ] {
        let mut wanted = statement("Deny", "*", "s3:GetObject", "files/*");
        wanted[field] = value;
        let answer = scene.try_policy("files", wanted);
        assert_eq!(answer.element("Code"), "MalformedPolicy");
        assert!(answer.element("Message").contains(named), "{answer:?}");
    }
    scene.owner.s3.request("GET", "/files?policy").expect(404);
}

#[test]
fn a_public_access_block_closes_both_apis() {
    let scene = Scene::start();
    let (owner, visitor) = (&scene.owner, scene.node.anonymous());
    let block = |switch: &str| {
        let document = format!(
            "<PublicAccessBlockConfiguration><{switch}>true</{switch}></PublicAccessBlockConfiguration>"
        );
        owner.s3.with("PUT", "/files?publicAccessBlock", &[], document).expect(200);
    };
    let opening = statement("Allow", "*", "s3:GetObject", "files/open/*");
    let by_acl = owner.swift.post("/files").header("X-Container-Read", ".r:*");
    block("BlockPublicPolicy");
    assert_eq!(scene.try_policy("files", opening.clone()).status, 403);
    block("BlockPublicAcls");
    by_acl.expect(403);
    owner.s3.with("PUT", "/files/a", &[("x-amz-acl", "public-read")], "a").expect(403);

    scene.set_policy("files", opening);
    let is_open = |name: &str| {
        ["", "/v1/AUTH_test"].map(|root| visitor.get(format!("{root}/files/{name}")).send().status == 200)
    };
    assert_eq!([is_open("open/a"), is_open("secret/a")], [[true; 2], [false; 2]]);
    block("RestrictPublicBuckets");
    assert_eq!(is_open("open/a"), [false; 2]);
    by_acl.expect(204);
    assert_eq!(is_open("secret/a"), [true; 2]);
    block("IgnorePublicAcls");
    assert_eq!(is_open("secret/a"), [false; 2]);
}

#[test]
fn enforced_ownership_switches_off_the_acls_of_both_apis() {
    let scene = Scene::start();
    let owner = &scene.owner;
    owner.s3.with("PUT", "/owned", &[("x-amz-object-ownership", "BucketOwnerEnforced")], []).expect(200);
    owner.swift.post("/owned").header("X-Container-Read", "shop:eve").expect(400);
    owner.s3.with("PUT", "/owned/a", &[("x-amz-acl", "public-read")], "a").expect(400);
    owner.s3.with("PUT", "/owned/a", &[("x-amz-acl", "private")], "a").expect(200);
}

#[test]
fn explain_names_the_statement_that_decides() {
    let scene = Scene::start();
    let key = scene.key(json!({"read_only": true}));
    let mut outside = statement("Deny", "*", "s3:GetObject", "files/secret/*");
    outside["Sid"] = json!("OfficeOnly");
    outside["Condition"] = json!({"NotIpAddress": {"aws:SourceIp": "10.0.0.0/8"}});
    scene.set_policy("files", outside);
    assert!(!scene.owner.may("GET", "/files/secret/a"));
    for (question, answer) in [
        ("test:tester s3:GetObject files/secret/a", "OfficeOnly"),
        (
            "test:tester GetObject files/secret/a --condition aws:SourceIp=10.0.0.7",
            "Allowed in AUTH_test: the caller is an owner",
        ),
        (&format!("{} s3:PutObject files/a", key.id), "outside the scope"),
        ("anonymous s3:ListBucket files --account AUTH_test", "Denied in AUTH_test: nothing grants it"),
    ] {
        let said = output_of(&mut scene.command(&format!("access explain {question}")).command());
        assert!(said.contains(answer), "{question}: {said}");
    }
    let question = json!({"who": "test:tester", "action": "GetObject", "resource": "files/a"}).to_string();
    scene.user("shop:eve", &[".admin"]).admin().post("/explain").body(question).expect(403);
}

#[test]
fn a_condition_on_the_request_holds_behind_links_and_manifests() {
    let scene = Scene::start();
    let owner = &scene.owner.swift;
    owner.put("/files/open/link").header("X-Symlink-Target", "files/secret/a").expect(201);
    owner.put("/files/open/joined").header("X-Object-Manifest", "files/secret/").expect(201);
    for (operator, statuses) in [("StringEquals", [403, 409]), ("StringNotEquals", [200, 200])] {
        let mut denial = statement("Deny", "*", "s3:GetObject", "files/secret/*");
        denial["Condition"] = json!({operator: {"s3:authType": "REST-HEADER"}});
        scene.set_policy("files", denial);
        assert_eq!(
            ["link", "joined"].map(|name| owner.get(format!("/files/open/{name}")).send().status),
            statuses
        );
    }
}

#[test]
fn a_deny_of_attributes_refuses_those_alone() {
    let scene = Scene::start();
    scene.set_policy("files", statement("Deny", "*", "s3:GetObjectAttributes", "files/secret/*"));
    for (name, status) in [("open/a", 200), ("secret/a", 403)] {
        let wanted = [("x-amz-object-attributes", "ETag")];
        scene.owner.s3.with("GET", format!("/files/{name}?attributes"), &wanted, []).expect(status);
        assert!(scene.owner.may("GET", &format!("/files/{name}")));
    }
}

#[test]
fn whoever_may_delete_no_version_changes_the_bytes_of_none() {
    let scene = Scene::start();
    scene.owner.swift.post("/files").header("X-Versions-Enabled", "true").expect(204);
    scene.owner.swift.put("/files/new").body("bytes").expect(201);
    scene.set_policy("files", statement("Deny", "*", "s3:DeleteObjectVersion", "files/*"));
    for path in ["/files/new", "/files/open/a"] {
        scene.owner.swift.post(path).header("X-Object-Manifest", "files/nothing").expect(403);
        scene.owner.swift.post(path).header("X-Object-Meta-Bird", "swift").expect(202);
    }
}

#[test]
fn a_policy_is_read_back_without_its_byte_order_mark() {
    let scene = Scene::start();
    let text = super::policy(statement("Allow", "*", "s3:GetObject", "files/*")).replace(',', ",\r\n");
    scene.owner.s3.with("PUT", "/files?policy", &[], format!("\u{feff}{text}")).expect(204);
    assert_eq!(scene.owner.s3.request("GET", "/files?policy").expect(200).text(), text);
}

#[test]
fn a_condition_on_the_date_goes_by_the_present_time() {
    let scene = Scene::start();
    for (date, may) in [("2020-01-01T00:00:00Z", true), ("2200-01-01T00:00:00Z", false)] {
        let mut denial = statement("Deny", "*", "s3:GetObject", "files/*");
        denial["Condition"] = json!({"DateLessThan": {"aws:CurrentTime": date}});
        scene.set_policy("files", denial);
        assert_eq!(scene.owner.may("GET", "/files/open/a"), may, "{date}");
    }
}
