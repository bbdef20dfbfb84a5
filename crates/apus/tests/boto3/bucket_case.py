"""What these tests share. The node's address is in AWS_ENDPOINT_URL."""

import os
import unittest
import uuid
from contextlib import contextmanager

import boto3
from botocore.config import Config
from botocore.exceptions import ClientError

ENDPOINT = os.environ["AWS_ENDPOINT_URL"]
MIB = 1 << 20
OWNER = ("test:tester", "testing")
COLLEAGUE = ("test:tester2", "testing2")
GUEST = ("test:tester3", "testing3")
STRANGER = ("test2:tester2", "testing2")


def client(user=OWNER, endpoint=ENDPOINT, **config):
    return boto3.client(
        "s3",
        endpoint_url=endpoint,
        aws_access_key_id=user[0],
        aws_secret_access_key=user[1],
        config=Config(**config),
    )


class BucketCase(unittest.TestCase):
    s3 = client()

    def setUp(self):
        self.bucket = f"b-{uuid.uuid4().hex}"
        self.url = f"{ENDPOINT}/{self.bucket}"
        self.s3.create_bucket(Bucket=self.bucket)

    def at(self, key="key"):
        return {"Bucket": self.bucket, "Key": key}

    def put(self, key="key", body=b"bytes", **more):
        return self.s3.put_object(**self.at(key), Body=body, **more)

    def read(self, key="key", by=None, **more):
        return (by or self.s3).get_object(**self.at(key), **more)["Body"].read()

    def keys(self):
        return [item["Key"] for item in self.s3.list_objects_v2(Bucket=self.bucket).get("Contents", [])]

    def upload_parts(self, bodies, key="key", **more):
        """The arguments that complete the upload."""
        upload = {
            **self.at(key),
            "UploadId": self.s3.create_multipart_upload(**self.at(key), **more)["UploadId"],
        }
        algorithm = {name: more[name] for name in more if name == "ChecksumAlgorithm"}
        parts = [
            {
                "PartNumber": number,
                "ETag": self.s3.upload_part(**upload, PartNumber=number, Body=body, **algorithm)["ETag"],
            }
            for number, body in enumerate(bodies, 1)
        ]
        return {**upload, "MultipartUpload": {"Parts": parts}}

    @contextmanager
    def refused(self, code):
        with self.assertRaises(ClientError) as caught:
            yield
        self.assertEqual(caught.exception.response["Error"]["Code"], code)
