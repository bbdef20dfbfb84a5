"""`apus import` and `apus import-config`, from a real Swift and back."""

import hmac
import os
import socket
import subprocess
import time
import tomllib
from dataclasses import dataclass
from typing import Any, ClassVar

from .. import install, peers
from ..peers.peer import Peer
from ..process import output_of, words
from . import rig, sample
from .client import Client

ACCOUNTS = ["--account=AUTH_test", "--account=AUTH_test2"]
KEYS = {"APUS_FROM_KEY": "admin", "APUS_TO_KEY": "admin"}
MULTIPART = """
import boto3, sys
keys = dict(aws_access_key_id="admin:admin", aws_secret_access_key="admin", region_name="us-east-1")
s3, name = boto3.client("s3", endpoint_url=sys.argv[1], **keys), dict(Bucket="parts", Key="a")
s3.create_bucket(Bucket="parts")
name["UploadId"] = s3.create_multipart_upload(**name)["UploadId"]
etag = s3.upload_part(**name, PartNumber=1, Body=b"the only part")["ETag"]
s3.complete_multipart_upload(**name, MultipartUpload={"Parts": [{"PartNumber": 1, "ETag": etag}]})
"""


@dataclass(frozen=True)
class Swift(Peer):
    """Its five ports follow one another."""

    @property
    def port(self) -> int:
        return 6200 + self.port_offset + 4


def free_ports(count: int) -> int:
    """The first of a run of ports, below those that the system hands out."""

    def is_free(port: int) -> bool:
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                return False
        return True

    firsts = range(28000 + os.getpid() % 90 * 10, 28990, 10)
    return next(first for first in firsts if all(map(is_free, range(first, first + count))))


def sides(source: Client, destination: Client) -> list[str]:
    return [
        word
        for side, client in (("from", source), ("to", destination))
        for word in (f"--{side}=http://127.0.0.1:{client.port}/auth/v1.0", f"--{side}-user=admin:admin")
    ]


def admin_of(port: int) -> Client:
    return Client.sign_in(port, "admin:admin", "admin").at("AUTH_test")


