"""Times erasure coding, reads that have to decode, and the rebuilding of a disk.

    erasure [--scheme 4+2] [--megabytes N] [--size BYTES] [--rounds N] [--apus BINARY]

It fills a node that has one data folder more than the scheme has shards, codes what it holds, and says how
many bytes the node wrote for each that was uploaded. It reads the objects beside the same ones as copies, in
alternating rounds, with all shards and without some. Then it empties a folder, as if its disk were new.
Last it counts the writes of a new node that codes while uploads go on, and the catalog's among them. It
fails if an object doesn't read back. The folders share one file system, whose own speed it prints first. Each
pass of reads begins with none of the volumes in the page cache. The auditor and the limit on repair are off.
"""

import http.client
import json
import os
import shutil
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from . import apus, coding, install
from .compare.disk import sequential_speed
from .endpoint import SWIFT_KEY, SWIFT_USER, SwiftEndpoint
from .process import argument_parser, fail, output_of

CLIENTS = 8
CONTAINER = "/coded"
POLICIES = 'policies = [{ name = "main", copies = 3 }, { name = "plain", copies = 3 }]\n'
PATIENCE_SECONDS = 3600
Status = dict[str, Any]


@dataclass(frozen=True)
class Objects:
    count: int
    noise: bytes
    container: str = CONTAINER

    @property
    def total_bytes(self) -> int:
        return self.count * len(self.noise)

    def send_all(self, method: str, node: apus.Apus) -> float:
        """Puts, gets or deletes every one, and returns the bytes a second."""
        endpoint, began = SwiftEndpoint(node.port), time.monotonic()
        with ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(lambda first: self.send_share(method, endpoint, first), range(CLIENTS)))
        return self.total_bytes / (time.monotonic() - began)

    def read_speed(self, node: apus.Apus) -> float:
        """With curl, since Python would set the pace."""
        endpoint, began = SwiftEndpoint(node.port), time.monotonic()
        sizes = output_of(
            *(
                "curl",
                "-fsS",
                "--noproxy",
                "*",
                "--parallel",
                "--parallel-immediate",
                "--parallel-max",
                CLIENTS,
            ),
            *(word for name, value in endpoint.headers.items() for word in ("-H", f"{name}: {value}")),
            *("-o", os.devnull, "-w", "%{size_download}\\n", "--no-progress-meter"),
            f"http://{endpoint.host}{endpoint.url('GET', self.container)}/[0-{self.count - 1}]",
        )
        if sum(map(int, sizes.split())) != self.total_bytes:
            fail(f"not all of {self.container} was read")
        return self.total_bytes / (time.monotonic() - began)

    def send_share(self, method: str, endpoint: SwiftEndpoint, first: int) -> None:
        with closing(http.client.HTTPConnection(endpoint.host, timeout=120)) as connection:
            for number in range(first, self.count, CLIENTS):
                url = endpoint.url(method, f"{self.container}/{number}")
                body = number.to_bytes(8) + self.noise[8:]
                connection.request(method, url, body if method == "PUT" else None, endpoint.headers)
                reply = connection.getresponse()
                text = reply.read()
                if reply.status >= 300 or (method == "GET" and text != body):
                    fail(f"{method} {url} answered {reply.status}, with {len(text):,} bytes that are wrong")


@dataclass(frozen=True)
class Site:
    binary: Path
    folder: Path
    disks: list[Path]

    @contextmanager
    def running(self, upkeep_interval: str = "100ms") -> Iterator[apus.Apus]:
        serve = (self.binary, "serve", *coding.as_options(self.disks), "--user", f"{SWIFT_USER}:{SWIFT_KEY}")
        settings = self.folder / "apus.toml"
        settings.write_text(POLICIES)
        env = {"APUS_STORE_UPKEEP_INTERVAL": upkeep_interval, "APUS_STORE_SNAPSHOT_INTERVAL": "0s"}
        # The auditor would flag the shards that are hidden, and the rebuilding would start with too few.
        env["APUS_STORE_AUDIT_RATE"] = "0"
        env["APUS_STORE_GRACE"] = "10s"
        with apus.running(
            *serve, "--config", settings, log=self.folder / "log", env=env, stops_cleanly=True
        ) as node:
            yield node

    def command(self, *words: str) -> str:
        return output_of(self.binary, *words, *coding.as_options(self.disks), worst_status=3)

    def drop_cache(self) -> None:
        for disk in self.disks:
            apus.drop_from_page_cache(disk / "volumes")

    def read_cold(self, objects: Objects, node: apus.Apus) -> float:
        self.drop_cache()
        return objects.read_speed(node)

    def seconds_until(self, what: str, holds: Callable[[Status], bool]) -> float:
        began = time.monotonic()
        while not holds(status := json.loads(self.command("status", "--json"))):
            if time.monotonic() - began > PATIENCE_SECONDS:
                fail(f"{what} did not finish: {status}")
            time.sleep(0.2)
        return time.monotonic() - began


def written_bytes(node: apus.Apus) -> int:
    return int(Path(f"/proc/{node.pid}/io").read_text().partition("\nwrite_bytes:")[2].split()[0])


def show_speed(what: str, bytes_per_second: float) -> None:
    print(f"{what}: {bytes_per_second / 1e6:,.0f} MB/s", flush=True)


