//! Clients that close their connection while their request waits for its turn under a rate limit.

use std::fs;
use std::net::Shutdown;

use super::site::{Site, send, status};
use crate::harness::{Launch, eventually};

/// After its first container, the account waits for `1 / rate` seconds before each write.
fn paced_site(rate: f64, is_secure: bool) -> Site {
    let limits = format!("[swift.rate_limits]\naccount_writes = {rate}\nmax_wait = '10h'");
    let site =
        Site::start(Launch::serve().settings(&limits).env("APUS_ACCESS_LOG_PATH", "log"), is_secure, |_| ());
    assert_eq!(status(&mut site.send(&site.head("PUT", "/c", "Content-Length: 0\r\n"))), 201);
    site
}

#[test]
fn a_silent_request_ends_when_its_client_leaves() {
    for is_secure in [false, true] {
        let site = paced_site(0.001, is_secure);
        // The last is more than the server reads before it is asked to, so the close lies behind unread bytes.
        let lengths = [0, 10, 40_000];
        for length in lengths {
            let head = site.head("PUT", "/c/o", &format!("Content-Length: {length}\r\n"));
            drop(site.send(&[head, vec![0; length]].concat()));
        }
        eventually("each request is given up", || {
            let log = fs::read_to_string(site.node.launch().path("log")).unwrap();
            (log.matches(" test:tester swift PUT /v1/AUTH_test/c/o 499 ").count() == lengths.len())
                .then_some(())
        });
    }
}

#[test]
fn a_client_that_only_stops_sending_gets_its_answer_however_late() {
    let site = paced_site(0.25, false);
    let mut stream = site.tcp(None);
    send(&mut stream, &[&site.head("PUT", "/c/o", "Content-Length: 4\r\n")[..], b"body"].concat()).unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    assert_eq!(status(&mut stream), 201);
}
