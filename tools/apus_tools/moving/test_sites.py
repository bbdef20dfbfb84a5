"""A second site of another kind: replication to a real MinIO, and container sync with a real Swift."""

import json
import os

from .. import peers
from ..endpoint import S3_ACCESS_KEY, S3_SECRET
from ..feed import TO_OTHER, VERSIONING
from ..peers.peer import PORTS, Peer
from ..peers.swift import sync_containers
from . import rig
from .client import Client
from .s3 import S3, texts
from .test_import import Swift, free_ports

NAMES = ["plain", "a b+c%41", "ü/😀", "q?x=1&y#z"]
TAGS = b"<Tagging><TagSet><Tag><Key>a b</Key><Value>c+d</Value></Tag></TagSet></Tagging>"
LOCKED = {"x-amz-bucket-object-lock-enabled": "true"}
KEY = {"X-Container-Sync-Key": "shared"}


class Sites(rig.Case):
    def start(self, peer: Peer) -> None:
        peers.start(peer)
        self.addCleanup(peer.stop)

    def start_apus(self, settings: str) -> int:
        port = self.enterContext(rig.node(self.binary, f"{rig.USERS}\n{settings}")).port
        self.operator = Client(port, "/_apus/v1", Client.sign_in(port, "admin:admin", "admin").token)
        return port

    def drain(self) -> None:
        def is_drained() -> bool:
            (target,) = self.operator.ok("GET", "/health").json()["targets"]
            self.assertEqual(target["given_up"], 0, target)
            return not target["backlog"] and not target["resyncing"]

        rig.eventually("the backlog is delivered", is_drained)

    def verify(self, container: str, mend: bool = False) -> list[dict[str, str]]:
        asked = json.dumps({"account": "AUTH_test", "container": container, "mend": mend})
        return list(self.operator.ok("POST", "/replication/verify", body=asked.encode()).json()["mismatches"])

    def test_minio_gets_every_version_that_was_written_while_it_was_away_and_since(self) -> None:
        minio = Peer("minio", free_ports(1) - PORTS["minio"])
        keys = f"access_key = '{S3_ACCESS_KEY}'\nsecret_key = '{S3_SECRET}'"
        port = self.start_apus(f"[[remotes]]\nname = 'other'\nurl = 'http://127.0.0.1:{minio.port}'\n{keys}")
        here, there = S3(port, "test:tester", "testing"), S3(minio.port, S3_ACCESS_KEY, S3_SECRET)
        here.ok("PUT", "/photos", b"", LOCKED)
        here.ok("PUT", "/photos", TO_OTHER, replication="")
        for name in NAMES * 2:
            here.ok("PUT", f"/photos/{name}", os.urandom(100), {"x-amz-meta-bird": "swift"})
        here.ok("DELETE", "/photos/plain")
        here.upload("/photos/parts", [os.urandom(5 << 20), b"end"])
        self.start(minio)
        there.ok("PUT", "/photos", b"", LOCKED)
        there.ok("PUT", "/photos", VERSIONING, versioning="")
        self.drain()
        lock = {
            "x-amz-object-lock-mode": "COMPLIANCE",
            "x-amz-object-lock-retain-until-date": "2200-01-01T00:00:00.000Z",
        }
        here.ok("PUT", "/photos/locked", b"", lock)
        here.ok("PUT", "/photos/parts", TAGS, tagging="")
        self.drain()

        def history(side: S3) -> list[list[str | None]]:
            listed = [list(map(it.get, ["Key", "ETag", "IsLatest"])) for it in side.versions("photos")]
            return sorted(listed, key=lambda it: (it[0], it[1] is None))

        self.assertEqual((history(there), len(history(here))), (history(here), 11))
        self.assertEqual(there.ok("GET", "/photos/parts").body, here.ok("GET", "/photos/parts").body)
        self.assertEqual(texts(there.ok("GET", "/photos/parts", tagging=""), "Value"), ["c+d"])
        self.assertEqual(there.ok("HEAD", f"/photos/{NAMES[2]}").headers["x-amz-meta-bird"], "swift")
        self.assertLessEqual(lock.items(), there.ok("HEAD", "/photos/locked").headers.items())
        self.assertEqual(here.ok("HEAD", "/photos/parts").headers["x-amz-replication-status"], "COMPLETED")
        self.assertEqual(self.verify("photos"), [])

        lost = there.ok("HEAD", "/photos/parts").headers["x-amz-version-id"]
        there.ok("DELETE", "/photos/parts", versionId=lost)
        self.assertEqual([it["name"] for it in self.verify("photos", mend=True)], ["parts"])
        self.drain()
        self.assertEqual((self.verify("photos"), history(there)), ([], history(here)))

        there.ok("PUT", f"/photos/{NAMES[1]}", b"written there")
        for name in NAMES[1:3]:
            Client.sign_in(port).ok("POST", f"/photos/{name}", {"X-Object-Meta-Bird": "martin"})
        self.drain()
        self.assertEqual(there.ok("GET", f"/photos/{NAMES[1]}").body, b"written there")
        self.assertEqual(there.ok("HEAD", f"/photos/{NAMES[2]}").headers["x-amz-meta-bird"], "martin")

    def test_a_container_syncs_to_and_from_swift(self) -> None:
        offset = free_ports(5) - 6200
        cluster = f"http://127.0.0.1:{Swift('swift', offset).port}/v1/"
        port = self.start_apus(f"[[sync_realms]]\nname = 'R'\nkey = 'k'\nclusters.SWIFT = '{cluster}'")
        realms = f"[R]\nkey = k\ncluster_apus = http://127.0.0.1:{port}/v1/\n"
        swift = Swift("swift", offset, every_middleware=True, sync_realms=realms)
        self.start(swift)
        sides = {"apus": Client.sign_in(port), "swift": Client.sign_in(swift.port)}
        sides["swift"].ok("PUT", "/c", KEY | {"X-Container-Sync-To": "//R/APUS/AUTH_test/c"})
        sides["apus"].ok("PUT", "/c", KEY | {"X-Container-Sync-To": "//R/SWIFT/AUTH_test/c"})

        def seen(side: Client) -> dict[str, object]:
            self.drain()
            names = [entry["name"] for entry in side.ok("GET", "/c", query="format=json").json()]
            shown = ["etag", "x-object-meta-bird", "x-static-large-object", "content-location"]
            replies = {name: side.ok("GET", f"/c/{name}") for name in names}
            return {name: [it.body, *map(it.headers.get, shown)] for name, it in replies.items()}

        def agree(count: int) -> None:
            self.drain()
            sync_containers(swift)
            expected = seen(sides["swift"])
            self.assertEqual((seen(sides["apus"]), len(expected)), (expected, count))

        for own, side in sides.items():
            for name in NAMES:
                side.ok("PUT", f"/c/{own}/{name}", {"X-Object-Meta-Bird": own}, name.encode())
            side.ok("PUT", f"/c/{own}/big", body=own.encode() * 20_000)
            side.ok("PUT", f"/c/{own}/link", {"X-Symlink-Target": f"c/{own}/big"})
            manifest = json.dumps([{"path": f"/c/{own}/big"}]).encode()
            side.ok("PUT", f"/c/{own}/large", body=manifest, query="multipart-manifest=put")
            side.ok("PUT", "/c/both", body=own.encode())
        agree(15)
        self.assertEqual(sides["apus"].ok("GET", "/c/both").body, b"swift")
        for other, side in zip(reversed(sides), sides.values(), strict=True):
            side.ok("DELETE", f"/c/{other}/plain")
            for name in NAMES[1], "large":
                side.ok("POST", f"/c/{other}/{name}", {"X-Object-Meta-Bird": "changed"})
        agree(13)
        self.assertEqual(self.verify("c"), [])
        for side in sides.values():
            for own in sides:
                self.assertEqual(side.ok("HEAD", f"/c/{own}/large").headers["x-object-meta-bird"], "changed")

        # Apus can't deliver with another key, so each side has stale copies when their metadata changes.
        sides["apus"].ok("POST", "/c", {"X-Container-Sync-Key": "another"})
        news = {}
        for (own, side), stale in zip(sides.items(), reversed(sides.values()), strict=True):
            for name, body in (f"{own}/{NAMES[2]}", b"new"), (f"{own}/huge", os.urandom(100_000)):
                stale.ok("PUT", f"/c/{name}", body=b"old")
                side.ok("PUT", f"/c/{name}", body=body)
                stale.ok("POST", f"/c/{name}", {"X-Object-Meta-Bird": "stale"})
                news[name] = body
        sides["apus"].ok("POST", "/c", KEY)
        agree(15)
        for name, body in news.items():
            self.assertEqual(sides["apus"].ok("GET", f"/c/{name}").body, body, name)
