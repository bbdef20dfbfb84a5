use super::s3_status;
use crate::harness::{Connection, KEY, Launch, Node, USER, noise};

#[test]
fn forwarded_headers_count_only_from_a_trusted_proxy() {
    for (trusted, is_believed) in [("127.0.0.0/8", true), ("192.0.2.1", false)] {
        let launch =
            Launch::serve().env("APUS_HTTP_TRUSTED_PROXIES", trusted).env("APUS_ACCESS_LOG_PATH", "-");
        let mut node = launch.start();
        let request = node.anonymous().ask_for_token(USER, KEY).header("X-Forwarded-For", "198.51.100.7");
        let request =
            request.header("X-Forwarded-Proto", "https").header("X-Forwarded-Host", "files.example");
        let (origin, client) = match is_believed {
            true => ("https://files.example".to_owned(), "198.51.100.7"),
            false => (format!("http://{}", node.address()), "127.0.0.1"),
        };
        assert_eq!(request.expect(200).header("X-Storage-Url"), format!("{origin}/v1/AUTH_test"));
        node.stop();
        assert!(
            node.output().contains(&format!("Z {client} - swift GET /auth/v1.0 200 ")),
            "{}",
            node.output()
        );
    }
    assert!(Launch::serve().env("APUS_HTTP_TRUSTED_PROXIES", "proxy").refusal().contains("10.0.0.0/8"));
}

#[test]
fn wrong_keys_hold_back_only_their_own_address_and_user() {
    let launch =
        Launch::serve().args(["--user", "other:user:key"]).env("APUS_HTTP_TRUSTED_PROXIES", "127.0.0.1");
    let node = launch.env("APUS_AUTH_FAILED_SIGN_INS_PER_MINUTE", "1").start();
    let client = node.client();
    client.ask_for_token(USER, "wrong").expect(401);
    let refusal = client.ask_for_token(USER, KEY).expect(429);
    assert!((1..=60).contains(&refusal.header("Retry-After").parse::<u32>().unwrap()));
    let sign_in = format!(r#"{{"user": "{USER}", "key": "{KEY}"}}"#);
    node.anonymous().post("/_apus/v1/session").body(sign_in).expect(429);

    assert_eq!(s3_status(&node, USER, KEY), 503);

    client.head("").expect(204);
    client.ask_for_token("other:user", "key").expect(200);
    client.ask_for_token(USER, KEY).header("X-Forwarded-For", "198.51.100.7").expect(200);

    assert_eq!(s3_status(&node, "other:user", "wrong"), 403);
    assert!((0..10).any(|_| s3_status(&node, "other:user", "wrong") == 503));
}

#[test]
fn idle_connections_make_way_and_leave_the_store_its_descriptors() {
    let node = Launch::serve().under("ulimit -n 128").start();
    let client = node.client();
    client.put("/c").expect(201);
    let body = noise(1, 3 << 20);
    let mut upload = client.put("/c/slow").header("Content-Length", body.len()).begin().unwrap();

    let idle: Vec<_> = (0..150).map(|_| Connection::open(node.address()).unwrap()).collect();
    client.put("/c/late").body("late").expect(201);
    upload.write(&body).unwrap();
    assert_eq!(upload.response().unwrap().status, 201);
    assert!(client.get("/c/slow").expect(200).body == body);
    assert!(!node.output().contains("Too many open files"), "{}", node.output());
    drop(idle);
}

#[test]
fn a_browser_at_the_root_finds_the_console_unless_that_is_off() {
    let browse = |node: &Node| node.anonymous().get("/").header("Accept", "text/html,*/*").send();
    assert_eq!(browse(&Node::start()).header("Location"), "/_apus/console/");

    let node = Launch::serve().env("APUS_CONSOLE_ENABLED", "false").start();
    assert_eq!(browse(&node).find_header("Location"), None);
    for path in ["/_apus/console/", "/_apus/swift"] {
        node.anonymous().get(path).expect(404);
    }
}
