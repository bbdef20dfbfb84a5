"""The yardstick: drives one store on loopback with wrk, the same way for every store.

    load PORT [--api swift|s3] [--seconds S] [WORKLOAD ...]

Prints a JSON line for each workload. Only 2xx answers count. Swift's API is used with a TempAuth
token, S3's with presigned SigV4 URLs. Each PUT has a new name and a body that no other PUT has.

put-4k      4 KiB, 256 connections, 100 containers
get-4k      reads back the first half of what put-4k wrote
delete-4k   deletes that half, and ends when it is gone
hot-4k      100 objects of 4 KiB, 256 connections
hot-4k-2048 the same at 2,048 connections
churn-4k    the same at 1,000 connections, a new connection for each request
put-64k     64 KiB, 100 connections, all into one container
put-10m     10 MB, 8 connections
get-10m     reads back the first half of what put-10m wrote

With --api s3 there are also:
s3-put-4k, s3-get-4k   as put-4k and get-4k
s3-put-4k-alone        4 KiB, one connection
s3-put-100m-alone      100 MB, one connection
s3-get-100m-alone      reads those back, one connection
s3-scattered-128k      each 128 KiB of those once, in random order, 32 connections
s3-list-1000           a page of 1,000 names, one connection
"""

import itertools
import json
import os
import random
import resource
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import median

from . import install, lone_client
from .endpoint import Endpoint, S3Endpoint, SwiftEndpoint
from .process import argument_parser, fail, words

HOT, HOT_OBJECTS = "hot", 100
LISTED, LISTED_OBJECTS = "listed", 1000
# wrk would spend longer on building a larger request than on sending it.
WRK_BYTES_MAX = 10_000_000
TLS_RECORD_BYTES = 16_384


@dataclass(frozen=True)
class Workload:
    method: str
    object_bytes: int
    connections: int
    containers: int
    # Workloads that name the same set share objects: a PUT writes what the others use.
    object_set: str
    keep_alive: bool = True
    # Whether a GET ends once it has read each object, as a DELETE does.
    is_one_pass: bool = False
    # Set if a GET reads ranges of `object_bytes` from objects of this size.
    scatters_over: int | None = None

    def most_per_second(self) -> int:
        """More PUTs than any store takes, so that names never repeat."""
        if self.connections == 1:
            return 20_000
        return 120_000 if self.object_bytes < 5000 else 30_000 if self.object_bytes < 70_000 else 200


WORKLOADS = {
    "put-4k": Workload("PUT", 4096, 256, 100, "small"),
    "get-4k": Workload("GET", 4096, 256, 100, "small"),
    "delete-4k": Workload("DELETE", 4096, 256, 100, "small"),
    "hot-4k": Workload("GET", 4096, 256, 100, HOT),
    "hot-4k-2048": Workload("GET", 4096, 2048, 100, HOT),
    "churn-4k": Workload("GET", 4096, 1000, 100, HOT, keep_alive=False),
    "put-64k": Workload("PUT", 65536, 100, 1, "medium"),
    "put-10m": Workload("PUT", 10_000_000, 8, 1, "large"),
    "get-10m": Workload("GET", 10_000_000, 8, 1, "large"),
}
S3_WORKLOADS = {
    "s3-put-4k": replace(WORKLOADS["put-4k"], object_set="signed"),
    "s3-get-4k": replace(WORKLOADS["get-4k"], object_set="signed"),
    "s3-put-4k-alone": Workload("PUT", 4096, 1, 1, "lone"),
    "s3-put-100m-alone": Workload("PUT", 100_000_000, 1, 1, "huge"),
    "s3-get-100m-alone": Workload("GET", 100_000_000, 1, 1, "huge"),
    "s3-scattered-128k": Workload("GET", 131_072, 32, 1, "huge", is_one_pass=True, scatters_over=100_000_000),
    "s3-list-1000": Workload("GET", 0, 1, 1, LISTED),
}


@dataclass(frozen=True)
class Result:
    workload: str
    per_s: float
    MB_per_s: float
    p50_ms: float
    p99_ms: float
    errors: int


