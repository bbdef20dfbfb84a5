"""Apus under a real Keystone."""

import http.client
import json
import os
import resource
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import ClassVar
from urllib.error import HTTPError
from urllib.parse import quote

from .. import install
from ..certificate import make_certificate
from ..endpoint import S3Endpoint
from ..feed import VERSIONING
from ..peers import keystone
from ..process import Word, words
from . import rig
from .client import Client, Reply
from .s3 import S3

TEMPAUTH = """\
users = [{ name = "test:tester", key = "testing", groups = [".admin"] }]
[auth]
resellers = [{ prefix = "LOCAL" }]
"""
TO_COPIES = b"""<ReplicationConfiguration><Role>arn:aws:iam:::role/any</Role><Rule><Status>Enabled</Status>
<Prefix/><Destination><Bucket>arn:aws:s3:::copies</Bucket></Destination></Rule></ReplicationConfiguration>"""
EVENTS = "s3:ObjectCreated:Put"


class UnderKeystone(rig.Case):
    keystone: ClassVar[keystone.Keystone]
    folder: ClassVar[Path]
    port: ClassVar[int]

    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = cls.enterClassContext(rig.scratch())
        cls.keystone = cls.enterClassContext(keystone.running(cls.folder))
        cls.port = cls.enterClassContext(
            rig.node(cls.binary, TEMPAUTH + keystone.SETTINGS, cls.keystone.variables())
        ).port
        cls.keystone.list_store(cls.port)

    def user(self, number: int) -> Client:
        """One of Swift's testers, with a new token, in its project's account."""
        name, password, project, domain, _ = keystone.USERS[number - 1]
        account = f"/v1/AUTH_{self.keystone.ids['project', project]}"
        return Client(self.port, account, self.keystone.token(name, password, project, domain))

    def variables(self, user: str = "tester", password: str = "testing") -> dict[str, str]:
        names = {
            "AUTH_URL": self.keystone.url,
            "USERNAME": user,
            "PASSWORD": password,
            "PROJECT_NAME": "test",
        }
        names |= {
            "USER_DOMAIN_NAME": "Default",
            "PROJECT_DOMAIN_NAME": "Default",
            "IDENTITY_API_VERSION": "3",
        }
        return {f"OS_{name}": value for name, value in names.items()}

    def run_client(self, *command: Word) -> str:
        env = self.variables() | {"HOME": str(self.folder), "PATH": os.environ["PATH"]}
        done = subprocess.run(
            words(*command), env=env, cwd=self.folder, capture_output=True, text=True, check=False
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def credential_token(self, **fields: object) -> str:
        path = f"/users/{self.keystone.ids['user', 'tester']}/application_credentials"
        body = {"application_credential": {"name": os.urandom(4).hex(), **fields}}
        made = self.keystone.call("POST", path, body, self.user(1).token)["application_credential"]
        return self.keystone.sign_in("application_credential", {"id": made["id"], "secret": made["secret"]})

    def test_openstack_swift_and_rclone_work(self) -> None:
        (self.folder / "file").write_text("bytes")
        openstack, swift = keystone.programs() / "openstack", keystone.programs() / "swift"
        self.run_client(swift, "upload", "clients", "file", "--object-name", "by-swift")
        self.run_client(openstack, "object", "create", "clients", "file", "--name", "by-openstack")
        rclone: list[Word] = [install.program("rclone"), "--swift-env-auth", "--swift-auth-version=3"]
        self.run_client(*rclone, "copyto", "file", ":swift:clients/by-rclone")
        listing = self.run_client(openstack, "object", "list", "clients", "-f", "value")
        self.assertEqual(listing.split(), ["by-openstack", "by-rclone", "by-swift"])
        self.assertEqual(self.run_client(*rclone, "cat", ":swift:clients/by-openstack"), "bytes")
        self.assertEqual(self.run_client(swift, "download", "clients", "by-rclone", "-o", "-"), "bytes")

    def test_a_thousand_requests_with_one_new_token_cause_one_validation(self) -> None:
        _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
        patient = self.keystone.variables() | {"APUS_AUTH_KEYSTONE_TIMEOUT": "2m"}
        with rig.node(self.binary, "", patient) as node, ExitStack() as stack:
            user = self.user(1)
            client, before = Client(node.port, user.root, user.token), self.keystone.validations()
            # With Keystone held still, all of them have been sent before it can answer one.
            self.keystone.process.send_signal(signal.SIGSTOP)
            try:
                connections = [stack.enter_context(client.begin("HEAD", "", {})) for _ in range(1000)]
            finally:
                self.keystone.process.send_signal(signal.SIGCONT)
            self.assertEqual([Reply.read(it, "HEAD").status for it in connections], [204] * 1000)
            self.assertEqual(self.keystone.validations() - before, 1)

    def test_roles_acls_and_domains_decide(self) -> None:
        owner, other, member, abroad, reseller = (self.user(number) for number in (1, 2, 3, 4, 6))
        ids = self.keystone.ids
        self.keystone.add_user("auditor", "auditing", "test", "Default", "auditor")
        reader = owner.holding(self.keystone.token("auditor", "auditing", "test"))
        owner.ok("PUT", "/acl")
        self.assertEqual((reader.status("GET", "/acl"), reader.status("PUT", "/acl/a")), (204, 403))
        self.assertEqual(other.holding(reseller.token).status("PUT", "/by-reseller"), 201)
        self.assertEqual(owner.status("DELETE"), 403)
        for acl, caller, status in [
            ("", member, 403),
            ("_member_", member, 204),
            ("admin", other, 403),
            ("test2:tester2", other, 204),
            ("test4:tester4", abroad, 403),
            (f"{ids['project', 'test4']}:{ids['user', 'tester4']}", abroad, 204),
            ("*:*", abroad, 204),
            ("*:*", owner.holding("made-up"), 401),
            (".r:*,.rlistings", owner.holding("made-up"), 204),
        ]:
            owner.ok("POST", "/acl", {"X-Container-Read": acl})
            self.assertEqual(owner.holding(caller.token).status("GET", "/acl"), status, acl)

        abroad.ok("PUT", "/acl", {"X-Container-Read": "test:tester"})
        self.assertEqual(abroad.holding(owner.token).status("GET", "/acl"), 403)
        self.assertEqual(
            abroad.ok("HEAD").headers["x-account-project-domain-id"], ids["domain", "test-domain"]
        )

    def test_a_service_account_needs_both_tokens(self) -> None:
        user, service = self.user(1).at(f"SERVICE_{self.keystone.ids['project', 'test']}"), self.user(5).token
        self.assertEqual(user.status("PUT", "/images"), 403)
        self.assertEqual(user.holding(service).status("PUT", "/images", {"X-Service-Token": user.token}), 403)
        self.assertEqual(user.status("PUT", "/images", {"X-Service-Token": "made-up"}), 401)
        self.assertEqual(user.status("PUT", "/images", {"X-Service-Token": service}), 201)

    def test_an_application_credential_is_held_to_its_rules(self) -> None:
        owner = self.user(1)
        owner.holding(self.credential_token()).ok("PUT", "/rules")
        rule = {"service": "object-store", "method": "PUT", "path": "/v1/*/rules/inbox/**"}
        narrow = owner.holding(self.credential_token(access_rules=[rule]))
        self.assertEqual(narrow.status("PUT", "/rules/inbox/a"), 201)
        self.assertEqual(narrow.status("GET", "/rules/inbox/a"), 401)
        self.assertEqual(narrow.status("PUT", "/rules/a", {"X-Service-Token": narrow.token}), 401)

    def test_a_cached_token_ends_when_it_expires_unless_a_service_vouches(self) -> None:
        owner, service = self.user(1), self.user(5).token
        # On a slow machine the token may end before its first use, and then a longer one is tried.
        for seconds in (4, 16, 64):
            end = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + seconds))
            with suppress(HTTPError):
                brief = owner.holding(self.credential_token(expires_at=end))
                if brief.status("HEAD") == 204:
                    break
        else:
            self.fail("no brief token was accepted")
        rig.eventually("the token ends", lambda: brief.status("HEAD") == 401)
        self.assertEqual(brief.status("HEAD", "", {"X-Service-Token": owner.token}), 401)
        self.assertEqual(brief.status("HEAD", "", {"X-Service-Token": service}), 204)

    def test_a_revoked_token_ends_after_the_cache_time(self) -> None:
        self.keystone.add_user("leaver", "leaving", "test", "Default", "admin")
        with rig.node(
            self.binary, "", self.keystone.variables() | {"APUS_AUTH_KEYSTONE_CACHE_TIME": "1s"}
        ) as node:
            client = Client(node.port, self.user(1).root, self.keystone.token("leaver", "leaving", "test"))
            client.ok("HEAD")
            self.keystone.call("DELETE", f"/users/{self.keystone.ids['user', 'leaver']}")
            rig.eventually("the token ends", lambda: client.status("HEAD") == 401)

    def test_trouble_with_keystone_is_503_and_spares_tempauth(self) -> None:
        user = self.user(1)
        with socket.socket() as closed, socket.create_server(("127.0.0.1", 0)) as silent:
            closed.bind(("127.0.0.1", 0))
            urls = [f"http://127.0.0.1:{it.getsockname()[1]}" for it in (closed, silent)]
            for name, value in [("URL", urls[0]), ("URL", urls[1]), ("PASSWORD", "wrong")]:
                changes = {f"APUS_AUTH_KEYSTONE_{name}": value, "APUS_AUTH_KEYSTONE_TIMEOUT": "1s"}
                with rig.node(self.binary, TEMPAUTH, self.keystone.variables() | changes) as node:
                    self.assertEqual(Client(node.port, user.root, user.token).status("GET"), 503, value)
                    Client.sign_in(node.port).ok("PUT", "/local")

    def test_keystone_over_tls_must_have_a_trusted_certificate(self) -> None:
        user = self.user(1)
        with rig.scratch() as folder, rig.behind_tls(self.keystone.url, folder) as url:
            make_certificate(folder / "other")
            for authority, status in [("authority.pem", 204), ("other.pem", 503)]:
                changes = {
                    "APUS_AUTH_KEYSTONE_URL": url,
                    "APUS_AUTH_KEYSTONE_CA_FILE": str(folder / authority),
                }
                with rig.node(self.binary, "", self.keystone.variables() | changes) as node:
                    self.assertEqual(Client(node.port, user.root, user.token).status("HEAD"), status)

    def test_keystone_may_have_a_self_signed_certificate(self) -> None:
        user = self.user(1)
        with rig.scratch() as folder, rig.behind_tls(self.keystone.url, folder, shown="authority") as url:
            changes = {"APUS_AUTH_KEYSTONE_URL": url, "APUS_AUTH_KEYSTONE_CA_FILE": f"{folder}/authority.pem"}
            with rig.node(self.binary, "", self.keystone.variables() | changes) as node:
                self.assertEqual(Client(node.port, user.root, user.token).status("HEAD"), 204)

    def test_tempauth_and_keystone_keep_to_their_own_accounts(self) -> None:
        local, remote = Client.sign_in(self.port), self.user(1)
        for owner, namesake in [(local, remote), (remote, local)]:
            owner.ok("PUT", "/beside", {"X-Container-Read": "test:tester"})
            self.assertEqual(owner.holding(namesake.token).status("GET", "/beside"), 403)

    def ec2(self, user: str) -> dict[str, str]:
        path = f"/users/{self.keystone.ids['user', user]}/credentials/OS-EC2"
        made = self.keystone.call("POST", path, {"tenant_id": self.keystone.ids["project", "test"]})
        return dict(made["credential"])

    def put(self, access: str, secret: str, path: str, port: int = 0) -> int:
        target, _, query = S3Endpoint(port or self.port, access, secret).url("PUT", path).partition("?")
        return Client(port or self.port).call("PUT", target, query=query).status

    def test_a_key_may_name_another_project_and_has_no_more_rights_there(self) -> None:
        other = self.keystone.ids["project", "test2"]
        for user, status in [("tester", 403), ("tester6", 200)]:
            key = self.ec2(user)
            self.assertEqual(self.put(f"{key['access']}:{other}", key["secret"], "/forced"), status, user)
        self.user(2).ok("HEAD", "/forced")

    def test_s3_works_with_an_application_credential_for_the_service_user(self) -> None:
        admin = self.keystone.call("GET", "/users?name=admin")["users"][0]["id"]
        body = {"application_credential": {"name": "apus"}}
        made = self.keystone.call("POST", f"/users/{admin}/application_credentials", body)[
            "application_credential"
        ]
        values = {
            "URL": self.keystone.url,
            "APPLICATION_CREDENTIAL_ID": made["id"],
            "APPLICATION_CREDENTIAL_SECRET": made["secret"],
        }
        key = self.ec2("tester")
        with rig.node(
            self.binary, "", {f"APUS_AUTH_KEYSTONE_{name}": it for name, it in values.items()}
        ) as node:
            for secret, path, status in [
                (key["secret"], "/ec2", 200),
                (key["secret"], "/ec2/a", 200),
                ("wrong", "/ec2/b", 403),
            ]:
                self.assertEqual(self.put(key["access"], secret, path, node.port), status, path)
            # Keystone can't be asked about this caller again, so nothing may go on with its rights.
            s3 = self.with_versioned_buckets(node.port, key)
            for reply in (
                s3.call("PUT", "/photos", TO_COPIES, replication=""),
                s3.call("GET", "/photos", events=EVENTS),
            ):
                self.assertEqual((reply.status, b"looked up again" in reply.body), (400, True))

    def with_versioned_buckets(self, port: int, key: dict[str, str]) -> S3:
        s3 = S3(port, key["access"], key["secret"])
        for bucket in "/photos", "/copies":
            s3.ok("PUT", bucket)
            s3.ok("PUT", bucket, VERSIONING, versioning="")
        return s3

    def test_a_rule_and_a_listener_have_their_users_present_roles(self) -> None:
        ids = self.keystone.ids
        self.keystone.add_user("rulemaker", "leaving", "test", "Default", "admin")
        roles = f"/projects/{ids['project', 'test']}/users/{ids['user', 'rulemaker']}/roles"
        self.keystone.call("PUT", f"{roles}/{ids['role', '_member_']}")
        key, brief = self.ec2("rulemaker"), {"APUS_AUTH_KEYSTONE_CACHE_TIME": "1s"}
        with rig.node(self.binary, "", self.keystone.variables() | brief) as node:
            s3, user = self.with_versioned_buckets(node.port, key), self.user(1)
            owner, operator = Client(node.port, user.root, user.token), self.user(6).token

            def targets() -> dict[str, bool]:
                health = Client(node.port, "/_apus/v1", operator).ok("GET", "/health").json()
                return {it["kind"]: it["is_failing"] for it in health["targets"]}

            s3.ok("PUT", "/photos", TO_COPIES, replication="")
            endpoint = S3Endpoint(node.port, key["access"], key["secret"])
            endpoint.query += f"&events={quote(EVENTS)}"
            with closing(http.client.HTTPConnection(endpoint.host)) as listener:
                listener.request("GET", endpoint.url("GET", "/photos"))
                answer = listener.getresponse()
                owner.ok("PUT", "/photos/before")
                self.assertTrue(any(b'"before"' in line for line in answer))
                rig.eventually("it is replicated", lambda: owner.status("HEAD", "/copies/before") == 200)
                self.keystone.call("DELETE", f"{roles}/{ids['role', 'admin']}")
                rig.eventually("the listener is cut off", lambda: "listener" not in targets())
            owner.ok("PUT", "/photos/after")
            owners_key = self.ec2("tester")
            owner_s3 = S3(node.port, owners_key["access"], owners_key["secret"])
            rig.eventually(
                "the rule may not read it",
                lambda: owner_s3.ok("HEAD", "/photos/after").headers["x-amz-replication-status"] == "FAILED",
            )
            self.assertEqual(owner.status("HEAD", "/copies/after"), 404)
            self.keystone.call("DELETE", f"/users/{ids['user', 'rulemaker']}")
            rig.eventually("the rule stops", lambda: owner.ok("PUT", "/photos/last") and targets()["local"])

    def test_a_trust_works_until_its_trustor_loses_the_role(self) -> None:
        ids, owner = self.keystone.ids, self.user(1)
        self.keystone.add_user("trustor", "trusting", "test", "Default", "admin")
        roles = f"/projects/{ids['project', 'test']}/users/{ids['user', 'trustor']}/roles"
        self.keystone.call("PUT", f"{roles}/{ids['role', 'member']}")
        tokens = []
        for is_impersonating in (True, False, True):
            trust = {"trustor_user_id": ids["user", "trustor"], "trustee_user_id": ids["user", "tester2"]}
            terms = {
                "project_id": ids["project", "test"],
                "roles": [{"name": "admin"}],
                "impersonation": is_impersonating,
            }
            made = self.keystone.call(
                "POST",
                "/OS-TRUST/trusts",
                {"trust": trust | terms},
                self.keystone.token("trustor", "trusting", "test"),
            )
            proof = {"user": {"id": ids["user", "tester2"], "password": "testing2"}}
            tokens.append(
                self.keystone.sign_in(
                    "password", proof, scope={"OS-TRUST:trust": {"id": made["trust"]["id"]}}
                )
            )
        self.assertEqual([owner.holding(token).status("HEAD") for token in tokens[:2]], [204, 204])
        self.keystone.call("DELETE", f"{roles}/{ids['role', 'admin']}")
        self.assertEqual(owner.holding(tokens[2]).status("HEAD"), 401)

    def test_its_users_sign_in_to_the_console_with_their_passwords(self) -> None:
        def sign_in(**fields: str) -> Reply:
            return Client(self.port).call("POST", "/_apus/v1/session", body=json.dumps(fields).encode())

        self.assertEqual(sign_in(user="test2:tester2", key="wrong").status, 401)
        self.assertEqual(sign_in(user="test:tester", key="testing").json()["account"], "LOCAL_test")
        for number, domain in [(2, ""), (4, "test-domain")]:
            session = sign_in(
                user=f"test{number}:tester{number}", key=f"testing{number}", domain=domain
            ).json()
            self.assertEqual(f"/v1/{session['account']}", self.user(number).root)
            page = Client(self.port).call(
                "POST", "/_apus/console/", body=f"token={session['token']}".encode()
            )
            self.assertIn(session["account"].removeprefix("AUTH_").encode(), page.body)
        leaving = self.user(number).holding(session["token"])
        self.assertEqual(leaving.status("HEAD"), 204)
        Client(self.port, token=leaving.token).ok("DELETE", "/_apus/v1/session")
        self.assertEqual([leaving.status("HEAD"), self.user(number).status("HEAD")], [401, 204])

    def test_s3_takes_ec2_credentials(self) -> None:
        put, owner, member = self.put, self.ec2("tester"), self.ec2("tester3")
        self.assertEqual(
            [put(owner["access"], owner["secret"], path) for path in ("/ec2", "/ec2/a")], [200, 200]
        )
        self.user(1).ok("HEAD", "/ec2/a")
        for access, secret in [
            (owner["access"], "wrong"),
            ("unknown", "x"),
            (member["access"], member["secret"]),
        ]:
            self.assertEqual(put(access, secret, "/ec2/b"), 403, access)

    def test_the_benchmark_signs_in_with_the_os_variables(self) -> None:
        options = ["-n5", "-g5", "-C1", "--container-name=measured", "--no-delete"]
        self.apus("bench", "phases", *options, env=self.variables())
        [container] = self.user(1).ok("GET", query="format=json&prefix=measured").json()
        self.assertEqual(container["count"], 5)

    def test_an_import_signs_in_with_the_os_variables(self) -> None:
        abroad = self.user(4)
        abroad.ok("PUT", "/moving")
        abroad.ok("PUT", "/moving/a", body=b"bytes")
        with rig.node(self.binary, "", self.keystone.variables()) as node:
            account, env = abroad.root.rpartition("/")[2], self.variables("tester6", "testing6")
            self.assertIn("--to-endpoint", self.apus("import", status=1, env=env))
            self.apus(
                "import", "--account", account, "--to-endpoint", f"http://127.0.0.1:{node.port}/v1", env=env
            )
            moved = Client(node.port, abroad.root, abroad.token)
            self.assertEqual(moved.ok("GET", "/moving/a").body, b"bytes")
            domain = moved.ok("HEAD").headers["x-account-project-domain-id"]
            self.assertEqual(domain, self.keystone.ids["domain", "test-domain"])

    def test_filters_learn_who_keystone_says_it_is(self) -> None:
        with rig.scratch() as folder:
            env = self.keystone.variables() | {"APUS_WSGI_FOLDER": str(folder)}
            pipeline = Path(__file__).with_name("filters") / "probes.conf"
            with rig.node(self.binary, "", env) as node, rig.wsgi_host(pipeline, folder, pypy=self.pypy):
                user = self.user(2)
                client = Client(node.port, user.root, user.token)
                client.ok("PUT", "/filtered")
                seen = client.ok("GET", "", {"X-Probe": "environment"}).json()
                self.assertEqual(seen["REMOTE_USER"], [self.keystone.ids["project", "test2"], "test2"])
                self.assertEqual(
                    (seen["HTTP_X_USER_NAME"], "admin" in seen["HTTP_X_ROLES"]), ("tester2", True)
                )
