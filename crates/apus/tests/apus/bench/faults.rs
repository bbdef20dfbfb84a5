//! What goes wrong is counted as what it is.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use super::{bench, measure};
use crate::harness::mock::{Mock, answer};

#[test]
fn errors_are_neither_retried_nor_throughput() {
    let mock = Mock::start(|request| match request.number % 4 {
        0 => answer(503, "X-Trans-Id: tx-busy\r\n", "busy"),
        _ => answer(200, "X-Trans-Id: tx-fine\r\n", "12345"),
    });
    let measured = measure(&bench(&format!("http -k -c 3 -n 40 --workers 2 {}/x", mock.url)), 3);
    let (run, total) = (measured.run(0), &measured.run(0)["total"]);
    assert_eq!([&total["count"], &total["errors"], &total["bytes"]], [30, 10, 150]);
    let rate = 30.0 / run["seconds"].as_f64().unwrap();
    assert!((total["per_second"].as_f64().unwrap() / rate - 1.0).abs() < 1e-9);
    assert_eq!(total["worst_transaction_id"], "tx-fine");
    assert!(measured.printed.contains("Errors: 10 × status 503 (tx-busy: busy)"), "{}", measured.printed);
}

#[test]
fn each_request_has_its_own_connection_unless_kept_alive() {
    for (flag, connections) in [("", 12), ("-k", 1)] {
        let mock = Mock::start(|_| answer(200, "", ""));
        measure(&bench(&format!("http -n 12 {flag} {}", mock.url)), 0);
        assert_eq!(mock.connections(), connections);
    }
}

#[test]
fn a_set_rate_charges_a_stall_to_every_request_that_it_delays() {
    let mock = Mock::start(|request| {
        sleep(Duration::from_millis(if request.number == 0 { 800 } else { 0 }));
        answer(200, "", "")
    });
    // All forty fall due in the first half of the stall. Timed from sending, only one would be slow.
    let measured = measure(&bench(&format!("http -k -n 40 --rate 100 {}", mock.url)), 0);
    assert!(measured.run(0)["total"]["last_byte"]["p50_ms"].as_f64().unwrap() >= 400.0);
}

#[test]
fn requests_that_a_stall_keeps_from_being_sent_are_reported() {
    let mock = Mock::start(|_| {
        sleep(Duration::from_millis(1500));
        answer(200, "", "")
    });
    let measured = measure(&bench(&format!("http -k -t 1 --rate 100 {}", mock.url)), 0);
    assert!(measured.run(0)["notes"][0].as_str().unwrap().ends_with("leave out: 99."));
}

#[test]
fn a_warm_up_is_shown_and_left_out() {
    let mock = Mock::start(|_| answer(200, "", ""));
    let measured = measure(&bench(&format!("http -k -n 5 --rate 20 --warm-up 1 {}", mock.url)), 0);
    assert_eq!([&measured.run(0)["warm_up"]["count"], &measured.run(0)["total"]["count"]], [20, 5]);
    assert!(measured.printed.contains("Warm-up: 1 s at 20.0/s"), "{}", measured.printed);
}

#[test]
fn a_silent_server_times_out() {
    let mock = Mock::start(|_| String::new());
    let measured = measure(&bench(&format!("http --timeout 0.2 {}", mock.url)), 3);
    assert_eq!(measured.run(0)["causes"]["timed out"]["count"], 1);
}

#[test]
fn a_wrong_body_is_an_error() {
    for (length, flag, cause) in [
        (999, "", "the body has the wrong length"),
        (1000, "--verify", "the body isn't what was last written"),
    ] {
        let mock = Mock::start(move |_| answer(200, "", &"x".repeat(length)));
        let measured =
            measure(&bench(&format!("run-scenario -f one.scenario {flag} -T t -S {}", mock.url)), 3);
        assert_eq!([&measured.run(0)["causes"][cause]["count"], &measured.run(0)["total"]["count"]], [20, 0]);
    }
}

#[test]
fn a_store_that_refuses_the_set_up_is_not_measured() {
    let mock = Mock::start(|_| answer(400, "", "Invalid X-Storage-Policy"));
    let refusal = bench(&format!("run-scenario -f one.scenario -p tin -T t -S {}", mock.url)).refusal();
    assert!(
        refusal.contains("creating containers failed: status 400 (Invalid X-Storage-Policy)"),
        "{refusal}"
    );
}

#[test]
fn keystone_is_asked_again_when_its_token_lapses() {
    let issued = AtomicUsize::new(0);
    let mock = Mock::start(move |request| {
        if request.head.starts_with("POST /v3/auth/tokens ") {
            let auth = &serde_json::from_slice::<Value>(&request.body).unwrap()["auth"];
            let user = json!({ "name": "u", "domain": { "id": "default" }, "password": "p" });
            assert_eq!(auth["identity"]["password"]["user"], user);
            assert_eq!(auth["scope"]["project"]["name"], "project");
            let endpoints = json!([{ "interface": "public", "url": format!("{}/v1/AUTH_p", request.url) }]);
            let body =
                json!({ "token": { "catalog": [{ "type": "object-store", "endpoints": endpoints }] } });
            return answer(
                201,
                &format!("X-Subject-Token: t{}\r\n", issued.fetch_add(1, SeqCst)),
                &body.to_string(),
            );
        }
        assert!(request.head.contains(" /v1/AUTH_p/ssbench_000000"));
        let has_lapsed = request.number >= 10 && request.head.contains("X-Auth-Token: t0");
        if has_lapsed { answer(401, "", "") } else { answer(200, "", &"x".repeat(1000)) }
    });
    let launch = bench("run-scenario -f one.scenario -u 1").env("OS_AUTH_URL", format!("{}/v3/", mock.url));
    let launch = launch.env("OS_USERNAME", "u").env("OS_PASSWORD", "p").env("OS_PROJECT_NAME", "project");
    let measured = measure(&launch.env("OS_CACERT", ""), 0);
    assert_eq!(measured.run(0)["total"]["count"], 20);
    assert!(measured.printed.contains("sent again with a new token"), "{}", measured.printed);
}
