//! Every route of both APIs, against each thing that must be able to stop it.

use serde_json::json;

use super::{Caller, Scene, own_statement, statement};
use crate::harness::Response;

/// A method, a target in which `/b` is the bucket, a header, a body, and the action that a policy knows it by.
type Row = (&'static str, &'static str, Option<(&'static str, &'static str)>, &'static str, &'static str);

const PRIVATE: Option<(&str, &str)> = Some(("x-amz-acl", "private"));
const BYPASS: Option<(&str, &str)> = Some(("x-amz-bypass-governance-retention", "true"));
const LOCK: &str =
    "<ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled></ObjectLockConfiguration>";
const COMPLIANCE: &str =
    "<Retention><Mode>COMPLIANCE</Mode><RetainUntilDate>2200-01-01T00:00:00Z</RetainUntilDate></Retention>";
const TAGS: &str = "<Tagging><TagSet><Tag><Key>a</Key><Value>b</Value></Tag></TagSet></Tagging>";
const CORS: &str = "<CORSConfiguration><CORSRule><AllowedOrigin>*</AllowedOrigin><AllowedMethod>GET</AllowedMethod>\
    </CORSRule></CORSConfiguration>";
const ENCRYPTION: &str = "<ServerSideEncryptionConfiguration><Rule><BlockedEncryptionTypes>\
    <EncryptionType>SSE-C</EncryptionType></BlockedEncryptionTypes></Rule></ServerSideEncryptionConfiguration>";
const LIFECYCLE: &str = "<LifecycleConfiguration><Rule><Filter/><Status>Enabled</Status><Expiration><Days>1</Days>\
    </Expiration></Rule></LifecycleConfiguration>";
const WEBSITE: &str =
    "<WebsiteConfiguration><IndexDocument><Suffix>i</Suffix></IndexDocument></WebsiteConfiguration>";
const OWNERSHIP: &str =
    "<OwnershipControls><Rule><ObjectOwnership>ObjectWriter</ObjectOwnership></Rule></OwnershipControls>";
const VERSIONING: &str = "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>";
const REPLICATION: &str = "<ReplicationConfiguration><Role>arn:aws:iam:::role/any</Role><Rule><Status>Enabled</Status>\
    <Destination><Bucket>arn:aws:s3:::absent</Bucket></Destination></Rule></ReplicationConfiguration>";
const POLICY: &str = r#"{"Statement": {"Effect": "Deny", "Principal": "*", "Action": "s3:GetBucketLogging", "Resource": "*"}}"#;
const COMPLETION: &str = "<CompleteMultipartUpload><Part><PartNumber>1</PartNumber>\
    <ETag>f4c9385f1902f7334b00b9b4ecd164de</ETag></Part></CompleteMultipartUpload>";

