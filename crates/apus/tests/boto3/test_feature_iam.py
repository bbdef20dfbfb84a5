"""IAM and STS."""

import json
import urllib.request
import uuid
from urllib.error import HTTPError

import boto3
import requests
from botocore.config import Config
from bucket_case import ENDPOINT, OWNER, STRANGER, BucketCase, client


def service(name, key=OWNER, **config):
    names = ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"]
    return boto3.client(
        name,
        endpoint_url=ENDPOINT,
        config=Config(region_name="us-east-1", **config),
        **dict(zip(names, key, strict=False)),
    )


def key_in(made):
    return [made[name] for name in ["AccessKeyId", "SecretAccessKey", "SessionToken"] if name in made]


class Case(BucketCase):
    iam = service("iam")

    def setUp(self):
        super().setUp()
        self.user = {"UserName": f"u-{uuid.uuid4().hex}"}
        self.iam.create_user(**self.user, Tags=[{"Key": "team", "Value": "a & b"}])
        self.key = key_in(self.iam.create_access_key(**self.user)["AccessKey"])
        self.put()

    def allowing(self, action, key="*"):
        statement = {"Effect": "Allow", "Action": action, "Resource": f"arn:aws:s3:::{self.bucket}/{key}"}
        return json.dumps({"Version": "2012-10-17", "Statement": [statement]})

    def allow(self, action):
        self.iam.put_user_policy(**self.user, PolicyName="p", PolicyDocument=self.allowing(action))

    def assume(self, key, **more):
        made = service("sts", key).assume_role(
            RoleArn="arn:aws:iam::test:role/any", RoleSessionName="job", **more
        )
        return key_in(made["Credentials"])


class Users(Case):
    def test_a_user_has_what_its_policy_allows_while_its_key_is_active(self):
        s3, key = client(self.key), {**self.user, "AccessKeyId": self.key[0]}
        with self.refused("AccessDenied"):
            self.read(by=s3)
        self.allow("s3:GetObject")
        self.assertEqual(self.read(by=s3), b"bytes")
        stored = self.iam.get_user_policy(**self.user, PolicyName="p")["PolicyDocument"]
        self.assertEqual(stored, json.loads(self.allowing("s3:GetObject")))
        self.assertIn(
            "LastUsedDate", self.iam.get_access_key_last_used(AccessKeyId=self.key[0])["AccessKeyLastUsed"]
        )
        self.iam.update_access_key(**key, Status="Inactive")
        with self.refused("InvalidAccessKeyId"):
            self.read(by=s3)
        with self.refused("DeleteConflict"):
            self.iam.delete_user(**self.user)
        self.iam.delete_access_key(**key)
        self.iam.delete_user_policy(**self.user, PolicyName="p")
        self.iam.delete_user(**self.user)
        with self.refused("NoSuchEntity"):
            self.iam.get_user(**self.user)

    def test_a_policy_may_name_what_amazons_and_minios_examples_do(self):
        actions = ["iam:TagUser", "iam:ListGroupsForUser", "sts:GetCallerIdentity", "s3:ForceDeleteBucket"]
        statements = [
            {"Effect": "Allow", "Action": actions, "Resource": "arn:aws:iam::*:user/${aws:username}"},
            {"Effect": "Deny", "Action": "sts:AssumeRole", "Resource": "arn:aws:iam::test:role/*"},
        ]
        document = {"Version": "2012-10-17", "Statement": statements}
        self.iam.put_user_policy(**self.user, PolicyName="p", PolicyDocument="\ufeff" + json.dumps(document))
        self.assertEqual(self.iam.get_user_policy(**self.user, PolicyName="p")["PolicyDocument"], document)
        own = service("iam", self.key)
        own.tag_user(**self.user, Tags=[{"Key": "a", "Value": "b"}])
        with self.refused("AccessDenied"):
            own.untag_user(**self.user, TagKeys=["a"])
        with self.refused("AccessDenied"):
            self.assume(self.key)

    def test_users_are_listed_in_pages_and_only_in_their_account(self):
        pages = self.iam.get_paginator("list_users").paginate(PaginationConfig={"PageSize": 2})
        self.assertIn(self.user["UserName"], list(pages.search("Users[].UserName")))
        self.assertEqual(self.iam.get_user(**self.user)["User"]["Tags"], [{"Key": "team", "Value": "a & b"}])
        with self.refused("NoSuchEntity"):
            service("iam", STRANGER).create_access_key(**self.user)
        with self.refused("AccessDenied"):
            service("iam", self.key).create_access_key(UserName="tester")

    def test_what_apus_lacks_is_refused(self):
        with self.refused("InvalidAction"):
            self.iam.create_group(GroupName="g")
        with self.refused("ValidationError"):
            self.iam.create_user(UserName="bounded", PermissionsBoundary="arn:aws:iam::test:policy/limit")
        with self.refused("MalformedPolicyDocument"):
            self.allow("s3:GetObjetc")

    def test_a_link_to_s3_cannot_be_turned_into_a_request_to_iam(self):
        for version in ["s3", "s3v4"]:
            url = client(signature_version=version).generate_presigned_url("list_buckets")
            with self.assertRaises(HTTPError) as caught:
                urllib.request.urlopen(f"{url}&Action=CreateAccessKey")
            self.assertIn(caught.exception.code, [400, 403])


class Sessions(Case):
    def test_a_session_has_its_policy_within_its_users_present_rights(self):
        self.allow("s3:*")
        session = self.assume(self.key, Policy=self.allowing("s3:GetObject"))
        s3, wider = service("s3", session), service("s3", self.assume(session, Policy=self.allowing("s3:*")))
        arn = service("sts", session).get_caller_identity()["Arn"]
        self.assertEqual(arn, f"arn:aws:iam::test:user/{self.user['UserName']}")
        for caller in [s3, wider]:
            self.assertEqual(self.read(by=caller), b"bytes")
            with self.refused("AccessDenied"):
                caller.delete_object(**self.at())
        with self.refused("AccessDenied"):
            service("iam", session).create_access_key()
        self.allow("s3:PutObject")
        with self.refused("AccessDenied"):
            self.read(by=s3)
        self.iam.delete_access_key(**self.user, AccessKeyId=self.key[0])
        with self.refused("InvalidToken"):
            self.read(by=s3)

    def test_a_session_signs_links_and_forms_within_its_scope(self):
        session = self.assume(OWNER, Policy=self.allowing("s3:*", "k*"))
        for version in ["s3", "s3v4"]:
            s3 = service("s3", session, signature_version=version)
            self.assertEqual(
                requests.get(s3.generate_presigned_url("get_object", self.at())).content, b"bytes"
            )
            for key, status in [("kept", 204), ("other", 403)]:
                form = s3.generate_presigned_post(self.bucket, key)
                self.assertEqual(
                    requests.post(form["url"], form["fields"], files={"file": b"a"}).status_code, status
                )

    def test_a_token_goes_only_with_its_own_key(self):
        one, other = (key_in(service("sts").get_session_token()["Credentials"]) for _ in range(2))
        self.assertEqual(self.read(by=service("s3", one)), b"bytes")
        for key, code in [(one[:2], "InvalidAccessKeyId"), ([*one[:2], other[2]], "InvalidToken")]:
            with self.refused(code):
                self.read(by=service("s3", key))
