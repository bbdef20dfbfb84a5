//! Names and targets that keep failing, and what lies behind them.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::replication::{LOCAL, history};
use super::{
    Hook, POISON, drained, failure, health, launch, make_versioned, notification, notify_of_everything,
    replication,
};
use crate::harness::mock::{Mock, answer};
use crate::harness::{Node, S3, eventually, race};

/// Writes `PREFIX0` and so on to `photos`.
fn fill(node: &Node, prefix: &str, count: usize) {
    let client = node.client();
    race(10, |first| {
        for number in (first..count).step_by(10) {
            client.put(format!("/photos/{prefix}{number}")).expect(201);
        }
    });
}

fn copies(node: &Node) -> usize {
    history(node, "copies").len()
}

/// The rule's first listing meets `count` names that the destination refuses, and then ten that it takes.
fn replicate_past(count: usize, settings: &str) {
    let mut node = launch(settings).start();
    let s3 = S3::new(&node);
    ["photos", "copies"].into_iter().for_each(|bucket| make_versioned(&s3, bucket));
    let resource = "arn:aws:s3:::copies/bad*";
    let statement = json!({"Effect": "Deny", "Principal": "*", "Action": "s3:*", "Resource": resource});
    s3.with("PUT", "/copies?policy", &[], json!({"Statement": statement}).to_string()).expect(204);
    fill(&node, "bad", count);
    fill(&node, "good", 10);
    s3.with("PUT", "/photos?replication", &[], replication(LOCAL, "copies")).expect(200);
    eventually("the names behind them arrive", || (copies(&node) == 10).then_some(()));
    assert!(failure(&node).contains("bad"));

    node.kill();
    node.restart();
    fill(&node, "later", 10);
    eventually("later names arrive", || (copies(&node) == 20).then_some(()));
    S3::new(&node).request("DELETE", "/copies?policy").expect(204);
    assert_eq!(drained(&node)[0]["given_up"], 0);
    assert_eq!(history(&node, "copies"), history(&node, "photos"));
    eventually("the failure is over", || (health(&node)["targets"][0]["is_failing"] == false).then_some(()));
}

#[test]
fn names_that_keep_failing_hold_up_no_others_and_arrive_in_the_end() {
    replicate_past(600, "");
}

#[test]
fn a_listing_gets_past_more_failing_names_than_a_backlog_holds() {
    replicate_past(100, "feed.backlog_max = 40");
}

#[test]
fn events_that_a_webhook_refuses_hold_up_no_others_of_their_requests() {
    let hook = Hook::start();
    let node = launch(&hook.settings()).start();
    let s3 = S3::new(&node);
    s3.request("PUT", "/photos").expect(200);
    notify_of_everything(&s3, "photos");
    hook.set_picky(true);
    race(2, |half| fill(&node, [POISON, "good"][half], 200));
    let heard =
        || BTreeSet::from_iter(hook.records().iter().map(|it| it["s3"]["object"]["key"].to_string())).len();
    eventually("the others are told", || (heard() == 200).then_some(()));
    hook.set_picky(false);
    assert_eq!((drained(&node)[0]["delivered"].take(), heard()), (json!(400), 400));
}

#[test]
fn events_that_have_failed_share_requests_once_their_webhook_is_back() {
    const COUNT: usize = 1000;
    // It is away until it has refused every name, and then keeps the size of each request.
    let sizes = Arc::<Mutex<Vec<usize>>>::default();
    let (kept, refused) = (sizes.clone(), Mutex::new(BTreeSet::new()));
    let hook = Mock::start(move |request| {
        let message: Value = serde_json::from_slice(&request.body).unwrap();
        let (records, mut refused) = (message["Records"].as_array().unwrap(), refused.lock().unwrap());
        if refused.len() < COUNT {
            refused.extend(records.iter().map(|it| it["s3"]["object"]["key"].to_string()));
            return answer(503, "", "");
        }
        kept.lock().unwrap().push(records.len());
        answer(200, "", "")
    });
    let node = launch(&format!("[[webhooks]]\nname = 'hook'\nurl = '{}/'", hook.url)).start();
    let s3 = S3::new(&node);
    s3.request("PUT", "/photos").expect(200);
    notify_of_everything(&s3, "photos");
    fill(&node, "", COUNT);
    assert_eq!(drained(&node)[0]["delivered"], json!(COUNT));
    assert!(sizes.lock().unwrap().iter().any(|&size| size > 1));
}

#[test]
fn a_webhook_that_redirects_is_not_followed_and_holds_up_no_other() {
    let (hook, elsewhere) = (Hook::start(), Mock::start(|_| answer(200, "", "")));
    let location = format!("Location: {}/\r\n", elsewhere.url);
    let moved = Mock::start(move |_| answer(307, &location, ""));
    let node =
        launch(&format!("{}[[webhooks]]\nname = 'away'\nurl = '{}/'", hook.settings(), moved.url)).start();
    let s3 = S3::new(&node);
    s3.request("PUT", "/photos").expect(200);
    let both =
        ["away", "hook"].map(|name| notification(&format!("arn:aws:sqs:::{name}"), &["*"], "")).concat();
    let rules = both.replace("</NotificationConfiguration><NotificationConfiguration>", "");
    s3.with("PUT", "/photos?notification", &[], rules).expect(200);
    fill(&node, "", 50);
    assert!(failure(&node).contains("redirect"));
    eventually("the other hears of all", || (hook.records().len() == 50).then_some(()));
    assert_eq!((health(&node)["targets"][0]["backlog"].take(), elsewhere.connections()), (json!(50), 0));
}
