"""Small stores that hold a little of everything. crates/apus/tests/apus/formats reads them."""

import json
import re
import tarfile
from pathlib import Path

from .. import ROOT, coding
from ..cluster import postgres
from ..endpoint import SWIFT_KEY, SWIFT_USER
from ..moving.client import Client
from ..process import output_of
from . import s3
from .site import USER_FLAGS, Member, Site, wait_until

DESTINATION = ROOT / "crates/apus/tests/fixtures"
USERS = f'users = [{{ name = "{SWIFT_USER}", key = "{SWIFT_KEY}", groups = [".admin", ".reseller_admin"] }}]'
LIFECYCLE = b"""<LifecycleConfiguration><Rule><ID>a century</ID><Filter><Prefix>old/</Prefix></Filter>
<Status>Enabled</Status><Expiration><Days>36500</Days></Expiration></Rule></LifecycleConfiguration>"""
CORS = b"""<CORSConfiguration><CORSRule><AllowedOrigin>https://example.org</AllowedOrigin>
<AllowedMethod>GET</AllowedMethod></CORSRule></CORSConfiguration>"""
LOCK = b"""<ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled><Rule><DefaultRetention>
<Mode>COMPLIANCE</Mode><Years>90</Years></DefaultRetention></Rule></ObjectLockConfiguration>"""
NOTIFICATION = b"""<NotificationConfiguration><QueueConfiguration><Queue>arn:aws:sqs:us-east-1::hook</Queue>
<Event>s3:ObjectCreated:*</Event></QueueConfiguration></NotificationConfiguration>"""
TAGS = b"<Tagging><TagSet><Tag><Key>bird</Key><Value>swift</Value></Tag></TagSet></Tagging>"


def start_and_fill(proxy: Member, binary: Path) -> None:
    (proxy.site.folder / "apus.toml").write_text(USERS)
    proxy.start(binary, "--config", "apus.toml")
    port, client = proxy.port, Client.sign_in(proxy.port)
    client.ok("PUT", "/things", {"X-Container-Meta-Colour": "blue", "X-Container-Read": ".r:*"})
    headers = {"X-Object-Meta-Shape": "round", "X-Delete-At": "4102444800", "Content-Type": "text/x-small"}
    client.ok("PUT", "/things/small", headers, b"small")
    client.ok("PUT", "/things/large", body=b"large " * 200_000)
    manifest = json.dumps([{"path": "/things/small"}] * 2).encode()
    client.ok("PUT", "/things/manifest", body=manifest, query="multipart-manifest=put")
    client.ok("PUT", "/things/dynamic", {"X-Object-Manifest": "things/sma"})
    client.ok("PUT", "/things/link", {"X-Symlink-Target": "things/small"})
    upload = s3.begin_upload(port, "/things/parts")
    s3.complete_upload(
        port, "/things/parts", upload, s3.upload_part(port, "/things/parts", upload, b"one part")
    )

    client.ok("PUT", "/kept", {"X-Versions-Enabled": "true"})
    client.ok("PUT", "/kept/name", body=b"first")
    client.ok("DELETE", "/kept/name")
    client.ok("PUT", "/kept/name", body=b"second")

    client.ok("PUT", "/ruled", {"X-Container-Meta-Quota-Bytes": "1000"})
    s3.call(port, "PUT", "/ruled", "lifecycle", LIFECYCLE)
    s3.call(port, "PUT", "/ruled", "cors", CORS)
    s3.call(port, "PUT", "/ruled/old/tagged", body=b"tagged")
    s3.call(port, "PUT", "/ruled/old/tagged", "tagging", TAGS)
    s3.upload_part(port, "/ruled/unfinished", s3.begin_upload(port, "/ruled/unfinished"), b"a first part")

    user = {"name": "photos:alice", "groups": [".admin"], "key": "alices-key-for-a-fixture"}
    Client(port, token=client.token).ok("POST", "/_apus/v1/users", body=json.dumps(user).encode())


