//! Apus's own S3 client, writing versions that keep their ids.

use apus_client::s3::{At, Client, Cursor, Tags, Upload, keep_version, tagging_header};
use apus_client::sigv4::Signer;
use apus_client::{Content, Headers, Site, Trust};
use futures_util::{StreamExt, stream};

use crate::harness::{Launch, Node, md5_hex};

const BUCKET: &str = "replica";
const KEY: &str = "a b+c%41/../ü\r?#&=";
const FOREIGN: &str = "9f0c6c4e-6f0e-4b53-8c57-0d5f1d2a7b11";
const FOREIGN_MARKER: &str = "3HL4kqtJlcpXroDTDmJ+rmSpXd3dIbrHY+MTRCxf3vjVBH40Nr8X8gdRQBpUMLUo";

fn client(node: &Node, user: &str, key: &str) -> Client {
    let site = Site::new(&format!("http://{}", node.address()).parse().unwrap(), &Trust::default());
    Client::new(site.unwrap(), Signer::new(user.into(), key.into(), "us-east-1".into()), "node")
}

fn keeping(timestamp: &str, id: Option<&str>) -> Headers {
    let mut headers = Headers::default();
    keep_version(&mut headers, timestamp, id);
    headers
}

async fn locked_bucket() -> (Node, Client) {
    let (node, mut headers) = (Launch::conformance().start(), Headers::default());
    let owner = client(&node, "test:tester", "testing");
    headers.set("x-amz-bucket-object-lock-enabled", true);
    owner.create_bucket(BUCKET, headers).await.unwrap();
    (node, owner)
}

#[tokio::test]
async fn versions_keep_their_ids_times_and_etags_in_any_order() {
    let ((_node, s3), at) = (locked_bucket().await, At::key(BUCKET, KEY));
    let tags = Tags::from([("a b".into(), "c+d".into())]);
    for _ in 0..2 {
        let marker = s3.delete(at, keeping("1600000003.00000", Some(FOREIGN_MARKER))).await.unwrap();
        assert_eq!(marker.version.unwrap(), FOREIGN_MARKER);

        let mut headers = keeping("1600000001.00000", Some(FOREIGN));
        headers.set("x-amz-tagging", tagging_header(&tags));
        headers.set("x-amz-meta-note", "two  spaces, ü");
        let pieces = stream::iter(["fir", "st"]).map(|piece| Ok(piece.into())).boxed();
        assert_eq!(s3.put(at, headers, Content::Stream(5, pieces)).await.unwrap().etag, md5_hex("first"));

        let id = s3.begin_upload(at, keeping("1600000002.00000", None)).await.unwrap();
        let upload = Upload { at, id: &id };
        let part = s3.put_part((upload, 1), Headers::default(), Content::Bytes(b"second")).await.unwrap();
        let whole = s3.complete_upload(upload, &[part]).await.unwrap();
        assert!(whole.etag.ends_with("-1") && whole.version.unwrap() == "1600000002.00000");
    }

    let (mut cursor, mut listed) = (Some(Cursor::default()), Vec::new());
    while let Some(from) = cursor {
        let page = s3.versions((BUCKET, "a b+"), &from, 1).await.unwrap();
        assert!(page.keeps_versions);
        listed
            .extend(page.versions.into_iter().map(|it| (it.key, it.id, it.timestamp.unwrap(), it.is_latest)));
        cursor = page.next;
    }
    let expected = [(FOREIGN_MARKER, 3), ("1600000002.00000", 2), (FOREIGN, 1)];
    assert_eq!(
        listed,
        expected.map(|(id, nth)| (KEY.into(), id.into(), format!("160000000{nth}.00000"), nth == 3))
    );
    let past_marker = Cursor { key: KEY.into(), version: FOREIGN_MARKER.into() };
    assert_eq!(s3.versions((BUCKET, ""), &past_marker, 9).await.unwrap().versions.len(), 2);

    let first = at.version(FOREIGN);
    assert_eq!(s3.get(first, Headers::default()).await.unwrap().bytes(9).await.unwrap(), b"first");
    assert_eq!(s3.tags(first).await.unwrap(), tags);
    s3.put_tags(first, &Tags::default()).await.unwrap();
    s3.put_legal_hold(first, true).await.unwrap();
    s3.put_retention(first, Some(("GOVERNANCE", "2100-01-01T00:00:00Z")), false).await.unwrap();
    let head = s3.head(first).await.unwrap().unwrap();
    let shown = ["x-amz-version-id", "last-modified", "x-amz-object-lock-legal-hold", "x-amz-tagging-count"];
    let expected = [Some(FOREIGN), Some("Sun, 13 Sep 2020 12:26:41 GMT"), Some("ON"), None];
    assert_eq!(shown.map(|name| head.text(name)), expected);
    assert_eq!(s3.delete(first, Headers::default()).await.unwrap_err().code(), "AccessDenied");
    let other = s3.put(at, keeping("1600000001.00000", Some(FOREIGN)), Content::Bytes(b"other")).await;
    assert_eq!(other.unwrap_err().code(), "VersionConflict");

    assert!(s3.head(at).await.unwrap().is_none());
    for _ in 0..2 {
        let removed = s3.delete(at.version(FOREIGN_MARKER), Headers::default()).await.unwrap();
        assert_eq!(removed.version.unwrap(), FOREIGN_MARKER);
    }
    assert_eq!(s3.get(at, Headers::default()).await.unwrap().bytes(9).await.unwrap(), b"second");
}

