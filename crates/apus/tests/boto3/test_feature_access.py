import requests
from bucket_case import COLLEAGUE, GUEST, OWNER, STRANGER, BucketCase, client


class Access(BucketCase):
    guest = client(GUEST)

    def test_only_public_objects_can_be_read_without_signing(self):
        self.put("open", ACL="public-read")
        self.put("closed")
        self.assertEqual(requests.get(f"{self.url}/open?cache=1").text, "bytes")
        for path in ["/closed", "/missing", "", "/open?acl"]:
            self.assertEqual(requests.get(self.url + path).status_code, 403, path)
        self.assertEqual(requests.put(f"{self.url}/open", "other").status_code, 403)
        self.s3.put_object_acl(**self.at("open"), ACL="private")
        self.assertEqual(requests.get(f"{self.url}/open").status_code, 403)

    def test_a_grant_gives_just_its_permission(self):
        self.put("closed")
        self.put("shared", GrantRead=f'id="{GUEST[0]}"')
        self.s3.put_bucket_acl(Bucket=self.bucket, GrantWrite=f"id={GUEST[0]}")
        self.guest.copy_object(**self.at("own"), CopySource=self.at("shared"))
        self.assertEqual(self.read("own", by=self.guest), b"bytes")
        for attempt in [
            lambda: self.read("closed", by=self.guest),
            lambda: self.guest.copy_object(**self.at("own"), CopySource=self.at("closed")),
            lambda: self.guest.put_object_acl(**self.at("shared"), ACL="public-read"),
            lambda: self.guest.list_objects_v2(Bucket=self.bucket),
            lambda: self.guest.delete_bucket_lifecycle(Bucket=self.bucket),
            lambda: self.guest.delete_bucket(Bucket=self.bucket),
        ]:
            with self.refused("AccessDenied"):
                attempt()

    def test_reads_and_writes_can_insist_on_the_buckets_owner(self):
        self.put(ExpectedBucketOwner=OWNER[0])
        self.assertEqual(self.read(ExpectedBucketOwner=OWNER[0]), b"bytes")
        for operation in [self.put, self.read]:
            with self.refused("AccessDenied"):
                operation(ExpectedBucketOwner=STRANGER[0])

    def test_the_accounts_owners_need_no_grant(self):
        self.s3.put_bucket_acl(Bucket=self.bucket, GrantWrite=f"id={GUEST[0]}")
        self.guest.put_object(**self.at(), Body=b"theirs", ACL="private")
        self.assertEqual(self.read(by=client(COLLEAGUE)), b"theirs")
        self.assertEqual(self.s3.get_object_acl(**self.at())["Owner"]["ID"], GUEST[0])

    def test_an_open_bucket_does_not_catch_another_accounts_uploads(self):
        self.s3.put_bucket_acl(Bucket=self.bucket, ACL="public-read-write")
        stranger = client(STRANGER)
        with self.refused("NoSuchBucket"):
            stranger.put_object(**self.at(), Body=b"private")
        stranger.create_bucket(Bucket=self.bucket)
        stranger.put_object(**self.at(), Body=b"private")
        self.assertEqual(self.keys(), [])
