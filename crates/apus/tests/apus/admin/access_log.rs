use std::fs::{self, File};

use rustix::fs::{CWD, Mode, mkfifoat};
use serde_json::{Value, json};

use super::metrics::{METRICS_TOKEN, figure};
use crate::harness::{Connection, KEY, Launch, eventually, noise};

fn logged(format: &str) -> Launch {
    Launch::serve().env("APUS_ACCESS_LOG_PATH", "access.log").env("APUS_ACCESS_LOG_FORMAT", format)
}

#[test]
fn a_line_says_who_did_what_and_how_many_bytes_moved() {
    let mut node = logged("json").start();
    let client = node.client();
    client.put("/c").expect(201);
    let put = client.put("/c/large").body(noise(1, 3_000_000)).expect(201);
    let get = client.get("/c/large").header("User-Agent", "a \"quoted\\\" é").expect(200);
    node.stop();

    let log = fs::read_to_string(node.launch().path("access.log")).unwrap();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines.len(), 4);
    for (response, expected) in [
        (put, json!({ "method": "PUT", "status": 201, "received_bytes": 3_000_000, "user": "test:tester" })),
        (
            get,
            json!({ "target": "/v1/AUTH_test/c/large", "sent_bytes": 3_000_000, "agent": "a %22quoted%5C%22 %C3%A9" }),
        ),
    ] {
        let line = lines.iter().find(|line| line["transaction"] == response.header("X-Trans-Id")).unwrap();
        assert!(expected.as_object().unwrap().iter().all(|(name, value)| line[name] == *value), "{line}");
        assert!(line["seconds"].as_f64().unwrap() > 0.0 && line["time"].as_str().unwrap().ends_with('Z'));
    }
}

#[test]
fn no_secret_reaches_the_log_and_it_follows_a_rotation() {
    let mut node = logged("text").start();
    let (client, path) = (node.client(), node.launch().path("access.log"));
    let query =
        "prefix=a%20b&temp_url_sig=SECRET&X-Amz-Signature=SECRET&Signature=SECRET&temp%5Furl_sig=SECRET";
    client.get(format!("/c/o?{query}")).header("Referer", "http://example/?SECRET").expect(401);
    let log = eventually("both lines are written", || {
        fs::read_to_string(&path).ok().filter(|log| log.matches('\n').count() == 2)
    });
    assert!(log.contains(" test:tester swift GET /v1/AUTH_test/c/o?prefix=a%20b&temp_url_sig=...&"), "{log}");
    assert!(
        ["SECRET", KEY, client.token.as_ref().unwrap()].iter().all(|secret| !log.contains(secret)),
        "{log}"
    );

    fs::rename(&path, path.with_extension("1")).unwrap();
    client.head("").expect(204);
    node.stop();
    assert!(fs::read_to_string(path).unwrap().contains(" HEAD /v1/AUTH_test 204 0 0 "));
}

#[test]
fn a_log_that_nobody_reads_drops_lines_and_holds_up_no_request() {
    let launch = logged("text").env("APUS_METRICS_TOKEN", METRICS_TOKEN);
    mkfifoat(CWD, launch.path("access.log"), Mode::RWXU).unwrap();
    let _unread = File::options().read(true).write(true).open(launch.path("access.log")).unwrap();
    let node = launch.start();
    let mut connection = Connection::open(node.address()).unwrap();
    let request = format!("GET /healthcheck?prefix={} HTTP/1.1\r\nHost: apus\r\n\r\n", "a".repeat(8000));
    eventually("lines are dropped", || {
        for _ in 0..200 {
            connection.write(&request).unwrap();
            assert_eq!(connection.response().unwrap().status, 200);
        }
        (figure(&node, "apus_access_log_dropped_lines_total") > 0.0).then_some(())
    });
}

#[test]
fn a_request_for_the_wsgi_host_is_logged_with_its_user() {
    let mut node = logged("text").env("APUS_WSGI_FOLDER", "wsgi").start();
    node.client().put("/c").expect(503);
    node.stop();
    let log = fs::read_to_string(node.launch().path("access.log")).unwrap();
    assert!(log.contains(" test:tester swift PUT /v1/AUTH_test/c 503 "), "{log}");
}

#[test]
fn a_log_that_cannot_be_opened_stops_the_start() {
    assert!(Launch::serve().env("APUS_ACCESS_LOG_PATH", "no/folder").refusal().contains("access_log.path"));
}
