//! Storage policies as S3 names them, and a container that changes its own.

use serde_json::Value;

use crate::harness::{Launch, Node, Overseen, S3, kinds, noise, output_of};

const COLD: (&str, &str) = ("x-amz-storage-class", "STANDARD_IA");
const LENGTH: usize = 200_000;

fn start() -> (Node, S3) {
    let launch =
        Launch::serve().args(["--data", "a", "--data", "b"]).env("APUS_STORE_UPKEEP_INTERVAL", "100ms");
    let launch = launch.env("APUS_POLICIES", "[{name = 'gold'}, {name = 'standard-ia', copies = 1}]");
    let node = launch.env("APUS_STORE_SNAPSHOT_INTERVAL", "0s").start();
    let s3 = S3::new(&node);
    s3.request("PUT", "/bucket").expect(200);
    (node, s3)
}

/// How many bodies of [`LENGTH`] each policy's volumes hold.
fn held(status: &Value) -> [u64; 2] {
    [0, 1].map(|policy| status["policies"][policy]["live_bytes"].as_u64().unwrap() / LENGTH as u64)
}

#[test]
fn an_object_is_written_to_the_policy_that_its_class_names() {
    let ((node, s3), body) = (start(), noise(1, LENGTH));
    s3.with("PUT", "/bucket/put", &[COLD], &body).expect(200);
    s3.with("PUT", "/bucket/copy", &[("x-amz-copy-source", "/bucket/put")], []).expect(200);
    let id = s3.with("POST", "/bucket/parts?uploads", &[COLD], []).expect(200).element("UploadId");
    let part = s3.with("PUT", format!("/bucket/parts?partNumber=1&uploadId={id}"), &[], &body).expect(200);
    assert_eq!(held(&node.status()), [1, 2]);
    s3.completion("/bucket/parts", &id, part.header("ETag")).expect(200);

    for (key, class) in [("put", Some(COLD.1)), ("parts", Some(COLD.1)), ("copy", None)] {
        let got = s3.request("GET", format!("/bucket/{key}")).expect(200);
        assert!(got.body == body && got.find_header(COLD.0) == class, "{key}");
        let listed = s3.request("GET", format!("/bucket?prefix={key}")).expect(200).element("StorageClass");
        assert_eq!(listed, class.unwrap_or("STANDARD"));
    }
    let refusal = s3.with("PUT", "/bucket/none", &[(COLD.0, "GLACIER")], "x").expect(400);
    assert_eq!(refusal.element("Code"), "InvalidStorageClass");
}

#[test]
fn a_location_constraint_can_name_a_new_buckets_policy() {
    let (node, s3) = start();
    let create = |bucket: &str, location: &str| {
        let constraint = format!("<LocationConstraint>{location}</LocationConstraint>");
        s3.with(
            "PUT",
            bucket,
            &[],
            format!("<CreateBucketConfiguration>{constraint}</CreateBucketConfiguration>"),
        )
    };
    for (bucket, location, policy) in [
        ("/one", "standard-ia", "standard-ia"),
        ("/two", "eu:STANDARD_IA", "standard-ia"),
        ("/six", "eu", "gold"),
    ] {
        create(bucket, location).expect(200);
        assert_eq!(node.client().head(bucket).expect(204).header("X-Storage-Policy"), policy);
    }
    assert_eq!(create("/ten", "eu:none").expect(400).element("Code"), "InvalidLocationConstraint");
}

#[test]
fn a_transition_moves_what_is_large_enough() {
    let ((node, s3), body) = (start(), noise(1, LENGTH));
    s3.with("PUT", "/bucket/large", &[], &body).expect(200);
    s3.with("PUT", "/bucket/small", &[], "small").expect(200);
    let put_rule = |class: &str| {
        let action = format!(
            "<Transition><Date>2020-01-01T00:00:00Z</Date><StorageClass>{class}</StorageClass></Transition>"
        );
        let rule = format!("<Rule><Status>Enabled</Status><Filter/>{action}</Rule>");
        s3.with(
            "PUT",
            "/bucket?lifecycle",
            &[],
            format!("<LifecycleConfiguration>{rule}</LifecycleConfiguration>"),
        )
    };
    assert_eq!(put_rule("GLACIER").expect(400).element("Code"), "InvalidStorageClass");
    put_rule(COLD.1).expect(200);
    node.wait_for_status("the object moves", |status| held(status) == [0, 1]);
    let got = s3.request("GET", "/bucket/large").expect(200);
    assert!(got.body == body && got.header(COLD.0) == COLD.1);
    assert_eq!(s3.request("GET", "/bucket/small").expect(200).find_header(COLD.0), None);
}

#[test]
fn a_command_moves_a_container_that_is_in_use() {
    let ((node, s3), body) = (start(), noise(1, LENGTH));
    s3.with("PUT", "/bucket/before", &[], &body).expect(200);
    let command = |path| node.command(&["policy", "move", path, "standard-ia"]);
    assert!(command("AUTH_test/bucket").refusal().contains("--yes"));
    assert!(command("AUTH_test/none").refusal().contains("doesn't exist"));
    output_of(&mut command("AUTH_test/bucket").args(["--yes"]).command());
    s3.with("PUT", "/bucket/after", &[], &body).expect(200);
    let container = node.client().head("/bucket").expect(204);
    assert_eq!(container.header("X-Storage-Policy"), "standard-ia");
    assert_eq!(container.header("X-Container-Object-Count"), "2");
    node.wait_for_status("the bytes move", |status| {
        held(status) == [0, 2] && !kinds(&status["warnings"]).contains(&"bytes_moving")
    });
    assert!(s3.request("GET", "/bucket/before").expect(200).body == body);
}