class Yardstick:
    """One run against one store, in containers of its own."""

    def __init__(self, endpoint: Endpoint, containers: int = 100) -> None:
        install.debian("wrk")
        # wrk inherits the limit, and holds thousands of sockets.
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        self.endpoint, self.containers = endpoint, containers
        self.prefix = f"/load-{os.urandom(3).hex()}"
        self.objects_in_set = {HOT: HOT_OBJECTS}
        with ThreadPoolExecutor(1 + containers // 1000) as pool:
            list(pool.map(endpoint.put, (f"{self.prefix}-{number}" for number in range(containers))))
        for number in range(HOT_OBJECTS):
            endpoint.put(self.path(WORKLOADS["hot-4k"], number), os.urandom(4096))

    def path(self, workload: Workload, number: int) -> str:
        container = number % min(workload.containers, self.containers)
        return f"{self.prefix}-{container}/{workload.object_set}-{number * 2654435761 % 2**32:08x}"

    def targets(self, name: str, workload: Workload, seconds: int) -> list[str]:
        """What to ask for: each a request target, and perhaps a tab and a range."""
        if workload.object_set == LISTED:
            container = f"{self.prefix}-{LISTED}"
            self.endpoint.put(container)
            with ThreadPoolExecutor(16) as pool:
                list(pool.map(self.endpoint.put, (f"{container}/name-{n:06}" for n in range(LISTED_OBJECTS))))
            return [self.endpoint.url("GET", f"{container}?list-type=2&max-keys={LISTED_OBJECTS}")]
        if workload.method == "PUT":
            numbers = range(workload.most_per_second() * seconds)
        elif workload.object_set not in self.objects_in_set:
            fail(f"{name} needs the workload that writes its objects to run first")
        else:
            # wrk spends the first path on a dry run, so a PUT never writes it.
            first = int(workload.object_set != HOT and not workload.scatters_over)
            first = 0 if workload.object_bytes > WRK_BYTES_MAX else first
            numbers = range(first, first + self.objects_in_set[workload.object_set])
        urls = [self.endpoint.url(workload.method, self.path(workload, number)) for number in numbers]
        if workload.scatters_over:
            size = workload.object_bytes
            starts = range(0, workload.scatters_over - size, size)
            urls = [f"{url}\t{start}-{start + size - 1}" for url in urls for start in starts]
            random.Random(0).shuffle(urls)
        return urls

    def measure(self, name: str, workload: Workload, seconds: int) -> Result:
        targets = self.targets(name, workload, seconds)
        if workload.object_bytes > WRK_BYTES_MAX:
            return self.measure_alone(name, workload, targets, seconds)
        output, finished_early = self.run_wrk(workload, targets, seconds)
        if "RESULT" not in output:
            fail(f"wrk gave no result for {name}:\n{output}")
        good, micros, refused, broken, p50, p99 = map(int, output.rpartition("RESULT")[2].split())
        if workload.method == "PUT":
            surely_written = max(min(good, len(targets)) - workload.connections, 2)
            self.objects_in_set[workload.object_set] = surely_written // 2
            if self.endpoint.is_secure and workload.object_bytes > TLS_RECORD_BYTES:
                self.fill_gaps(workload)
        rate = good / micros * 1e6
        # A delete that outruns its names meets 404s, which are no fault of the store.
        errors = broken + (0 if finished_early and workload.method == "DELETE" else refused)
        megabytes = round(rate * workload.object_bytes / 1e6, 1)
        return Result(name, round(rate, 1), megabytes, p50 / 1000, p99 / 1000, errors)

    def fill_gaps(self, workload: Workload) -> None:
        """Whenever a write over TLS has to wait, wrk builds its request anew, and so skips a name."""
        body = os.urandom(workload.object_bytes)
        numbers = range(1, 1 + self.objects_in_set[workload.object_set])
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda number: self.endpoint.put(self.path(workload, number), body), numbers))

    def measure_alone(self, name: str, workload: Workload, targets: list[str], seconds: int) -> Result:
        turns = targets if workload.is_one_pass else itertools.cycle(targets)
        times = lone_client.transfer(self.endpoint, workload.method, turns, workload.object_bytes, seconds)
        if workload.method == "PUT":
            self.objects_in_set[workload.object_set] = len(times)
        rate = len(times) / sum(times)
        megabytes = round(rate * workload.object_bytes / 1e6, 1)
        return Result(name, round(rate, 3), megabytes, median(times) * 1000, max(times) * 1000, 0)

    def run_wrk(self, workload: Workload, targets: list[str], seconds: int) -> tuple[str, bool]:
        """wrk's output, and whether it ran out of objects."""
        with tempfile.TemporaryDirectory() as folder:
            paths, finished = Path(folder, "paths"), Path(folder, "finished")
            paths.write_text("".join(f"{target}\n" for target in targets))
            is_one_pass = workload.is_one_pass or workload.method == "DELETE"
            headers = self.endpoint.headers | ({} if workload.keep_alive else {"Connection": "close"})
            command = words(
                *("wrk", "-t1", f"-c{workload.connections}", f"-d{seconds}s", "--timeout=60s"),
                *("-s", Path(__file__).with_suffix(".lua")),
                *(word for name, value in headers.items() for word in ("-H", f"{name}: {value}")),
                *(self.endpoint.origin, "--", workload.method, paths, workload.object_bytes),
                *((finished, max(len(targets) - workload.connections, 1)) if is_one_pass else ()),
            )
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as wrk:
                while wrk.poll() is None and not finished.exists():
                    time.sleep(0.01)
                if finished_early := finished.exists():
                    wrk.send_signal(signal.SIGINT)
                return wrk.communicate()[0], finished_early

    def settle(self) -> None:
        """Waits behind the requests that wrk abandoned, which are still being served."""
        self.endpoint.put(f"{self.prefix}-0/settle", b"x")
        os.sync()
        time.sleep(1)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("port", type=int)
    parser.add_argument("workloads", nargs="*")
    parser.add_argument("--api", choices=["swift", "s3"], default="swift")
    parser.add_argument("--seconds", type=int, default=8)
    parser.add_argument("--containers", type=int, default=100, help="fewer, for a store with a limit")
    parser.add_argument("--user", help="default: the peers' own")
    parser.add_argument("--key")
    args = parser.parse_intermixed_args()
    known = WORKLOADS | (S3_WORKLOADS if args.api == "s3" else {})
    if unknown := [name for name in args.workloads if name not in known]:
        parser.error(f"with --api {args.api}, {unknown[0]} is none of {', '.join(known)}")
    if min(args.seconds, args.containers) < 1:
        parser.error("--seconds and --containers are at least 1")

    credentials = {name: value for name, value in (("user", args.user), ("key", args.key)) if value}
    endpoint = (SwiftEndpoint if args.api == "swift" else S3Endpoint)(args.port, **credentials)
    yardstick = Yardstick(endpoint, args.containers)
    for name in args.workloads or known:
        print(json.dumps(asdict(yardstick.measure(name, known[name], args.seconds))), flush=True)
        yardstick.settle()
