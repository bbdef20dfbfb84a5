import datetime
import time

import requests
from bucket_case import BucketCase, client

SITE = "https://www.example.com"


class Configuration(BucketCase):
    def test_tags_last_until_they_are_removed(self):
        tags = [{"Key": "team", "Value": "a & b"}]
        self.s3.put_bucket_tagging(Bucket=self.bucket, Tagging={"TagSet": tags})
        self.assertEqual(self.s3.get_bucket_tagging(Bucket=self.bucket)["TagSet"], tags)
        self.s3.delete_bucket_tagging(Bucket=self.bucket)
        with self.refused("NoSuchTagSet"):
            self.s3.get_bucket_tagging(Bucket=self.bucket)

    def test_a_lifecycle_rule_expires_what_it_selects(self):
        for key, tags in [("logs/kept", ""), ("logs/old", "age=old"), ("other", "age=old")]:
            self.put(key, Tagging=tags)
        selection = {"And": {"Prefix": "logs/", "Tags": [{"Key": "age", "Value": "old"}]}}
        past = {"Date": datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC)}
        rules = [
            {"ID": "on", "Status": "Enabled", "Filter": selection, "Expiration": past},
            {"ID": "off", "Status": "Disabled", "Filter": {}, "Expiration": past},
        ]
        self.s3.put_bucket_lifecycle_configuration(
            Bucket=self.bucket, LifecycleConfiguration={"Rules": rules}
        )
        self.assertEqual(self.s3.get_bucket_lifecycle_configuration(Bucket=self.bucket)["Rules"], rules)
        deadline = time.monotonic() + 120
        while len(self.keys()) == 3 and time.monotonic() < deadline:
            time.sleep(0.2)
        self.assertEqual(self.keys(), ["logs/kept", "other"])
        self.s3.delete_bucket_lifecycle(Bucket=self.bucket)
        with self.refused("NoSuchLifecycleConfiguration"):
            self.s3.get_bucket_lifecycle_configuration(Bucket=self.bucket)

    def test_cors_lets_in_the_origins_methods_and_headers_of_its_rules(self):
        rule = {
            "AllowedOrigins": ["https://*.example.com"],
            "AllowedMethods": ["PUT"],
            "AllowedHeaders": ["x-amz-*"],
            "ExposeHeaders": ["ETag"],
            "MaxAgeSeconds": 60,
        }
        self.s3.put_bucket_cors(Bucket=self.bucket, CORSConfiguration={"CORSRules": [rule]})
        self.assertEqual(self.s3.get_bucket_cors(Bucket=self.bucket)["CORSRules"], [rule])
        url = self.s3.generate_presigned_url("put_object", self.at())

        def preflight(origin=SITE, method="PUT", names="X-Amz-Date", url=url):
            asked = {"Access-Control-Request-Method": method, "Access-Control-Request-Headers": names}
            return requests.options(url, headers={"Origin": origin, **asked})

        self.assertEqual(preflight().headers["Access-Control-Allow-Origin"], SITE)
        self.assertEqual(preflight(url=f"{self.url}/key").headers["Access-Control-Max-Age"], "60")
        for refused in [
            preflight(origin="https://example.com"),
            preflight(method="GET"),
            preflight(names="x-other"),
        ]:
            self.assertEqual(refused.status_code, 403)
        answer = requests.put(url, "bytes", headers={"Origin": SITE})
        self.assertEqual((answer.status_code, answer.headers["Access-Control-Expose-Headers"]), (200, "ETag"))
        self.s3.delete_bucket_cors(Bucket=self.bucket)
        self.assertEqual(preflight().status_code, 403)


class Forms(BucketCase):
    def post(self, form, content=b"bytes", **changes):
        return requests.post(form["url"], data=form["fields"] | changes, files={"file": ("a b.txt", content)})

    def test_a_form_stores_its_file_and_fields(self):
        fields = {"Content-Type": "text/plain", "x-amz-meta-bird": "swift", "success_action_status": "201"}
        conditions = [{name: value} for name, value in fields.items()]
        for version in ["s3", "s3v4"]:
            signer = client(signature_version=version)
            answer = self.post(
                signer.generate_presigned_post(
                    self.bucket, version + "/${filename}", dict(fields), list(conditions)
                )
            )
            self.assertEqual(answer.status_code, 201, answer.text)
            self.assertIn(f"<Key>{version}/a b.txt</Key>", answer.text)
            stored = self.s3.get_object(**self.at(f"{version}/a b.txt"))
            self.assertEqual((stored["Body"].read(), stored["ContentType"]), (b"bytes", "text/plain"))
            self.assertEqual(stored["Metadata"], {"bird": "swift"})

    def test_a_form_can_do_nothing_that_its_policy_does_not_allow(self):
        sign = client(signature_version="s3v4").generate_presigned_post
        form = sign(self.bucket, "key", Conditions=[["content-length-range", 2, 5]])
        other = sign(self.bucket, "other")["fields"]["policy"]
        for answer, code in [
            (self.post(form, key="other"), "AccessDenied"),
            (self.post(form, acl="public-read"), "AccessDenied"),
            (self.post(form, key="other", policy=other), "SignatureDoesNotMatch"),
            (self.post(form, b"123456"), "EntityTooLarge"),
            (self.post(form, b"1"), "EntityTooSmall"),
            (self.post(form, notes="x" * 30_000), "InvalidRequest"),
            (self.post(sign(self.bucket, "key", ExpiresIn=-5)), "AccessDenied"),
            (self.post({"url": self.url, "fields": {"key": "key"}}), "AccessDenied"),
        ]:
            self.assertIn(f"<Code>{code}</Code>", answer.text)
        self.assertEqual(self.keys(), [])
        self.assertEqual(self.post(form).status_code, 204)
