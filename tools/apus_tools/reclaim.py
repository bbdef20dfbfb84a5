"""Checks that deleted space comes back by itself, on default settings.

    reclaim [--megabytes N] [--size BYTES] [--apus BINARY]

It fills a node with small objects and deletes nine in ten, evenly, while writers keep adding and replacing
others. It fails unless the data folder, catalog included, falls below 1.5 times the live bytes within 15
minutes and stays there for one, and the objects that it then reads back are whole.
"""

import http.client
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

from . import apus, install
from .endpoint import SWIFT_KEY, SWIFT_USER, SwiftEndpoint
from .process import argument_parser, fail
from .scale import CONTAINER, Driver

RATIO_MAX, SECONDS_MAX, STEADY_SECONDS = 1.5, 15 * 60, 60
WRITERS, WRITER_PAUSE_SECONDS = 4, 0.05
SAMPLES = 5000


def used_bytes(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            total += path.stat().st_blocks * 512
    return total


def live_bytes(endpoint: SwiftEndpoint) -> int:
    return int(endpoint.call("HEAD", endpoint.root, b"", endpoint.headers)["X-Account-Bytes-Used"])


def write_until(stop: threading.Event, endpoint: SwiftEndpoint, writer: int, size: int) -> int:
    """Writes each name twice, and returns the number of PUTs."""
    puts = itertools.count()
    while not stop.wait(WRITER_PAUSE_SECONDS):
        endpoint.put(f"{CONTAINER}/writer-{writer}-{next(puts) // 2}", bytes(size))
    return next(puts)


def wait_for_space(folder: Path, endpoint: SwiftEndpoint) -> bool:
    began, below_since = time.monotonic(), None
    while (seconds := time.monotonic() - began) < SECONDS_MAX or below_since is not None:
        used, catalog, live = used_bytes(folder), used_bytes(folder / "catalog"), live_bytes(endpoint)
        print(
            f"{seconds:4.0f} s: {used / 1e6:,.0f} MB used, of which {catalog / 1e6:,.0f}"
            f" by the catalog, for {live / 1e6:,.0f} MB live: {used / live:.2f} times",
            flush=True,
        )
        if used >= RATIO_MAX * live:
            below_since = None
        elif below_since is None:
            below_since = seconds
        elif seconds - below_since >= STEADY_SECONDS:
            print(f"Below {RATIO_MAX} times from {below_since:.0f} s after the last DELETE")
            return True
        time.sleep(10)
    return False


def read_back(endpoint: SwiftEndpoint, numbers: range, size: int) -> None:
    with closing(http.client.HTTPConnection(endpoint.host, timeout=120)) as connection:
        for number in numbers[:: max(1, len(numbers) // SAMPLES)]:
            # As scale.lua names and fills them.
            path = f"{CONTAINER}/{number % 5}-{number * 40503 % 65536:04x}{number // 65536:04x}"
            connection.request("GET", endpoint.url("GET", path), headers=endpoint.headers)
            if connection.getresponse().read() != f"{number:016}".encode().ljust(size, b"x"):
                fail(f"{path} does not read back")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--megabytes", type=int, default=2000)
    parser.add_argument("--size", type=int, default=4096, help="of each object (default: 4096)")
    parser.add_argument("--apus", type=Path, help="default: a release build of this source")
    args = parser.parse_args()
    if not 16 <= args.size <= 1 << 20 or args.megabytes < 20:
        parser.error("--size is from 16 to 1,048,576, and --megabytes at least 20")
    install.debian("wrk")
    binary = args.apus.resolve() if args.apus else apus.build("--release")
    objects, stop = args.megabytes * 10**6 // args.size, threading.Event()
    with apus.scratch_folder() as folder:
        serve = (binary, "serve", "--data", folder / "data", "--user", f"{SWIFT_USER}:{SWIFT_KEY}")
        with apus.running(*serve, log=folder / "log") as node, ThreadPoolExecutor(WRITERS) as pool:
            driver = Driver(node)
            driver.endpoint.put(CONTAINER)
            driver.send_all("PUT", range(objects), args.size)
            print(f"{objects:,} objects take {used_bytes(folder / 'data') / 1e6:,.0f} MB", flush=True)
            writers = [pool.submit(write_until, stop, driver.endpoint, n, args.size) for n in range(WRITERS)]
            try:
                for first in range(1, 10):
                    driver.send_all("DELETE", range(first, objects, 10))
                came_back = wait_for_space(folder / "data", driver.endpoint)
            finally:
                stop.set()
            print(f"The writers made {sum(writer.result() for writer in writers):,} PUTs meanwhile")
            read_back(driver.endpoint, range(0, objects, 10), args.size)
            print(f"Peak memory: {node.peak_memory_mib():.0f} MiB")
    if not came_back:
        fail(f"the space did not come back within {SECONDS_MAX} s")
