//! Buckets across accounts: links, and names that all accounts share.

use crate::harness::{Launch, Node, S3, output_of, race};

const GUEST: (&str, &str) = ("test2:tester2", "testing2");
const AS_GUEST: &str = "--admin test2:tester2:testing2";
const LINK: &str = "link AUTH_test/photos AUTH_test2/theirs";

fn bucket(node: &Node, arguments: &str) -> Launch {
    node.launch().beside("bucket").args(arguments.split(' '))
}

#[track_caller]
fn run(node: &Node, arguments: &str) -> String {
    output_of(&mut bucket(node, arguments).command())
}

/// The bucket `photos` is open to the guest for listing and writing, and its object `shared` for reading.
fn scene() -> (Node, S3, S3) {
    let node = Launch::conformance().start();
    let (owner, guest) = (S3::new(&node), S3::signed_by(&node, GUEST.0, GUEST.1));
    let [read, write] = ["x-amz-grant-read", "x-amz-grant-write"].map(|name| (name, "id=test2:tester2"));
    owner.with("PUT", "/photos", &[read, write], []).expect(200);
    owner.with("PUT", "/photos/shared", &[read], "shared").expect(200);
    owner.with("PUT", "/photos/closed", &[], "closed").expect(200);
    (node, owner, guest)
}

#[test]
fn a_guest_reaches_what_it_is_granted_through_a_link_alone() {
    let (mut node, _, guest) = scene();
    guest.request("GET", "/theirs/shared").expect(404);
    run(&node, &format!("{LINK} {AS_GUEST}"));
    node.restart();
    let (owner, guest) = (S3::new(&node), S3::signed_by(&node, GUEST.0, GUEST.1));
    assert!(run(&node, "list AUTH_test2").contains("theirs  AUTH_test/photos"));

    guest.request("GET", "/photos/shared").expect(404);
    assert_eq!(guest.request("GET", "/theirs/shared").expect(200).text(), "shared");
    assert_eq!(guest.request("GET", "/theirs").expect(200).element("Name"), "theirs");
    guest.request("GET", "/theirs/closed").expect(403);
    guest.request("DELETE", "/theirs").expect(403);
    assert_eq!(guest.request("PUT", "/theirs").expect(409).element("Code"), "BucketAlreadyOwnedByYou");
    guest.with("PUT", "/theirs/copy", &[("x-amz-copy-source", "/theirs/shared")], []).expect(200);
    assert_eq!(guest.upload_part("/theirs/parts", "part").1.expect(200).element("Bucket"), "theirs");
    assert_eq!(owner.request("GET", "/photos/parts").expect(200).text(), "part");

    owner.with("PUT", "/photos?acl", &[("x-amz-acl", "private")], []).expect(200);
    guest.with("PUT", "/theirs/late", &[], "late").expect(403);
    run(&node, &format!("unlink AUTH_test2/theirs {AS_GUEST}"));
    guest.request("GET", "/theirs/shared").expect(404);
    owner.request("GET", "/photos/shared").expect(200);
}

#[test]
fn links_are_listed_among_an_accounts_buckets_and_have_their_buckets_cors_rules() {
    let (node, owner, guest) = scene();
    run(&node, LINK);
    for name in ["/first", "/zoo"] {
        guest.request("PUT", name).expect(200);
    }
    let mut token = String::new();
    for name in ["first", "theirs", "zoo"] {
        let page = guest.request("GET", format!("/?max-buckets=1&continuation-token={token}")).expect(200);
        assert_eq!(
            (&*page.element("Name"), page.text().contains("ContinuationToken")),
            (name, name != "zoo")
        );
        name.clone_into(&mut token);
    }

    let rule =
        "<AllowedOrigin>*</AllowedOrigin><AllowedMethod>GET</AllowedMethod><AllowedHeader>*</AllowedHeader>";
    let rules = format!("<CORSConfiguration><CORSRule>{rule}</CORSRule></CORSConfiguration>");
    owner.with("PUT", "/photos?cors", &[], rules).expect(200);
    let preflight = node.anonymous().request("OPTIONS", "/theirs/shared").header("Origin", "https://a.test");
    let preflight = preflight.header("Access-Control-Request-Method", "GET");
    preflight.header("Access-Control-Request-Headers", "authorization").expect(200);
}

#[test]
fn only_an_accounts_owners_link_into_it_and_they_learn_nothing_of_others() {
    let (node, _, guest) = scene();
    guest.request("PUT", "/own").expect(200);
    run(&node, LINK);
    for (arguments, complaint) in [
        ("link AUTH_test/photos AUTH_test2/planted --admin test:tester:testing", "is no owner of AUTH_test2"),
        ("list AUTH_test2 --admin test:tester:testing", "is no owner"),
        ("link AUTH_test2/own AUTH_test/mine --admin test:tester3:testing3", "is no owner"),
        ("link AUTH_test/photos AUTH_test2/own", "has a bucket of that name"),
        ("link AUTH_test2/own AUTH_test2/theirs", "unlink it first"),
        ("link AUTH_test/missing AUTH_test2/other", "has no bucket missing"),
        ("link test/photos AUTH_test2/other", "AUTH_test"),
        ("link AUTH_test/photos AUTH_test2/a*b", "letters, digits"),
        ("unlink AUTH_test2/other", "has no link other"),
    ] {
        let refusal = bucket(&node, arguments).refusal();
        assert!(refusal.contains(complaint), "{arguments}: {refusal}");
    }
    run(&node, &format!("link AUTH_test/missing AUTH_test2/probe {AS_GUEST}"));
    assert_eq!(guest.request("GET", "/probe").expect(403).element("Code"), "AccessDenied");
}

fn one_account_wins_each_name(signers: &[S3]) {
    for round in 0..20 {
        let name = format!("/name-{round}");
        let statuses = race(signers.len(), |index| signers[index].request("PUT", &name).send().status);
        assert_eq!(statuses.iter().filter(|status| **status == 200).count(), 1, "{statuses:?}");
        for (signer, status) in signers.iter().zip(statuses) {
            assert!([200, 409].contains(&status));
            signer.request("HEAD", &name).expect(if status == 200 { 200 } else { 403 });
        }
    }
}

fn users() -> [String; 4] {
    ["a", "b", "c", "d"].map(|account| format!("{account}:owner"))
}

#[test]
fn racing_creations_of_a_global_name_have_one_winner() {
    let launch = Launch::serve().env("APUS_S3_GLOBAL_BUCKET_NAMES", "true");
    let node =
        users().iter().fold(launch, |launch, user| launch.args(["--user", &format!("{user}:key")])).start();
    one_account_wins_each_name(&users().map(|user| S3::signed_by(&node, &user, "key")));
}
