//! The rates here allow one request in 1,000 seconds, so every second request would wait too long.

use crate::harness::{Launch, Node};

fn node(limits: &str) -> Node {
    Launch::serve().settings(&format!("[swift.rate_limits]\n{limits}")).start()
}

#[test]
fn container_changes_beyond_the_rate_get_498_and_strangers_use_none_of_it() {
    let node = node("container_changes = 0.001");
    let client = node.client();
    super::without_token(&client).put("/a").expect(401);
    client.put("/a").expect(201);
    assert_eq!(client.put("/b").expect(498).text(), "Slow down");
    client.delete("/a").expect(498);
    client.post("/a").expect(204);
    client.put("/a/object").expect(201);
    assert_eq!(node.anonymous().get("/info").expect(200).json()["ratelimit"]["account_ratelimit"], 0.001);
}

#[test]
fn object_writes_and_listings_are_limited_from_a_container_size() {
    let node =
        node("object_writes = [{objects = 2, rate = 0.001}]\nlistings = [{objects = 3, rate = 0.001}]");
    let client = node.client();
    for path in ["/big", "/small", "/big/1", "/big/2", "/big/3"] {
        client.put(path).expect(201);
    }
    client.put("/big/4").expect(498);
    client.delete("/big/1").expect(498);
    client.get("/big/1").expect(200);
    client.put("/small/1").expect(201);
    assert_eq!(
        ["/big", "/big", "/small", "/small"].map(|path| client.get(path).send().status),
        [200, 498, 200, 200]
    );
    client.head("/big").expect(204);
}

#[test]
fn an_account_can_be_limited_exempted_or_blocked() {
    let statuses = |limits: &str| {
        let node = node(&format!("account_writes = 0.001\n{limits}"));
        let client = node.client();
        [client.put("/a"), client.put("/a/b"), client.get("")].map(|request| request.send().status)
    };
    assert_eq!(statuses(""), [201, 498, 200]);
    assert_eq!(statuses("exempt_accounts = ['AUTH_test']"), [201, 201, 200]);
    assert_eq!(statuses("blocked_accounts = ['AUTH_test']"), [497, 497, 497]);
}
