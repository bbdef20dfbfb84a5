"""Values that clients read from Amazon's answers."""

import base64
import datetime
import email.utils
import hashlib

import requests
from awscrt import checksums
from botocore.exceptions import ClientError
from bucket_case import MIB, BucketCase, client

DIGESTS = {
    "SHA512": lambda data: hashlib.sha512(data).digest(),
    "MD5": lambda data: hashlib.md5(data).digest(),
    "XXHASH64": checksums.XXHash.compute_xxhash64,
    "XXHASH3": checksums.XXHash.compute_xxhash3_64,
    "XXHASH128": checksums.XXHash.compute_xxhash3_128,
}


def text_of(digest):
    return base64.b64encode(digest).decode()


def headers_of(answer):
    return answer["ResponseMetadata"]["HTTPHeaders"]


class Times(BucketCase):
    def test_nothing_is_modified_in_the_future(self):
        def past(time):
            self.assertLessEqual(time, datetime.datetime.now(datetime.UTC))
            return time

        # In one of several rounds, no second begins between a write and its reading.
        for _ in range(3):
            upload = {**self.at("parts"), "UploadId": self.upload_parts([b"part"], "parts")["UploadId"]}
            past(self.s3.list_parts(**upload)["Parts"][0]["LastModified"])
            self.put()
            time = past(self.s3.head_object(**self.at())["LastModified"])
            copied = self.s3.copy_object(**self.at("later"), CopySource=self.at())
            past(copied["CopyObjectResult"]["LastModified"])
        for shown in [
            self.s3.list_objects_v2(Bucket=self.bucket)["Contents"][0],
            self.s3.list_object_versions(Bucket=self.bucket)["Versions"][0],
            self.s3.get_object_attributes(**self.at(), ObjectAttributes=["ETag"]),
        ]:
            self.assertEqual(shown["LastModified"], time)
        self.assertEqual(self.read(IfUnmodifiedSince=time), b"bytes")
        with self.refused("304"):
            self.read(IfModifiedSince=time)

    def test_a_failed_condition_is_named(self):
        etag, past = self.put()["ETag"], datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC)
        completion = self.upload_parts([b"part"])
        copy = {**self.at("copy"), "CopySource": self.at()}
        for attempt, condition in [
            (lambda: self.read(IfMatch='"0"'), "If-Match"),
            (lambda: self.read(IfUnmodifiedSince=past), "If-Unmodified-Since"),
            (lambda: self.put(IfNoneMatch="*"), "If-None-Match"),
            (lambda: self.put(IfMatch='"0"'), "If-Match"),
            (lambda: self.s3.delete_object(**self.at(), IfMatch='"0"'), "If-Match"),
            (lambda: self.s3.complete_multipart_upload(**completion, IfNoneMatch="*"), "If-None-Match"),
            (lambda: self.s3.copy_object(**copy, CopySourceIfMatch='"0"'), "x-amz-copy-source-If-Match"),
            (
                lambda: self.s3.copy_object(**copy, CopySourceIfNoneMatch=etag),
                "x-amz-copy-source-If-None-Match",
            ),
        ]:
            with self.assertRaises(ClientError) as caught:
                attempt()
            error = caught.exception.response["Error"]
            self.assertEqual((error["Code"], error.get("Condition")), ("PreconditionFailed", condition))
            self.assertIn("pre-conditions", error["Message"])


class Checksums(BucketCase):
    def test_every_algorithm_is_checked_and_kept(self):
        data = bytes(range(256)) * 300
        for name, digest in DIGESTS.items():
            field, value = f"Checksum{name}", text_of(digest(data))
            with self.refused("BadDigest"):
                self.put(body=data, **{field: text_of(digest(b"other"))})
            self.assertEqual(self.put(body=data, **{field: value})[field], value)
            self.assertEqual(self.s3.head_object(**self.at(), ChecksumMode="ENABLED")[field], value)
            copied = self.s3.copy_object(**self.at("copy"), CopySource=self.at())["CopyObjectResult"]
            self.assertEqual((copied[field], copied["ChecksumType"]), (value, "FULL_OBJECT"))

    def test_each_part_keeps_its_own(self):
        bodies = [b"a" * 5 * MIB, b"left out", b"c"]
        completion = self.upload_parts(bodies, ChecksumAlgorithm="SHA512")
        [upload] = self.s3.list_multipart_uploads(Bucket=self.bucket)["Uploads"]
        self.assertEqual((upload["ChecksumAlgorithm"], upload["ChecksumType"]), ("SHA512", "COMPOSITE"))
        del completion["MultipartUpload"]["Parts"][1], bodies[1]
        digests = [DIGESTS["SHA512"](body) for body in bodies]
        whole = self.s3.complete_multipart_upload(**completion)["ChecksumSHA512"]
        self.assertEqual(whole, text_of(DIGESTS["SHA512"](b"".join(digests))) + "-2")

        described = self.s3.get_object_attributes(**self.at(), ObjectAttributes=["ObjectParts"])
        listed = [part["ChecksumSHA512"] for part in described["ObjectParts"]["Parts"]]
        self.assertEqual(listed, [text_of(digest) for digest in digests])
        part = self.s3.get_object(**self.at(), PartNumber=2, ChecksumMode="ENABLED")
        self.assertEqual((part["ChecksumSHA512"], part["Body"].read()), (listed[1], b"c"))


