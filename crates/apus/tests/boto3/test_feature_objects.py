from concurrent.futures import ThreadPoolExecutor

import requests
from botocore.exceptions import ClientError
from bucket_case import ENDPOINT, BucketCase, client


class Conditions(BucketCase):
    def winners(self, **condition):
        def attempt(number):
            try:
                return self.put(body=f"{number} {condition}".encode(), **condition)["ETag"]
            except ClientError as error:
                self.assertEqual(error.response["Error"]["Code"], "PreconditionFailed")
                return None

        with ThreadPoolExecutor(8) as pool:
            return [etag for etag in pool.map(attempt, range(16)) if etag]

    def test_of_racing_conditional_writes_exactly_one_wins(self):
        [first] = self.winners(IfNoneMatch="*")
        [second] = self.winners(IfMatch=first)
        self.assertEqual(self.s3.head_object(**self.at())["ETag"], second)

    def test_completing_and_deleting_can_have_a_condition(self):
        with self.refused("NoSuchKey"):
            self.put(IfMatch='"0"')
        old, completion = self.put()["ETag"], self.upload_parts([b"new"])
        with self.refused("PreconditionFailed"):
            self.s3.complete_multipart_upload(**completion, IfMatch='"0"')
        new = self.s3.complete_multipart_upload(**completion, IfMatch=old)["ETag"]
        with self.refused("PreconditionFailed"):
            self.s3.delete_object(**self.at(), IfMatch=old)
        with self.refused("NotImplemented"):
            self.s3.delete_object(**self.at(), IfMatchSize=1)
        answer = self.s3.delete_objects(Bucket=self.bucket, Delete={"Objects": [{"Key": "key", "ETag": old}]})
        self.assertEqual((answer["Errors"][0]["Code"], self.read()), ("PreconditionFailed", b"new"))
        self.s3.delete_object(**self.at(), IfMatch=new)
        self.assertEqual(self.keys(), [])


class Objects(BucketCase):
    def tags(self, key="key"):
        return {tag["Key"]: tag["Value"] for tag in self.s3.get_object_tagging(**self.at(key))["TagSet"]}

    def test_tags_are_set_copied_replaced_and_removed(self):
        self.put(Tagging="a=1&b%20c=%3C2%3E")
        self.s3.copy_object(**self.at("copy"), CopySource=self.at())
        self.assertEqual(self.tags("copy"), {"a": "1", "b c": "<2>"})
        self.s3.put_object_tagging(**self.at(), Tagging={"TagSet": [{"Key": "d", "Value": ""}]})
        self.assertEqual((self.tags(), self.s3.get_object(**self.at())["TagCount"]), ({"d": ""}, 1))
        self.s3.delete_object_tagging(**self.at())
        self.assertEqual((self.tags(), self.read()), ({}, b"bytes"))
        with self.refused("InvalidTag"):
            self.put(Tagging="&".join(f"{number}=" for number in range(11)))

    def test_removing_an_old_version_does_not_bring_a_deleted_object_back(self):
        self.s3.put_bucket_versioning(Bucket=self.bucket, VersioningConfiguration={"Status": "Enabled"})
        self.put()
        newest = self.put()["VersionId"]
        self.s3.put_bucket_versioning(Bucket=self.bucket, VersioningConfiguration={"Status": "Suspended"})
        self.s3.delete_object(**self.at())
        self.s3.delete_object(**self.at(), VersionId=newest)
        self.assertEqual(self.keys(), [])

    def test_aborting_a_completed_upload_leaves_its_object(self):
        completion = self.upload_parts([b"whole"])
        self.s3.complete_multipart_upload(**completion)
        with self.refused("NoSuchUpload"):
            self.s3.abort_multipart_upload(**self.at(), UploadId=completion["UploadId"])
        self.assertEqual(self.read(), b"whole")

    def test_uploads_and_parts_are_listed_in_pages(self):
        uploads = [self.upload_parts([b"1", b"2", b"3"], key)["UploadId"] for key in ["a", "a", "b"]]

        def listed(operation, field, **arguments):
            pages = self.s3.get_paginator(operation).paginate(**arguments, PaginationConfig={"PageSize": 1})
            return [item for page in pages for item in page[field]]

        found = listed("list_multipart_uploads", "Uploads", Bucket=self.bucket)
        self.assertEqual([upload["UploadId"] for upload in found], uploads)
        parts = listed("list_parts", "Parts", **self.at("b"), UploadId=uploads[2])
        self.assertEqual([part["PartNumber"] for part in parts], [1, 2, 3])

    def test_a_bucket_can_be_in_the_host(self):
        self.put()
        port = ENDPOINT.rpartition(":")[2]
        for version in ["s3", "s3v4"]:
            hosted = client(
                signature_version=version,
                s3={"addressing_style": "virtual"},
                endpoint=f"http://localhost:{port}",
            )
            host, _, path = (
                hosted.generate_presigned_url("get_object", self.at()).removeprefix("http://").partition("/")
            )
            self.assertEqual(host, f"{self.bucket}.localhost:{port}")
            self.assertEqual(requests.get(f"{ENDPOINT}/{path}", headers={"Host": host}).text, "bytes")

    def test_what_is_lacking_is_refused_and_changes_nothing(self):
        self.s3.put_bucket_acl(Bucket=self.bucket, ACL="public-read-write")
        self.put()
        for resource in ["torrent", "annotation", "restore", "select=x", "tagging&acl", "append=true"]:
            for method in ["PUT", "DELETE"]:
                self.assertEqual(requests.request(method, f"{self.url}/key?{resource}").status_code, 501)
        for resource in ["partNumber=1", "cors", "uploads"]:
            self.assertEqual(requests.put(f"{self.url}/key?{resource}").status_code, 405)
        with self.refused("InvalidArgument"):
            self.put(body=b"secret", ServerSideEncryption="aws:kms:dsse")
        self.assertEqual(self.read(), b"bytes")

        self.s3.delete_object(**self.at())
        with self.refused("NotImplemented"):
            self.s3.delete_bucket_metrics_configuration(Bucket=self.bucket, Id="all")
        with self.refused("ReplicationConfigurationNotFoundError"):
            self.s3.get_bucket_replication(Bucket=self.bucket)

    def test_a_checksum_that_only_the_completion_names_is_checked(self):
        completion = {**self.upload_parts([b"123456789"]), "ChecksumType": "FULL_OBJECT"}
        with self.refused("BadDigest"):
            self.s3.complete_multipart_upload(**completion, ChecksumCRC32="AAAAAA==")
        self.s3.complete_multipart_upload(**completion, ChecksumCRC32="y/Q5Jg==")
        self.assertEqual(self.read(), b"123456789")
