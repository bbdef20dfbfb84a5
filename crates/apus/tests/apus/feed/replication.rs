use serde_json::{Value, json};

use super::{
    TAGS, ann, drained, failure, health, launch, make_versioned, operator, replicate, replication, two_sites,
    verify,
};
use crate::harness::{Node, S3, eventually, noise, quote};

pub const STATUS: &str = "x-amz-replication-status";
const LOCK: &str =
    "<ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled></ObjectLockConfiguration>";
const HOLD: &str = "<LegalHold><Status>ON</Status></LegalHold>";
pub const LOCAL: &str = "arn:aws:iam:::role/any";

/// All that a listing says of each version, but for when its metadata last changed.
pub fn history(node: &Node, bucket: &str) -> Vec<Value> {
    let (fields, mut versions) =
        (["name", "version_id", "hash", "bytes", "content_type", "is_latest"], Vec::new());
    let mut after = String::new();
    loop {
        let page = node.client().get(format!("/{bucket}?versions&format=json{after}")).expect(200).json();
        let Some(last) = page.as_array().unwrap().last() else { return versions };
        let [name, id] = ["name", "version_id"].map(|field| quote(last[field].as_str().unwrap()));
        after = format!("&marker={name}&version_marker={id}");
        versions.extend(page.as_array().unwrap().iter().map(|it| json!(fields.map(|field| &it[field]))));
    }
}

#[test]
fn a_replica_has_its_versions_id_etag_metadata_tags_and_lock() {
    let [(here, _), (there, _)] = two_sites("");
    let (near, far) = (S3::new(&here), S3::new(&there));
    for s3 in [&near, &far] {
        make_versioned(s3, "photos");
        s3.with("PUT", "/photos?object-lock", &[], LOCK).expect(200);
    }
    near.with("PUT", "/photos/before", &[], "older than the rule").expect(200);
    replicate(&here, "photos");
    let headers = [
        ("x-amz-meta-bird", "swift"),
        ("x-amz-object-lock-mode", "COMPLIANCE"),
        ("x-amz-object-lock-retain-until-date", "2200-01-01T00:00:00Z"),
    ];
    near.with("PUT", "/photos/a%20%C3%A9", &headers, noise(1, 3 << 20)).expect(200);
    near.upload_part("/photos/parts", "part").1.expect(200);
    let gone = near.with("PUT", "/photos/gone", &[], "bytes").expect(200);
    near.request("DELETE", "/photos/gone").expect(204);
    drained(&here);
    near.with("PUT", "/photos/parts?tagging", &[], TAGS).expect(200);
    near.with("PUT", "/photos/parts?legal-hold", &[], HOLD).expect(200);
    here.client().post("/photos/before").header("X-Object-Meta-Bird", "martin").expect(202);
    drained(&here);

    assert_eq!((history(&there, "photos"), history(&here, "photos").len()), (history(&here, "photos"), 5));
    for name in ["before", "a%20%C3%A9", "parts"] {
        let [original, replica] =
            [&near, &far].map(|s3| s3.request("GET", format!("/photos/{name}")).expect(200));
        assert_eq!([original.header(STATUS), replica.header(STATUS)], ["COMPLETED", "REPLICA"]);
        assert!(original.body == replica.body);
        let others = ["etag", "x-amz-version-id", "x-amz-tagging-count", "x-amz-object-lock-legal-hold"];
        for header in others.into_iter().chain(headers.map(|it| it.0)) {
            assert_eq!(original.find_header(header), replica.find_header(header), "{header} of {name}");
        }
    }
    assert_eq!(verify(&here, "photos", &[]), json!({"compared": 5, "differing": 0, "mismatches": []}));

    let version = format!("/photos/gone?versionId={}", gone.header("x-amz-version-id"));
    near.request("DELETE", &version).expect(204);
    drained(&here);
    far.request("GET", &version).expect(200);
}

#[test]
fn two_sites_that_replicate_to_each_other_agree_and_then_fall_silent() {
    let sites = two_sites("").map(|(node, _)| node);
    sites.iter().for_each(|node| make_versioned(&S3::new(node), "photos"));
    sites.iter().for_each(|node| replicate(node, "photos"));
    sites.iter().for_each(|node| drop(drained(node)));
    for round in 0..60 {
        let (s3, path) = (S3::new(&sites[round % 2]), format!("/photos/{}", round % 3));
        match round % 7 {
            6 => s3.request("DELETE", path).expect(204),
            _ => s3.with("PUT", path, &[], round.to_string()).expect(200),
        };
    }
    let [first, second] = sites.each_ref().map(|node| drained(node).remove(0));
    assert!([first, second].iter().all(|it| it["delivered"] == 30), "a replica was sent back");
    assert_eq!(history(&sites[0], "photos"), history(&sites[1], "photos"));

    let [near, far] = sites.each_ref().map(S3::new);
    near.request("PUT", "/photos/tagged").expect(200);
    drained(&sites[0]);
    far.with("PUT", "/photos/tagged?tagging", &[], TAGS).expect(200);
    // The change is news at the original's site, which passes it on once.
    assert_eq!([1, 0, 1].map(|site| drained(&sites[site])[0]["delivered"].take()), [31, 32, 31]);
    assert_eq!(near.request("GET", "/photos/tagged?tagging").expect(200).element("Key"), "a");
}

