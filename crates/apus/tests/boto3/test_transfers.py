import base64
import hashlib
import io
import random
import zlib

import requests
from bucket_case import MIB, BucketCase, client

ALGORITHMS = ["CRC32", "CRC32C", "CRC64NVME", "SHA1", "SHA256"]


class Transfers(BucketCase):
    def test_a_large_file_goes_up_is_copied_and_comes_down_in_parts(self):
        data, copy = random.Random(1).randbytes(17 * MIB), io.BytesIO()
        self.s3.upload_fileobj(io.BytesIO(data), self.bucket, "key")
        self.s3.copy(self.at(), self.bucket, "copy")
        self.s3.download_fileobj(self.bucket, "copy", copy)
        self.assertTrue(copy.getvalue() == data)
        self.assertTrue(self.s3.head_object(**self.at("copy"))["ETag"].endswith('-3"'))

    def test_each_checksum_is_kept_and_the_client_accepts_it(self):
        for algorithm in ALGORITHMS:
            name = f"Checksum{algorithm}"
            sent = self.put(body=b"x" * 70_000, ChecksumAlgorithm=algorithm)[name]
            answer = self.s3.get_object(**self.at())
            self.assertEqual((answer[name], answer["Body"].read()), (sent, b"x" * 70_000))
            self.assertEqual(self.read(Range="bytes=1-2"), b"xx")
            self.assertNotIn("ContentEncoding", answer)

    def test_a_multipart_object_has_a_whole_or_a_composite_checksum(self):
        bodies = [b"a" * 5 * MIB, b"b"]
        whole = base64.b64encode(zlib.crc32(b"".join(bodies)).to_bytes(4, "big")).decode()
        completion = self.upload_parts(bodies, ChecksumAlgorithm="CRC32", ChecksumType="FULL_OBJECT")
        with self.refused("BadDigest"):
            self.s3.complete_multipart_upload(**completion, ChecksumCRC32="AAAAAA==")
        self.s3.complete_multipart_upload(**completion, ChecksumCRC32=whole)
        self.assertEqual(self.s3.head_object(**self.at(), ChecksumMode="ENABLED")["ChecksumCRC32"], whole)

        of_parts = hashlib.sha256(b"".join(hashlib.sha256(body).digest() for body in bodies)).digest()
        answer = self.s3.complete_multipart_upload(**self.upload_parts(bodies, ChecksumAlgorithm="SHA256"))
        self.assertEqual(answer["ChecksumSHA256"], base64.b64encode(of_parts).decode() + "-2")
        described = self.s3.get_object_attributes(**self.at(), ObjectAttributes=["ObjectParts", "ObjectSize"])
        self.assertEqual([part["Size"] for part in described["ObjectParts"]["Parts"]], [5 * MIB, 1])

    def test_awkward_keys_and_metadata_come_back_as_they_were(self):
        keys = sorted(
            ["a b+c%2F&<d>", "/leading//double/", "dots/../.", "line\r\nbreak", "雨燕 🐦", "tab\t?#="]
        )
        for key in keys:
            self.put(key, key.encode(), Metadata={"my-name": "Some  Value"})
            answer = self.s3.get_object(**self.at(key))
            self.assertEqual(
                (answer["Body"].read(), answer["Metadata"]), (key.encode(), {"my-name": "Some  Value"})
            )
        for operation, field in [
            ("list_objects", "Contents"),
            ("list_objects_v2", "Contents"),
            ("list_object_versions", "Versions"),
        ]:
            pages = self.s3.get_paginator(operation).paginate(
                Bucket=self.bucket, PaginationConfig={"PageSize": 2}
            )
            self.assertEqual([item["Key"] for page in pages for item in page[field]], keys)
        deleted = self.s3.delete_objects(
            Bucket=self.bucket, Delete={"Objects": [{"Key": key} for key in keys]}
        )
        self.assertEqual(([item["Key"] for item in deleted["Deleted"]], self.keys()), (keys, []))

    def test_a_presigned_url_allows_just_what_was_signed(self):
        for version in ["s3", "s3v4"]:
            sign = client(signature_version=version).generate_presigned_url
            url = sign("put_object", self.at("a b"))
            self.assertEqual(requests.put(url, version).status_code, 200)
            self.assertEqual(requests.put(url, "no", headers={"x-amz-acl": "public-read"}).status_code, 403)
            self.assertEqual(requests.put(url.replace("a%20b", "other"), "no").status_code, 403)
            self.assertEqual(requests.delete(url).status_code, 403)
            self.assertEqual(requests.get(sign("get_object", self.at("a b"))).text, version)
            self.assertEqual(requests.get(sign("list_objects", {"Bucket": self.bucket})).status_code, 200)
