import requests
from bucket_case import ENDPOINT, STRANGER, BucketCase, client

INDEX = {"IndexDocument": {"Suffix": "index.html"}}


class Websites(BucketCase):
    def configure(self, **configuration):
        self.s3.put_bucket_website(Bucket=self.bucket, WebsiteConfiguration=configuration)

    def publish(self, *keys, **more):
        for key in keys:
            self.put(key, key.encode(), ACL="public-read", **more)

    def visit(self, path, method="GET", label="s3-website", **headers):
        self.host = f"{self.bucket}.{label}.localhost"
        headers = {"Host": self.host, "Accept": "text/html", **headers}
        return requests.request(method, ENDPOINT + path, headers=headers, allow_redirects=False)

    def outcome(self, path, **more):
        answer = self.visit(path, **more)
        return answer.status_code, answer.headers.get("Location", answer.text)

    def test_the_configuration_lasts_until_it_is_deleted(self):
        self.configure(**INDEX, ErrorDocument={"Key": "oops.html"})
        self.assertEqual(
            self.s3.get_bucket_website(Bucket=self.bucket)["ErrorDocument"], {"Key": "oops.html"}
        )
        self.s3.delete_bucket_website(Bucket=self.bucket)
        with self.refused("NoSuchWebsiteConfiguration"):
            self.s3.get_bucket_website(Bucket=self.bucket)
        self.assertEqual(self.visit("/").headers["x-amz-error-code"], "NoSuchWebsiteConfiguration")

    def test_a_folder_is_its_index(self):
        self.configure(**INDEX)
        self.publish("index.html", "a b/index.html", "/evil.test/index.html", "info", "_apus/live")
        for path, expected in [
            ("/", (200, "index.html")),
            ("/?acl", (200, "index.html")),
            ("/info", (200, "info")),
            ("/_apus/live", (200, "_apus/live")),
            ("/a%20b/", (200, "a b/index.html")),
            ("/a%20b?x=1", (302, "/a%20b/?x=1")),
            ("//evil.test", (302, "/%2Fevil.test/")),
        ]:
            self.assertEqual(self.outcome(path), expected, path)
        self.assertEqual(self.outcome("/", label="s3-website-us-east-1", Range="bytes=0-4"), (206, "index"))
        self.assertEqual(
            self.visit("/", **{"If-None-Match": self.visit("/").headers["ETag"]}).status_code, 304
        )
        self.assertEqual(requests.get(f"{self.url}/").status_code, 403)

    def test_a_site_shows_only_what_is_public_and_takes_no_writes(self):
        self.configure(**INDEX, ErrorDocument={"Key": "oops.html"})
        for key in ["index.html", "oops.html", "docs/index.html"]:
            self.put(key, b"private")
        for path in ["/", "/oops.html", "/docs", "/missing"]:
            answer = self.visit(path)
            self.assertEqual((answer.status_code, answer.headers["x-amz-error-code"]), (403, "AccessDenied"))
            self.assertNotIn("private", answer.text)
        self.s3.put_bucket_acl(Bucket=self.bucket, ACL="public-read-write")
        for method in ["PUT", "POST", "DELETE"]:
            self.assertEqual(self.visit("/index.html", method).status_code, 405)

    def test_an_error_gets_the_whole_error_document(self):
        self.configure(**INDEX, ErrorDocument={"Key": "oops.html"})
        self.publish("oops.html")
        self.assertEqual(self.outcome("/missing", Range="bytes=0-1"), (403, "oops.html"))
        self.s3.put_bucket_acl(Bucket=self.bucket, ACL="public-read")
        self.assertEqual([self.outcome(path) for path in ["/missing", "/missing/"]], [(404, "oops.html")] * 2)
        self.assertEqual(self.outcome("/missing", method="HEAD"), (404, ""))

    def test_objects_and_rules_redirect(self):
        rules = [
            ({"KeyPrefixEquals": "docs/"}, {"ReplaceKeyPrefixWith": "manual/", "HttpRedirectCode": "302"}),
            ({"KeyPrefixEquals": "old"}, {"ReplaceKeyWith": "new.html", "Protocol": "https"}),
            ({"KeyPrefixEquals": "img/", "HttpErrorCodeReturnedEquals": "403"}, {"HostName": "origin.test"}),
        ]
        self.configure(**INDEX, RoutingRules=[{"Condition": when, "Redirect": to} for when, to in rules])
        self.publish("img/here")
        self.publish("moved", WebsiteRedirectLocation="/elsewhere")
        self.assertEqual(self.outcome("/moved"), (301, "/elsewhere"))
        self.assertEqual(self.outcome("/docs/a%20b"), (302, f"http://{self.host}/manual/a%20b"))
        self.assertEqual(self.outcome("/old/page"), (301, f"https://{self.host}/new.html"))
        self.assertEqual(self.outcome("/img/here"), (200, "img/here"))
        self.assertEqual(self.outcome("/img/gone"), (301, "http://origin.test/img/gone"))
        self.configure(RedirectAllRequestsTo={"HostName": "www.example.com", "Protocol": "https"})
        self.assertEqual(self.outcome("/img/here?x"), (301, "https://www.example.com/img/here?x"))

    def test_an_objects_redirect_is_shown_and_not_copied(self):
        self.put(WebsiteRedirectLocation="/first")
        self.s3.copy_object(**self.at(), CopySource=self.at(), WebsiteRedirectLocation="/second")
        self.assertEqual(self.s3.head_object(**self.at())["WebsiteRedirectLocation"], "/second")
        self.s3.copy_object(**self.at("copy"), CopySource=self.at())
        self.assertNotIn("WebsiteRedirectLocation", self.s3.head_object(**self.at("copy")))
        with self.refused("InvalidRedirectLocation"):
            self.put(WebsiteRedirectLocation="javascript:alert(1)")

    def test_a_site_that_could_not_work_is_refused(self):
        both = {"ReplaceKeyWith": "a", "ReplaceKeyPrefixWith": "b"}
        for configuration, code in [
            ({"ErrorDocument": {"Key": "oops.html"}}, "InvalidArgument"),
            ({"IndexDocument": {"Suffix": "a/b"}}, "InvalidArgument"),
            ({**INDEX, "RedirectAllRequestsTo": {"HostName": "a.test"}}, "InvalidArgument"),
            ({**INDEX, "RoutingRules": [{"Redirect": both}]}, "InvalidRequest"),
            ({**INDEX, "RoutingRules": [{"Redirect": {"HttpRedirectCode": "200"}}]}, "InvalidRequest"),
        ]:
            with self.refused(code):
                self.configure(**configuration)
        self.configure(**INDEX)
        client(STRANGER).create_bucket(Bucket=self.bucket)
        with self.refused("BucketAlreadyExists"):
            client(STRANGER).put_bucket_website(Bucket=self.bucket, WebsiteConfiguration=INDEX)