def pack(site: Site, kind: str, *names: str) -> None:
    """The first name is a disk's, whose label tells the format."""
    version = (site.folder / names[0] / "apus-disk").read_text().split()[1]
    path = DESTINATION / f"format-{version}-{kind}.tar.gz"

    def kept(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
        return None if entry.name.endswith("/ballast") else entry

    with tarfile.open(path, "w:gz") as archive:
        for name in names:
            archive.add(site.folder / name, name, filter=kept)
    print(f"Wrote {path.relative_to(ROOT)}, {path.stat().st_size} bytes")


def write_node(binary: Path, folder: Path) -> None:
    with Site(folder, {}) as site:
        node = site.add("node", "serve")
        start_and_fill(node, binary)
        node.stop()
        # Opening the catalog again also cuts its journal to what it holds.
        site.expect(binary, "check", saying="all is sound")
        pack(site, "node", "apus-data")


def write_cluster(binary: Path, folder: Path) -> None:
    disks = [f"disk{number}" for number in range(3)]
    with (
        postgres.running() as database,
        Site(
            folder, {"APUS_CATALOG": database.url, "APUS_CLUSTER_SECRET": "the secret of a fixture"}
        ) as site,
    ):
        # Whoever opens the fixture looks for its nodes, so their addresses are ones that no test listens on.
        for number, disk in enumerate(disks, 1):
            site.add(
                disk, "storage", "--data", disk, "--zone", disk, address=f"127.66.20.{number}:6200"
            ).start(binary)
        start_and_fill(site.add("proxy", "proxy"), binary)
        for member in reversed(site.members):
            member.stop()
        dump = output_of(postgres.programs() / "pg_dump", "--no-owner", database.url)
        # Without the lines that tie a dump to one version of PostgreSQL.
        (folder / "catalog.sql").write_text(re.sub(r"(?m)^(SET \w+ = .*;|\\(un)?restrict .*)\n", "", dump))
        pack(site, "cluster", *disks, "catalog.sql")


def write_features(binary: Path, folder: Path) -> None:
    """What the first format has no place for: shards, shared bytes, encryption, a lock and an outbox."""
    disks, policy = ["a", "b", "c", "d"], coding.Scheme(2, 2).policy_keys()
    data = coding.as_options([Path(disk) for disk in disks])
    with Site(folder, coding.HURRIED) as site:
        node, settings = site.add("node", "serve", *data, *USER_FLAGS), folder / "apus.toml"
        settings.write_text(f'policies = [{{ name = "coded", {policy} }}]')
        node.start(binary, "--config", settings)
        client = Client.sign_in(node.port)
        client.ok("PUT", "/things")
        client.ok("PUT", "/things/large", body=b"large " * 400_000)
        client.ok("PUT", "/things/copy", {"X-Copy-From": "things/large"})
        wait_until("a volume is coded", lambda: all(coding.shard_files(folder / disk) for disk in disks))
        node.stop()

        # Nothing listens there, so the event stays.
        settings.write_text('webhooks = [{ name = "hook", url = "http://127.66.20.1:6200" }]')
        site.expect(binary, "encryption", "keygen", "root.key")
        site.env = {"APUS_ENCRYPTION_KEY_FILE": "root.key"}
        node.start(binary, "--config", settings)
        client = Client.sign_in(node.port)
        client.ok("PUT", "/locked", {"X-Versions-Enabled": "true"})
        s3.call(node.port, "PUT", "/locked", "object-lock", LOCK)
        s3.call(node.port, "PUT", "/locked", "notification", NOTIFICATION)
        client.ok("PUT", "/locked/secret", {"X-Object-Meta-Shape": "round"}, b"secret")
        node.stop()
        site.expect(binary, "check", *data, saying="all is sound")
        pack(site, "features", *disks, "root.key")


def write(binary: Path, folder: Path) -> None:
    write_node(binary, folder / "node")
    write_cluster(binary, folder / "cluster")
    write_features(binary, folder / "features")
