//! The verifier, with certificates that OpenSSL makes.
#![cfg(test)]

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use apus_trust::{Verifier, read_pem};
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::UnixTime;

/// Writes `NAME.pem` for `example.test`, good for two days.
fn make(folder: &Path, name: &str, options: &str) {
    let words = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN={name} \
         -addext subjectAltName=DNS:example.test -keyout {name}.key -out {name}.pem {options}"
    );
    let output = Command::new("openssl").args(words.split_whitespace()).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[test]
fn a_certificate_is_believed_if_it_is_trusted_or_vouched_for_current_and_names_the_server() {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str| folder.path().join(format!("{name}.pem"));
    make(folder.path(), "own", "");
    make(folder.path(), "other", "");
    make(folder.path(), "issued", "-CA own.pem -CAkey own.key -addext basicConstraints=CA:FALSE");
    let text = std::fs::read_to_string(file("own")).unwrap();
    std::fs::write(file("windows"), format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();

    let believes = |verifier: &Verifier, shown: &str, name: &str, days_ahead: i64| {
        let now = UnixTime::now().as_secs().saturating_add_signed(days_ahead * 86_400);
        let (shown, now) =
            (read_pem(&file(shown)).unwrap(), UnixTime::since_unix_epoch(Duration::from_secs(now)));
        verifier.verify_server_cert(&shown[0], &[], &name.try_into().unwrap(), &[], now).is_ok()
    };
    for (trusted, shown, is_believed) in [
        ("own", "own", true),
        ("windows", "own", true),
        ("own", "issued", true),
        ("issued", "issued", true),
        ("issued", "own", false),
        ("other", "own", false),
        ("other", "issued", false),
    ] {
        let verifier = Verifier::trusting(Some(&file(trusted))).unwrap();
        assert_eq!(believes(&verifier, shown, "example.test", 0), is_believed, "{trusted} {shown}");
        for (name, days_ahead) in [("elsewhere.test", 0), ("example.test", 3), ("example.test", -1)] {
            assert!(!believes(&verifier, shown, name, days_ahead), "{trusted} {shown} {name} {days_ahead}");
        }
        assert_eq!(believes(&verifier.for_any_name(), shown, "elsewhere.test", 0), is_believed);
    }
    assert!(believes(&Verifier::accepting_any(), "own", "elsewhere.test", 3));
    let refusal = Verifier::trusting(Some(&folder.path().join("own.key"))).unwrap_err();
    assert!(refusal.to_string().contains("own.key doesn't hold the certificate"), "{refusal}");
}
