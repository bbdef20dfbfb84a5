"""Two accounts have buckets of one name, each with its own CORS rules."""

import requests
from bucket_case import OWNER, STRANGER, BucketCase, client

FIRST, SECOND = "https://first.test", "https://second.test"
ALLOWED = "Access-Control-Allow-Origin"


class Namesakes(BucketCase):
    def setUp(self):
        super().setUp()
        self.second = client(STRANGER, signature_version="s3v4")
        self.second.create_bucket(Bucket=self.bucket)
        for user, origin in [(OWNER, FIRST), (STRANGER, SECOND)]:
            rule = {"AllowedOrigins": [origin], "AllowedMethods": ["GET", "POST"], "AllowedHeaders": ["*"]}
            client(user).put_bucket_cors(Bucket=self.bucket, CORSConfiguration={"CORSRules": [rule]})

    def allowed(self, send):
        """The origins whose pages may read what `send` gets."""
        origins = [FIRST, SECOND, "https://third.test"]
        return [origin for origin in origins if ALLOWED in send({"Origin": origin}).headers]

    def preflight(self, url, names=""):
        asked = {"Access-Control-Request-Method": "GET", "Access-Control-Request-Headers": names}
        return self.allowed(lambda origin: requests.options(url, headers=origin | asked))

    def test_a_link_has_its_signers_rules_even_once_it_has_expired(self):
        for version, life in [("s3v4", 60), ("s3", -5)]:
            sign = client(STRANGER, signature_version=version).generate_presigned_url
            url = sign("get_object", self.at(), ExpiresIn=life)
            self.assertEqual(self.preflight(url), [SECOND])
            self.assertEqual(
                self.allowed(lambda origin, url=url: requests.get(url, headers=origin)), [SECOND]
            )

    def test_a_signer_without_the_bucket_gets_nobodys_rules(self):
        self.second.delete_bucket(Bucket=self.bucket)
        url = self.second.generate_presigned_url("get_object", self.at())
        self.assertEqual(self.preflight(url), [])
        self.assertEqual(self.allowed(lambda origin: requests.get(url, headers=origin)), [])

    def test_a_form_has_its_signers_rules(self):
        form = self.second.generate_presigned_post(self.bucket, "key")

        def post(origin, **changes):
            fields = form["fields"] | changes
            return requests.post(form["url"], data=fields, files={"file": b"bytes"}, headers=origin)

        self.assertEqual(self.allowed(post), [SECOND])
        self.assertEqual(self.allowed(lambda origin: post(origin, policy="e30=")), [])

    def test_both_accounts_pages_can_sign_in_headers(self):
        self.assertEqual(self.preflight(self.url, "authorization, x-amz-date"), [FIRST, SECOND])
        self.assertEqual(self.preflight(self.url), [FIRST])
        for origin, is_allowed in [(FIRST, False), (SECOND, True)]:
            signer = client(STRANGER)
            signer.meta.events.register(
                "before-sign.s3",
                lambda request, origin=origin, **_: request.headers.add_header("Origin", origin),
            )
            headers = signer.list_objects_v2(Bucket=self.bucket)["ResponseMetadata"]["HTTPHeaders"]
            self.assertEqual(ALLOWED.lower() in headers, is_allowed)
