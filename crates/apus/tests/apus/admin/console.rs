//! What the server does for the console.

use serde_json::{Value, json};

use super::{command, json_of, key_in};
use crate::harness::{Client, Cluster, KEY, Launch, Node, USER, eventually};

/// A client with a token from the admin API. Its paths start at the root.
fn session(node: &Node, user: &str, key: &str) -> Client {
    let mut client = node.anonymous();
    let answer = client.post("/_apus/v1/session").body(json!({"user": user, "key": key}).to_string());
    client.token = parsed(&answer.expect(200).body)["token"].as_str().map(String::from);
    client
}

fn parsed(body: &[u8]) -> Value {
    serde_json::from_slice(body).unwrap()
}

fn admin_of(node: &Node) -> Client {
    session(node, "ops:root", key_in(&json_of(command(node, "user add ops:root --group .reseller_admin"))))
}

#[test]
fn signing_out_ends_that_token_alone_and_for_good() {
    let mut node = Node::start();
    let (leaving, staying, swift) = (session(&node, USER, KEY), session(&node, USER, KEY), node.client());
    leaving.head("/v1/AUTH_test").expect(204);
    leaving.delete("/_apus/v1/session").expect(200);
    for _ in 0..2 {
        leaving.at(&node).head("/v1/AUTH_test").expect(401);
        leaving.at(&node).get("/_apus/v1/keys").expect(401);
        staying.at(&node).head("/v1/AUTH_test").expect(204);
        swift.at(&node).head("").expect(204);
        node.kill();
        node.restart();
    }
    node.anonymous().delete("/_apus/v1/session").expect(401);
    let ordinary = node.anonymous().delete("/_apus/v1/session").header("X-Auth-Token", swift.token.unwrap());
    assert!(ordinary.expect(400).text().contains("a new key"));
}

#[test]
fn one_user_ends_only_so_many_tokens() {
    let node = Launch::serve().args(["--user", "other:user:key"]).start();
    for _ in 0..500 {
        session(&node, USER, KEY).delete("/_apus/v1/session").expect(200);
    }
    assert!(session(&node, USER, KEY).delete("/_apus/v1/session").expect(400).text().contains("a new key"));
    session(&node, "other:user", "key").delete("/_apus/v1/session").expect(200);
}

#[test]
fn any_change_to_a_sessions_token_ends_it() {
    let node = Node::start();
    let token = session(&node, USER, KEY).token.unwrap();
    for index in "AUTH_tk".len()..token.len() {
        let (start, end) = token.split_at(index);
        let altered = format!("{start}{}{}", if end.starts_with('A') { 'Q' } else { 'A' }, &end[1..]);
        for token in [&altered, start] {
            node.anonymous().head("/v1/AUTH_test").header("X-Auth-Token", token).expect(401);
        }
    }
}

#[test]
fn signing_out_holds_on_every_proxy() {
    let users = r#"[{ name = "shop:ann", key = "her key", groups = [".admin"] }]"#;
    let cluster = Cluster::start(2, 2, &[("APUS_USERS", users)]);
    let [first, second] = &cluster.proxies[..] else { unreachable!() };
    let ann = session(first, "shop:ann", "her key");
    ann.at(second).head("/v1/AUTH_shop").expect(204);
    ann.delete("/_apus/v1/session").expect(200);
    ann.head("/v1/AUTH_shop").expect(401);
    eventually("the other proxy ends the token", || {
        (ann.at(second).head("/v1/AUTH_shop").send().status == 401).then_some(())
    });
}

#[test]
fn the_relay_to_s3_reaches_the_named_account_or_none() {
    let node = Launch::serve().args(["--user", "other:user:key"]).start();
    node.client().put("/a%20box").header("X-Versions-Enabled", "true").expect(201);
    node.anonymous().sign_in("other:user", "key").put("/a%20box").expect(201);
    let ask = |client: &Client, target: &str| client.get("/_apus/s3").header("X-Apus-Target", target);
    let (owner, target) = (session(&node, USER, KEY), "/v1/AUTH_test/a%20box?versioning");
    for client in [&owner, &admin_of(&node)] {
        assert!(ask(client, target).expect(200).text().contains("Enabled"));
    }
    ask(&session(&node, "other:user", "key"), target).expect(403);
    ask(&node.anonymous(), target).expect(401);
    // Without a bucket it would reach IAM and STS.
    for target in ["/v1/AUTH_test/?Action=GetSessionToken", "/v1/AUTH_test", "/a%20box"] {
        ask(&owner, target).expect(400);
    }
    let key = json_of(command(&node, "key add test:tester --read-only"));
    let reader = session(&node, key["id"].as_str().unwrap(), key["secret"].as_str().unwrap());
    reader.put("/_apus/s3").header("X-Apus-Target", "/v1/AUTH_test/a%20box/o").body("x").expect(403);
    owner.get("/_apus/v1/accounts/AUTH_other/choices").expect(403);
}

#[test]
fn an_objects_headers_come_and_go_whole_as_json() {
    let node = Node::start();
    let (swift, console) = (node.client(), session(&node, USER, KEY));
    swift.put("/c").expect(201);
    swift.put("/c/o").body("bytes").expect(201);
    let ask =
        |method| console.request(method, "/_apus/attributes").header("X-Apus-Target", "/v1/AUTH_test/c/o");
    let wanted =
        json!({"x-object-meta-zoë_a.b": "é", "content-disposition": "inline", "cache-control": "max-age=5"});
    ask("POST").body(wanted.to_string()).expect(200);
    let shown = parsed(&ask("GET").expect(200).body);
    wanted.as_object().unwrap().iter().for_each(|(name, value)| assert_eq!(&shown[name], value));
    for (name, value) in [("host", "a"), ("x-object-meta-a b", "a"), ("x-object-meta-a", "\n")] {
        ask("POST").body(json!({name: value}).to_string()).expect(400);
    }
    swift.delete("/c/o").expect(204);
    ask("GET").expect(404);
}

#[test]
fn a_refused_request_is_no_write() {
    let node = Node::start();
    let admin = admin_of(&node);
    eventually("a refusal is charted", || {
        node.anonymous().put("/v1/AUTH_test/c").expect(401);
        let samples = parsed(&admin.get("/_apus/v1/traffic").expect(200).body);
        let any = |key: &str| samples.as_array().unwrap().iter().any(|sample| sample[key] != 0.0);
        assert!(!any("writes") && !any("failures"), "{samples}");
        any("refusals").then_some(())
    });
}

#[test]
fn the_room_on_a_shared_file_system_is_counted_once() {
    let node = Launch::serve().args("--data a --data b --data c".split(' ')).start();
    let status = json_of(command(&node, "status --data a"));
    assert_eq!(status["shared_file_systems"][0].as_array().unwrap().len(), 3);
    let number = |value: &Value| value.as_u64().unwrap();
    let policy = &status["policies"][0];
    let room = number(&policy["usable_bytes"]) * number(&policy["wanted_copies"]);
    assert!(room > 0 && room < number(&status["disks"][0]["free_bytes"]) * 3 / 2, "{status}");
}
