"""`apus import --s3`, from a real MinIO. Afterwards clients change only the address."""

import base64
import hashlib
import json
import os
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, ClassVar
from unittest import mock

from .. import install, peers
from ..endpoint import S3_ACCESS_KEY, S3_SECRET
from ..peers.peer import PORTS, Peer
from ..process import Word, words
from . import rig
from .s3 import REGION, S3, texts
from .test_import import free_ports

MIB = 1 << 20
BUCKETS = ["backup", "history", "locked", "many", "plain", "suspended"]
KEYS = ["a b+c%41", "ü/😀", "q?x=1&y#z", "<tag>\"'", "tab\there", "\x01", "folder/", " edge ", "back\\slash"]
SHOWN = ("cache-", "content-", "etag", "last-modified", "x-amz-meta-", "x-amz-mp-", "x-amz-object-lock-")
SETTINGS = """\
users = [{ name = "site:admin", key = "secret", groups = [".admin", ".reseller_admin"] }]
s3.list_every_bucket = true
"""
LIFECYCLE = b"""<LifecycleConfiguration>
<Rule><ID>logs</ID><Status>Enabled</Status><Filter><Prefix>logs/</Prefix></Filter>
<Expiration><Days>30</Days></Expiration></Rule>
<Rule><ID>few</ID><Status>Enabled</Status><Filter><Prefix>tmp/</Prefix></Filter><NoncurrentVersionExpiration>
<NewerNoncurrentVersions>3</NewerNoncurrentVersions></NoncurrentVersionExpiration></Rule>
</LifecycleConfiguration>"""
RETENTION = b"""<ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled><Rule>
<DefaultRetention><Mode>COMPLIANCE</Mode><Days>2</Days></DefaultRetention></Rule></ObjectLockConfiguration>"""
TAGS = b"<Tagging><TagSet><Tag><Key>a b</Key><Value>c+d</Value></Tag></TagSet></Tagging>"


def statement(actions: str, resource: str, effect: str = "Allow", **more: Any) -> dict[str, Any]:
    named = [f"s3:{action}" for action in actions.split()]
    return {"Effect": effect, "Action": named, "Resource": [f"arn:aws:s3:::{resource}"], **more}


def policy(*statements: dict[str, Any]) -> bytes:
    return json.dumps({"Version": "2012-10-17", "Statement": statements}).encode()


def versioning(status: str) -> bytes:
    return f"<VersioningConfiguration><Status>{status}</Status></VersioningConfiguration>".encode()


