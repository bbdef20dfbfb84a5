"""What one API writes, the other reads."""

import json

import swiftclient
from bucket_case import ENDPOINT, GUEST, MIB, OWNER, BucketCase, client


class BothApis(BucketCase):
    swift = swiftclient.Connection(f"{ENDPOINT}/auth/v1.0", *OWNER, retries=0)

    def test_bytes_metadata_and_etag_are_the_same(self):
        etag = self.put(Metadata={"bird": "swift"}, ContentType="a/b", Tagging="k=v")["ETag"]
        headers, body = self.swift.get_object(self.bucket, "key")
        self.assertEqual(
            (body, headers["etag"], headers["x-object-meta-bird"]), (b"bytes", etag.strip('"'), "swift")
        )

        self.swift.post_object(self.bucket, "key", {"X-Object-Meta-Tree": "oak"})
        answer = self.s3.get_object(**self.at())
        self.assertEqual(
            (answer["Metadata"], answer["ContentType"], answer["TagCount"]), ({"tree": "oak"}, "a/b", 1)
        )

    def test_a_container_of_swifts_is_a_bucket_whatever_its_name(self):
        self.swift.put_container("My_Photos")
        self.swift.put_object("My_Photos", "key", b"bytes")
        self.assertIn("My_Photos", [bucket["Name"] for bucket in self.s3.list_buckets()["Buckets"]])
        self.assertEqual(self.s3.get_object(Bucket="My_Photos", Key="key")["Body"].read(), b"bytes")

    def test_a_multipart_object_is_a_large_object_in_swift(self):
        self.s3.complete_multipart_upload(**self.upload_parts([b"a" * 5 * MIB, b"b"]))
        headers, body = self.swift.get_object(self.bucket, "key")
        self.assertEqual(
            (len(body), body[-2:], headers["x-static-large-object"]), (5 * MIB + 1, b"ab", "True")
        )

    def test_swifts_large_objects_and_links_are_followed_with_the_readers_rights(self):
        for key, body in [("part/1", b"one"), ("part/2", b"two")]:
            self.put(key, body)
        manifest = json.dumps([{"path": f"/{self.bucket}/part/{number}"} for number in (1, 2)])
        self.swift.put_object(self.bucket, "static", manifest, query_string="multipart-manifest=put")
        self.swift.put_object(
            self.bucket, "dynamic", b"", headers={"X-Object-Manifest": f"{self.bucket}/part/"}
        )
        self.swift.put_object(self.bucket, "link", b"", headers={"X-Symlink-Target": f"{self.bucket}/static"})
        guest = client(GUEST)
        for key in ["static", "dynamic", "link"]:
            self.assertEqual(self.read(key, Range="bytes=2-3"), b"et")
            self.assertIn("-", self.s3.head_object(**self.at(key))["ETag"])
            self.s3.copy_object(**self.at("copy"), CopySource=self.at(key))
            self.assertEqual(self.read("copy"), b"onetwo")
            self.s3.put_object_acl(**self.at(key), GrantRead=f"id={GUEST[0]}")
            with self.refused("BrokenReference" if key != "dynamic" else "AccessDenied"):
                self.read(key, by=guest)
        self.assertEqual(self.read("static", PartNumber=2), b"two")

    def test_a_dynamic_large_object_does_not_show_the_checksum_of_its_stub(self):
        self.put("part/1", b"one")
        self.put(body=b"", ChecksumAlgorithm="CRC32")
        self.swift.post_object(self.bucket, "key", {"X-Object-Manifest": f"{self.bucket}/part/"})
        self.assertEqual(self.read(ChecksumMode="ENABLED"), b"one")

    def test_a_copy_in_swift_does_not_inherit_an_acl(self):
        self.put(ACL="public-read")
        self.swift.copy_object(self.bucket, "key", f"/{self.bucket}/copy")
        self.assertEqual(len(self.s3.get_object_acl(**self.at("copy"))["Grants"]), 1)

    def test_swifts_acls_and_quotas_hold(self):
        self.put()
        self.swift.post_container(
            self.bucket, {"X-Container-Read": GUEST[0], "X-Container-Meta-Quota-Bytes": "8"}
        )
        self.assertEqual(self.read(by=client(GUEST)), b"bytes")
        with self.refused("EntityTooLarge"):
            self.put("more")
        completion = self.upload_parts([b"123"], "parts")
        with self.refused("EntityTooLarge"):
            self.put("small", b"12")
        self.s3.complete_multipart_upload(**completion)

    def test_versions_are_shared(self):
        self.s3.put_bucket_versioning(Bucket=self.bucket, VersioningConfiguration={"Status": "Enabled"})
        first = self.put()["VersionId"]
        self.swift.delete_object(self.bucket, "key")
        self.assertEqual(
            self.swift.get_object(self.bucket, "key", query_string=f"version-id={first}")[1], b"bytes"
        )
        [marker] = self.s3.list_object_versions(Bucket=self.bucket)["DeleteMarkers"]
        self.s3.delete_object(**self.at(), VersionId=marker["VersionId"])
        self.assertEqual(self.swift.get_object(self.bucket, "key")[1], b"bytes")

    def test_a_containers_acl_does_not_reach_old_versions(self):
        self.s3.put_bucket_versioning(Bucket=self.bucket, VersioningConfiguration={"Status": "Enabled"})
        shared = self.put(body=b"shared", GrantRead=f"id={GUEST[0]}")["VersionId"]
        old, current = (self.put(body=body)["VersionId"] for body in [b"withdrawn", b"current"])
        self.swift.post_container(self.bucket, {"X-Container-Read": GUEST[0], "X-Container-Write": GUEST[0]})
        guest = client(GUEST)
        self.assertEqual(self.read(by=guest, VersionId=current), b"current")
        self.assertEqual(self.read(by=guest, VersionId=shared), b"shared")
        for attempt in [
            lambda: self.read(by=guest, VersionId=old),
            lambda: guest.copy_object(**self.at("copy"), CopySource={**self.at(), "VersionId": old}),
            lambda: guest.delete_object_tagging(**self.at(), VersionId=old),
            lambda: guest.delete_object(**self.at(), VersionId=old),
            lambda: guest.delete_object(**self.at(), VersionId=current),
        ]:
            with self.refused("AccessDenied"):
                attempt()
        listed = {"Objects": [{"Key": "key", "VersionId": old}]}
        [error] = guest.delete_objects(Bucket=self.bucket, Delete=listed)["Errors"]
        self.assertEqual(error["Code"], "AccessDenied")
        self.assertTrue(guest.delete_object(**self.at())["DeleteMarker"])
        self.assertEqual(self.read(VersionId=old), b"withdrawn")

    def archive_in(self, header):
        archive = f"{self.bucket}-old"
        self.swift.put_container(archive)
        self.swift.post_container(self.bucket, {header: archive})
        return archive

    def test_a_history_keeps_what_s3_replaces_or_deletes(self):
        archive = self.archive_in("X-History-Location")
        self.put(body=b"first")
        self.put(body=b"second")
        self.s3.complete_multipart_upload(**self.upload_parts([b"third"]))
        self.s3.delete_objects(Bucket=self.bucket, Delete={"Objects": [{"Key": "key"}]})
        kept = [
            self.swift.get_object(archive, row["name"])[1] for row in self.swift.get_container(archive)[1]
        ]
        self.assertEqual((kept, self.keys()), ([b"first", b"second", b"third", b""], []))

    def test_a_delete_in_s3_brings_an_archived_object_back(self):
        self.archive_in("X-Versions-Location")
        self.put(body=b"first")
        self.put(body=b"second")
        self.s3.delete_object(**self.at())
        self.assertEqual(self.read(), b"first")
        with self.refused("InvalidRequest"):
            self.s3.put_bucket_versioning(Bucket=self.bucket, VersioningConfiguration={"Status": "Enabled"})
