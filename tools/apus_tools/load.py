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
"""

import json
import os
import resource
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

from . import install
from .endpoint import Endpoint, S3Endpoint, SwiftEndpoint
from .process import argument_parser, fail, words

HOT, HOT_OBJECTS = "hot", 100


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

    def most_per_second(self) -> int:
        """More PUTs than any store takes, so that names never repeat."""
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

    def measure(self, name: str, workload: Workload, seconds: int) -> Result:
        if workload.method == "PUT":
            numbers = range(workload.most_per_second() * seconds)
        elif workload.object_set not in self.objects_in_set:
            fail(f"{name} needs the workload that writes its objects to run first")
        else:
            # wrk spends the first path on a dry run, so a PUT never writes it.
            first = 0 if workload.object_set == HOT else 1
            numbers = range(first, first + self.objects_in_set[workload.object_set])

        output, finished_early = self.run_wrk(workload, numbers, seconds)
        if "RESULT" not in output:
            fail(f"wrk gave no result for {name}:\n{output}")
        good, micros, refused, broken, p50, p99 = map(int, output.rpartition("RESULT")[2].split())
        if workload.method == "PUT":
            surely_written = max(min(good, len(numbers)) - workload.connections, 2)
            self.objects_in_set[workload.object_set] = surely_written // 2
        rate = good / micros * 1e6
        # A delete that outruns its names meets 404s, which are no fault of the store.
        errors = broken + (0 if finished_early and workload.method == "DELETE" else refused)
        megabytes = round(rate * workload.object_bytes / 1e6, 1)
        return Result(name, round(rate, 1), megabytes, p50 / 1000, p99 / 1000, errors)

    def run_wrk(self, workload: Workload, numbers: range, seconds: int) -> tuple[str, bool]:
        """wrk's output, and whether it ran out of objects."""
        with tempfile.TemporaryDirectory() as folder:
            paths, finished = Path(folder, "paths"), Path(folder, "finished")
            urls = (self.endpoint.url(workload.method, self.path(workload, number)) for number in numbers)
            paths.write_text("".join(f"{url}\n" for url in urls))
            is_one_pass = workload.is_one_pass or workload.method == "DELETE"
            headers = self.endpoint.headers | ({} if workload.keep_alive else {"Connection": "close"})
            command = words(
                *("wrk", "-t1", f"-c{workload.connections}", f"-d{seconds}s", "--timeout=60s"),
                *("-s", Path(__file__).with_suffix(".lua")),
                *(word for name, value in headers.items() for word in ("-H", f"{name}: {value}")),
                *(f"http://{self.endpoint.host}", "--", workload.method, paths, workload.object_bytes),
                *((finished, max(len(numbers) - workload.connections, 1)) if is_one_pass else ()),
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
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--api", choices=["swift", "s3"], default="swift")
    parser.add_argument("--seconds", type=int, default=8)
    parser.add_argument("--containers", type=int, default=100, help="fewer, for a store with a limit")
    parser.add_argument("--user", help="default: the peers' own")
    parser.add_argument("--key")
    args = parser.parse_intermixed_args()
    if unknown := [name for name in args.workloads if name not in WORKLOADS]:
        parser.error(f"{unknown[0]} is none of {', '.join(WORKLOADS)}")
    if min(args.seconds, args.containers) < 1:
        parser.error("--seconds and --containers are at least 1")

    credentials = {name: value for name, value in (("user", args.user), ("key", args.key)) if value}
    endpoint = (SwiftEndpoint if args.api == "swift" else S3Endpoint)(args.port, **credentials)
    yardstick = Yardstick(endpoint, args.containers)
    for name in args.workloads:
        print(json.dumps(asdict(yardstick.measure(name, WORKLOADS[name], args.seconds))), flush=True)
        yardstick.settle()