class FromMinio(rig.Case):
    minio: ClassVar[Peer]
    source: ClassVar[S3]
    folder: ClassVar[Path]

    @classmethod
    def setUpClass(cls) -> None:
        cls.minio = Peer("minio", free_ports(1) - PORTS["minio"])
        with mock.patch.dict(os.environ, MINIO_SITE_REGION=REGION):
            peers.start(cls.minio)
        cls.addClassCleanup(cls.minio.stop)
        cls.source = S3(cls.minio.port, S3_ACCESS_KEY, S3_SECRET)
        cls.folder = cls.enterClassContext(rig.scratch())

    def run_client(self, program: str, *arguments: Word, **env: str) -> None:
        command, env["HOME"] = words(install.program(program), *arguments), str(self.folder)
        done = subprocess.run(
            command,
            env=os.environ | env,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)

    def administer(self, line: str) -> None:
        host = f"http://{S3_ACCESS_KEY}:{S3_SECRET}@127.0.0.1:{self.minio.port}"
        self.run_client("mc", "admin", *line.split(), MC_HOST_old=host)

    def restic(self, port: int, *arguments: Word) -> None:
        keys = {"AWS_ACCESS_KEY_ID": "restic", "AWS_SECRET_ACCESS_KEY": "restic-secret"}
        repository = ["--no-cache", "--repo", f"s3:http://127.0.0.1:{port}/backup"]
        self.run_client("restic", *repository, *arguments, RESTIC_PASSWORD="swift", **keys)

    def add_people(self) -> None:
        for name, document in {
            "backups": policy(statement("*", "backup/*")),
            "reading": policy(statement("GetObject ListBucket", "history/*")),
            "homes": policy(statement("PutObject", "plain/${aws:username}/*")),
            "blind": policy(statement("GetObject", "history/*", "Deny")),
        }.items():
            (self.folder / f"{name}.json").write_bytes(document)
            self.administer(f"policy create old {name} {name}.json")
        for user in ("ann", "bob", "eve", "gone", "svc"):
            self.administer(f"user add old {user} {user}-secret")
        expiry = time.strftime("%Y-%m-%d", time.gmtime(time.time() + 9 * 86400))
        for line in (
            "group add old staff ann bob gone",
            "group add old former eve",
            "policy attach old reading homes --group staff",
            "policy attach old consoleAdmin blind --user bob",
            "policy attach old readwrite --user eve",
            "policy attach old backups --user svc",
            "group disable old former",
            "user disable old gone",
            f"user svcacct add old svc --access-key restic --secret-key restic-secret --expiry {expiry}",
            "user svcacct add old ann --access-key narrow --secret-key narrow-secret --policy homes.json",
            "user svcacct add old ann --access-key off --secret-key off-secret",
            "user svcacct disable old off",
            f"user svcacct add old {S3_ACCESS_KEY} --access-key roots --secret-key roots-secret",
            "cluster iam export old --output iam.zip",
        ):
            self.administer(line)

    def fill(self) -> None:
        s3, noise = self.source, random.Random(1).randbytes
        for bucket in BUCKETS:
            locking = {"x-amz-bucket-object-lock-enabled": "true"} if bucket == "locked" else {}
            s3.ok("PUT", f"/{bucket}", b"", locking)
        for path in ("/history/key", "/suspended/key", "/plain/public/key", "/plain/public/hidden"):
            s3.ok("PUT", path, b"before versioning")
        for bucket in ("history", "many", "suspended"):
            s3.ok("PUT", f"/{bucket}", versioning("Enabled"), versioning="")
        described = {"content-type": "text/x-a", "cache-control": "no-cache", "x-amz-meta-bird": "Apus é"}
        for key in ["key", *KEYS]:
            s3.ok("PUT", f"/plain/{key}", b"" if key.endswith("/") else key.encode(), described)
            s3.ok("PUT", f"/history/{key}", b"" if key.endswith("/") else b"first", {"x-amz-tagging": "n=1"})
        s3.ok("DELETE", "/history/key")
        s3.upload(
            "/history/key",
            [noise(5 * MIB + 3), noise(6 * MIB), noise(9)],
            described | {"x-amz-tagging": "n=2"},
        )
        s3.ok("DELETE", f"/history/{KEYS[0]}")
        s3.upload("/plain/one part", [b"only"])
        s3.ok(
            "PUT",
            "/plain/summed",
            b"a",
            {"x-amz-checksum-sha256": base64.b64encode(hashlib.sha256(b"a").digest()).decode()},
        )
        s3.ok("PUT", "/suspended/key", b"a version")
        s3.ok("PUT", "/suspended", versioning("Suspended"), versioning="")
        s3.ok("PUT", "/suspended/key", b"the null version")
        s3.ok("PUT", "/locked/free", b"from before the default")
        s3.ok("PUT", "/locked/held", b"held", {"x-amz-object-lock-legal-hold": "ON"})
        s3.ok("PUT", "/locked", RETENTION, object_lock="")
        s3.ok("PUT", "/locked/retained", b"by the default")
        s3.ok("PUT", "/history", LIFECYCLE, lifecycle="")
        s3.ok("PUT", "/plain", TAGS, tagging="")
        public = policy(
            statement("GetObject", "plain/public/*", Principal={"AWS": ["*"]}),
            statement("GetObject", "plain/public/hidden", "Deny", Principal={"AWS": ["*"]}),
            statement("GetObject", "plain/*", Principal={"AWS": ["arn:aws:iam:::user/ann"]}),
        )
        s3.ok("PUT", "/plain", public, policy="")
        # More than a page, which ends among one key's versions.
        with ThreadPoolExecutor(4) as pool:
            list(
                pool.map(
                    lambda number: s3.ok("PUT", f"/many/{number // 7:03} +", b"%d" % number), range(1010)
                )
            )

    def view(self, s3: S3, bucket: str, **query: str) -> list[object]:
        """All that a client sees of each version."""
        seen: list[object] = []
        for version in s3.versions(bucket):
            at, named = f"/{bucket}/{version['Key']}", {"versionId": version["VersionId"], **query}
            seen.append(version)
            if "ETag" not in version or bucket == "many":
                continue
            count = int(version["ETag"].strip('"').partition("-")[2] or 0)
            for part in [{}, *({"partNumber": str(number + 1)} for number in range(count))]:
                reply = s3.ok("GET", at, b"", {"x-amz-checksum-mode": "ENABLED"}, **named, **part)
                shown = {name: value for name, value in reply.headers.items() if name.startswith(SHOWN)}
                seen += [
                    shown,
                    reply.headers.get("x-amz-checksum-sha256"),
                    hashlib.md5(reply.body).hexdigest(),
                ]
            tags = s3.ok("GET", at, b"", None, tagging="", **named)
            seen.append([texts(tags, "Key"), texts(tags, "Value")])
        return seen

    def assert_equal(self, port: int) -> None:
        for bucket in BUCKETS:
            with self.subTest(bucket):
                self.assertEqual(
                    self.view(self.source, bucket), self.view(S3(port, S3_ACCESS_KEY, S3_SECRET), bucket)
                )

    def rights(self, port: int) -> dict[str, list[bool]]:
        """Which of some requests each key may make."""
        old = next(
            it["VersionId"] for it in reversed(self.source.versions("history")) if it["Key"] == KEYS[1]
        )
        callers = {
            key: S3(port, key, f"{key}-secret")
            for key in ["ann", "bob", "eve", "gone", "restic", "narrow", "off", "roots"]
        }
        return {
            name: [
                reply.status < 300
                for reply in (
                    s3.call("GET", "/history"),
                    s3.call("GET", "/history", versions=""),
                    s3.call("HEAD", "/history/key"),
                    s3.call("HEAD", f"/history/{KEYS[1]}", versionId=old),
                    s3.call("GET", "/backup"),
                    s3.call("HEAD", "/plain/key"),
                    s3.call("HEAD", "/plain/public/hidden"),
                    s3.call("HEAD", "/plain/public/key"),
                    s3.call("PUT", "/plain/ann/note", b"a"),
                    s3.call("PUT", "/plain/bob/note", b"a"),
                )
            ]
            for name, s3 in {**callers, "": S3(port)}.items()
        }

    def test_data_and_keys_work_as_before_at_another_address(self) -> None:
        self.add_people()
        self.fill()
        (self.folder / "files").mkdir()
        (self.folder / "files/a").write_bytes(saved := random.Random(2).randbytes(MIB))
        self.restic(self.minio.port, "init")
        self.restic(self.minio.port, "backup", "files")
        rights = self.rights(self.minio.port)
        self.assertTrue(all(any(rights[name]) for name in ("ann", "bob", "restic", "narrow", "roots", "")))

        with rig.node(self.binary, SETTINGS) as node:
            command: list[Word] = [
                "import",
                f"--s3=http://127.0.0.1:{self.minio.port}",
                "--iam",
                self.folder / "iam.zip",
            ]
            command += [f"--to=http://127.0.0.1:{node.port}", "--to-user=site:admin"]
            keys = {
                "AWS_ACCESS_KEY_ID": S3_ACCESS_KEY,
                "AWS_SECRET_ACCESS_KEY": S3_SECRET,
                "APUS_TO_KEY": "secret",
            }
            admin, root = S3(node.port, "site:admin", "secret"), S3(node.port, S3_ACCESS_KEY, S3_SECRET)
            self.assertIn("Users: 6 carried, with 10 keys", self.apus(*command, "--dry-run", env=keys))
            self.assertEqual([texts(admin.ok("GET", "/"), "Name"), root.call("GET", "/").status], [[], 403])

            with subprocess.Popen(words(self.binary, *command, "--parallel=2"), env=keys) as killed:
                rig.eventually(
                    "it has begun", lambda: b"<Version>" in admin.call("GET", "/many", versions="").body
                )
                killed.kill()
            # As if the kill had come in the middle of an object.
            if admin.call("HEAD", "/plain/one part").status == 404:
                admin.call("POST", "/plain/one part", uploads="")
            said = self.apus(*command, env=keys)
            for difference in (
                "its admin: and kms:",
                'rule "few" waits a day',
                "its region",
                "names users",
                '"former"',
            ):
                self.assertIn(difference, said)
            self.assert_equal(node.port)
            self.assertEqual(texts(root.ok("GET", "/"), "Name"), BUCKETS)
            for bucket, setting, element in (
                ("history", "lifecycle", "Prefix"),
                ("plain", "tagging", "Value"),
                ("locked", "object-lock", "Mode"),
                ("suspended", "versioning", "Status"),
                ("plain", "uploads", "Upload"),
            ):
                there, here = (
                    s3.ok("GET", f"/{bucket}", b"", None, **{setting: ""}) for s3 in (self.source, root)
                )
                self.assertEqual(texts(there, element), texts(here, element))

            self.change()
            said = self.apus(
                *command,
                "--delete",
                "--verify",
                *(f"--bucket={it}" for it in BUCKETS if it != "many"),
                env=keys,
            )
            self.assertRegex(said, r"3 copied \(.*\), 2 updated, 2 deleted")
            self.assert_equal(node.port)
            self.assertRegex(self.apus(*command, "--quick", env=keys), r" 0 copied .* Containers: 0 changed")

            self.assertEqual(self.rights(node.port), rights)
            self.restic(node.port, "check", "--read-data")
            self.restic(node.port, "restore", "latest", "--target", "restored")
            self.assertEqual((self.folder / "restored/files/a").read_bytes(), saved)
            self.restic(node.port, "backup", "files")
            newest = root.ok("PUT", "/history/key", b"after the move").headers["x-amz-version-id"]
            ids = [it["VersionId"] for it in root.versions("history") if it["Key"] == "key"]
            self.assertEqual([ids[0], ids[-1]], [newest, "null"])
            for version in ids[:-1]:
                root.ok("DELETE", "/history/key", versionId=version)
            self.assertEqual(root.ok("GET", "/history/key").body, b"before versioning")

    def change(self) -> None:
        s3 = self.source
        s3.ok("PUT", "/plain/key", b"replaced")
        s3.ok("PUT", "/suspended/key", b"another null version")
        s3.ok("PUT", "/history/key", b"a later version")
        s3.ok("PUT", f"/history/{KEYS[1]}", TAGS, tagging="")
        s3.ok("PUT", "/locked/free", b"<LegalHold><Status>ON</Status></LegalHold>", legal_hold="")
        s3.ok("DELETE", f"/plain/{KEYS[2]}")
        marker = next(it for it in s3.versions("history") if it["Key"] == KEYS[0])
        s3.ok("DELETE", f"/history/{KEYS[0]}", versionId=marker["VersionId"])
