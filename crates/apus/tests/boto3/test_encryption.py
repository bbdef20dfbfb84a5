"""For a node that has a root key, and the KMS key `shop`."""

import base64
import hashlib

import requests
from bucket_case import MIB, BucketCase, client

MARK = b"a mark that no file may hold"
BODY = MARK * (2 * MIB // len(MARK))
METADATA = {"Metadata": {"note": MARK.decode()}, "ContentType": f"text/{MARK.decode()}"}
CUSTOMER = {"SSECustomerAlgorithm": "AES256", "SSECustomerKey": "a mark that no file may hold...."}
KINDS = {
    "default": {},
    "s3": {"ServerSideEncryption": "AES256"},
    "kms": {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": "shop"},
    "customer": CUSTOMER,
}


def key_of(kind, prefix=""):
    return {prefix + name: value for name, value in CUSTOMER.items()} if kind == "customer" else {}


def encoded(key):
    """For the one call in which boto3 leaves that to its caller."""
    text, md5 = (base64.b64encode(it).decode() for it in (key, hashlib.md5(key).digest()))
    return CUSTOMER | {"SSECustomerKey": text, "SSECustomerKeyMD5": md5}


class Encryption(BucketCase):
    def assert_holds(self, key, kind, body):
        got = self.s3.get_object(**self.at(key), **key_of(kind))
        shown = {
            name: got.get(name) for name in ["ServerSideEncryption", "SSEKMSKeyId", "SSECustomerAlgorithm"]
        }
        wanted = {name: value for name, value in (KINDS[kind] or KINDS["s3"]).items() if name in shown}
        self.assertEqual({name: value for name, value in shown.items() if value}, wanted)
        self.assertTrue(got["Body"].read() == body)
        self.assertEqual(self.read(key, Range="bytes=65500-70000", **key_of(kind)), body[65500:70001])

    def test_every_kind_is_copied_to_every_other(self):
        for source in KINDS:
            etag = self.put(source, BODY, **METADATA, **KINDS[source], ChecksumAlgorithm="SHA256")["ETag"]
            self.assertEqual(etag == f'"{hashlib.md5(BODY).hexdigest()}"', source != "customer")
            for kind, asked in KINDS.items():
                self.s3.copy_object(
                    **self.at(), CopySource=self.at(source), **asked, **key_of(source, "CopySource")
                )
                self.assert_holds("key", kind, BODY)
                head = self.s3.head_object(**self.at(), ChecksumMode="ENABLED", **key_of(kind))
                self.assertEqual(head["Metadata"], METADATA["Metadata"])
                self.assertEqual(base64.b64decode(head["ChecksumSHA256"]), hashlib.sha256(BODY).digest())
            listed = self.s3.list_objects_v2(Bucket=self.bucket, Prefix=source)["Contents"]
            self.assertEqual([(item["ETag"], item["Size"]) for item in listed], [(etag, len(BODY))])

    def test_parts_are_uploaded_copied_and_renamed(self):
        self.put("source", BODY)
        for kind, asked in KINDS.items():
            begun = self.s3.create_multipart_upload(**self.at(), **METADATA, **asked)
            upload = {**self.at(), "UploadId": begun["UploadId"], **key_of(kind)}
            first = self.s3.upload_part(**upload, PartNumber=1, Body=BODY * 3)
            copy = {"CopySource": self.at("source"), "CopySourceRange": "bytes=28-99999"}
            second = self.s3.upload_part_copy(**upload, PartNumber=2, **copy)["CopyPartResult"]
            parts = [
                {"PartNumber": number, "ETag": part["ETag"]} for number, part in enumerate([first, second], 1)
            ]
            self.assertEqual(
                [part["ETag"] for part in self.s3.list_parts(**upload)["Parts"]],
                [first["ETag"], second["ETag"]],
            )
            self.s3.complete_multipart_upload(**upload, MultipartUpload={"Parts": parts})
            self.s3.rename_object(**self.at(kind), RenameSource="key")
            self.assert_holds(kind, kind, BODY * 3 + BODY[28:100000])
            self.assertEqual(self.read(kind, PartNumber=2, **key_of(kind)), BODY[28:100000])

    def test_a_buckets_default_binds_forms_and_links(self):
        def set_default(key_id):
            default = {"SSEAlgorithm": "aws:kms", "KMSMasterKeyID": key_id}
            configuration = {
                "Rules": [{"ApplyServerSideEncryptionByDefault": default, "BucketKeyEnabled": True}]
            }
            self.s3.put_bucket_encryption(Bucket=self.bucket, ServerSideEncryptionConfiguration=configuration)
            return configuration

        with self.refused("KMS.NotFoundException"):
            set_default("../sys/seal")
        configuration = set_default("shop")
        self.assertEqual(
            self.s3.get_bucket_encryption(Bucket=self.bucket)["ServerSideEncryptionConfiguration"],
            configuration,
        )
        form = self.s3.generate_presigned_post(self.bucket, "form")
        self.assertEqual(requests.post(form["url"], form["fields"], files={"file": BODY}).status_code, 204)
        link = client(signature_version="s3v4").generate_presigned_url("put_object", self.at("link"))
        self.assertEqual(requests.put(link, BODY).status_code, 200)
        for key in ["form", "link"]:
            self.assert_holds(key, "kms", BODY)

    def test_a_customers_key_is_needed_for_bytes_and_for_nothing_else(self):
        self.s3.put_bucket_versioning(Bucket=self.bucket, VersioningConfiguration={"Status": "Enabled"})
        version = self.put(body=BODY, **CUSTOMER)["VersionId"]
        self.s3.put_object_tagging(**self.at(), Tagging={"TagSet": [{"Key": "k", "Value": "v"}]})
        self.put()
        with self.refused("InvalidRequest"):
            self.read(VersionId=version)
        with self.refused("InvalidArgument"):
            self.read(VersionId=version, **CUSTOMER | {"SSECustomerKey": "k" * 32})
        with self.refused("InvalidRequest"):
            self.s3.copy_object(**self.at("copy"), CopySource=self.at() | {"VersionId": version})
        self.assertTrue(self.read(VersionId=version, **CUSTOMER) == BODY)
        self.s3.delete_object(**self.at(), VersionId=version)

    def test_checksums_are_shown_only_with_the_customers_key(self):
        summed = {"ChecksumAlgorithm": "SHA256", **CUSTOMER}
        upload = {**self.at(), "UploadId": self.s3.create_multipart_upload(**self.at(), **summed)["UploadId"]}
        sent = self.s3.upload_part(**upload, PartNumber=1, Body=b"1234", **summed)
        part = {"PartNumber": 1, "ETag": sent["ETag"], "ChecksumSHA256": sent["ChecksumSHA256"]}
        self.assertNotIn("ChecksumSHA256", self.s3.list_parts(**upload)["Parts"][0])
        right = encoded(CUSTOMER["SSECustomerKey"].encode())
        self.assertIn("ChecksumSHA256", self.s3.list_parts(**upload, **right)["Parts"][0])
        with self.refused("InvalidArgument"):
            self.s3.list_parts(**upload, **encoded(b"k" * 32))
        completion = {**upload, "MultipartUpload": {"Parts": [part]}}
        self.assertIn("ChecksumSHA256", self.s3.complete_multipart_upload(**completion, **CUSTOMER))
        self.assertNotIn("ChecksumSHA256", self.s3.complete_multipart_upload(**completion))
