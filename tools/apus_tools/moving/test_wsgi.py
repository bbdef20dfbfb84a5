"""Swift's middleware in the WSGI host."""

import base64
import hashlib
import json
import random
import signal
import subprocess
from pathlib import Path
from typing import ClassVar

from ..endpoint import S3Endpoint
from . import rig
from .client import Client, Reply

PIPELINE = Path(__file__).with_name("filters") / "probes.conf"
ROUTES = '[{ path = "/v1/*/in*" }, { path = "/v1/*/in*/**" }, { path = "/v1/*/puts/**", methods = ["PUT"] }]'


def settings(folder: Path, more: str = "") -> str:
    return f'{rig.USERS}\n[wsgi]\nfolder = "{folder}"\nroutes = {ROUTES}\n{more}'


class Filters(rig.Case):
    owner: ClassVar[Client]
    stranger: ClassVar[Client]
    host: ClassVar[subprocess.Popen[bytes]]

    @classmethod
    def setUpClass(cls) -> None:
        folder = cls.enterClassContext(rig.scratch())
        port = cls.enterClassContext(rig.node(cls.binary, settings(folder))).port
        cls.host = cls.enterClassContext(rig.wsgi_host(PIPELINE, folder, pypy=cls.pypy))
        cls.owner, cls.stranger = Client.sign_in(port), Client.sign_in(port, "test:tester3", "testing3")
        for name in ("/in", "/puts", "/out"):
            cls.owner.ok("PUT", name)
        cls.owner.ok("PUT", "/in/private", body=b"secret")

    def test_swifts_name_check_sees_the_routes_and_nothing_else(self) -> None:
        refusal = self.owner.call("PUT", "/in/a<b")
        self.assertEqual((refusal.status, b"forbidden chars" in refusal.body), (400, True))
        self.assertEqual(self.owner.status("PUT", "/puts/a<b"), 400)
        self.assertEqual(self.owner.status("GET", "/puts/a<b"), 404)
        self.assertEqual(self.owner.status("PUT", "/out/a<b"), 201)

    def test_no_spelling_of_a_path_goes_around_the_filters(self) -> None:
        port, token = self.owner.port, self.owner.token
        self.assertEqual(Client(port, "/v1.0/AUTH_test", token).status("PUT", "/in/a<b"), 400)
        by_domain = {"Host": "in.auth-test.example.net"}
        self.assertEqual(Client(port, "", token).status("PUT", "/a<b", by_domain), 400)
        self.assertEqual(Client(port, "", token).ok("GET", "/private", by_domain).body, b"secret")
        self.assertEqual(Client(port, "/v1/AUTH_test/%69n%2F", token).status("PUT", "a<b"), 400)

    def test_a_filter_makes_sub_requests_and_reads_container_info(self) -> None:
        self.owner.ok("PUT", "/in-labelled", {"X-Container-Meta-Label": "blå"})
        self.owner.ok("PUT", "/in-labelled/é ?#%", {"X-Object-Meta-Größe": "ü"}, b"bytes")
        reply = self.owner.ok("GET", "/in-labelled/é ?#%")
        found = reply.body, reply.headers["x-object-meta-label"], reply.headers["x-object-meta-größe"]
        self.assertEqual(found, (b"bytes", "blå", "ü"))
        self.owner.ok("PUT", "/in-labelled/.frozen")
        self.assertEqual(self.owner.status("PUT", "/in-labelled/b"), 409)
        # The sub-request has the client's rights, so it finds nothing out for a stranger.
        self.assertEqual(self.stranger.status("PUT", "/in-labelled/b"), 403)
        account, container = self.owner.ok("GET", "/in-labelled", {"X-Probe": "info"}).json()
        self.assertEqual((account["status"], container["object_count"], container["bytes"]), (204, 2, 5))

    def test_answers_are_the_same_through_the_host(self) -> None:
        for name in ("/in", "/out"):
            self.owner.ok("PUT", f"{name}/same", body=iter([b"01234", b"56789"]))
        for method, path, headers in [
            ("GET", "/same", {}),
            ("HEAD", "/same", {}),
            ("GET", "/same", {"Range": "bytes=2-4"}),
            ("GET", "/missing", {}),
            ("GET", "/same", {"X-Auth-Token": "AUTH_tkwrong"}),
            ("POST", "/same", {}),
            ("DELETE", "/same", {}),
        ]:
            replies = [self.owner.call(method, name + path, headers) for name in ("/in", "/out")]
            hosted, native = [
                (it.status, it.body, sorted(it.headers), it.headers.get("content-length")) for it in replies
            ]
            self.assertEqual(hosted, native, (method, path, headers))

    def test_large_bodies_stream_through_a_filter_that_changes_them(self) -> None:
        def peak_mib() -> int:
            return (
                int(Path(f"/proc/{self.host.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) >> 10
            )

        body, before = random.Random(1).randbytes(1 << 20).lower() * 256, peak_mib()
        written = self.owner.ok("PUT", "/in/large", {"X-Probe": "shout"}, body)
        self.assertEqual(written.headers["etag"], hashlib.md5(body.upper()).hexdigest())
        read = self.owner.ok("GET", "/in/large", {"X-Probe": "shout"})
        self.assertEqual((read.body == body, read.headers["x-shouted"]), (True, "yes"))
        self.assertLess(peak_mib() - before, 200)

    def test_a_refused_or_unfinished_upload_stores_nothing(self) -> None:
        self.assertEqual(self.stranger.call("PUT", "/in/refused", body=bytes(8 << 20)).status, 403)
        for framing, start in [
            ({"Content-Length": "9"}, b"half"),
            ({"Transfer-Encoding": "chunked"}, b"1\r\na\r\n"),
        ]:
            with self.owner.begin("PUT", "/in/cut", framing) as connection:
                connection.sendall(start)
                connection.shutdown(1)
                self.assertGreaterEqual(Reply.read(connection).status, 400)
        self.assertEqual(self.owner.status("HEAD", "/in/cut"), 404)

    def test_a_client_cannot_pose_as_the_host_or_as_swift(self) -> None:
        admin = {"version": 1, "caller": {"known": {"reseller": "Admin"}}}
        forged = base64.b64encode(json.dumps(admin).encode()).decode()
        for name in ("X-Apus-Call", "X_Apus_Call"):
            for path in ("/in/private", "/out"):
                self.assertEqual(self.owner.holding("").status("GET", path, {name: forged}), 401)
        trusted = [
            "X-Roles",
            "X_User_Id",
            "X-Backend-Replication",
            "X-Object-Sysmeta-Note",
            "X-Identity-Status",
        ]
        seen = self.stranger.ok(
            "GET", "/in", {"X-Probe": "environment"} | dict.fromkeys(trusted, "forged")
        ).json()
        self.assertNotIn("forged", seen.values())
        self.assertEqual((seen["REMOTE_USER"], seen["REMOTE_ADDR"]), ("test,test:tester3", "127.0.0.1"))

    def test_system_metadata_is_kept_for_filters_alone(self) -> None:
        for path in ("/in-noted", "/in-noted/a"):
            self.owner.ok("PUT", path, {"X-Probe": "remember", "X-Note": "kept"})
            self.owner.ok(
                "POST", path, {"X-Container-Sysmeta-Note": "forged", "X-Object-Sysmeta-Note": "forged"}
            )
            headers = self.owner.ok("HEAD", path, {"X-Probe": "remember"}).headers
            self.assertEqual([name for name, value in headers.items() if value == "kept"], ["x-note"])

    def test_a_filter_gets_only_the_rights_that_it_asks_for(self) -> None:
        self.assertEqual(self.stranger.status("GET", "/in/private", {"X-Probe": "guarded"}), 403)
        self.assertEqual(self.owner.ok("GET", "/in/private", {"X-Probe": "guarded"}).body, b"secret")
        self.assertEqual(self.owner.status("GET", "/in/private", {"X-Probe": "bare"}), 401)
        nobody = self.owner.holding("")
        for client, status in [(self.owner, 200), (self.stranger, 403)]:
            self.assertEqual(
                nobody.status("GET", "/in/private", {"X-Probe": "cookie", "Cookie": client.token}), status
            )

    def test_auth_middleware_signs_callers_in(self) -> None:
        def as_user(name: str, method: str, path: str, **more: str) -> int:
            return self.owner.holding("").status(method, path, {"X-Probe": "sign_in", "X-Name": name, **more})

        self.owner.ok("PUT", "/in-shared", {"X-Container-Write": "bob"})
        self.assertEqual(as_user("owner", "GET", "/in/private"), 200)
        self.assertEqual(as_user("bob", "GET", "/in/private"), 403)
        self.assertEqual(as_user("bob", "PUT", "/in-shared/a"), 201)
        self.assertEqual(as_user("bob", "PUT", "/in-shared/b", **{"X-Copy-From": "in/private"}), 403)

    def test_a_filter_that_crashes_lets_nothing_through(self) -> None:
        reply = self.owner.call("PUT", "/in/crashed", {"X-Probe": "crash"})
        self.assertEqual((reply.status, b"Traceback" in reply.body), (500, False))
        self.assertEqual(self.owner.status("HEAD", "/in/crashed"), 404)


class Outages(rig.Case):
    def test_matching_requests_fail_closed_until_the_host_is_back(self) -> None:
        with rig.scratch() as folder, rig.node(self.binary, settings(folder, 'timeout = "5s"')) as node:
            client = Client.sign_in(node.port)
            client.ok("PUT", "/puts")
            self.assertEqual(client.status("PUT", "/puts/a"), 503)
            with rig.wsgi_host(PIPELINE, folder, pypy=self.pypy) as host:
                host.send_signal(signal.SIGSTOP)
                self.assertEqual(client.status("PUT", "/puts/a"), 503)
            self.assertEqual((client.status("PUT", "/puts/a"), client.status("GET", "/puts/a")), (503, 404))
            with rig.wsgi_host(PIPELINE, folder, "--workers=2", pypy=self.pypy):
                rig.eventually("the host serves", lambda: client.status("PUT", "/puts/a") == 201)
            rig.eventually("the workers end with the host", lambda: client.status("PUT", "/puts/a") == 503)

    def test_s3_goes_around_the_filters_only_if_it_is_allowed_to(self) -> None:
        for more, status in [("", 403), ("allow_s3 = true", 200)]:
            with rig.scratch() as folder, rig.node(self.binary, settings(folder, more)) as node:
                path, _, query = (
                    S3Endpoint(node.port, "test:tester", "testing").url("PUT", "/inside").partition("?")
                )
                self.assertEqual(Client(node.port).call("PUT", path, query=query).status, status)

    def test_a_filter_does_not_take_a_grant_of_s3s_for_swifts(self) -> None:
        with (
            rig.scratch() as folder,
            rig.node(self.binary, settings(folder, "allow_s3 = true")) as node,
            rig.wsgi_host(PIPELINE, folder, pypy=self.pypy),
        ):
            s3, owner = S3Endpoint(node.port, "test:tester", "testing"), Client.sign_in(node.port)
            s3.query += "&x-amz-acl=public-read"
            path, _, query = s3.url("PUT", "/inside").partition("?")
            self.assertEqual(Client(node.port).call("PUT", path, query=query).status, 200)
            owner.ok("PUT", "/inside/private", body=b"secret")
            self.assertIn(".r:*", owner.ok("HEAD", "/inside").headers["x-container-read"])
            self.assertEqual(owner.holding("").status("GET", "/inside/private", {"X-Probe": "guarded"}), 401)

    def test_a_folder_that_others_can_reach_is_refused(self) -> None:
        with rig.scratch() as folder:
            folder.chmod(0o755)
            said = self.apus(
                "serve", "--data", folder / "data", status=1, env={"APUS_WSGI_FOLDER": str(folder)}
            )
            self.assertIn("chmod o-rwx", said)
