//! Requests as some real client writes them, byte for byte.

use std::time::{Duration, SystemTime};

use crate::harness::{Connection, Node, S3};

fn scene() -> (Node, S3) {
    let node = Node::start();
    let s3 = S3::new(&node);
    s3.request("PUT", "/bucket").expect(200);
    s3.with("PUT", "/bucket/key", &[], "bytes").expect(200);
    (node, s3)
}

#[test]
fn a_date_may_be_written_as_in_mail() {
    let (_node, s3) = scene();
    for date in ["Tue, 9 Aug 2022 01:01:01 GMT", "Tue, 09 Aug 2022 02:01:01 +0100"] {
        s3.request("GET", "/bucket/key").header("If-Unmodified-Since", date).expect(412);
        let copy = [("x-amz-copy-source", "/bucket/key"), ("x-amz-copy-source-if-unmodified-since", date)];
        s3.with("PUT", "/bucket/copy", &copy, []).expect(412);
    }
    let an_hour_east = httpdate::fmt_http_date(SystemTime::now() + Duration::from_hours(1));
    s3.dated(&an_hour_east.replace("GMT", "+0100")).request("GET", "/bucket/key").expect(200);
    let refusal = s3.dated(&an_hour_east).request("GET", "/bucket/key").expect(403);
    assert_eq!(refusal.element("Code"), "RequestTimeTooSkewed");
}

#[test]
fn unknown_parameters_and_blank_options_mean_nothing() {
    let (_node, s3) = scene();
    let blank = ["x-amz-acl", "x-amz-grant-read", "x-amz-server-side-encryption", "x-amz-storage-class"];
    s3.with("PUT", "/bucket/new?trace=1&nocache", &blank.map(|name| (name, "")), "new").expect(200);
    assert_eq!(s3.request("GET", "/bucket/new?nocache").expect(200).text(), "new");
    s3.with("PUT", "/bucket/new", &[("x-amz-copy-source", "")], []).expect(400);
    s3.request("DELETE", "/bucket/new?nocache").expect(204);
    s3.request("GET", "/bucket/new").expect(404);
}

#[test]
fn a_root_may_have_the_name_of_an_sdks_type() {
    let (_node, s3) = scene();
    let (id, _) = s3.upload_part("/bucket/parts", "part");
    let etag = s3.request("GET", format!("/bucket/parts?uploadId={id}")).expect(200).element("ETag");
    let part = format!("<Part><PartNumber>1</PartNumber><ETag>{etag}</ETag></Part>");
    let list = format!("<CompletedMultipartUpload>{part}</CompletedMultipartUpload>");
    s3.with("POST", format!("/bucket/parts?uploadId={id}"), &[], list).expect(200);

    let rule = "<Rule><Status>Enabled</Status><Expiration><Days>9</Days></Expiration></Rule>";
    let rules = format!("<BucketLifecycleConfiguration>{rule}</BucketLifecycleConfiguration>");
    s3.with("PUT", "/bucket?lifecycle", &[], rules).expect(200);
    assert!(s3.request("GET", "/bucket?lifecycle").expect(200).text().ends_with("</LifecycleConfiguration>"));
}

#[test]
fn naming_its_storage_class_lets_an_object_be_copied_onto_itself() {
    let (_node, s3) = scene();
    let source = ("x-amz-copy-source", "/bucket/key");
    s3.with("PUT", "/bucket/key", &[source], []).expect(400);
    s3.with("PUT", "/bucket/key", &[source, ("x-amz-storage-class", "STANDARD")], []).expect(200);
    assert_eq!(s3.request("GET", "/bucket/key").expect(200).text(), "bytes");
}

#[test]
fn a_plus_in_a_copys_source_is_a_space_if_there_is_such_a_key() {
    let (_node, s3) = scene();
    let copy = |source| {
        s3.with("PUT", "/bucket/copy", &[("x-amz-copy-source", source)], []).expect(200);
        s3.request("GET", "/bucket/copy").expect(200).text()
    };
    s3.with("PUT", "/bucket/a%2Bb", &[], "plus").expect(200);
    assert_eq!(copy("/bucket/a+b"), "plus");
    s3.with("PUT", "/bucket/a%20b", &[], "space").expect(200);
    assert_eq!([copy("/bucket/a+b"), copy("/bucket/a%2Bb")], ["space", "plus"]);
}

#[test]
fn only_swifts_304_has_a_length() {
    let (node, s3) = scene();
    let etag = s3.request("HEAD", "/bucket/key").expect(200).header("ETag").to_owned();
    for (method, tag) in [("GET", etag.clone()), ("HEAD", etag.clone()), ("GET", format!("W/{etag}"))] {
        let answer = s3.request(method, "/bucket/key").header("If-None-Match", tag).expect(304);
        assert_eq!((answer.find_header("Content-Length"), answer.header("ETag")), (None, &*etag));
    }
    let answer = node.client().get("/bucket/key").header("If-None-Match", &etag).expect(304);
    assert_eq!(answer.header("Content-Length"), "0");
}

#[test]
fn a_request_with_two_hosts_is_refused() {
    let (node, s3) = scene();
    s3.with("PUT", "/bucket/key", &[("x-amz-acl", "public-read")], "bytes").expect(200);
    for path in ["/bucket/key", "/healthcheck"] {
        for (hosts, status) in [("Host: a\r\n", 200), ("Host: a\r\nHost: b\r\n", 400)] {
            let mut connection = Connection::open(node.address()).unwrap();
            connection.write(format!("GET {path} HTTP/1.1\r\n{hosts}\r\n")).unwrap();
            assert_eq!(connection.response().unwrap().status, status, "{path} {hosts}");
        }
    }
}

#[test]
fn an_empty_upload_that_expects_a_100_gets_one_in_both_apis() {
    let (node, s3) = scene();
    for (request, statuses) in [
        (node.client().put("/bucket/empty"), &[100, 201][..]),
        (s3.request("PUT", "/bucket/empty"), &[100, 200]),
        (node.client().put("/missing/empty"), &[404]),
    ] {
        let mut connection = request.header("Expect", "100-continue").begin().unwrap();
        for &status in statuses {
            assert_eq!(connection.response().unwrap().status, status);
        }
        connection.write("GET /healthcheck HTTP/1.1\r\nHost: a\r\n\r\n").unwrap();
        assert_eq!(connection.response().unwrap().status, 200);
    }
}