#[rustfmt::skip]
const IN_S3: &[Row] = &[
    ("GET", "/b", None, "", "ListBucket"),
    ("HEAD", "/b", None, "", "ListBucket"),
    ("PUT", "/b", None, "", "CreateBucket"),
    ("DELETE", "/b", None, "", "DeleteBucket"),
    ("GET", "/b?acl", None, "", "GetBucketAcl"),
    ("PUT", "/b?acl", PRIVATE, "", "PutBucketAcl"),
    ("GET", "/b?cors", None, "", "GetBucketCORS"),
    ("PUT", "/b?cors", None, CORS, "PutBucketCORS"),
    ("DELETE", "/b?cors", None, "", "PutBucketCORS"),
    ("POST", "/b?delete", None, "<Delete><Object><Key>k</Key></Object></Delete>", "DeleteObject"),
    ("POST", "/b?delete", None, "<Delete><Object><Key>k</Key><VersionId>VERSION</VersionId></Object></Delete>", "DeleteObjectVersion"),
    ("GET", "/b?encryption", None, "", "GetEncryptionConfiguration"),
    ("PUT", "/b?encryption", None, ENCRYPTION, "PutEncryptionConfiguration"),
    ("DELETE", "/b?encryption", None, "", "PutEncryptionConfiguration"),
    ("GET", "/b?events=none", None, "", "ListenBucketNotification"),
    ("GET", "/b?lifecycle", None, "", "GetLifecycleConfiguration"),
    ("PUT", "/b?lifecycle", None, LIFECYCLE, "PutLifecycleConfiguration"),
    ("DELETE", "/b?lifecycle", None, "", "PutLifecycleConfiguration"),
    ("GET", "/b?location", None, "", "GetBucketLocation"),
    ("GET", "/b?notification", None, "", "GetBucketNotification"),
    ("PUT", "/b?notification", None, "<NotificationConfiguration/>", "PutBucketNotification"),
    ("GET", "/b?object-lock", None, "", "GetBucketObjectLockConfiguration"),
    ("PUT", "/b?object-lock", None, LOCK, "PutBucketObjectLockConfiguration"),
    ("GET", "/b?ownershipControls", None, "", "GetBucketOwnershipControls"),
    ("PUT", "/b?ownershipControls", None, OWNERSHIP, "PutBucketOwnershipControls"),
    ("DELETE", "/b?ownershipControls", None, "", "PutBucketOwnershipControls"),
    ("GET", "/b?policy", None, "", "GetBucketPolicy"),
    ("PUT", "/b?policy", None, POLICY, "PutBucketPolicy"),
    ("DELETE", "/b?policy", None, "", "DeleteBucketPolicy"),
    ("GET", "/b?policyStatus", None, "", "GetBucketPolicyStatus"),
    ("GET", "/b?publicAccessBlock", None, "", "GetBucketPublicAccessBlock"),
    ("PUT", "/b?publicAccessBlock", None, "<PublicAccessBlockConfiguration/>", "PutBucketPublicAccessBlock"),
    ("DELETE", "/b?publicAccessBlock", None, "", "PutBucketPublicAccessBlock"),
    ("GET", "/b?replication", None, "", "GetReplicationConfiguration"),
    ("PUT", "/b?replication", None, REPLICATION, "PutReplicationConfiguration"),
    ("DELETE", "/b?replication", None, "", "PutReplicationConfiguration"),
    ("GET", "/b?tagging", None, "", "GetBucketTagging"),
    ("PUT", "/b?tagging", None, TAGS, "PutBucketTagging"),
    ("DELETE", "/b?tagging", None, "", "PutBucketTagging"),
    ("GET", "/b?uploads", None, "", "ListBucketMultipartUploads"),
    ("GET", "/b?versioning", None, "", "GetBucketVersioning"),
    ("PUT", "/b?versioning", None, VERSIONING, "PutBucketVersioning"),
    ("GET", "/b?versions", None, "", "ListBucketVersions"),
    ("GET", "/b?website", None, "", "GetBucketWebsite"),
    ("PUT", "/b?website", None, WEBSITE, "PutBucketWebsite"),
    ("DELETE", "/b?website", None, "", "DeleteBucketWebsite"),
    ("GET", "/b/k", None, "", "GetObject"),
    ("HEAD", "/b/k", None, "", "GetObject"),
    ("GET", "/b/k?versionId=VERSION", None, "", "GetObjectVersion"),
    ("PUT", "/b/k", None, "new", "PutObject"),
    ("PUT", "/b/k", Some(("x-amz-acl", "public-read")), "new", "PutObjectAcl"),
    ("PUT", "/b/k", Some(("x-amz-tagging", "a=b")), "new", "PutObjectTagging"),
    ("PUT", "/b/new", Some(("x-amz-copy-source", "/b/k")), "", "PutObject"),
    ("PUT", "/b/new", Some(("x-amz-copy-source", "/b/k")), "", "GetObject"),
    ("DELETE", "/b/k", None, "", "DeleteObject"),
    ("DELETE", "/b/k?versionId=VERSION", BYPASS, "", "DeleteObjectVersion"),
    ("GET", "/b/k?acl", None, "", "GetObjectAcl"),
    ("PUT", "/b/k?acl", PRIVATE, "", "PutObjectAcl"),
    ("GET", "/b/k?attributes", Some(("x-amz-object-attributes", "ETag")), "", "GetObject"),
    ("GET", "/b/k?legal-hold", None, "", "GetObjectLegalHold"),
    ("PUT", "/b/k?legal-hold", None, "<LegalHold><Status>OFF</Status></LegalHold>", "PutObjectLegalHold"),
    ("PUT", "/b/k", Some(("x-amz-object-lock-legal-hold", "ON")), "new", "PutObjectLegalHold"),
    ("PUT", "/b/k?replica&versionId=VERSION", Some(("x-amz-apus-replica", "SOON")), "", "ReplicateObject"),
    ("GET", "/b/k?retention", None, "", "GetObjectRetention"),
    ("PUT", "/b/k?retention", BYPASS, "<Retention/>", "PutObjectRetention"),
    ("GET", "/b/k?tagging", None, "", "GetObjectTagging"),
    ("PUT", "/b/k?tagging", None, TAGS, "PutObjectTagging"),
    ("DELETE", "/b/k?tagging", None, "", "DeleteObjectTagging"),
    ("PUT", "/b/k2?renameObject", Some(("x-amz-rename-source", "/b/k")), "", "PutObject"),
    ("PUT", "/b/k2?renameObject", Some(("x-amz-rename-source", "/b/k")), "", "GetObject"),
    ("PUT", "/b/k2?renameObject", Some(("x-amz-rename-source", "/b/k")), "", "DeleteObject"),
    ("POST", "/b/k?uploads", None, "", "PutObject"),
    ("PUT", "/b/k?partNumber=2&uploadId=UPLOAD", None, "part", "PutObject"),
    ("PUT", "/b/k?partNumber=2&uploadId=UPLOAD", Some(("x-amz-copy-source", "/b/k")), "", "GetObject"),
    ("GET", "/b/k?uploadId=UPLOAD", None, "", "ListMultipartUploadParts"),
    ("POST", "/b/k?uploadId=UPLOAD", None, COMPLETION, "PutObject"),
    ("DELETE", "/b/k?uploadId=UPLOAD", None, "", "AbortMultipartUpload"),
];

