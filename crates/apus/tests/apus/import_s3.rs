//! What S3 knows of an account, imported from another Apus in either API. `tools/moving` tests it with a real MinIO.

use serde_json::json;

use crate::harness::mock::{Mock, answer};
use crate::harness::{Connection, KEY, Launch, Node, S3, noise};

const PART_BYTES: usize = 5 << 20;
const FOREIGN: &str = "9f0c6c4e-6f0e-4b53-8c57-0d5f1d2a7b11";
const POLICY: &str = r#"{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Principal":"*","Action":"s3:GetObject","Resource":"arn:aws:s3:::plain/open"}]}"#;
const SETTINGS: [(&str, &str); 6] = [
    ("plain?policy", POLICY),
    ("plain?tagging", "<Tagging><TagSet><Tag><Key>a</Key><Value>b</Value></Tag></TagSet></Tagging>"),
    (
        "plain?cors",
        "<CORSConfiguration><CORSRule><AllowedOrigin>*</AllowedOrigin><AllowedMethod>GET</AllowedMethod></CORSRule>\
         </CORSConfiguration>",
    ),
    (
        "plain?lifecycle",
        "<LifecycleConfiguration><Rule><ID>old</ID><Status>Enabled</Status><Prefix>logs/</Prefix>\
         <Expiration><Days>9</Days></Expiration></Rule></LifecycleConfiguration>",
    ),
    (
        "plain?website",
        "<WebsiteConfiguration><IndexDocument><Suffix>i</Suffix></IndexDocument></WebsiteConfiguration>",
    ),
    (
        "locked?object-lock",
        "<ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled><Rule><DefaultRetention>\
         <Mode>COMPLIANCE</Mode><Days>3</Days></DefaultRetention></Rule></ObjectLockConfiguration>",
    ),
];

struct Move {
    nodes: [Node; 2],
    sides: [S3; 2],
}

impl Move {
    fn new() -> Self {
        let nodes = [(); 2].map(|()| Launch::conformance().start());
        let (sides, source) = (nodes.each_ref().map(S3::new), &S3::new(&nodes[0]));
        let put = |path: &str, headers: &[(&str, &str)], body: &str| {
            let answer = source.with("PUT", path, headers, body).send();
            assert!(answer.status < 300, "{path}: {answer:?}");
        };
        put("/plain", &[("x-amz-acl", "public-read")], "");
        put("/plain/open", &[], "by the policy");
        put(
            "/plain/shared",
            &[("x-amz-acl", "public-read"), ("x-amz-meta-a", "b"), ("x-amz-tagging", "c=d")],
            "by ACL",
        );
        put("/locked", &[("x-amz-bucket-object-lock-enabled", "true")], "");
        put(
            "/locked/key",
            &[("x-amz-apus-timestamp", "1600000000"), ("x-amz-apus-version-id", FOREIGN)],
            "first",
        );
        put("/locked/key", &[("x-amz-object-lock-legal-hold", "ON")], "second");
        for (target, document) in SETTINGS {
            put(&format!("/{target}"), &[], document);
        }
        put("/locked/retained", &[], "by the default");
        source.request("DELETE", "/locked/retained").expect(204);

        let id = source.request("POST", "/plain/parts?uploads").expect(200).element("UploadId");
        let parts = String::from_iter([(1, PART_BYTES + 1), (2, 7)].map(|(number, length)| {
            let target = format!("/plain/parts?partNumber={number}&uploadId={id}");
            let etag =
                source.with("PUT", target, &[], noise(number, length)).expect(200).header("ETag").to_owned();
            format!("<Part><PartNumber>{number}</PartNumber><ETag>{etag}</ETag></Part>")
        }));
        let completion = format!("<CompleteMultipartUpload>{parts}</CompleteMultipartUpload>");
        source.with("POST", format!("/plain/parts?uploadId={id}"), &[], completion).expect(200);
        Self { nodes, sides }
    }