class FromSwift(rig.Case):
    swift: ClassVar[Swift]
    source: ClassVar[Client]

    @classmethod
    def setUpClass(cls) -> None:
        cls.swift = Swift("swift", free_ports(5) - 6200, every_middleware=True)
        peers.start(cls.swift)
        cls.addClassCleanup(cls.swift.stop)
        cls.source = admin_of(cls.swift.port)

    def setUp(self) -> None:
        # Apus runs on what import-config makes of this Swift's own files.
        with rig.scratch() as folder:
            files = [self.swift.folder / "etc" / name for name in ("proxy.conf", "swift.conf")]
            self.apus("import-config", *files, "--output", folder / "apus.toml")
            settings = (folder / "apus.toml").read_text()
        self.assertEqual(tomllib.loads(settings)["listen"], f"127.0.0.1:{self.swift.port}")
        self.destination = admin_of(self.enterContext(rig.node(self.binary, settings)).port)

    def run_import(self, *options: str, status: int = 0) -> str:
        return self.apus("import", *sides(self.source, self.destination), *options, status=status, env=KEYS)

    def settled_portrait(self) -> dict[str, Any]:
        """Swift counts an account's objects only when its updater has run."""
        conf = self.swift.folder / "etc/updater.conf"
        server = (self.swift.folder / "etc/container.conf").read_text()
        conf.write_text(
            f"{server}\n[container-updater]\ncontainers_per_second = 9999\nrecon_cache_path = {conf.parent}\n"
        )
        output_of(install.program("swift-container-updater"), conf, "--once")
        return sample.portrait(self.source)

    def assert_alike(self, wanted: dict[str, Any]) -> None:
        self.assertEqual("\n".join(sample.differences(wanted, sample.portrait(self.destination))), "")

    def bulk_count(self) -> int:
        return int(self.destination.call("HEAD", "/bulk").headers.get("x-container-object-count", 0))

    def test_a_site_moves_in_with_a_kill_and_catches_up(self) -> None:
        source, destination = self.source, self.destination
        sample.fill(source)
        expires = int(time.time()) + 3600
        signature = hmac.new(
            sample.URL_KEY.encode(), f"GET\n{expires}\n/v1/AUTH_test/large/outer".encode(), "sha256"
        )
        signed = f"temp_url_sig={signature.hexdigest()}&temp_url_expires={expires}"
        shared = source.holding("").ok("GET", "/large/outer", query=signed).body
        before = self.settled_portrait()

        self.assertIn("nothing was written", self.run_import(*ACCOUNTS, "--dry-run"))
        self.assertEqual(destination.ok("GET", query="format=json").json(), [])
        command = words(self.binary, "import", *sides(source, destination), *ACCOUNTS, "--parallel=1")
        with subprocess.Popen(command, env=KEYS) as first:
            try:
                rig.eventually("half is there", lambda: self.bulk_count() >= sample.BULK_OBJECTS // 3)
            finally:
                first.kill()
        self.assertLess(self.bulk_count(), sample.BULK_OBJECTS)
        self.assertNotIn("(0 B)", self.run_import(*ACCOUNTS))
        self.assert_alike(before)
        self.assertEqual(sample.portrait(source), before)
        self.assertEqual(destination.holding("").ok("GET", "/large/outer", query=signed).body, shared)
        self.assertIn("0 copied (0 B), 0 updated, 0 deleted", self.run_import(*ACCOUNTS, "--delete"))

        source.ok("POST", "", {"X-Remove-Account-Meta-Old": "x"})
        source.ok("POST", "/files ü", {"X-Container-Write": ""})
        source.ok("PUT", "/files ü/plain", body=b"new")
        source.ok("POST", "/files ü/big", {"X-Object-Meta-Posted": "yes"})
        source.ok("DELETE", "/files ü/empty")
        source.ok("PUT", "/legacy/a", body=b"333")
        source.ok("PUT", "/versioned/deleted", body=b"again")
        source.at("AUTH_test2").ok("PUT", "/elsewhere/more")
        self.assertIn("5 copied (14 B), 1 updated, 0 deleted", self.run_import(*ACCOUNTS))
        destination.ok("HEAD", "/files ü/empty")
        source.ok("PUT", "/versioned/before", body=b"now a version")
        source.ok("POST", "/versioned/history", {"X-Object-Meta-Again": "yes"})
        source.ok(
            "DELETE", "/versioned/restored", query=sample.version(source, "/versioned/restored", b"brief")
        )
        destination.ok("PUT", "/stray", {"X-Versions-Enabled": "true"})
        destination.ok("PUT", "/stray/a")
        after = self.settled_portrait()
        self.run_import(*ACCOUNTS, "--delete")
        self.assert_alike(after)

    def test_what_cannot_be_carried_is_listed(self) -> None:
        source, destination = self.source.at("AUTH_odd"), self.destination.at("AUTH_odd")
        for client in (source, destination):
            client.ok("PUT", "/c")
            client.ok("PUT", "/c/overtaken", body=b"%d" % client.port)
        source.ok("PUT", "/c/target", body=b"old")
        sample.link(source, "/c/broken", "c/target", Etag=sample.md5(b"old"))
        source.ok("PUT", "/c/target", body=b"new")
        listed = self.run_import("--account=AUTH_odd", "--account=OTHER_x", status=1).partition(
            "Not carried (3):"
        )[2]
        for line in (
            "c/broken: the destination answered 409",
            "c/overtaken: the destination has a later",
            "OTHER_x:",
        ):
            self.assertIn(line, listed)
        self.assertEqual(destination.ok("GET", "/c/target").body, b"new")
        self.assertEqual(destination.ok("GET", "/c/overtaken").body, b"%d" % destination.port)

    def test_only_a_reseller_admin_sets_times(self) -> None:
        owner = Client.sign_in(self.destination.port)
        owner.ok("PUT", "/c")
        owner.ok("PUT", "/c/a", {"X-Timestamp": "1000000000"})
        self.assertGreater(float(owner.ok("HEAD", "/c/a").headers["x-timestamp"]), 1.5e9)
        self.assertEqual(self.destination.status("PUT", "/c/a", {"X-Timestamp": "1000000000"}), 202)
        self.assertEqual(self.destination.status("PUT", "/c/a", {"X-Timestamp": "9000000000"}), 400)
        options = [*sides(self.source, self.destination)[:3], "--to-user=test:tester", "--to-key=testing"]
        self.source.ok("POST")
        self.assertIn("reseller admin", self.apus("import", *options, ACCOUNTS[0], status=1, env=KEYS))

    def test_the_way_back_takes_what_changed_in_apus(self) -> None:
        swift, apus = self.source.at("AUTH_back"), self.destination.at("AUTH_back")
        swift.ok("PUT", "/c")
        for name in ("kept", "changed", "deleted"):
            swift.ok("PUT", f"/c/{name}", body=b"old")
        with rig.scratch() as folder:
            (folder / "accounts").write_bytes("\ufeffAUTH_back \r\n\r\n".encode())
            self.run_import(f"--accounts={folder}/accounts")
        apus.ok("PUT", "/c/changed", {"X-Object-Meta-Größe": "ü"}, b"new")
        apus.ok("DELETE", "/c/deleted")
        sample.put_manifest(apus, "/c/a-large", {"path": "c/kept"}, {"path": "c/changed"})
        apus.ok("PUT", "/v", {"X-Versions-Enabled": "true"})
        for body in (b"1", b"2"):
            apus.ok("PUT", "/v/a", body=body)

        back = ["import", *sides(apus, swift), "--account=AUTH_back", "--delete"]
        self.assertIn("3 copied", self.apus(*back, env=KEYS))
        self.assertEqual([swift.ok("GET", path).body for path in ("/c/a-large", "/v/a")], [b"oldnew", b"2"])
        self.assertEqual(swift.ok("HEAD", "/c/changed").headers["x-object-meta-größe"], "ü")
        self.assertEqual(swift.status("HEAD", "/c/deleted"), 404)
        self.assertIn("0 copied (0 B), 0 updated, 0 deleted", self.apus(*back, env=KEYS))

    def test_a_multipart_upload_goes_back_as_a_large_object(self) -> None:
        output_of(install.program("python"), "-c", MULTIPART, f"http://127.0.0.1:{self.destination.port}")
        swift, apus = self.source.at("AUTH_admin"), self.destination.at("AUTH_admin")
        back = ["import", *sides(apus, swift), "--delete"]
        self.assertIn("1 copied", self.apus(*back, env=KEYS))
        self.assertIn("0 copied (0 B), 0 updated, 0 deleted", self.apus(*back, env=KEYS))
        wanted, found = (client.ok("GET", "/parts/a") for client in (apus, swift))
        self.assertEqual((found.headers["etag"], found.body), (wanted.headers["etag"], b"the only part"))

    def test_a_version_whose_name_has_expired_stays_hidden(self) -> None:
        source, destination = self.source.at("AUTH_expiry"), self.destination.at("AUTH_expiry")
        source.ok("PUT", "/c", {"X-Versions-Enabled": "true"})
        version = sample.version(source, "/c/a", b"kept", {"X-Delete-After": "2"})
        rig.eventually("it expires", lambda: source.status("HEAD", "/c/a") == 404)
        for _ in range(2):
            self.run_import("--account=AUTH_expiry")
            self.assertEqual(destination.status("HEAD", "/c/a"), 404)
        self.assertEqual(destination.ok("GET", "/c/a", query=version).body, b"kept")

    def test_a_restored_version_stays_current_across_a_page_boundary(self) -> None:
        source, destination = self.source.at("AUTH_pages"), self.destination.at("AUTH_pages")
        source.ok("PUT", "/c", {"X-Versions-Enabled": "true"})
        for name in ("/c/restored", "/c/restored-past-a-marker"):
            oldest = sample.version(source, name, b"oldest")
            for body in (b"2", b"3"):
                source.ok("PUT", name, body=body)
            if name.endswith("marker"):
                source.ok("DELETE", name)
            source.ok("PUT", name, query=oldest)

        def in_short_pages(request: bytes) -> bytes:
            return request.replace(b"&versions", b"&versions&limit=2")

        url = f"http://127.0.0.1:{self.source.port}/v1"
        with rig.scratch() as folder, rig.behind_tls(url, folder, in_short_pages) as front:
            for _ in range(2):
                self.run_import("--account=AUTH_pages", "--delete", f"--from-endpoint={front}", "--insecure")
                for name in ("/c/restored", "/c/restored-past-a-marker"):
                    self.assertEqual(destination.ok("GET", name).body, b"oldest")

    def test_an_account_that_the_source_never_had_is_not_emptied(self) -> None:
        destination = self.destination.at("AUTH_mistyped")
        destination.ok("PUT", "/c")
        destination.ok("PUT", "/c/a")
        self.assertIn("no such account", self.run_import("--account=AUTH_mistyped", "--delete", status=1))
        destination.ok("HEAD", "/c/a")
