"""The null version, which Swift knows by a timestamp once it is old."""

from concurrent.futures import ThreadPoolExecutor

import swiftclient
from bucket_case import ENDPOINT, GUEST, OWNER, BucketCase, client


class NullVersion(BucketCase):
    swift = swiftclient.Connection(f"{ENDPOINT}/auth/v1.0", *OWNER, retries=0)

    def switch(self, status):
        self.s3.put_bucket_versioning(Bucket=self.bucket, VersioningConfiguration={"Status": status})

    def listed(self, kind="Versions"):
        pages = self.s3.get_paginator("list_object_versions").paginate(
            Bucket=self.bucket, PaginationConfig={"PageSize": 1}
        )
        return [item["VersionId"] for page in pages for item in page.get(kind, [])]

    def in_swift(self):
        rows = self.swift.get_container(self.bucket, query_string="versions")[1]
        return [row["version_id"] for row in rows]

    def bury(self):
        """Makes the null version an old one, and gives the id of the version above it."""
        self.put(body=b"null")
        self.switch("Enabled")
        return self.put(body=b"newer")["VersionId"]

    def test_an_object_from_before_versioning_stays_null(self):
        newer = self.bury()
        self.assertEqual(self.listed(), [newer, "null"])
        self.assertEqual(self.s3.head_object(**self.at(), VersionId="null")["VersionId"], "null")
        self.s3.put_object_tagging(
            **self.at(), VersionId="null", Tagging={"TagSet": [{"Key": "k", "Value": "v"}]}
        )
        copied = self.s3.copy_object(**self.at("copy"), CopySource={**self.at(), "VersionId": "null"})
        self.assertEqual((copied["CopySourceVersionId"], self.read("copy")), ("null", b"null"))
        with self.refused("PreconditionFailed"):
            self.s3.delete_object(**self.at(), VersionId="null", IfMatch='"0"')
        self.s3.delete_object(**self.at(), VersionId="null", IfMatch=copied["CopyObjectResult"]["ETag"])
        self.assertEqual(self.listed(), [copied["VersionId"], newer])
        with self.refused("NoSuchVersion"):
            self.read(VersionId="null")

    def test_swift_knows_it_by_a_timestamp_that_works_in_both_apis(self):
        newer = self.bury()
        [first, stamp] = self.in_swift()
        self.assertEqual((first, self.read(VersionId=stamp)), (newer, b"null"))
        with self.assertRaisesRegex(swiftclient.ClientException, "404"):
            self.swift.get_object(self.bucket, "key", query_string="version-id=null")
        self.s3.delete_object(**self.at(), VersionId=newer)
        self.assertEqual((self.s3.head_object(**self.at())["VersionId"], self.in_swift()), ("null", [stamp]))
        self.s3.delete_object(**self.at(), VersionId=stamp)
        self.assertEqual(self.listed(), [])

    def test_it_is_found_among_many_versions(self):
        self.switch("Enabled")
        older = [self.put()["VersionId"] for _ in range(3)]
        self.switch("Suspended")
        newer = self.bury()
        self.assertEqual(self.read(VersionId="null"), b"null")
        rest = self.s3.list_object_versions(Bucket=self.bucket, KeyMarker="key", VersionIdMarker="null")
        self.assertEqual([version["VersionId"] for version in rest["Versions"]], older[::-1])
        self.assertEqual(self.listed(), [newer, "null", *older[::-1]])

    def test_while_suspended_a_write_or_a_marker_replaces_it(self):
        newer = self.bury()
        self.switch("Suspended")
        self.assertNotIn("VersionId", self.put(body=b"third"))
        self.assertEqual((self.listed(), self.read(VersionId="null")), (["null", newer], b"third"))
        for _ in range(2):
            deleted = self.s3.delete_object(**self.at())
            self.assertEqual((deleted["VersionId"], deleted["DeleteMarker"]), ("null", True))
            self.assertEqual((self.listed(), self.listed("DeleteMarkers")), ([newer], ["null"]))
        self.assertTrue(self.s3.delete_object(**self.at(), VersionId="null")["DeleteMarker"])
        self.assertEqual(self.read(), b"newer")

    def test_racing_writes_and_deletes_leave_one_null_version(self):
        newer = self.bury()
        self.switch("Suspended")
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda n: self.s3.delete_object(**self.at()) if n % 3 else self.put(), range(48)))
        self.assertCountEqual(self.listed() + self.listed("DeleteMarkers"), [newer, "null"])

    def test_neither_swift_nor_a_guest_destroys_an_old_one(self):
        self.swift.post_container(self.bucket, {"X-Container-Read": GUEST[0], "X-Container-Write": GUEST[0]})
        guest = client(GUEST)
        self.bury()
        with self.refused("AccessDenied"):
            self.read(by=guest, VersionId="null")
        for write in [
            lambda: self.swift.put_object(self.bucket, "key", b"third"),
            lambda: guest.put_object(**self.at(), Body=b"third"),
        ]:
            before = self.in_swift()
            self.switch("Suspended")
            write()
            self.assertEqual((self.listed(), self.in_swift()), (["null", *before], ["null", *before]))
            self.switch("Enabled")
            self.put()
