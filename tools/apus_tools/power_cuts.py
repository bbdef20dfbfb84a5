"""Cuts the power under a busy node, again and again, and checks that nothing acknowledged is lost.

    sudo tools/power-cuts [--cuts N] [--apus BINARY] [--one-disk | --catalog-disk | --erasure 4+2] [--seed N]

Three data folders each get XFS on a loop device, so that a flush of one can't cover for another. A cut
shuts a file system down without flushing. It hits all three together; or one, after which the node must
go on taking writes, and then perhaps the others. The node is killed, and sometimes started again while
that one is still dead. Once all are mounted again `apus check` must pass. After each start every name is
read back, and compared with the listing and the counts.

With --erasure there is one folder more than the scheme has shards, and volumes are coded every second.
A cut then comes within moments of a new shard's file, and the run fails if none ever does.
"""

import hashlib
import http.client
import json
import os
import random
import shutil
import time
from argparse import Namespace
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event

from . import apus, coding, install
from .endpoint import SWIFT_KEY, SWIFT_USER, SwiftEndpoint
from .loop_disk import LoopDisk, loop_disk
from .process import Word, argument_parser, fail, output_of

WRITERS, NAMES_EACH = 12, 25
CONTAINER = "/cuts"
# A writer stops by itself after this long, even if no cut comes.
WRITING_SECONDS_MAX = 300
CODING_SECONDS_MAX = 4
# Between one writer's changes. At full speed they would fill the disks while cuts wait for coding.
CODING_PAUSE_SECONDS = 0.02
# A process lives for seconds, in which compaction has to run too, and so be cut.
BRISK_UPKEEP = {"APUS_STORE_UPKEEP_INTERVAL": "300ms", "APUS_STORE_GRACE": "30s"}
USED_SHARE_MAX = 0.6


@dataclass(frozen=True)
class Content:
    etag: str
    size: int
    note: str


class Connection:
    def __init__(self, endpoint: SwiftEndpoint) -> None:
        self.endpoint = endpoint
        self.http = http.client.HTTPConnection(endpoint.host, timeout=120)

    def send(
        self, method: str, path: str, body: bytes = b"", note: str = ""
    ) -> tuple[http.client.HTTPResponse, bytes]:
        headers = self.endpoint.headers | {"X-Object-Meta-Note": note}
        self.http.request(method, self.endpoint.url(method, CONTAINER + path), body, headers)
        reply = self.http.getresponse()
        return reply, reply.read()

    def fetch(self, name: str) -> Content | None:
        try:
            reply, body = self.send("GET", f"/{name}")
        except (OSError, http.client.HTTPException) as error:
            fail(f"{name} can't be read: {error!r}")
        if reply.status == 404:
            return None
        if reply.status != 200:
            fail(f"GET {name} answered {reply.status} {body[:200]!r}")
        return Content(hashlib.md5(body).hexdigest(), len(body), reply.headers["X-Object-Meta-Note"])


class Writer:
    """The only client of its names, so it knows what each must hold."""

    def __init__(self, number: int, seed: int, pause_seconds: float) -> None:
        self.pause_seconds = pause_seconds
        self.random = random.Random(f"{seed}/{number}")
        self.held: dict[str, Content | None] = {f"{number}-{index}": None for index in range(NAMES_EACH)}
        # What else a name may hold, since writes to it got no clear answer.
        self.in_doubt: dict[str, list[Content | None]] = {}
        self.acknowledged = 0

    def write_until_refused(self, endpoint: SwiftEndpoint, is_cut: Event) -> str:
        connection, deadline = Connection(endpoint), time.monotonic() + WRITING_SECONDS_MAX
        while time.monotonic() < deadline:
            name = self.random.choice(list(self.held))
            method, body, content = self.next_change(None if name in self.in_doubt else self.held[name])
            self.in_doubt.setdefault(name, []).append(content)
            try:
                reply, text = connection.send(method, f"/{name}", body, content.note if content else "")
            except (OSError, http.client.HTTPException) as error:
                return f"{method} {name}: {error!r}"
            if reply.status == 503 and is_cut.is_set():
                connection = Connection(endpoint)
                time.sleep(0.02)
                continue
            if reply.status >= 300:
                return f"{method} {name} answered {reply.status} {text[:200]!r}"
            self.held[name] = content
            del self.in_doubt[name]
            self.acknowledged += 1
            time.sleep(self.pause_seconds)
        return "no cut came"

    def next_change(self, held: Content | None) -> tuple[str, bytes, Content | None]:
        note, choice = self.random.randbytes(8).hex(), self.random.random()
        if held and choice < 0.15:
            return "DELETE", b"", None
        if held and choice < 0.3:
            return "POST", b"", replace(held, note=note)
        [size_max] = self.random.choices([8 << 10, 300 << 10, 4 << 20], [90, 8, 2])
        body = self.random.randbytes(self.random.randrange(size_max))
        return "PUT", body, Content(hashlib.md5(body).hexdigest(), len(body), note)

    def verify(self, connection: Connection) -> None:
        for name, held in self.held.items():
            found = connection.fetch(name)
            if found != held and found not in self.in_doubt.get(name, []):
                fail(f"{name} was acknowledged as {held}, and is now {found}")
            self.held[name] = found
        self.in_doubt.clear()


def verify(endpoint: SwiftEndpoint, writers: list[Writer]) -> None:
    connection = Connection(endpoint)
    for writer in writers:
        writer.verify(connection)
    held = sorted((name, it.etag, it.size) for writer in writers for name, it in writer.held.items() if it)
    reply, listing = connection.send("GET", "?format=json")
    if [(entry["name"], entry["hash"], entry["bytes"]) for entry in json.loads(listing)] != held:
        fail("the listing differs from the objects")
    counts = [int(reply.headers[f"X-Container-{what}"]) for what in ("Object-Count", "Bytes-Used")]
    if counts != [len(held), sum(size for _, _, size in held)]:
        fail(f"the container's counts, {counts}, differ from its objects")


