//! The audit log, and each account's traffic.

use serde_json::{Value, json};

use super::{Scene, statement};

#[test]
fn the_audit_log_says_who_did_what_and_which_rule_decided() {
    let launch =
        Scene::launch().env("APUS_AUDIT_LOG_PATH", "audit.log").env("APUS_ACCESS_LOG_PATH", "access.log");
    let mut scene = Scene::on(launch.start());
    let key = scene.key(json!({"bucket": "files"}));
    scene.set_policy("files", statement("Deny", "*", "s3:DeleteObject", "files/secret/*"));
    scene.owner.swift.post("/files").header("X-Container-Read", "shop:eve").expect(204);
    key.s3.with("PUT", "/files/copy%0A%22", &[("x-amz-copy-source", "/files/open/a")], []).expect(200);
    let batch = "<Delete><Object><Key>open/a</Key></Object><Object><Key>secret/a</Key></Object></Delete>";
    key.s3.with("POST", "/files?delete", &[], batch).expect(200);
    scene.node.anonymous().ask_for_token("test:tester", "a wrong secret").expect(401);
    scene.node.stop();

    let requests = std::fs::read_to_string(scene.node.launch().path("access.log")).unwrap();
    assert!(requests.contains(" test:tester s3 POST /files?delete"), "{requests}");
    let text = std::fs::read_to_string(scene.node.launch().path("audit.log")).unwrap();
    let lines = Vec::from_iter(text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    for wanted in [
        json!({"action": "iam:CreateAccessKey", "user": "ops:root", "subject": "test:tester", "status": 200}),
        json!({"api": "swift", "container": "files", "granted": {"read-acl": "shop:eve"}, "client": "127.0.0.1"}),
        json!({"action": "s3:PutObject", "object": "copy\n\"", "key": key.id, "user": "test:tester", "allowed": true}),
        json!({"action": "s3:DeleteObject", "object": "open/a", "allowed": true, "status": 200}),
        json!({"object": "secret/a", "allowed": false, "rule": "statement 1 of the bucket's policy"}),
        json!({"action": "apus:SignIn", "subject": "test:tester", "allowed": false, "status": 401}),
    ] {
        let fits =
            |line: &Value| wanted.as_object().unwrap().iter().all(|(name, value)| line[name] == *value);
        assert!(lines.iter().any(fits), "no {wanted} in\n{text}");
    }
    assert!(lines.iter().any(|line| line["source"]["object"] == "open/a"));
    assert!(
        lines
            .iter()
            .any(|line| line["granted"]["policy"].as_str().is_some_and(|it| it.contains("files/secret/*")))
    );
    assert!(
        ![&*key.secret, "a wrong secret", key.swift.token.as_ref().unwrap()]
            .iter()
            .any(|it| text.contains(it))
    );
}

#[test]
fn the_audit_log_says_what_object_lock_refused() {
    let mut scene = Scene::on(Scene::launch().env("APUS_AUDIT_LOG_PATH", "audit.log").start());
    let s3 = &scene.owner.s3;
    s3.with("PUT", "/vault", &[("x-amz-bucket-object-lock-enabled", "true")], []).expect(200);
    let lock = [
        ("x-amz-object-lock-mode", "COMPLIANCE"),
        ("x-amz-object-lock-retain-until-date", "2200-01-01T00:00:00Z"),
    ];
    let version = s3.with("PUT", "/vault/a", &lock, "a").expect(200).header("x-amz-version-id").to_owned();
    let batch = format!("<Delete><Object><Key>a</Key><VersionId>{version}</VersionId></Object></Delete>");
    s3.with("POST", "/vault?delete", &[], batch).expect(200);
    s3.with("PUT", "/vault/a?retention", &[], "<Retention/>").expect(403);
    scene.owner.swift.post("/vault/a").header("X-Object-Meta-Bird", "swift").expect(403);
    scene.node.stop();

    let text = std::fs::read_to_string(scene.node.launch().path("audit.log")).unwrap();
    let lines = Vec::from_iter(text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    for action in ["s3:DeleteObjectVersion", "s3:PutObjectRetention", "s3:PutObject"] {
        let fits = |line: &Value| {
            line["action"] == action
                && line["allowed"].as_bool() == Some(false)
                && line["rule"] == "object lock"
        };
        assert!(lines.iter().any(fits), "no refusal of {action} in\n{text}");
    }
}

#[test]
fn an_accounts_requests_and_traffic_are_counted_across_restarts() {
    let mut scene = Scene::start();
    let total = |scene: &Scene| {
        let month = scene.root.at(&scene.node).get("/accounts/AUTH_test/traffic").expect(200).json();
        ["requests", "bytes_in", "bytes_out"].map(|name| month[name].as_u64().unwrap())
    };
    let before = total(&scene);
    scene.owner.s3.with("PUT", "/files/large", &[], vec![0; 3 << 20]).expect(200);
    scene.owner.swift.get("/files/large").expect(200);
    scene.owner.swift.get("/files/large").header("Range", "bytes=0-9").expect(206);
    scene.owner.swift.put("/files/copy").header("X-Copy-From", "files/large").expect(201);
    scene.node.anonymous().get("/v1/AUTH_test/files/large").expect(401);
    scene.node.restart();
    let after = total(&scene);
    assert_eq!([0, 1, 2].map(|index| after[index] - before[index]), [5, 3 << 20, (3 << 20) + 10]);
}