#[rustfmt::skip]
const IN_SWIFT: &[Row] = &[
    ("GET", "/b", None, "", "ListBucket"),
    ("HEAD", "/b", None, "", "ListBucket"),
    ("GET", "/b?versions", None, "", "ListBucketVersions"),
    ("PUT", "/b", None, "", "CreateBucket"),
    ("PUT", "/b", Some(("X-Container-Read", ".r:*")), "", "PutBucketAcl"),
    ("POST", "/b", Some(("X-Container-Meta-Bird", "swift")), "", "PutBucketTagging"),
    ("POST", "/b", Some(("X-Container-Write", "other:eve")), "", "PutBucketAcl"),
    ("POST", "/b", Some(("X-Versions-Enabled", "false")), "", "PutBucketVersioning"),
    ("POST", "/b", Some(("X-Container-Meta-Web-Index", "i")), "", "PutBucketWebsite"),
    ("POST", "/b", Some(("X-Container-Meta-Access-Control-Allow-Origin", "*")), "", "PutBucketCORS"),
    ("DELETE", "/b", None, "", "DeleteBucket"),
    ("GET", "/b/k", None, "", "GetObject"),
    ("HEAD", "/b/k", None, "", "GetObject"),
    ("GET", "/b/k?version-id=VERSION", None, "", "GetObjectVersion"),
    ("PUT", "/b/k", None, "new", "PutObject"),
    ("PUT", "/b/k?version-id=VERSION", None, "", "PutObject"),
    ("PUT", "/b/new", Some(("X-Copy-From", "/b/k")), "", "GetObject"),
    ("PUT", "/b/k?version-id=VERSION", None, "", "GetObjectVersion"),
    ("PUT", "/b/new", Some(("X-Symlink-Target", "files/open/a")), "", "PutObject"),
    ("PUT", "/b/new?multipart-manifest=put", None, r#"[{"path": "/b/k"}]"#, "GetObject"),
    ("COPY", "/b/k", Some(("Destination", "/b/new")), "", "PutObject"),
    ("POST", "/b/k", Some(("X-Object-Meta-Bird", "swift")), "", "PutObject"),
    ("POST", "/b/k", Some(("X-Delete-After", "1000")), "", "DeleteObject"),
    ("DELETE", "/b/k", None, "", "DeleteObject"),
    ("DELETE", "/b/k?version-id=VERSION", None, "", "DeleteObjectVersion"),
    ("POST", "?bulk-delete", None, "/b/k", "DeleteObject"),
    ("PUT", "/b?extract-archive=tar", None, "ARCHIVE", "PutObject"),
];

/// A versioned bucket, with an object `k` and an upload to that name.
struct Bucket {
    name: String,
    version: String,
    upload: String,
}

impl Bucket {
    fn new(scene: &Scene, name: String, has_lock: bool) -> Bucket {
        let owner = &scene.owner;
        owner.swift.put(format!("/{name}")).header("X-Versions-Enabled", "true").expect(201);
        if has_lock {
            owner.s3.with("PUT", format!("/{name}?object-lock"), &[], LOCK).expect(200);
        }
        let version = owner
            .s3
            .with("PUT", format!("/{name}/k"), &[], "old")
            .expect(200)
            .header("x-amz-version-id")
            .into();
        Bucket { upload: owner.s3.upload_part(&format!("/{name}/k"), "part").0, version, name }
    }

    fn send(&self, caller: &Caller, is_s3: bool, (method, target, header, body, _): Row) -> Response {
        let fill = |text: &str| {
            let (bucket, text) = (format!("/{}", self.name), text.replace("VERSION", &self.version));
            let soon = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() + 60;
            let text = text.replace("UPLOAD", &self.upload).replace("SOON", &soon.to_string());
            if text.starts_with("/b") {
                text.replacen("/b", &bucket, 1)
            } else {
                text.replace("\"/b", &format!("\"{bucket}"))
            }
        };
        let header = header.map(|(name, value)| (name, fill(value)));
        let headers = Vec::from_iter(header.iter().map(|(name, value)| (*name, value.as_str())));
        if is_s3 {
            return caller.s3.with(method, fill(target), &headers, fill(body)).send();
        }
        let request = caller.swift.request(method, fill(target)).body(if body == "ARCHIVE" {
            archive()
        } else {
            fill(body).into()
        });
        headers.iter().fold(request, |request, (name, value)| request.header(name, value)).send()
    }
}

fn archive() -> Vec<u8> {
    let (mut archive, mut head) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
    head.set_size(3);
    archive.append_data(&mut head, "k", &b"new"[..]).unwrap();
    archive.into_inner().unwrap()
}

/// Requests for many objects report each refusal in their body.
fn is_refused(answer: &Response) -> bool {
    answer.status == 403
        || ["AccessDenied", "403 Forbidden"].iter().any(|words| answer.text().contains(words))
}

fn every_row_is_stopped(is_s3: bool, rows: &[Row]) {
    let scene = Scene::start();
    let (ann, bob) = (scene.user("test:ann", &[".admin"]), scene.user("test:bob", &[".admin"]));
    let (elsewhere, reader) = (scene.key(json!({"bucket": "files"})), scene.key(json!({"read_only": true})));
    for (number, &row) in rows.iter().enumerate() {
        let has_lock = row.4.ends_with("Retention") || row.4.ends_with("LegalHold");
        let (bucket, action) =
            (Bucket::new(&scene, format!("row-{number}"), has_lock), format!("s3:{}", row.4));
        let mut stopped = vec![("a user's Deny", &ann), ("another bucket's key", &elsewhere)];
        scene.give_policy("test:ann", json!([own_statement("Deny", &action, "*")]));
        // Owners may always mend a policy.
        if !action.ends_with("BucketPolicy") {
            scene.set_policy(
                &bucket.name,
                json!([statement("Deny", "test:bob", &action, &format!("{}*", bucket.name))]),
            );
            stopped.push(("a bucket's Deny", &bob));
        }
        let only_others = json!([{"Effect": "Allow", "NotAction": action, "Resource": "*"}]);
        let narrow = scene.key(json!({"policy": super::policy(only_others)}));
        stopped.push(("a key's policy", &narrow));
        stopped.extend((!["GET", "HEAD"].contains(&row.0)).then_some(("a read-only key", &reader)));
        for (by, caller) in stopped {
            let answer = bucket.send(caller, is_s3, row);
            assert!(is_refused(&answer), "{row:?} passes {by}: {answer:?}");
        }
        let versions = scene.owner.swift.get(format!("/{}?versions", bucket.name)).expect(200).json();
        assert_eq!(
            (versions.as_array().unwrap().len(), &versions[0]["version_id"]),
            (1, &json!(bucket.version)),
            "{row:?}"
        );

        let answer = bucket.send(&scene.owner, is_s3, row);
        // A listener that asked for real events would never get to the end of its answer.
        let is_served =
            answer.status < 300 || [404, 409].contains(&answer.status) || row.1.contains("?events");
        assert!(!is_refused(&answer) && is_served, "{row:?}: {answer:?}");
    }
}

#[test]
fn a_deny_and_a_scope_stop_every_route_of_s3() {
    every_row_is_stopped(true, IN_S3);
}

#[test]
fn a_deny_and_a_scope_stop_every_route_of_swift() {
    every_row_is_stopped(false, IN_SWIFT);
}

#[test]
fn no_route_of_either_api_removes_or_changes_a_locked_version() {
    let scene = Scene::start();
    let mut root = Caller::new(&scene.node, "ops:root", "root key");
    root.swift.root.clone_from(&scene.owner.swift.root);
    let rows = IN_S3.iter().map(|row| (true, row)).chain(IN_SWIFT.iter().map(|row| (false, row)));
    for (number, (is_s3, &row)) in rows.filter(|(_, row)| !["GET", "HEAD"].contains(&row.0)).enumerate() {
        let (bucket, s3) = (Bucket::new(&scene, format!("row-{number}"), true), &scene.owner.s3);
        s3.with("PUT", format!("/{}/k?retention", bucket.name), &[], COMPLIANCE).expect(200);
        let state = || {
            let read =
                s3.request("GET", format!("/{}/k?versionId={}", bucket.name, bucket.version)).expect(200);
            let names =
                ["etag", "x-amz-meta-bird", "x-amz-object-lock-mode", "x-amz-object-lock-retain-until-date"];
            (read.text(), names.map(|name| read.find_header(name).map(String::from)))
        };
        let before = state();
        bucket.send(if is_s3 { &scene.owner } else { &root }, is_s3, row);
        assert_eq!(state(), before, "{row:?}");
    }
    root.swift.delete("").expect(409);
}

#[test]
fn whatever_has_no_row_has_no_route() {
    let source = include_str!("../../../../s3/src/route.rs");
    let listed = source.split_once("const SUB_RESOURCES").unwrap().1.split_once("];").unwrap().0;
    let resources = Vec::from_iter(listed.split('"').skip(1).step_by(2).chain([""]));
    assert!(resources.contains(&"uploadId"));
    let scene = Scene::start();
    for method in ["GET", "HEAD", "PUT", "POST", "DELETE", "COPY", "PATCH"] {
        for (path, real) in [("/b", "/files"), ("/b/k", "/files/open/a")] {
            let has_row = |rows: &[Row], resource: &str| {
                rows.iter().any(|row| {
                    let (its_path, query) = row.1.split_once('?').unwrap_or((row.1, ""));
                    (row.0, its_path.matches('/').count()) == (method, path.matches('/').count())
                        && query.split('&').any(|it| it.split('=').next() == Some(resource))
                })
            };
            for resource in resources.iter().filter(|resource| !has_row(IN_S3, resource)) {
                // A form is a PUT by its signer, which `test_feature_iam.py` holds to a scope.
                let is_form = (method, path, *resource) == ("POST", "/b", "");
                let target = format!("{real}?{resource}");
                let status = scene.owner.s3.request(method, target.trim_end_matches('?')).send().status;
                assert!(
                    is_form || [405, 501].contains(&status),
                    "{method} {target} has no row, and answers {status}"
                );
            }
            if !has_row(IN_SWIFT, "") {
                scene.owner.swift.request(method, real).expect(405);
            }
        }
    }
}
