use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use super::{
    Hook, TAGS, ann, drained, health, launch, make_versioned, notification, notify_of_everything, operator,
};
use crate::admin::metrics::{METRICS_TOKEN, figure};
use crate::harness::{Connection, Node, S3, eventually, md5_hex, output_of};
use crate::s3::clients::{client, run};

/// The events of one name, as they came.
fn events_of(hook: &Hook, key: &str) -> Vec<String> {
    let own = Vec::from_iter(hook.records().into_iter().filter(|it| it["s3"]["object"]["key"] == key));
    assert!(own.iter().map(|it| it["s3"]["object"]["sequencer"].as_str()).is_sorted());
    own.iter().map(|it| it["eventName"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_webhook_hears_of_changes_through_either_api_in_amazons_words() {
    let hook = Hook::start();
    let node = launch(&hook.settings()).start();
    let (s3, swift) = (S3::new(&node), node.client());
    make_versioned(&s3, "photos");
    notify_of_everything(&s3, "photos");
    assert_eq!(s3.request("GET", "/photos?notification").expect(200).element("Queue"), "arn:aws:sqs:::hook");

    let put = s3.with("PUT", "/photos/a%20%22b", &[], "bytes").expect(200);
    let version = put.header("x-amz-version-id");
    let record = eventually("an event comes", || hook.records().pop());
    let sequencer = &record["s3"]["object"]["sequencer"];
    let object = json!({
        "key": "a%20%22b", "size": 5, "eTag": md5_hex("bytes"), "versionId": version, "sequencer": sequencer
    });
    assert_eq!((&record["s3"]["object"], &record["s3"]["bucket"]["name"]), (&object, &json!("photos")));
    assert_eq!(record["userIdentity"]["principalId"], "test:tester");
    assert_eq!(record["requestParameters"]["sourceIPAddress"], "127.0.0.1");

    swift.put("/photos/k").body("one").expect(201);
    swift.post("/photos/k").header("X-Object-Meta-Bird", "swift").expect(202);
    s3.with("PUT", "/photos/k?tagging", &[], TAGS).expect(200);
    s3.request("DELETE", "/photos/k?tagging").expect(204);
    s3.with("PUT", "/photos/k", &[("x-amz-copy-source", "/photos/a%20%22b")], "").expect(200);
    s3.upload_part("/photos/k", "part").1.expect(200);
    swift.put("/photos/k").header("If-None-Match", "*").expect(412);
    let marker = s3.request("DELETE", "/photos/k").expect(204);
    s3.request("DELETE", format!("/photos/k?versionId={}", marker.header("x-amz-version-id"))).expect(204);
    assert_eq!(drained(&node)[0]["delivered"], 9);
    let expected = [
        "ObjectCreated:Put",
        "ObjectMetadata:Put",
        "ObjectTagging:Put",
        "ObjectTagging:Delete",
        "ObjectCreated:Copy",
        "ObjectCreated:CompleteMultipartUpload",
        "ObjectRemoved:DeleteMarkerCreated",
        "ObjectRemoved:Delete",
    ];
    assert_eq!(events_of(&hook, "k"), expected);

    s3.with("PUT", "/photos?notification", &[], "<NotificationConfiguration/>").expect(200);
    swift.put("/photos/unheard").expect(201);
    eventually("the outbox goes", || drained(&node).is_empty().then_some(()));
    assert_eq!(hook.records().len(), 9);
}

#[test]
fn a_rule_selects_by_event_and_name_and_can_only_name_what_the_operator_offers() {
    let hook = Hook::start();
    let node = launch(&format!("{}accounts = ['AUTH_test']", hook.settings())).start();
    let (s3, ann) = (S3::new(&node), ann(&node));
    s3.request("PUT", "/photos").expect(200);
    ann.request("PUT", "/shop").expect(200);
    let created = |arn| notification(arn, &["ObjectCreated:*"], "");
    ann.with("PUT", "/shop?notification", &[], created("arn:aws:sqs:::hook")).expect(400);
    let reads = notification("arn:aws:sqs:::hook", &["ObjectAccessed:*"], "");
    for rules in [created("arn:aws:sqs:::other"), created(&hook.url), reads] {
        s3.with("PUT", "/photos?notification", &[], rules).expect(400);
    }

    let criterion =
        |name, value| format!("<FilterRule><Name>{name}</Name><Value>{value}</Value></FilterRule>");
    let filter = format!(
        "<Filter><S3Key>{}{}</S3Key></Filter>",
        criterion("prefix", "in/"),
        criterion("suffix", ".jpg")
    );
    let rules = notification("arn:aws:sns:us-east-1::hook", &["ObjectCreated:*"], &filter);
    s3.with("PUT", "/photos?notification", &[], rules).expect(200);
    for name in ["in/a.jpg", "in/a.png", "out/a.jpg"] {
        s3.request("PUT", format!("/photos/{name}")).expect(200);
        s3.request("DELETE", format!("/photos/{name}")).expect(204);
    }
    drained(&node);
    assert_eq!((hook.records().len(), events_of(&hook, "in/a.jpg")), (1, vec!["ObjectCreated:Put".into()]));
}

#[test]
fn a_dead_webhook_stops_no_write_and_its_backlog_is_shown_and_bounded() {
    let hook = Hook::start();
    let settings = format!("feed.backlog_max = 100\n{}", hook.settings());
    let mut node = launch(&settings).env("APUS_METRICS_TOKEN", METRICS_TOKEN).start();
    let s3 = S3::new(&node);
    s3.request("PUT", "/photos").expect(200);
    notify_of_everything(&s3, "photos");
    hook.set_down(true);
    for number in 0..250 {
        s3.request("PUT", format!("/photos/{number}")).expect(200);
    }
    let target = eventually("the backlog is cut", || {
        let target = health(&node)["targets"][0].take();
        (target["backlog"].as_u64() <= Some(100) && target["is_failing"] == true).then_some(target)
    });
    assert_eq!(target["backlog"].as_u64().unwrap() + target["given_up"].as_u64().unwrap(), 250);
    assert_eq!(target["last_error"]["container"], "AUTH_test/photos");
    assert!(health(&node)["warnings"].as_array().unwrap().iter().any(|it| it["kind"] == "target_failing"));
    let status = output_of(&mut node.launch().beside("status").command());
    assert!(status.contains("GIVEN UP") && status.contains("hook"), "{status}");
    let series = r#"apus_target_failing{kind="webhook",target="hook"}"#;
    eventually("the metrics say so", || (figure(&node, series) == 1.0).then_some(()));

    node.kill();
    hook.set_down(false);
    node.restart();
    let target = drained(&node).remove(0);
    assert_eq!(target["delivered"].as_u64().unwrap() + target["given_up"].as_u64().unwrap(), 250);
    let heard = (0..250).filter(|number| !events_of(&hook, &number.to_string()).is_empty()).count();
    assert!((90..=heard as u64).contains(&target["delivered"].as_u64().unwrap()), "{heard} of {target}");
    eventually("the failure is over", || (health(&node)["targets"][0]["is_failing"] == false).then_some(()));
}

fn has_listener(node: &Node) -> bool {
    health(node)["targets"].as_array().into_iter().flatten().any(|it| it["kind"] == "listener")
}

#[test]
fn mc_adds_events_and_watches() {
    let hook = Hook::start();
    let node = launch(&hook.settings()).start();
    run(&node, "mc", &format!("alias set apus http://{} shop:ann at-least-eight", node.address()));
    run(&node, "mc", "mb apus/shop");
    run(&node, "mc", "event add apus/shop arn:minio:sqs::hook:webhook --event put,delete --suffix .jpg");
    assert!(run(&node, "mc", "event ls apus/shop").contains("arn:minio:sqs::hook:webhook"));

    let mut watch = client(&node, "mc");
    let mut watch = watch.args(["watch", "--json", "apus/shop"]).stdout(Stdio::piped()).spawn().unwrap();
    eventually("mc listens", || has_listener(&node).then_some(()));
    ann(&node).with("PUT", "/shop/a%20b.jpg", &[], "bytes").expect(200);
    ann(&node).request("DELETE", "/shop/a%20b.jpg").expect(204);
    let lines = Vec::from_iter(BufReader::new(watch.stdout.take().unwrap()).lines().take(2));
    watch.kill().unwrap();
    watch.wait().unwrap();
    for (line, kind) in lines.into_iter().zip(["s3:ObjectCreated:Put", "s3:ObjectRemoved:Delete"]) {
        let event = serde_json::from_str::<Value>(&line.unwrap()).unwrap()["events"].take();
        assert!(
            event["type"] == kind && event["path"].as_str().unwrap().ends_with("/shop/a b.jpg"),
            "{event}"
        );
    }
    eventually("the listener's outbox goes", || (!has_listener(&node)).then_some(()));
    drained(&node);
    assert_eq!(events_of(&hook, "a%20b.jpg").len(), 2);
}

/// The status of a request to watch `photos`, and the rest of its answer.
fn listen(s3: &S3, more: &str) -> (u16, Connection) {
    let request = s3.request("GET", format!("/photos?events=s3:ObjectCreated:Put&ping=1{more}"));
    let mut connection = request.begin().unwrap();
    let status = connection.head().unwrap().status;
    (status, connection)
}

#[test]
fn a_key_for_a_prefix_watches_only_that() {
    let node = launch("").start();
    S3::new(&node).request("PUT", "/photos").expect(200);
    let wanted = json!({"user": "test:tester", "bucket": "photos", "prefix": "open/"});
    let key = operator(&node).post("/keys").body(wanted.to_string()).expect(200).json();
    let s3 = S3::signed_by(&node, key["id"].as_str().unwrap(), key["secret"].as_str().unwrap());
    assert_eq!(["", "&prefix=secret/"].map(|more| listen(&s3, more).0), [403, 403]);
    let (status, mut connection) = listen(&s3, "&prefix=open/");
    assert_eq!(status, 200);
    // This takes a third ping, before which its rights have been checked again.
    connection.read(60).unwrap();
}

#[test]
fn a_deny_of_listing_stops_a_listener() {
    let node = launch("").start();
    let s3 = S3::new(&node);
    s3.request("PUT", "/photos").expect(200);
    let (status, _connection) = listen(&s3, "");
    assert!(status == 200 && has_listener(&node));
    let statement = json!({
        "Effect": "Deny", "Principal": "*", "Action": "s3:ListBucket", "Resource": "arn:aws:s3:::photos",
        "Condition": {"StringNotLike": {"s3:prefix": "open/*"}}
    });
    s3.with("PUT", "/photos?policy", &[], json!({"Statement": statement}).to_string()).expect(204);
    eventually("the listener is cut off", || (!has_listener(&node)).then_some(()));
    assert_eq!(["", "&prefix=open/"].map(|more| listen(&s3, more).0), [403, 200]);
}

#[test]
fn a_listener_ends_when_its_user_is_disabled() {
    let node = launch("").start();
    S3::new(&node).request("PUT", "/photos").expect(200);
    let (root, bob) = (operator(&node), json!({"name": "test:bob", "groups": [".admin"]}));
    let made = root.post("/users").body(bob.to_string()).expect(200).json();
    let (status, mut connection) =
        listen(&S3::signed_by(&node, "test:bob", made["key"].as_str().unwrap()), "");
    assert_eq!(status, 200);
    // This takes a third ping, before which its rights have been checked again.
    connection.read(60).unwrap();
    root.post("/users/test:bob/disable").body("{}").expect(200);
    eventually("the listener is cut off", || (!has_listener(&node)).then_some(()));
}