def fill_and_code(site: Site, objects: Objects, scheme: coding.Scheme) -> None:
    with site.running() as node:
        SwiftEndpoint(node.port).put(CONTAINER)
        show_speed("Uploads, as three copies", objects.send_all("PUT", node))
        as_copies = written_bytes(node)
    # Stopping has closed the volumes.
    with site.running() as node:
        site.command("repair", "limit", "0")
        cpu = node.cpu_seconds()
        site.command("policy", "set", "main", "--erasure", str(scheme), "--erasure-after", "0s")

        seconds = site.seconds_until("coding", coding.is_coded)
        show_speed(f"Coding as {scheme}", objects.total_bytes / seconds)
        print(f"  {(node.cpu_seconds() - cpu) * 1e9 / objects.total_bytes:.2f} s of CPU for each GB")
        print(f"  {node.peak_memory_mib():.0f} MiB of memory at most")
        # The copies are still being deleted.
        node.wait_until_idle(30)
        kept = json.loads(site.command("status", "--json"))["policies"][0]["raw_bytes"]
        print(
            f"For each byte uploaded, {as_copies / objects.total_bytes:.2f} were written at first,"
            f" {written_bytes(node) / objects.total_bytes:.2f} to code it,"
            f" and {kept / objects.total_bytes:.2f} are kept."
        )


def compare_reads(site: Site, objects: Objects, parity: int, rounds: int) -> None:
    """Hides the shards of some disks for the second half, while upkeep sleeps."""
    plain = replace(objects, container="/plain")
    hidden = [file for disk in site.disks[-parity:] for file in coding.shard_files(disk)]

    def compare(what: str, node: apus.Apus) -> None:
        turns = [(plain, objects) if number % 2 else (objects, plain) for number in range(rounds)]
        speeds = [{it.container: site.read_cold(it, node) for it in turn} for turn in turns]
        ratios = [speed[objects.container] / speed[plain.container] for speed in speeds]
        show_speed(what, statistics.median(speed[objects.container] for speed in speeds))
        print(f"  {statistics.median(ratios):.0%} of copies' speed ({min(ratios):.0%} to {max(ratios):.0%})")
        objects.send_all("GET", node)

    with site.running(upkeep_interval="1h") as node:
        endpoint = SwiftEndpoint(node.port)
        headers = endpoint.headers | {"X-Storage-Policy": "plain"}
        endpoint.call("PUT", endpoint.url("PUT", plain.container), b"", headers)
        plain.send_all("PUT", node)
        compare("Reads of shards", node)
    # A new process has none of the files open.
    with site.running(upkeep_interval="1h") as node:
        node.wait_until_idle()
        for number, file in enumerate(hidden):
            file.rename(site.folder / f"hidden{number}")
        compare(f"Reads without the shards of {parity} disks", node)
        plain.send_all("DELETE", node)
    for number, file in enumerate(hidden):
        (site.folder / f"hidden{number}").rename(file)
    with site.running() as node:
        site.seconds_until("deleting the copies", lambda status: status["policies"][1]["raw_bytes"] == 0)
        node.wait_until_idle(30)


def rebuild(site: Site, objects: Objects) -> None:
    disk = max(site.disks[1:], key=lambda disk: len(coding.shard_files(disk)))
    lost_bytes = sum(file.stat().st_size for file in coding.shard_files(disk))
    shards = sum(len(coding.shard_files(disk)) for disk in site.disks)
    shutil.rmtree(disk)
    site.drop_cache()
    disk.mkdir()
    with site.running() as node:

        def is_whole(status: Status) -> bool:
            return bool(status["healthy"]) and sum(len(coding.shard_files(it)) for it in site.disks) >= shards

        seconds = site.seconds_until("rebuilding", is_whole)
        show_speed(f"Rebuilding a disk's {lost_bytes / 1e6:,.0f} MB", lost_bytes / seconds)
        print(f"  {node.peak_memory_mib():.0f} MiB of memory at most")
        objects.send_all("GET", node)


def ingest_steadily(site: Site, objects: Objects, scheme: coding.Scheme) -> None:
    with site.running() as node:
        site.command("policy", "set", "main", "--erasure", str(scheme), "--erasure-after", "0s")
        SwiftEndpoint(node.port).put(CONTAINER)
        show_speed("Uploads while volumes are coded", objects.send_all("PUT", node))
        written = written_bytes(node)
    # Stopping has closed the last volumes.
    with site.running() as node:
        site.seconds_until("coding", coding.is_coded)
        written += written_bytes(node)
    print(f"  {written / objects.total_bytes:.2f} bytes were written for each, until all were coded")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--scheme", type=coding.scheme, default="4+2")
    parser.add_argument("--megabytes", type=int, default=8000)
    parser.add_argument("--size", type=int, default=16 << 20, help="of each object (default: 16 MiB)")
    parser.add_argument("--rounds", type=int, default=5, choices=range(1, 100), metavar="N", help="of reads")
    parser.add_argument("--apus", type=Path, help="default: a release build of this source")
    args = parser.parse_args()
    if args.megabytes < 20 or not 4096 <= args.size <= min(256 << 20, args.megabytes * 10**6):
        parser.error("--megabytes is at least 20, and --size from 4 KiB to 256 MiB and within that")
    if args.scheme.parity > args.scheme.data:
        parser.error("--scheme has no more parity than data")
    install.debian("curl")
    binary = args.apus.resolve() if args.apus else apus.build("--release")
    objects = Objects(args.megabytes * 10**6 // args.size, os.urandom(args.size))
    for what, speed in zip(("writes", "reads"), sequential_speed(1 + args.megabytes // 2000), strict=True):
        show_speed(f"The disk's own {what}", speed)
    with apus.scratch_folder() as folder:
        site = Site(binary, folder, coding.data_folders(folder, args.scheme.shards + 1))
        fill_and_code(site, objects, args.scheme)
        compare_reads(site, objects, args.scheme.parity, args.rounds)
        rebuild(site, objects)
    with apus.scratch_folder() as folder:
        site = Site(binary, folder, coding.data_folders(folder, args.scheme.shards + 1))
        ingest_steadily(site, objects, args.scheme)
