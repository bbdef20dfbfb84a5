"""Object lock, in both APIs."""

import json
import time
import uuid
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import requests
import swiftclient
from bucket_case import ENDPOINT, GUEST, MIB, OWNER, BucketCase, client

SOON = datetime.now(UTC).replace(microsecond=0) + timedelta(days=1)
LATER = SOON + timedelta(days=30)
ON, OFF = {"Status": "ON"}, {"Status": "OFF"}


def retention(mode, until=SOON):
    return {"Mode": mode, "RetainUntilDate": until}


def locked(mode, until=SOON):
    return {"ObjectLockMode": mode, "ObjectLockRetainUntilDate": until}


class ObjectLock(BucketCase):
    swift = swiftclient.Connection(f"{ENDPOINT}/auth/v1.0", *OWNER, retries=0)

    def setUp(self):
        self.bucket = f"b-{uuid.uuid4().hex}"
        self.url = f"{ENDPOINT}/{self.bucket}"
        self.s3.create_bucket(Bucket=self.bucket, ObjectLockEnabledForBucket=True)

    def set_default(self, **default):
        configuration = {"ObjectLockEnabled": "Enabled", "Rule": {"DefaultRetention": default}}
        self.s3.put_object_lock_configuration(Bucket=self.bucket, ObjectLockConfiguration=configuration)
        return configuration

    def lock_of(self, key="key", by=None):
        head = (by or self.s3).head_object(**self.at(key))
        return {name: head[name] for name in head if name.startswith("ObjectLock")}

    def allow_guest(self, *actions, **more):
        statement = {
            "Effect": "Allow",
            "Principal": {"AWS": f"arn:aws:iam::{GUEST[0].replace(':', ':user/')}"},
            "Action": [f"s3:{action}" for action in actions],
            "Resource": f"arn:aws:s3:::{self.bucket}/*",
            **more,
        }
        self.s3.put_bucket_policy(Bucket=self.bucket, Policy=json.dumps({"Statement": [statement]}))
        return client(GUEST)

    @contextmanager
    def refused_in_swift(self, status):
        with self.assertRaises(swiftclient.ClientException) as caught:
            yield
        self.assertEqual(caught.exception.http_status, status)

    def test_governance_yields_to_a_bypass_and_compliance_to_nothing(self):
        for mode in ["GOVERNANCE", "COMPLIANCE"]:
            at = {**self.at(), "VersionId": self.put(**locked(mode))["VersionId"]}
            self.s3.put_object_retention(**at, Retention=retention(mode, LATER))
            self.assertEqual(self.s3.get_object_retention(**at)["Retention"], retention(mode, LATER))
            for more in [{}, {"BypassGovernanceRetention": True}][: 1 if mode == "GOVERNANCE" else 2]:
                for weaker in [retention(mode), {}]:
                    with self.refused("AccessDenied"):
                        self.s3.put_object_retention(**at, Retention=weaker, **more)
                with self.refused("AccessDenied"):
                    self.s3.delete_object(**at, **more)
                batch = {"Objects": [{"Key": "key", "VersionId": at["VersionId"]}]}
                answer = self.s3.delete_objects(Bucket=self.bucket, Delete=batch, **more)
                self.assertEqual([error["Code"] for error in answer["Errors"]], ["AccessDenied"])
            if mode == "GOVERNANCE":
                self.s3.delete_object(**at, BypassGovernanceRetention=True)
                self.assertEqual(self.keys(), [])

    def test_a_legal_hold_lasts_until_it_is_lifted(self):
        at = {**self.at(), "VersionId": self.put()["VersionId"]}
        for read in [self.s3.get_object_legal_hold, self.s3.get_object_retention]:
            with self.refused("NoSuchObjectLockConfiguration"):
                read(**at)
        self.s3.put_object_legal_hold(**at, LegalHold=ON)
        self.assertEqual(self.lock_of(), {"ObjectLockLegalHoldStatus": "ON"})
        with self.refused("AccessDenied"):
            self.s3.delete_object(**at, BypassGovernanceRetention=True)
        self.s3.put_object_legal_hold(**at, LegalHold=OFF)
        self.assertEqual(self.s3.get_object_legal_hold(**at)["LegalHold"], OFF)
        self.s3.delete_object(**at)
        self.s3.delete_bucket(Bucket=self.bucket)

    def test_a_version_can_be_locked_once_its_key_has_expired(self):
        answer = {}
        self.swift.put_object(
            self.bucket, "key", b"bytes", headers={"X-Delete-After": "2"}, response_dict=answer
        )
        at = {**self.at(), "VersionId": answer["headers"]["x-object-version-id"]}
        deadline = time.monotonic() + 60
        while self.keys() and time.monotonic() < deadline:
            time.sleep(0.2)
        with self.refused("NoSuchKey"):
            self.s3.put_object_legal_hold(**self.at(), LegalHold=ON)
        self.s3.put_object_legal_hold(**at, LegalHold=ON)
        with self.refused("AccessDenied"):
            self.s3.delete_object(**at)
        self.assertEqual(self.keys(), [])

    def test_every_way_to_write_gets_the_default_or_the_lock_that_it_asks_for(self):
        upload = self.upload_parts([b"part"], "begun before")
        configuration = self.set_default(Mode="COMPLIANCE", Days=31)
        answer = self.s3.get_object_lock_configuration(Bucket=self.bucket)
        self.assertEqual(answer["ObjectLockConfiguration"], configuration)
        self.s3.complete_multipart_upload(**upload)
        self.put("put", b"a" * 2 * MIB, ObjectLockLegalHoldStatus="OFF")
        self.swift.put_object(self.bucket, "by swift", b"bytes")
        self.put("own", **locked("GOVERNANCE"))
        self.s3.copy_object(**self.at("copy"), CopySource=self.at("own"))
        self.s3.rename_object(**self.at("renamed"), RenameSource="own")
        for key in ["begun before", "put", "by swift", "copy", "renamed"]:
            lock = self.lock_of(key)
            self.assertTrue(
                lock["ObjectLockMode"] == "COMPLIANCE" and lock["ObjectLockRetainUntilDate"] >= LATER
            )

        wanted = {**locked("GOVERNANCE"), "ObjectLockLegalHoldStatus": "ON"}
        self.s3.complete_multipart_upload(**self.upload_parts([b"part"], "parts", **wanted))
        self.s3.copy_object(**self.at("shared"), CopySource=self.at("put"), **wanted)
        fields = {
            "x-amz-object-lock-mode": "GOVERNANCE",
            "x-amz-object-lock-retain-until-date": SOON.isoformat(),
            "x-amz-object-lock-legal-hold": "ON",
        }
        form = self.s3.generate_presigned_post(
            self.bucket, "form", fields, [{k: v} for k, v in fields.items()]
        )
        self.assertEqual(requests.post(form["url"], form["fields"], files={"file": "bytes"}).status_code, 204)
        self.assertEqual([self.lock_of(key) for key in ["parts", "shared", "form"]], [wanted] * 3)

    def test_a_lock_that_cant_be_kept_is_refused(self):
        for more in [
            {"ObjectLockMode": "COMPLIANCE"},
            locked("FOREVER"),
            locked("COMPLIANCE", SOON - timedelta(2)),
        ]:
            with self.refused("InvalidArgument"):
                self.put(**more)
        for default in [{"Days": 0}, {"Days": 36501}, {"Years": 101}]:
            with self.refused("InvalidRetentionPeriod"):
                self.set_default(Mode="COMPLIANCE", **default)
        with self.refused("InvalidBucketState"):
            self.s3.put_bucket_versioning(Bucket=self.bucket, VersioningConfiguration={"Status": "Suspended"})
        self.assertEqual(self.keys(), [])

        super().setUp()
        with self.refused("InvalidRequest"):
            self.put(**locked("COMPLIANCE"))
        with self.refused("InvalidBucketState"):
            self.set_default(Mode="COMPLIANCE", Days=1)

    def test_an_object_from_before_the_lock_can_be_locked(self):
        super().setUp()
        self.put()
        self.s3.put_bucket_versioning(Bucket=self.bucket, VersioningConfiguration={"Status": "Enabled"})
        self.set_default(Mode="GOVERNANCE", Years=1)
        self.assertEqual(self.lock_of(), {})
        self.assertEqual(
            self.s3.put_object_legal_hold(**self.at(), LegalHold=ON)["ResponseMetadata"]["HTTPStatusCode"],
            200,
        )
        with self.refused("AccessDenied"):
            self.s3.delete_object(**self.at(), VersionId="null")
        self.swift.delete_object(self.bucket, "key", query_string="version-id=null")
        self.assertEqual(self.read(VersionId="null"), b"bytes")

    def test_swift_has_no_way_around_a_lock(self):
        version = self.put(**locked("GOVERNANCE"))["VersionId"]
        bypass = {"x-amz-bypass-governance-retention": "true"}
        with self.refused_in_swift(403):
            self.swift.delete_object(self.bucket, "key", query_string=f"version-id={version}", headers=bypass)
        for header in [
            {"X-Object-Manifest": "c/p"},
            {"X-Delete-After": "1"},
            {"X-Object-Meta-Bird": "swift"},
        ]:
            with self.refused_in_swift(403):
                self.swift.post_object(self.bucket, "key", header)
        with self.refused_in_swift(409):
            self.swift.post_container(self.bucket, {"X-Versions-Enabled": "false"})
        with self.assertRaises(swiftclient.ClientException):
            self.swift.post_container(self.bucket, {"X-History-Location": "other"})
        manifest = json.dumps([{"path": f"/{self.bucket}/key"}])
        for body, more in [
            (manifest, {"query_string": "multipart-manifest=put"}),
            (b"", {"headers": {"X-Object-Manifest": f"{self.bucket}/k"}}),
            (b"", {"headers": {"X-Symlink-Target": f"{self.bucket}/key"}}),
        ]:
            with self.refused_in_swift(400):
                self.swift.put_object(self.bucket, "other", body, **more)
        self.swift.put_object(self.bucket, "key", b"newer")
        self.swift.delete_object(self.bucket, "key")
        self.assertEqual(self.read(VersionId=version), b"bytes")

    def test_locking_seeing_and_bypassing_are_rights_of_their_own(self):
        self.s3.put_bucket_acl(Bucket=self.bucket, GrantFullControl=f'id="{GUEST[0]}"')
        at = {**self.at(), "VersionId": self.put(**locked("GOVERNANCE"))["VersionId"]}
        usual = ["GetObject", "PutObject", "DeleteObjectVersion"]
        for guest in [lambda: client(GUEST), lambda: self.allow_guest(*usual)]:
            for call, more in [
                ("put_object", {**self.at("other"), **locked("COMPLIANCE")}),
                ("put_object", {**self.at("other"), "ObjectLockLegalHoldStatus": "ON"}),
                ("put_object_legal_hold", {**at, "LegalHold": ON}),
                ("put_object_retention", {**at, "Retention": retention("GOVERNANCE", LATER)}),
                ("get_object_retention", at),
                ("delete_object", {**at, "BypassGovernanceRetention": True}),
            ]:
                with self.subTest(call), self.refused("AccessDenied"):
                    getattr(guest(), call)(**more)
        self.assertEqual(self.lock_of(by=client(GUEST)), {})
        guest = self.allow_guest(*usual, "GetObjectRetention", "BypassGovernanceRetention")
        self.assertEqual(self.lock_of(by=guest), locked("GOVERNANCE"))
        guest.delete_object(**at, BypassGovernanceRetention=True)

    def test_a_policy_bounds_the_retention_in_headers_and_in_a_body(self):
        limits = {
            "NumericLessThanEquals": {"s3:object-lock-remaining-retention-days": "10"},
            "StringEquals": {"s3:object-lock-mode": "GOVERNANCE"},
        }
        guest = self.allow_guest("PutObject", "PutObjectRetention", Condition=limits)
        guest.put_object(**self.at(), **locked("GOVERNANCE"))
        guest.put_object_retention(**self.at(), Retention=retention("GOVERNANCE", SOON + timedelta(1)))
        self.put("free")
        for mode, until in [("GOVERNANCE", LATER), ("COMPLIANCE", SOON)]:
            with self.refused("AccessDenied"):
                guest.put_object(**self.at(), **locked(mode, until))
            with self.refused("AccessDenied"):
                guest.put_object_retention(**self.at("free"), Retention=retention(mode, until))

    def test_the_holder_of_a_link_to_upload_lifts_no_hold(self):
        self.put(ObjectLockLegalHoldStatus="ON")
        for version in ["s3", "s3v4"]:
            url = client(signature_version=version).generate_presigned_url("put_object", self.at())
            answer = requests.put(f"{url}&legal-hold", "<LegalHold><Status>OFF</Status></LegalHold>")
            self.assertEqual(answer.status_code, 403)