    /// Over S3 as the account's owner, or else over Swift's API as an admin of another account.
    #[track_caller]
    fn run(&self, over_s3: bool, flags: &str, status: i32) -> String {
        let [from, to] = self.nodes.each_ref().map(Node::auth_url);
        let sides = match over_s3 {
            true => format!(
                "--s3=http://{} --from-user=test:tester --from-key={KEY} --to-user=test:tester --to-key={KEY}",
                self.nodes[0].address()
            ),
            false => format!(
                "--from={from} --from-user=admin:admin --from-key=admin --to-user=admin:admin --to-key=admin \
                 --account=AUTH_test"
            ),
        };
        let words = format!("{sides} --to={to} {flags}");
        let output = Launch::new("import").args(words.split_whitespace()).command().output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(status), "{said}");
        said
    }

    #[track_caller]
    fn assert_equal(&self) {
        let views = [
            "plain",
            "plain/shared",
            "plain/shared?tagging",
            "plain/parts?partNumber=2",
            "plain/parts?tagging",
            "locked?versions",
            "locked/key",
            &format!("locked/key?versionId={FOREIGN}"),
        ];
        for target in views.into_iter().chain(SETTINGS.map(|(target, _)| target)) {
            let [there, here] = self.sides.each_ref().map(|side| {
                let mut answer = side.request("GET", format!("/{target}")).send();
                assert!(answer.status < 300, "{target}: {answer:?}");
                let is_own = |name: &str| {
                    ["date", "length", "-id-2", "request-id", "trans-id"].iter().any(|it| name.ends_with(it))
                };
                answer.headers.retain(|(name, _)| !is_own(&name.to_lowercase()) || name.contains("until"));
                answer.headers.sort();
                // Whoever imports an object owns it.
                let text = String::from_utf8_lossy(&answer.body).into_owned();
                let pieces =
                    text.split("<Owner>").map(|it| it.split_once("</Owner>").map_or(it, |(_, rest)| rest));
                (answer.headers, pieces.collect::<String>())
            });
            assert_eq!(there, here, "{target}");
        }
        for path in ["/plain", "/plain/open", "/plain/shared", "/plain/parts"] {
            let [there, here] = self.nodes.each_ref().map(|node| node.anonymous().get(path).send().status);
            assert_eq!(there, here, "{path}");
        }
    }
}

#[test]
fn parts_tags_acls_locks_and_rules_arrive_and_catch_up_in_either_api() {
    for over_s3 in [true, false] {
        let it = Move::new();
        assert!(it.run(over_s3, "--dry-run", 0).contains("7 copied (5.0 MiB)"));
        it.sides[1].request("HEAD", "/plain").expect(404);
        assert!(it.run(over_s3, "", 0).contains("7 copied (5.0 MiB)"));
        it.assert_equal();

        let source = &it.sides[0];
        source.with("PUT", "/plain/shared?acl", &[("x-amz-acl", "private")], "").expect(200);
        source.with("PUT", "/plain/parts?tagging", &[], SETTINGS[1].1).expect(200);
        source
            .with("PUT", "/locked/key?legal-hold", &[], "<LegalHold><Status>OFF</Status></LegalHold>")
            .expect(200);
        source.with("PUT", "/plain?acl", &[("x-amz-acl", "private")], "").expect(200);
        let said = it.run(over_s3, "", 0);
        assert!(said.contains("0 copied (0 B), 3 updated"), "{said}");
        it.assert_equal();
        let said = it.run(over_s3, "--delete", 0);
        assert!(said.contains("0 copied (0 B), 0 updated, 0 deleted"), "{said}");
    }
}

#[test]
fn the_destinations_own_writes_go_only_with_delete() {
    let it = Move::new();
    assert!(it.run(true, "--verify", 0).contains("6 were read on both sides"));
    for path in ["/plain/open", "/plain/own"] {
        it.sides[1].with("PUT", path, &[], "written here").expect(200);
    }
    let said = it.run(true, "--quick", 1);
    assert!(
        said.contains("plain/open: the destination has a later write") && said.contains("has 1 of its"),
        "{said}"
    );
    assert_eq!(it.sides[1].request("GET", "/plain/open").expect(200).text(), "written here");

    assert!(it.run(true, "--delete", 0).contains("1 copied (13 B), 0 updated, 1 deleted"));
    assert_eq!(it.sides[1].request("GET", "/plain/open").expect(200).text(), "by the policy");
    assert!(it.run(true, "--verify", 0).contains("0 copied"));
}

#[test]
fn verifying_finds_other_bytes_under_the_same_id() {
    let it = Move::new();
    it.run(true, "--bucket=locked", 0);
    let version = format!("/locked/key?versionId={FOREIGN}");
    it.sides[1].request("DELETE", version).expect(204);
    let kept = [("x-amz-apus-timestamp", "1600000000"), ("x-amz-apus-version-id", FOREIGN)];
    it.sides[1].with("PUT", "/locked/key", &kept, "f1rst").expect(200);
    assert!(it.run(true, "--bucket=locked --verify --dry-run", 1).contains("differ in its bytes"));
}

