//! HTTPS on the API's port.

use std::fs;
use std::process::Command;

use crate::harness::{Launch, Node, eventually, output_of};

/// Writes `NAME.crt` and `NAME.key` for 127.0.0.1, signed by themselves.
pub fn make_certificate(launch: &Launch, name: &str) {
    let options = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN={name} \
         -addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.crt"
    );
    output_of(Command::new("openssl").args(options.split_whitespace()).current_dir(launch.path("")));
}

/// `launch`, with the certificate `site.crt`.
pub fn over_https(launch: Launch) -> Launch {
    make_certificate(&launch, "site");
    launch.args(["--tls-cert", "site.crt", "--tls-key", "site.key"])
}

/// The head of the answer to signing in, if the node's certificate is the one in `trusted`.
fn sign_in(node: &Node, trusted: &str) -> Option<String> {
    let mut curl = Command::new("curl");
    curl.args(["-si", "-H", "X-Auth-User: test:tester", "-H", "X-Auth-Key: testing", "--cacert"]);
    curl.arg(node.launch().path(trusted)).arg(format!("https://{}/auth/v1.0", node.address())).env_clear();
    let output = curl.output().unwrap();
    output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
}

#[test]
fn a_renewed_certificate_is_used_without_a_restart_and_a_broken_one_is_not() {
    let launch = over_https(Launch::serve());
    fs::copy(launch.path("site.crt"), launch.path("old.crt")).unwrap();
    let node = launch.start();
    assert!(
        sign_in(&node, "old.crt").unwrap().contains(&format!("X-Storage-Url: https://{}/", node.address()))
    );

    make_certificate(&launch, "new");
    fs::copy(launch.path("new.crt"), launch.path("site.crt")).unwrap();
    eventually("the odd pair is noticed", || node.output().contains("keeping the previous").then_some(()));
    assert!(sign_in(&node, "old.crt").is_some());

    let key = fs::read_to_string(launch.path("new.key")).unwrap();
    fs::write(launch.path("site.key"), format!("\u{feff}{}\r\n", key.replace('\n', "\r\n"))).unwrap();
    eventually("the new certificate is in use", || sign_in(&node, "new.crt"));
    assert!(sign_in(&node, "old.crt").is_none());
}

#[test]
fn a_certificate_that_cannot_be_used_stops_the_start() {
    let launch = Launch::serve();
    make_certificate(&launch, "one");
    make_certificate(&launch, "other");
    for (flags, complaint) in [
        ("--tls-cert one.crt", "needs both --tls-cert and --tls-key"),
        ("--tls-cert none.crt --tls-key one.key", "cannot read the TLS certificate none.crt"),
        ("--tls-cert one.key --tls-key one.crt", "one.key holds no certificate"),
        ("--tls-cert one.crt --tls-key other.key", "other.key is not a usable key for one.crt"),
    ] {
        let refusal = launch.clone().args(flags.split(' ')).refusal();
        assert!(refusal.contains(complaint), "{refusal}");
    }
    assert!(!launch.path("apus-data").exists());
}
