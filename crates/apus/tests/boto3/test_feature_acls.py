"""Each API shows, and closes, what the other opened."""

import requests
import swiftclient
from bucket_case import ENDPOINT, GUEST, OWNER, BucketCase, client

EVERYONE = "http://acs.amazonaws.com/groups/global/AllUsers"


class Acls(BucketCase):
    swift = swiftclient.Connection(f"{ENDPOINT}/auth/v1.0", *OWNER, retries=0)

    def setUp(self):
        super().setUp()
        self.put()
        self.swift_url = f"{ENDPOINT}/v1/AUTH_test/{self.bucket}"

    def grants(self):
        grants = self.s3.get_bucket_acl(Bucket=self.bucket)["Grants"]
        return [(it["Grantee"].get("URI") or it["Grantee"]["ID"], it["Permission"]) for it in grants[1:]]

    def swifts(self):
        headers = self.swift.head_container(self.bucket)
        return headers.get("x-container-read"), headers.get("x-container-write")

    def test_s3_shows_and_closes_what_swift_opened(self):
        self.swift.post_container(self.bucket, {"X-Container-Read": ".r:*", "X-Container-Write": GUEST[0]})
        self.assertEqual(self.grants(), [(EVERYONE, "READ"), (GUEST[0], "WRITE")])
        self.s3.put_bucket_acl(Bucket=self.bucket, ACL="private")
        self.assertEqual((self.grants(), self.swifts()), ([], (None, None)))
        self.assertEqual(requests.get(f"{self.swift_url}/key").status_code, 401)
        with self.refused("AccessDenied"):
            client(GUEST).put_object(**self.at())

    def test_swift_shows_and_closes_what_s3_opened(self):
        self.s3.put_bucket_acl(
            Bucket=self.bucket, GrantRead=f"uri={EVERYONE}", GrantFullControl=f"id={GUEST[0]}"
        )
        read, write = self.swifts()
        self.assertCountEqual(read.split(","), [".s3", ".r:*", ".rlistings", GUEST[0]])
        self.assertEqual(write, f".s3,{GUEST[0]}")
        self.swift.post_container(self.bucket, {"X-Container-Read": ""})
        self.assertEqual((self.swifts(), requests.get(self.url).status_code), ((None, write), 403))
        client(GUEST).put_object(**self.at("theirs"))
        self.swift.post_container(self.bucket, {"X-Remove-Container-Write": "x"})
        self.assertEqual(self.s3.get_bucket_acl(Bucket=self.bucket)["Grants"], [])
        with self.refused("AccessDenied"):
            client(GUEST).put_bucket_acl(Bucket=self.bucket, ACL="public-read")

    def test_an_acl_that_s3_edits_neither_loses_nor_widens_swifts(self):
        self.swift.post_container(self.bucket, {"X-Container-Read": ".r:*,.r:-bad.test,gone:user"})
        shown = self.s3.get_bucket_acl(Bucket=self.bucket)
        added = {"Grantee": {"Type": "CanonicalUser", "ID": GUEST[0]}, "Permission": "WRITE"}
        policy = {"Owner": shown["Owner"], "Grants": [*shown["Grants"], added]}
        self.s3.put_bucket_acl(Bucket=self.bucket, AccessControlPolicy=policy)
        self.assertEqual(self.swifts(), (".r:*,.r:-bad.test,gone:user", f".s3,{GUEST[0]}"))
        self.assertEqual(requests.get(f"{self.swift_url}/key").status_code, 200)
        self.assertEqual(requests.get(self.url).status_code, 403)

    def test_an_acl_that_swift_edits_neither_loses_nor_widens_s3s(self):
        self.s3.put_bucket_acl(Bucket=self.bucket, ACL="public-read-write")
        read, write = self.swifts()
        self.swift.post_container(
            self.bucket, {"X-Container-Read": f"{read},{GUEST[0]}", "X-Container-Write": write}
        )
        self.assertEqual(self.grants(), [(EVERYONE, "READ"), (EVERYONE, "WRITE"), (GUEST[0], "READ")])
        self.assertEqual(self.read(by=client(GUEST)), b"bytes")
        self.assertEqual(requests.get(f"{self.swift_url}/key").status_code, 401)
        self.swift.post_container(self.bucket, {"X-Container-Read": ".r:*,.rlistings"})
        self.assertEqual(requests.get(f"{self.swift_url}/key").status_code, 200)

    def test_swift_shows_and_closes_an_objects_acl(self):
        self.put(ACL="public-read")
        self.assertEqual(self.swift.head_object(self.bucket, "key")["x-object-s3-grantees"], ".r:*")
        self.swift.post_object(self.bucket, "key", {"X-Remove-Object-S3-Grantees": "x"})
        self.assertNotIn("x-object-s3-grantees", self.swift.head_object(self.bucket, "key"))
        self.assertEqual(requests.get(f"{self.url}/key").status_code, 403)
