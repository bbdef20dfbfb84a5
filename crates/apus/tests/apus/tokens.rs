//! TempAuth.

use crate::harness::{KEY, Launch, Node, USER, eventually};

#[test]
fn a_token_outlasts_a_restart_and_a_kill() {
    let mut node = Node::start();
    let client = node.client();
    node.restart();
    client.at(&node).put("/c").expect(201);
    node.kill();
    node.restart();
    client.at(&node).head("/c").expect(204);
}

#[test]
fn a_wrong_key_or_token_gets_401() {
    let node = Node::start();
    let client = node.client();
    for (user, key) in [(USER, "wrong"), (USER, ""), ("test:nobody", KEY), ("tester", KEY)] {
        client.ask_for_token(user, key).expect(401);
    }
    let token = client.token.as_deref().unwrap();
    let (start, end) = token.split_at(token.len() / 2);
    let altered = format!("{start}{}{}", if end.starts_with('A') { 'B' } else { 'A' }, &end[1..]);
    for token in [altered.as_str(), start, "AUTH_tk0", "nonsense"] {
        client.get("").header("X-Auth-Token", token).expect(401);
    }
    client.get("").without("X-Auth-Token").expect(401);
    client.get("").expect(204);
}

#[test]
fn a_token_is_good_only_for_its_own_store_and_account() {
    let node = Launch::serve().args(["--user", "other:user:key"]).start();
    let client = node.client();
    client.at(&Node::start()).get("").expect(401);

    let mut other = client.sign_in("other:user", "key");
    other.put("/c").expect(201);
    other.token = client.token;
    other.get("/c").expect(403);
}

#[test]
fn a_token_expires() {
    let node = Launch::serve().env("APUS_AUTH_TOKEN_LIFE", "1s").start();
    let client = node.client();
    eventually("the token expires", || (client.head("").send().status == 401).then_some(()));
}

#[test]
fn a_new_key_ends_the_tokens_of_the_old_one() {
    let mut node = Node::start();
    let client = node.client();
    node.stop();
    let node = node.launch().beside("serve").args(["--listen=127.0.0.1:0", "--user=test:tester:new"]).start();
    client.at(&node).head("").expect(401);
    node.anonymous().sign_in(USER, "new").head("").expect(204);
}