#[test]
fn a_change_of_a_stale_versions_metadata_stays_with_that_version() {
    let [(here, to_here), (there, _)] = two_sites("");
    [&here, &there].into_iter().for_each(|node| make_versioned(&S3::new(node), "photos"));
    replicate(&here, "photos");
    let old = S3::new(&here).with("PUT", "/photos/a", &[], "old").expect(200);
    drained(&here);
    to_here.lead_to(None);
    replicate(&there, "photos");
    S3::new(&there).with("PUT", "/photos/a", &[], "new").expect(200);
    here.client().post("/photos/a").header("X-Object-Meta-Bird", "martin").expect(202);
    drained(&here);
    to_here.lead_to(Some(&here));
    drained(&there);
    for s3 in [&here, &there].map(S3::new) {
        assert_eq!(s3.request("GET", "/photos/a").expect(200).text(), "new");
        let stale = s3.request("HEAD", format!("/photos/a?versionId={}", old.header("x-amz-version-id")));
        assert_eq!(stale.expect(200).header("x-amz-meta-bird"), "martin");
    }
}

#[test]
fn a_backlog_that_overflows_is_replaced_by_a_listing() {
    let [(here, _), (there, relay)] = two_sites("feed.backlog_max = 20");
    relay.lead_to(None);
    let near = S3::new(&here);
    [&here, &there].into_iter().for_each(|node| make_versioned(&S3::new(node), "photos"));
    replicate(&here, "photos");
    for number in 0..120 {
        near.with("PUT", format!("/photos/{}", number % 50), &[], number.to_string()).expect(200);
    }
    near.request("DELETE", "/photos/7").expect(204);
    failure(&here);
    eventually("the backlog is cut", || {
        (health(&here)["targets"][0]["backlog"].as_u64() <= Some(20)).then_some(())
    });
    assert_eq!(near.request("HEAD", "/photos/0").expect(200).header(STATUS), "PENDING");
    relay.lead_to(Some(&there));
    assert_eq!(drained(&here)[0]["given_up"], 0);
    assert_eq!((history(&there, "photos"), history(&here, "photos").len()), (history(&here, "photos"), 121));
}

#[test]
fn verify_finds_and_mends_what_the_other_site_has_lost() {
    let [(here, _), (there, _)] = two_sites("");
    let (near, far) = (S3::new(&here), S3::new(&there));
    make_versioned(&near, "photos");
    far.request("PUT", "/photos").expect(200);
    replicate(&here, "photos");
    let lost = near.with("PUT", "/photos/lost", &[], "bytes").expect(200);
    near.with("PUT", "/photos/kept", &[], "bytes").expect(200);
    assert!(failure(&here).contains("needs versioning"));
    make_versioned(&far, "photos");
    drained(&here);
    far.request("DELETE", format!("/photos/lost?versionId={}", lost.header("x-amz-version-id"))).expect(204);
    for flags in [&[][..], &["--mend"]] {
        let found = verify(&here, "photos", flags);
        assert_eq!((&found["differing"], &found["mismatches"][0]["name"]), (&json!(1), &json!("lost")));
    }
    drained(&here);
    assert_eq!(verify(&here, "photos", &[])["differing"], 0);
    assert_eq!(history(&there, "photos"), history(&here, "photos"));
}

#[test]
fn an_object_from_before_versioning_is_the_null_version_there_too() {
    let [(here, _), (there, _)] = two_sites("");
    let (near, far) = (S3::new(&here), S3::new(&there));
    near.request("PUT", "/photos").expect(200);
    near.with("PUT", "/photos/a", &[], "old").expect(200);
    [&near, &far].into_iter().for_each(|s3| make_versioned(s3, "photos"));
    replicate(&here, "photos");
    drained(&here);
    near.with("PUT", "/photos/a?tagging", &[], TAGS).expect(200);
    drained(&here);
    assert_eq!(verify(&here, "photos", &[]), json!({"compared": 1, "differing": 0, "mismatches": []}));
    near.with("PUT", "/photos/a", &[], "new").expect(200);
    drained(&here);
    assert_eq!(far.request("GET", "/photos/a?versionId=null").expect(200).text(), "old");
    assert_eq!(verify(&here, "photos", &[]), json!({"compared": 2, "differing": 0, "mismatches": []}));
}

