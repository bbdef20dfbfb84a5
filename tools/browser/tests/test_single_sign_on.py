"""OpenID Connect, against a real provider: in the console, and for temporary credentials."""

import json
import socket
import subprocess
import time
import unittest
import urllib.request
from urllib.error import HTTPError
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

from playwright.sync_api import expect

from apus_tools import ROOT, apus, install

from .. import driver
from ..site import BINARY
from .case import browser, fetch

SETTINGS = """
users = [{{ name = "shop:ann", key = "key", groups = [".admin"] }}]

[[oidc]]
name = "staff"
issuer = "{issuer}"
client_id = "apus"
client_secret = "a secret/+"
console = true
scopes = ["groups"]
rules = [
  {{ claims = {{ groups = "ops" }}, account = "ops", groups = [".admin", ".reseller_admin"] }},
  {{ claims = {{ groups = "sales" }}, account = "shop", groups = [".admin"] }},
  {{ claims = {{ "/kubernetes.io/namespace" = "jobs" }}, account = "shop", groups = [".admin"] }},
]
"""


class SingleSignOn(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        cls.issuer, folder = f"http://127.0.0.1:{port}", cls.enterClassContext(apus.scratch_folder())
        (folder / "apus.toml").write_text(SETTINGS.format(issuer=cls.issuer))
        command = ["serve", "--config", folder / "apus.toml", "--data", folder / "data"]
        node = cls.enterClassContext(apus.running(BINARY, *command, log=folder / "log"))
        cls.origin = f"http://127.0.0.1:{node.port}"
        cls.home = f"{cls.origin}/_apus/console/"
        script = install.npm_project("provider", ROOT / "tools/browser/provider") / "provider.mjs"
        provider = subprocess.Popen(
            [install.node(), script, str(port), cls.home], stdout=subprocess.PIPE, text=True
        )
        cls.enterClassContext(provider)
        cls.addClassCleanup(provider.kill)
        assert "listening\n" in iter(provider.stdout.readline, "")

    def sign_in(self, name):
        page = self.enterContext(driver.passing_context(browser())).new_page()
        page.goto(self.home)
        page.get_by_role("link", name="Continue with staff").click()
        page.get_by_label("Name").fill(name)
        page.get_by_role("button", name="Go on").click()
        return page

    def assume(self, **claims):
        usual = {"iss": self.issuer, "aud": ["apus"], "sub": "job", "exp": int(time.time()) + 600}
        claims = usual | {"kubernetes.io": {"namespace": "jobs"}} | claims
        token = fetch(f"{self.issuer}/mint?{quote(json.dumps(claims))}").decode()
        return self.present(token), token

    def present(self, token, **more):
        form = {"Action": "AssumeRoleWithWebIdentity", "RoleSessionName": "job", "WebIdentityToken": token}
        try:
            answer = fetch(urllib.request.Request(f"{self.origin}/", urlencode(form | more).encode()))
        except HTTPError as error:
            answer = error.read()
        return {it.tag.rpartition("}")[2]: it.text for it in ElementTree.fromstring(answer).iter()}

    def test_claims_decide_what_the_console_shows(self):
        for name, pages in [("ops-1", 1), ("sales-1", 0)]:
            page = self.sign_in(name)
            expect(page.locator(".whoami")).to_contain_text(f":staff/{name}")
            page.reload()
            expect(page.get_by_role("heading", level=1)).to_have_text("Overview" if pages else "Containers")
            expect(page.get_by_role("link", name="Disks")).to_have_count(pages)

    def test_signing_out_ends_the_session_on_the_server(self):
        page = self.sign_in("sales-2")
        page.wait_for_url("**/?tab=*")
        expect(page.get_by_role("heading", level=1)).to_have_text("Containers")
        token = driver.token_of(page)
        request = urllib.request.Request(f"{self.origin}/v1/AUTH_shop", headers={"X-Auth-Token": token})
        fetch(request)
        driver.press(page, "Sign out")
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
        with self.assertRaisesRegex(HTTPError, "401"):
            fetch(request)

    def test_whom_no_rule_fits_stays_out(self):
        expect(self.sign_in("guests-1").get_by_role("alert")).to_contain_text("No rule")

    def test_a_way_back_counts_only_in_the_browser_that_left(self):
        page = self.enterContext(driver.passing_context(browser())).new_page()
        page.goto(f"{self.home}?code=planted&state=planted")
        expect(page.get_by_role("alert")).to_contain_text("not begun in this browser")

    def test_a_service_accounts_token_is_traded_for_credentials(self):
        answer, token = self.assume()
        self.assertEqual(answer["Arn"], "arn:aws:sts::shop:assumed-role/staff/job/job")
        env = {
            "AWS_ENDPOINT_URL": self.origin,
            "AWS_ROLE_ARN": "arn:aws:iam::shop:role/any",
            "AWS_REGION": "us-east-1",
        }
        with apus.scratch_folder() as folder:
            (folder / "token").write_text(token)
            env |= {
                "HOME": str(folder),
                "AWS_WEB_IDENTITY_TOKEN_FILE": f"{folder}/token",
                "AWS_EC2_METADATA_DISABLED": "true",
            }
            subprocess.run([install.program("aws"), "s3", "mb", "s3://by-a-job"], env=env, check=True)

    def test_a_policy_knows_groups_that_no_rule_names(self):
        everything = {"Effect": "Allow", "Action": "*", "Resource": "*"}
        denial = {"Effect": "Deny", "Condition": {"ForAnyValue:StringEquals": {"jwt:groups": "temps"}}}
        policy = json.dumps({"Statement": [everything, everything | denial]})
        too_many = [f"group-{number}" for number in range(200)]
        for groups, status in [(["staff"], "200"), (["staff", "temps"], "403"), (too_many, "403")]:
            made = self.present(self.assume(groups=groups)[1], Policy=policy)
            command = ["curl", "-so", "/dev/null", "-w", "%{http_code}", f"{self.origin}/"]
            command += ["--aws-sigv4", "aws:amz:us-east-1:s3", "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
            command += ["-u", f"{made['AccessKeyId']}:{made['SecretAccessKey']}"]
            command += ["-H", f"x-amz-security-token: {made['SessionToken']}"]
            self.assertEqual(subprocess.check_output(command, text=True), status, groups[:2])

    def test_a_token_for_anything_else_is_refused(self):
        for claims, code in [
            ({"aud": "another"}, "InvalidIdentityToken"),
            ({"iss": f"{self.issuer}/other"}, "InvalidIdentityToken"),
            ({"exp": int(time.time()) - 600}, "ExpiredTokenException"),
            ({"kubernetes.io": {"namespace": "other"}}, "AccessDenied"),
        ]:
            self.assertEqual(self.assume(**claims)[0]["Code"], code, claims)
        (head, _, signature), (_, claims, _) = (self.assume(sub=sub)[1].split(".") for sub in "ab")
        for forged in [f"{head}.{claims}.{signature}", f"eyJhbGciOiJub25lIn0.{claims}."]:
            self.assertEqual(self.present(forged)["Code"], "InvalidIdentityToken")
