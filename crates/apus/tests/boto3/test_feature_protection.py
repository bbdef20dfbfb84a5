import base64
import hashlib

import requests
from bucket_case import OWNER, STRANGER, BucketCase, client


class Protection(BucketCase):
    def test_a_key_that_xml_would_misread_deletes_nothing(self):
        self.put("keep")
        self.s3.put_bucket_acl(Bucket=self.bucket, ACL="public-read-write")
        url = f"{self.url}?delete"
        for start, item in [
            ('<!DOCTYPE Delete [<!ENTITY e ".tmp">]>', "<Key>keep&e;</Key>"),
            ('<!DOCTYPE Delete [<!ENTITY e SYSTEM "ending.txt">]>', "<Key>keep&e;</Key>"),
            ("", "<Key>keep<b>.tmp</b></Key>"),
            ("", "<Key>keep</Key><Key>other</Key>"),
        ]:
            body = f"{start}<Delete><Object>{item}</Object></Delete>".encode()
            digest = base64.b64encode(hashlib.md5(body).digest()).decode()
            answer = requests.post(url, body, headers={"Content-MD5": digest})
            self.assertIn("<Code>MalformedXML</Code>", answer.text, item)
        self.assertEqual(self.keys(), ["keep"])

    def test_protection_that_is_lacking_is_refused(self):
        with self.refused("InvalidArgument"):
            self.s3.create_bucket(Bucket=f"{self.bucket}-2", ObjectOwnership="NobodyAtAll")
        self.put()
        with self.refused("InvalidRequest"):
            self.read(SSECustomerAlgorithm="AES256", SSECustomerKey="k" * 32)
        self.s3.put_bucket_acl(Bucket=self.bucket, ACL="public-read-write")
        answer = requests.put(f"{self.url}/key?x-amz-server-side-encryption=AES256", "other")
        self.assertEqual((answer.status_code, self.read()), (501, b"bytes"))

    def test_a_copy_can_insist_on_its_sources_owner(self):
        self.put()
        copy = {**self.at("copy"), "CopySource": self.at()}
        with self.refused("AccessDenied"):
            self.s3.copy_object(**copy, ExpectedSourceBucketOwner=STRANGER[0])
        self.s3.copy_object(**copy, ExpectedSourceBucketOwner=OWNER[0])

    def test_the_holder_of_a_link_adds_no_expiry(self):
        for version in ["s3", "s3v4"]:
            url = client(signature_version=version).generate_presigned_url("put_object", self.at())
            for header in [{"X-Delete-After": "1"}, {"X-Delete-At": "9999999999"}]:
                self.assertEqual(requests.put(url, "bytes", headers=header).status_code, 403)
            self.assertEqual(requests.put(url, "bytes").status_code, 200)