#[test]
fn metadata_that_is_changed_in_place_catches_up() {
    let it = Move::new();
    let source = it.nodes[0].client();
    source.put("/plain/a%20b").header("X-Object-Meta-A", "b").expect(201);
    it.run(true, "", 0);
    source.post("/plain/shared").header("X-Object-Meta-C", "d").expect(202);
    source.post("/plain/a%20b").expect(202);
    assert!(
        it.run(true, "--quick --verify --dry-run", 1)
            .contains("a b: the two sides differ in its x-amz-meta-a")
    );
    assert!(it.run(true, "--dry-run", 0).contains("0 copied (0 B), 2 updated"));
    assert!(it.run(true, "--verify", 0).contains("0 copied (0 B), 2 updated"));
    it.assert_equal();
    assert!(it.run(true, "", 0).contains("0 copied (0 B), 0 updated"));
}

fn deny(s3: &S3, bucket: &str, action: &str) {
    let resource = format!("arn:aws:s3:::{bucket}/*");
    let statement = json!({"Effect": "Deny", "Principal": "*", "Action": action, "Resource": resource});
    s3.with("PUT", format!("/{bucket}?policy"), &[], json!({"Statement": statement}).to_string()).expect(204);
}

#[test]
fn a_key_that_cannot_see_tags_or_locks_copies_nothing_without_them() {
    let it = Move::new();
    deny(&it.sides[0], "plain", "s3:GetObjectTagging");
    deny(&it.sides[0], "locked", "s3:GetObjectRetention");
    let said = it.run(true, "", 1);
    assert!(["0 copied", "read ?tagging", "read ?retention"].iter().all(|it| said.contains(it)), "{said}");
}

#[test]
fn a_link_whose_tags_did_not_arrive_gets_them_in_the_next_pass() {
    let it = Move::new();
    let [source, destination] = &it.sides;
    source.request("PUT", "/links").expect(200);
    it.nodes[0].client().put("/links/a").header("X-Symlink-Target", "plain/open").expect(201);
    source.with("PUT", "/links/a?tagging", &[], SETTINGS[1].1).expect(200);
    deny(source, "links", "s3:GetObjectTagging");
    it.run(false, "", 1);
    [source, destination]
        .into_iter()
        .for_each(|side| drop(side.request("DELETE", "/links?policy").expect(204)));
    it.run(false, "", 0);
    assert_eq!(destination.request("GET", "/links/a?tagging").expect(200).element("Key"), "a");
    assert!(it.run(false, "", 0).contains("0 copied (0 B), 0 updated"));
}

#[test]
fn names_that_only_swift_allows_cross_with_their_parts() {
    let it = Move::new();
    let paths = ["/Odd%20%C3%A9/a/../b", "/Odd%20%C3%A9//c%20+%25"];
    it.nodes[0].client().put("/Odd%20%C3%A9").expect(201);
    paths.iter().for_each(|path| drop(it.sides[0].upload_part(path, "part").1.expect(200)));
    it.run(false, "", 0);
    for path in paths {
        let [there, here] = it.sides.each_ref().map(|side| side.request("HEAD", path).expect(200));
        assert_eq!(there.header("etag"), here.header("etag"));
    }
}

#[test]
fn a_store_that_lists_no_versions_gives_its_current_objects_and_takes_no_version_away() {
    let it = Move::new();
    let address = it.nodes[0].address();
    let front = Mock::start(move |request| {
        if request.head.contains("versions=") {
            return answer(501, "", "");
        }
        let mut connection = Connection::open(address).unwrap();
        connection.write(&request.head).unwrap();
        let response =
            if request.head.starts_with("HEAD") { connection.head() } else { connection.response() };
        let response = response.unwrap();
        answer(response.status, "", &response.text())
    });
    let sides = format!("--s3={} --to={} --from-key={KEY} --to-key={KEY}", front.url, it.nodes[1].auth_url());
    let flags = ["--from-user=test:tester", "--to-user=test:tester", "--bucket=locked"];
    let output = Launch::new("import").args(sides.split(' ').chain(flags)).command().output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success() && said.contains("1 copied") && said.contains("can't list its versions"),
        "{output:?}"
    );
    assert_eq!(it.sides[1].request("GET", "/locked/key").expect(200).text(), "second");

    it.run(true, "--bucket=locked", 0);
    let deleting = Launch::new("import").args(sides.split(' ').chain(flags).chain(["--delete", "--quick"]));
    let output = deleting.command().output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("versions now, so it is left"), "{output:?}");
    it.sides[1].request("HEAD", format!("/locked/key?versionId={FOREIGN}")).expect(200);
}

#[test]
fn only_a_reseller_admin_names_another_account() {
    let node = Launch::conformance().start();
    S3::new(&node).request("PUT", "/plain").expect(200);
    for (user, key, status) in [("admin:admin", "admin", 200), ("test2:tester2", "testing2", 404)] {
        S3::signed_by(&node, user, key)
            .with("HEAD", "/plain", &[("x-amz-apus-account", "AUTH_test")], "")
            .expect(status);
    }
}