#[tokio::test]
async fn keeping_an_id_takes_a_right_of_its_own() {
    let ((node, owner), at) = (locked_bucket().await, At::key(BUCKET, "key"));
    let writer = client(&node, "test:tester3", "testing3");
    for (more, may) in [
        ("", [false, false]),
        (r#", "s3:ReplicateObject""#, [true, false]),
        (r#", "s3:ReplicateDelete""#, [false, true]),
    ] {
        let policy = format!(
            r#"{{"Version": "2012-10-17", "Statement": {{"Effect": "Allow", "Resource": "arn:aws:s3:::{BUCKET}/key",
            "Principal": {{"AWS": "arn:aws:iam::test:user/tester3"}},
            "Action": ["s3:PutObject", "s3:DeleteObject"{more}]}}}}"#
        );
        owner.put_setting(At::bucket(BUCKET), "policy", policy.as_bytes()).await.unwrap();
        writer.put(at, Headers::default(), Content::Bytes(b"a")).await.unwrap();
        let put = writer.put(at, keeping("5", None), Content::Bytes(b"a")).await;
        let outcomes = [put, writer.delete(at, keeping("6", None)).await];
        assert_eq!(
            outcomes.map(|it| it.err().and_then(|error| error.status())),
            may.map(|may| (!may).then_some(403))
        );
    }
}

#[tokio::test]
async fn a_bad_id_or_a_broken_body_writes_nothing() {
    let ((_node, s3), at) = (locked_bucket().await, At::key(BUCKET, "key"));
    for (time, id) in [("soon", None), ("0", None), ("9999999999", None), ("5", Some("short"))] {
        assert_eq!(
            s3.put(at, keeping(time, id), Content::Bytes(b"a")).await.unwrap_err().status(),
            Some(400)
        );
    }
    assert_eq!(s3.delete(at.version("5"), keeping("5", None)).await.unwrap_err().status(), Some(400));
    for (length, fails) in [(4, false), (2, false), (3, true)] {
        let failure = fails.then(|| Err(std::io::Error::other("unreadable")));
        let pieces = stream::iter([Ok("abc".into())].into_iter().chain(failure)).boxed();
        assert!(s3.put(at, Headers::default(), Content::Stream(length, pieces)).await.is_err());
    }
    assert_eq!(s3.versions((BUCKET, ""), &Cursor::default(), 9).await.unwrap().versions, []);
}
