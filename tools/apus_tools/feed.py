"""Measures what a webhook costs a PUT, and how fast a backlog is replicated beside `rclone sync`.

    feed [--rounds N] [--seconds S] [--objects N] [--transfers N] [--apus BINARY]

Each round writes objects of 4 KiB over 256 connections into a bucket with a webhook and into one without,
and the next round takes them in the other order. Then a backlog of such objects goes to a second node, and
rclone copies the same bucket there. It fails unless a webhook costs under 25%, and the backlog goes three
times as fast.
"""

import http.client
import json
import os
import statistics
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from . import apus, install
from .endpoint import SWIFT_KEY, SWIFT_USER, S3Endpoint, SwiftEndpoint
from .load import WORKLOADS, Yardstick
from .process import argument_parser, fail, output_of

RATIO_MIN, SPEEDUP_MIN, WORKLOAD, FILLERS = 0.75, 3, "put-4k", 32
USERS = f"users = [{{ name = '{SWIFT_USER}', key = '{SWIFT_KEY}', groups = ['.admin', '.reseller_admin'] }}]"
VERSIONING = b"<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>"
TO_OTHER = b"""<ReplicationConfiguration><Role>other</Role><Rule><Status>Enabled</Status><Prefix/>
<Destination><Bucket>arn:aws:s3:::photos</Bucket></Destination></Rule></ReplicationConfiguration>"""
TO_HOOK = b"""<NotificationConfiguration><QueueConfiguration><Queue>arn:aws:sqs:::hook</Queue>
<Event>s3:ObjectCreated:*</Event></QueueConfiguration></NotificationConfiguration>"""


class Hook(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(b"HTTP/1.1 204 No Content\r\n\r\n")


class Site:
    def __init__(self, port: int) -> None:
        self.port, self.swift = port, SwiftEndpoint(port)

    def configure(self, bucket: str, resource: str, document: bytes) -> None:
        s3 = S3Endpoint(self.port, SWIFT_USER, SWIFT_KEY)
        s3.query += f"&{resource}="
        s3.put(bucket, document)

    def target(self) -> dict[str, Any]:
        with closing(http.client.HTTPConnection(self.swift.host)) as connection:
            connection.request("GET", "/_apus/v1/health", headers=self.swift.headers)
            return dict(json.load(connection.getresponse())["targets"][0])

    def drain(self) -> float:
        """The seconds that it took."""
        start = time.monotonic()
        while (target := self.target())["backlog"] or target["resyncing"]:
            if target["given_up"] or time.monotonic() > start + 1800:
                fail(f"the backlog is not delivered: {target}")
            time.sleep(0.1)
        return time.monotonic() - start

    def fill(self, numbers: range) -> None:
        with closing(http.client.HTTPConnection(self.swift.host)) as connection:
            for number in numbers:
                url = self.swift.url("PUT", f"/photos/{number}")
                connection.request("PUT", url, os.urandom(4096), self.swift.headers)
                with connection.getresponse() as reply:
                    if reply.read() or reply.status != 201:
                        fail(f"a PUT got {reply.status}")

    def bucket_for_rclone(self, bucket: str) -> str:
        keys = f"access_key_id='{SWIFT_USER}',secret_access_key={SWIFT_KEY}"
        return f":s3,provider=Other,endpoint='http://{self.swift.host}',{keys}:{bucket}"


@contextmanager
def site(binary: Path, settings: str) -> Iterator[Site]:
    with apus.scratch_folder() as folder:
        (folder / "apus.toml").write_text(f"{USERS}\n{settings}")
        with apus.one_node(binary, "--config", folder / "apus.toml", log=folder / "log") as node:
            yield Site(node.port)


def webhook_ratio(binary: Path, rounds: int, seconds: int) -> float:
    hook = ThreadingHTTPServer(("127.0.0.1", 0), Hook)
    threading.Thread(target=hook.serve_forever, daemon=True).start()
    ratios = []
    with site(binary, f"[[webhooks]]\nname = 'hook'\nurl = 'http://127.0.0.1:{hook.server_port}/'") as here:
        for number in range(rounds):
            plain, told = Yardstick(here.swift, containers=1), Yardstick(here.swift, containers=1)
            here.configure(f"{told.prefix}-0", "notification", TO_HOOK)
            rates, lag = {}, 0.0
            for bucket in (told, plain) if number % 2 else (plain, told):
                result = bucket.measure(WORKLOAD, WORKLOADS[WORKLOAD], seconds)
                if result.errors or not result.per_s:
                    fail(f"not every PUT was answered: {result}")
                rates[bucket], lag = result.per_s, max(lag, here.drain())
                bucket.settle()
            ratios.append(rates[told] / rates[plain])
            print(
                f"{rates[plain]:,.0f} PUTs a second without a webhook and {rates[told]:,.0f} with one,"
                f" whose last event came {lag:.1f} s later",
                flush=True,
            )
    print(f"ratio {statistics.median(ratios):.3f}, from {min(ratios):.3f} to {max(ratios):.3f}", flush=True)
    return statistics.median(ratios)


def backlog_speedup(binary: Path, objects: int, transfers: int) -> float:
    remote = f"[[remotes]]\nname = 'other'\naccess_key = '{SWIFT_USER}'\nsecret_key = '{SWIFT_KEY}'\n"
    with site(binary, "") as there, site(binary, f"{remote}url = 'http://{there.swift.host}'") as here:
        for side, bucket in (here, "/photos"), (there, "/by-rclone"):
            side.swift.put(bucket)
            side.configure(bucket, "versioning", VERSIONING)
        # The destination doesn't exist yet, so the events wait.
        here.configure("/photos", "replication", TO_OTHER)
        with ThreadPoolExecutor(FILLERS) as pool:
            list(pool.map(here.fill, (range(first, objects, FILLERS) for first in range(FILLERS))))
        there.swift.put("/photos")
        there.configure("/photos", "versioning", VERSIONING)
        # The pause before the next attempt is no part of the rate.
        url, headers = there.swift.url("HEAD", "/photos"), there.swift.headers
        while there.swift.call("HEAD", url, b"", headers)["X-Container-Object-Count"] == "0":
            time.sleep(0.01)
        own = here.drain()
        if int(there.swift.call("HEAD", url, b"", headers)["X-Container-Object-Count"]) != objects:
            fail("not every object has arrived")
        rclone, start = install.program("rclone"), time.monotonic()
        buckets = here.bucket_for_rclone("photos"), there.bucket_for_rclone("by-rclone")
        output_of(rclone, "sync", *buckets, "--transfers", transfers, "--config", os.devnull)
        other = time.monotonic() - start
    print(f"{objects:,} objects: {own:.1f} s, and {other:.1f} s by rclone; {other / own:.1f} times")
    return other / own


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--seconds", type=int, default=5, help="for each bucket in a round (default: 5)")
    parser.add_argument("--objects", type=int, default=100_000, help="in the backlog (default: 100,000)")
    parser.add_argument("--transfers", type=int, default=4, help="rclone's (default: its own, 4)")
    parser.add_argument("--apus", type=Path, help="default: a release build of this source")
    args = parser.parse_args()
    if min(args.rounds, args.seconds, args.objects, args.transfers) < 1:
        parser.error("every count is at least 1")
    binary = args.apus or apus.build("--release")
    ratio = webhook_ratio(binary, args.rounds, args.seconds)
    speedup = backlog_speedup(binary, args.objects, args.transfers)
    if ratio < RATIO_MIN or speedup < SPEEDUP_MIN:
        fail(f"wanted: a ratio of {RATIO_MIN}, and {SPEEDUP_MIN} times rclone's speed")
