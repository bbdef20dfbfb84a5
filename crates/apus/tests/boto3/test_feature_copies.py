"""Copies that share bytes, and RenameObject."""

import hashlib
import json
import random
from datetime import UTC, datetime

import requests
import swiftclient
from bucket_case import ENDPOINT, GUEST, MIB, OWNER, BucketCase, client

LARGE = random.Random(1).randbytes(2 * MIB)
PAST = datetime(2020, 1, 1, tzinfo=UTC)
FUTURE = datetime(2200, 1, 1, tzinfo=UTC)


class Copies(BucketCase):
    swift = swiftclient.Connection(f"{ENDPOINT}/auth/v1.0", *OWNER, retries=0)

    def described(self, key):
        head = self.s3.head_object(**self.at(key), ChecksumMode="ENABLED")
        return {name: head[name] for name in head if name.startswith(("ETag", "Checksum", "ContentLength"))}

    def test_a_copy_of_a_multipart_object_has_its_parts_in_s3_and_an_md5_in_swift(self):
        upload = self.upload_parts([LARGE * 3, b"end"], ChecksumAlgorithm="SHA256")
        self.s3.complete_multipart_upload(**upload)
        source = self.described("key")
        self.s3.copy_object(**self.at("copy"), CopySource=self.at())
        self.swift.copy_object(self.bucket, "copy", f"/{self.bucket}/second")
        self.s3.delete_object(**self.at())
        self.assertEqual(self.described("copy"), source)
        md5 = hashlib.md5(LARGE * 3 + b"end").hexdigest()
        self.assertEqual(self.swift.head_object(self.bucket, "second")["etag"], md5)
        self.assertEqual(self.read("copy", PartNumber=2), b"end")
        self.assertTrue(self.swift.get_object(self.bucket, "second")[1] == LARGE * 3 + b"end")

    def test_a_copy_keeps_its_sources_checksum_unless_it_asks_for_another(self):
        self.put(body=LARGE, ChecksumAlgorithm="CRC32")
        self.put("hashed", LARGE, ChecksumAlgorithm="SHA1")
        for more, like in [({}, "key"), ({"ChecksumAlgorithm": "SHA1"}, "hashed")]:
            self.s3.copy_object(**self.at("copy"), CopySource=self.at(), **more)
            self.assertEqual(self.described("copy"), self.described(like))

    def test_a_quota_counts_each_copy_and_lets_a_rename_pass(self):
        self.put(body=LARGE)
        self.swift.post_container(self.bucket, {"X-Container-Meta-Quota-Count": "1"})
        self.rename("key", "new")
        self.swift.post_container(
            self.bucket, {"X-Container-Meta-Quota-Count": "", "X-Container-Meta-Quota-Bytes": str(3 * MIB)}
        )
        with self.assertRaises(swiftclient.ClientException) as caught:
            self.swift.copy_object(self.bucket, "new", f"/{self.bucket}/copy")
        self.assertEqual((caught.exception.http_status, self.keys()), (413, ["new"]))

    def rename(self, source, key, by=None, **more):
        return (by or self.s3).rename_object(**self.at(key), RenameSource=source, **more)

    def test_a_rename_keeps_everything_but_the_name(self):
        for body in [b"", b"small", LARGE]:
            self.put("a b+c", body, Metadata={"bird": "swift"}, Tagging="k=v", ContentType="a/b")
            before = self.s3.head_object(**self.at("a b+c"), ChecksumMode="ENABLED")
            self.rename("a%20b%2Bc", "new")
            after = self.s3.head_object(**self.at("new"), ChecksumMode="ENABLED")
            self.assertEqual({**after, "ResponseMetadata": 0}, {**before, "ResponseMetadata": 0})
            self.assertTrue((self.keys(), self.read("new")) == (["new"], body))
            self.s3.delete_object(**self.at("new"))

    def test_a_source_is_named_with_or_without_its_bucket(self):
        inner = f"{self.bucket}/key"
        for key, source in [("key", f"/{inner}"), ("key", inner), (inner, inner), ("a/b", "a/b")]:
            self.put(key)
            self.rename(source, "new")
            self.assertEqual(self.keys(), ["new"])
        self.put()
        self.put(inner)
        for code, source in [
            ("InvalidRequest", inner),
            ("InvalidArgument", "/other/key"),
            ("InvalidArgument", "new"),
            ("NoSuchKey", "missing"),
        ]:
            with self.refused(code):
                self.rename(source, "new")
        self.assertEqual(self.keys(), [inner, "key", "new"])

    def test_a_rename_obeys_conditions_on_both_names(self):
        source, other = self.put()["ETag"], self.put("taken", b"other")["ETag"]
        for key, condition in [
            ("taken", {"DestinationIfNoneMatch": "*"}),
            ("taken", {"DestinationIfMatch": source}),
            ("taken", {"DestinationIfModifiedSince": FUTURE}),
            ("taken", {"DestinationIfUnmodifiedSince": PAST}),
            ("free", {"DestinationIfMatch": other}),
            ("free", {"DestinationIfModifiedSince": PAST}),
            ("free", {"SourceIfMatch": other}),
            ("free", {"SourceIfNoneMatch": "*"}),
            ("free", {"SourceIfModifiedSince": FUTURE}),
            ("free", {"SourceIfUnmodifiedSince": PAST}),
        ]:
            with self.subTest(condition), self.refused("PreconditionFailed"):
                self.rename("key", key, **condition)
        self.rename("key", "free", DestinationIfNoneMatch="*", SourceIfModifiedSince=PAST)
        self.rename("free", "taken", DestinationIfMatch=other, SourceIfMatch=source)
        self.assertEqual((self.keys(), self.read("taken")), (["taken"], b"bytes"))

    def test_a_repeated_rename_does_nothing_more(self):
        self.put()
        self.rename("key", "new", ClientToken="once", DestinationIfNoneMatch="*")
        self.put(body=b"later")
        self.rename("key", "new", ClientToken="once", DestinationIfNoneMatch="*")
        with self.refused("IdempotencyParameterMismatch"):
            self.rename("key", "new", ClientToken="once")
        self.assertEqual((self.read(), self.read("new")), (b"later", b"bytes"))

    def test_with_versions_a_rename_leaves_a_marker(self):
        self.s3.put_bucket_versioning(Bucket=self.bucket, VersioningConfiguration={"Status": "Enabled"})
        old = self.put(body=LARGE)["VersionId"]
        self.rename("key", "new")
        markers = self.s3.list_object_versions(Bucket=self.bucket)["DeleteMarkers"]
        self.assertEqual((self.keys(), [marker["Key"] for marker in markers]), (["new"], ["key"]))
        self.assertTrue(self.read(VersionId=old) == self.read("new") == LARGE)

    def test_a_rename_takes_the_rights_to_read_delete_and_write(self):
        self.put()
        for grant in ["GrantRead", "GrantWrite"]:
            self.s3.put_bucket_acl(Bucket=self.bucket, **{grant: f'id="{GUEST[0]}"'})
            with self.refused("AccessDenied"):
                self.rename("key", "new", by=client(GUEST))
        self.s3.put_object_acl(**self.at(), GrantRead=f'id="{GUEST[0]}"')
        self.rename("key", "new", by=client(GUEST))

    def test_a_rename_brings_no_tags_or_acl_past_a_deny(self):
        actions = ["s3:PutObjectAcl", "s3:PutObjectTagging"]
        deny = {
            "Effect": "Deny",
            "Principal": "*",
            "Action": actions,
            "Resource": f"arn:aws:s3:::{self.bucket}/new",
        }
        self.s3.put_bucket_policy(Bucket=self.bucket, Policy=json.dumps({"Statement": [deny]}))
        for more in [{"ACL": "public-read"}, {"Tagging": "k=v"}]:
            self.put(**more)
            with self.refused("AccessDenied"):
                self.rename("key", "new")
        self.put()
        self.rename("key", "new")

    def test_a_rename_is_never_taken_for_an_upload(self):
        self.s3.put_bucket_acl(Bucket=self.bucket, ACL="public-read-write")
        self.put()
        source = {"x-amz-rename-source": "other"}
        for query, headers in [
            ("", source),
            ("?renameObject", {}),
            ("?renameObject", {**source, "x-amz-acl": "private"}),
        ]:
            self.assertEqual(requests.put(f"{self.url}/key{query}", headers=headers).status_code, 400)
        self.assertEqual(self.read(), b"bytes")
