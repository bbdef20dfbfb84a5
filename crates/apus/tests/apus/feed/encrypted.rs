use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use md5::{Digest, Md5};

use super::replication::{LOCAL, STATUS, history};
use super::{
    Hook, Relay, drained, health, launch, make_synced, make_versioned, notify_of_everything, operator,
    replicate, replication, verify,
};
use crate::encryption::{files_with, with_root};
use crate::harness::{S3, eventually, md5_hex};

const MARK: &str = "a mark that no file may hold";

#[test]
fn an_encrypted_site_sends_what_clients_read_and_keeps_none_of_it_in_clear() {
    let (hook, relay) = (Hook::start(), Relay::start());
    let site = |more: &str| with_root(launch(more).args(["--data", "a"])).start();
    let (here, there) = (site(&(hook.settings() + &relay.settings())), site(&relay.settings()));
    for (node, sends) in [(&there, false), (&here, true)] {
        make_versioned(&S3::new(node), "photos");
        make_synced(node, "synced", sends);
    }
    let s3 = S3::new(&here);
    replicate(&here, "photos");
    notify_of_everything(&s3, "photos");
    hook.set_down(true);
    for path in ["/photos/a", "/synced/a"] {
        s3.with("PUT", path, &[("x-amz-meta-note", MARK)], MARK).expect(200);
    }
    s3.upload_part("/photos/parts", MARK).1.expect(200);
    let (key, md5) = (STANDARD.encode([7; 32]), STANDARD.encode(Md5::digest([7; 32])));
    let customer = [
        ("x-amz-server-side-encryption-customer-algorithm", "AES256"),
        ("x-amz-server-side-encryption-customer-key", &key),
        ("x-amz-server-side-encryption-customer-key-md5", &md5),
    ];
    s3.with("PUT", "/photos/private", &customer, MARK).expect(200);
    hook.set_down(false);
    relay.lead_to(Some(&there));
    drained(&here);

    assert!(hook.records().iter().any(|it| it["s3"]["object"]["eTag"] == md5_hex(MARK)));
    assert_eq!(history(&there, "photos"), history(&here, "photos")[..2]);
    assert_eq!(s3.with("HEAD", "/photos/private", &customer, "").expect(200).header(STATUS), "FAILED");
    assert_eq!(s3.request("HEAD", "/photos/a").expect(200).header(STATUS), "COMPLETED");
    for path in ["/photos/a", "/synced/a"] {
        let copy = S3::new(&there).request("GET", path).expect(200);
        assert_eq!((&*copy.text(), copy.header("x-amz-meta-note")), (MARK, MARK));
    }
    for node in [&here, &there] {
        let found = files_with(&node.launch().path("a"), &[MARK.as_bytes(), md5_hex(MARK).as_bytes()]);
        assert!(found.is_empty(), "{found:?}");
    }
}

#[test]
fn a_version_stays_replicated_when_it_is_encrypted_later() {
    let plain = launch("").args(["--data", "a"]).env("APUS_STORE_UPKEEP_INTERVAL", "100ms");
    let mut node = plain.start();
    let s3 = S3::new(&node);
    ["photos", "copies"].into_iter().for_each(|bucket| make_versioned(&s3, bucket));
    s3.with("PUT", "/photos?replication", &[], replication(LOCAL, "copies")).expect(200);
    s3.with("PUT", "/photos/a", &[], "older").expect(200);
    drained(&node);
    node.stop();
    let node = with_root(plain).start();
    let s3 = S3::new(&node);
    eventually("the order is taken", || {
        (operator(&node).post("/encryption/apply").send().status < 300).then_some(())
    });
    let head = |path| s3.request("HEAD", path).expect(200);
    eventually("it is encrypted", || head("/photos/a").find_header("x-amz-server-side-encryption").map(drop));
    assert_eq!(head("/photos/a").header(STATUS), "COMPLETED");
    s3.upload_part("/photos/parts", "newer").1.expect(200);
    drained(&node);
    assert_eq!(health(&node)["targets"][0]["given_up"], 0);
    assert_eq!(history(&node, "copies"), history(&node, "photos"));
    assert_eq!(verify(&node, "photos", &["--data", "a"])["differing"], 0);
}