def acknowledged(writers: list[Writer]) -> int:
    return sum(writer.acknowledged for writer in writers)


def await_changes(running: list[Future[str]], writers: list[Writer]) -> None:
    """Returns after a random number of changes, while the writers go on."""
    enough = acknowledged(writers) + random.randrange(1, 1000)
    while acknowledged(writers) < enough:
        if ended := [writer for writer in running if writer.done()]:
            fail(f"a write failed though enough disks work: {ended[0].result()}")
        time.sleep(0.005)


def await_room(disks: list[LoopDisk]) -> None:
    deadline = time.monotonic() + WRITING_SECONDS_MAX
    while any(it.used > it.total * USED_SHARE_MAX for it in (shutil.disk_usage(it.folder) for it in disks)):
        if time.monotonic() > deadline:
            fail("the space of what was overwritten doesn't come back")
        time.sleep(0.1)


class Aim:
    """Times cuts to meet coding, which takes too little of a round to be met by chance."""

    def __init__(self, folders: list[Path]) -> None:
        self.folders, self.hits = folders, 0

    def shards(self) -> set[Path]:
        return {file for folder in self.folders for file in coding.shard_files(folder)}

    def await_coding(self) -> None:
        before, deadline = self.shards(), time.monotonic() + CODING_SECONDS_MAX
        while time.monotonic() < deadline:
            if self.shards() - before:
                self.hits += 1
                time.sleep(0.3 * random.random() ** 2)
                return
            time.sleep(0.005)


def write_and_cut(
    pool: ThreadPoolExecutor,
    endpoint: SwiftEndpoint,
    writers: list[Writer],
    disks: list[LoopDisk],
    aim: Aim | None,
) -> list[LoopDisk]:
    """Returns the disks that it cut."""
    is_cut, order = Event(), random.sample(disks, len(disks))
    running = [pool.submit(writer.write_until_refused, endpoint, is_cut) for writer in writers]
    await_changes(running, writers)
    if aim:
        aim.await_coding()
    is_cut.set()
    order[0].cut_power()
    if len(disks) > 1 and random.random() < 2 / 3:
        await_changes(running, writers)
        if random.random() < 1 / 2:
            return order[:1]
    for disk in order[1:]:
        disk.cut_power()
    return order


def run(binary: Path, disks: list[LoopDisk], places: list[Word], args: Namespace, log: Path) -> None:
    serve: list[Word] = [binary, "serve", *places, "--user", f"{SWIFT_USER}:{SWIFT_KEY}"]
    env = BRISK_UPKEEP | (coding.HURRIED if args.erasure else {})
    if args.erasure:
        serve += ["--config", args.erasure.write_settings(log.parent)]
    writers = [
        Writer(number, args.seed, CODING_PAUSE_SECONDS if args.erasure else 0) for number in range(WRITERS)
    ]
    aim = Aim([disk.folder / "apus" for disk in disks]) if args.erasure else None
    for cut in range(args.cuts + 1):
        with ThreadPoolExecutor(WRITERS) as pool, apus.running(*serve, log=log, env=env) as node:
            endpoint = SwiftEndpoint(node.port)
            if cut == 0:
                endpoint.put(CONTAINER)
            verify(endpoint, writers)
            print(f"{cut} cuts, {acknowledged(writers)} acknowledged changes, none lost", flush=True)
            if cut == args.cuts:
                if aim and not aim.hits:
                    fail("no cut met the coding of a volume")
                return
            await_room(disks)
            dead = write_and_cut(pool, endpoint, writers, disks, aim)
        print(f"  cut {', '.join(disk.folder.name for disk in dead)}", flush=True)
        # Of two data disks, the dead one may have the only copy of what an earlier round wrote.
        if len(dead) < len(disks) and (not args.catalog_disk or dead == disks[-1:]):
            with apus.running(*serve, log=log, env=env) as node:
                verify(SwiftEndpoint(node.port), writers)
        for disk in dead:
            disk.unmount()
            disk.mount()
        if aim:
            print(f"  {len(aim.shards())} shards; {aim.hits} cuts so far have met coding", flush=True)
        output_of(binary, "check", *places)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--cuts", type=int, default=50)
    parser.add_argument("--apus", type=Path, help="default: a release build of this source")
    layout = parser.add_mutually_exclusive_group()
    layout.add_argument("--one-disk", action="store_true", help="use one file system")
    layout.add_argument("--catalog-disk", action="store_true", help="give the third to the catalog alone")
    layout.add_argument("--erasure", type=coding.scheme, metavar="SCHEME", help="cut while volumes are coded")
    parser.add_argument("--seed", type=int, default=0, help="chooses the requests")
    args = parser.parse_args()
    if args.cuts < 1:
        parser.error("--cuts is at least 1")
    if os.geteuid() != 0:
        fail("mounting a loop device takes root; run this with sudo")
    install.debian("xfsprogs")
    binary = args.apus.resolve() if args.apus else apus.build("--release")
    random.seed(args.seed)
    with apus.scratch_folder() as folder, ExitStack() as stack:
        names = ["disk"] if args.one_disk else ["first", "second", "third"]
        if args.erasure:
            names = [f"disk{number}" for number in range(args.erasure.shards + 1)]
        disks = [stack.enter_context(loop_disk(folder / name)) for name in names]
        places: list[Word] = [word for disk in disks for word in ("--data", str(disk.folder / "apus"))]
        if args.catalog_disk:
            places[-2] = "--catalog"
        run(binary, disks, places, args, folder / "log")