class Lifecycles(BucketCase):
    def set_rules(self, *rules, **more):
        rules = [{"Status": "Enabled", **rule} for rule in rules]
        self.s3.put_bucket_lifecycle_configuration(
            Bucket=self.bucket, LifecycleConfiguration={"Rules": rules}, **more
        )
        return self.s3.get_bucket_lifecycle_configuration(Bucket=self.bucket)

    def test_answers_say_when_the_soonest_rule_expires_an_object(self):
        soon = {"Date": datetime.datetime(2100, 1, 1, tzinfo=datetime.UTC)}
        self.set_rules(
            {"ID": "off", "Filter": {}, "Expiration": {"Days": 1}, "Status": "Disabled"},
            {"ID": "late", "Filter": {"Prefix": "logs/"}, "Expiration": {"Days": 50_000}},
            {"ID": "a b", "Filter": {"Tag": {"Key": "k", "Value": "v"}}, "Expiration": soon},
        )
        for answer in [
            self.put("logs/a", Tagging="k=v"),
            self.s3.head_object(**self.at("logs/a")),
            self.s3.copy_object(**self.at("copy"), CopySource=self.at("logs/a")),
            self.s3.complete_multipart_upload(**self.upload_parts([b"part"], Tagging="k=v")),
        ]:
            expected = 'expiry-date="Fri, 01 Jan 2100 00:00:00 GMT", rule-id="a%20b"'
            self.assertEqual(answer["Expiration"], expected)
        self.assertIn('rule-id="late"', self.put("logs/b")["Expiration"])
        self.assertNotIn("Expiration", self.put("other"))

        self.set_rules({"ID": "new", "Filter": {}, "Expiration": soon})
        self.assertIn('rule-id="new"', self.s3.head_object(**self.at("other"))["Expiration"])
        self.s3.delete_bucket_lifecycle(Bucket=self.bucket)
        self.assertNotIn("Expiration", self.s3.head_object(**self.at("other")))

    def test_answers_say_when_a_rule_aborts_an_upload(self):
        [rule] = self.set_rules({"Filter": {}, "AbortIncompleteMultipartUpload": {"DaysAfterInitiation": 2}})[
            "Rules"
        ]
        begun = self.s3.create_multipart_upload(**self.at())
        for answer in [begun, self.s3.list_parts(**self.at(), UploadId=begun["UploadId"])]:
            left = answer["AbortDate"] - email.utils.parsedate_to_datetime(headers_of(begun)["date"])
            self.assertEqual((answer["AbortRuleId"], answer["AbortDate"].hour), (rule["ID"], 0))
            self.assertIn(left.days, [1, 2, 3])

    def test_the_least_size_for_transitions_reads_back(self):
        rule, field = {"Filter": {}, "Expiration": {"Days": 1}}, "TransitionDefaultMinimumObjectSize"
        self.assertEqual(
            self.set_rules(rule, **{field: "varies_by_storage_class"})[field], "varies_by_storage_class"
        )
        self.assertEqual(self.set_rules(rule)[field], "all_storage_classes_128K")


class Links(BucketCase):
    def test_a_link_can_hold_headers_and_parameters_that_mean_nothing(self):
        signer = client(signature_version="s3v4")

        def add_parameters(request, **_):
            request.url += "?Content-Type=image%2Fpng&nocache&x-amz-acl=&x-amz-checksum-crc32=AAAAAA%3D%3D"

        signer.meta.events.register("before-sign.s3", add_parameters)
        self.assertEqual(
            requests.put(signer.generate_presigned_url("put_object", self.at()), "png").status_code, 200
        )
        answer = requests.get(signer.generate_presigned_url("get_object", self.at()))
        self.assertEqual((answer.text, answer.headers["Content-Type"]), ("png", "image/png"))