#[test]
fn a_version_that_the_other_side_refuses_fails_alone() {
    let [(here, _), (there, _)] = two_sites("");
    let (near, far) = (S3::new(&here), S3::new(&there));
    [&near, &far].into_iter().for_each(|s3| make_versioned(s3, "photos"));
    near.with("PUT", "/photos?object-lock", &[], LOCK).expect(200);
    replicate(&here, "photos");
    near.with("PUT", "/photos/held", &[("x-amz-object-lock-legal-hold", "ON")], "bytes").expect(200);
    near.with("PUT", "/photos/plain", &[], "bytes").expect(200);
    let error = eventually("the refusal shows", || {
        drained(&here)[0]["last_error"]["text"].as_str().map(String::from)
    });
    assert!(error.contains("held"), "{error}");
    let status = |name| near.request("HEAD", format!("/photos/{name}")).expect(200).header(STATUS).to_owned();
    assert_eq!(["held", "plain"].map(status), ["FAILED", "COMPLETED"]);
}

#[test]
fn within_one_store_a_rule_has_only_its_creators_rights() {
    let node = launch("").start();
    let (s3, ann) = (S3::new(&node), ann(&node));
    s3.request("PUT", "/plain").expect(200);
    ["photos", "copies"].into_iter().for_each(|bucket| make_versioned(&s3, bucket));
    for (bucket, role, destination) in [
        ("plain", LOCAL, "copies"),
        ("photos", LOCAL, "plain"),
        ("photos", LOCAL, "photos"),
        ("photos", "unknown", "b"),
    ] {
        s3.with("PUT", format!("/{bucket}?replication"), &[], replication(role, destination)).expect(400);
    }
    s3.with("PUT", "/photos?replication", &[], replication(LOCAL, "copies")).expect(200);
    s3.with("PUT", "/photos/a", &[], "bytes").expect(200);
    s3.upload_part("/photos/parts", "part").1.expect(200);
    s3.request("DELETE", "/photos/a").expect(204);
    drained(&node);
    assert_eq!(history(&node, "copies"), history(&node, "photos"));
    let etags = ["photos", "copies"]
        .map(|it| s3.request("HEAD", format!("/{it}/parts")).expect(200).header("etag").to_owned());
    assert_eq!(etags[0], etags[1]);
    s3.request("DELETE", "/photos?replication").expect(204);
    eventually("the outbox goes", || drained(&node).is_empty().then_some(()));

    make_versioned(&ann, "shop");
    let allow = |action: &str| {
        let (who, resource) = (json!({"AWS": "arn:aws:iam::shop:user/ann"}), "arn:aws:s3:::copies/*");
        let statement = json!({"Effect": "Allow", "Principal": who, "Action": action, "Resource": resource});
        s3.with("PUT", "/copies?policy", &[], json!({"Statement": statement}).to_string()).expect(204);
    };
    allow("s3:PutObject");
    let link = json!({"name": "copies", "account": "AUTH_test", "bucket": "copies"});
    operator(&node).post("/accounts/AUTH_shop/links").body(link.to_string()).expect(200);
    ann.with("PUT", "/shop?replication", &[], replication(LOCAL, "copies")).expect(200);
    ann.with("PUT", "/shop/intruder", &[], "bytes").expect(200);
    failure(&node);
    s3.request("HEAD", "/copies/intruder").expect(404);
    allow("s3:*");
    drained(&node);
    assert_eq!(s3.request("HEAD", "/copies/intruder").expect(200).header(STATUS), "REPLICA");
    operator(&node)
        .post("/replication/verify")
        .body(r#"{"account": "AUTH_test", "container": "plain"}"#)
        .expect(400);
}

#[test]
fn a_replica_replaces_nothing_in_a_bucket_without_versioning() {
    let node = launch("").start();
    let (s3, ann) = (S3::new(&node), ann(&node));
    s3.request("PUT", "/copies").expect(200);
    s3.with("PUT", "/copies/a", &[], "the only copy").expect(200);
    ann.request("PUT", "/shop").expect(200);
    ann.with("PUT", "/shop/a", &[], "from before versioning").expect(200);
    make_versioned(&ann, "shop");
    // She may not ask for its versioning, so her rule isn't refused at once.
    let (who, resource) = (json!({"AWS": "arn:aws:iam::shop:user/ann"}), "arn:aws:s3:::copies/*");
    let statement = json!({"Effect": "Allow", "Principal": who, "Action": "s3:*", "Resource": resource});
    s3.with("PUT", "/copies?policy", &[], json!({"Statement": statement}).to_string()).expect(204);
    let link = json!({"name": "copies", "account": "AUTH_test", "bucket": "copies"});
    operator(&node).post("/accounts/AUTH_shop/links").body(link.to_string()).expect(200);
    ann.with("PUT", "/shop?replication", &[], replication(LOCAL, "copies")).expect(200);
    assert!(failure(&node).contains("versioning"));
    assert_eq!(s3.request("GET", "/copies/a").expect(200).text(), "the only copy");
}
