"""Fills a node, destroys its catalog's index, and times the return to service.

    rebuild [--objects N] [--disks N] [--apus BINARY]

The index is removed twice: after kill -9, with the log as long as the writes left it, and while the node
runs. It fails if an object is missing, or if either return takes over a minute.
"""

import http.client
import shutil
import time
from pathlib import Path

from . import apus, install
from .endpoint import SWIFT_KEY, SWIFT_USER
from .process import Word, argument_parser, fail
from .scale import CONTAINER, Driver, within

SECONDS_MAX = 60
PATIENCE_SECONDS = 3600


def megabytes(folder: Path, pattern: str) -> str:
    return f"{sum(file.stat().st_size for file in folder.glob(pattern)) / 1e6:,.0f} MB"


def wait_for_write(driver: Driver) -> None:
    endpoint, deadline = driver.endpoint, time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        connection = http.client.HTTPConnection(endpoint.host, timeout=120)
        connection.request("POST", endpoint.url("POST", CONTAINER), headers=endpoint.headers)
        status = connection.getresponse().status
        connection.close()
        if status < 300:
            return
        if status != 503:
            fail(f"a write answered {status} while the index was rebuilt")
        time.sleep(0.05)
    fail("the node never took a write again")


def verify(driver: Driver, objects: int) -> None:
    driver.require_count(objects)
    for marker in "0123":
        driver.page_seconds(marker)
    print(f"  peak memory: {driver.node.peak_memory_mib():.0f} MiB", flush=True)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--objects", type=int, default=5_000_000)
    parser.add_argument("--disks", type=int, default=1, help="how many data folders")
    parser.add_argument("--apus", type=Path, help="default: a release build of this source")
    args = parser.parse_args()
    if not 10_000 <= args.objects <= 1_000_000_000 or args.disks < 1:
        parser.error("--objects is from 10,000 to 1,000,000,000, and --disks at least 1")
    install.debian("wrk")
    binary = args.apus.resolve() if args.apus else apus.build("--release")
    with apus.scratch_folder() as folder:
        serve: list[Word] = [binary, "serve", "--user", f"{SWIFT_USER}:{SWIFT_KEY}"]
        serve += [word for disk in range(args.disks) for word in ("--data", f"{folder}/disk{disk}")]
        index, log = folder / "disk0/catalog", folder / "disk0/catalog-log"
        with apus.running(*serve, log=folder / "log") as node:
            driver = Driver(node)
            driver.endpoint.put(CONTAINER)
            print(f"A PUT: {driver.send_all('PUT', range(args.objects))}", flush=True)
        print(
            f"At {args.objects:,} objects the index takes {megabytes(index, 'tree/**/*')}, and each copy"
            f" of the log {megabytes(log, '*.checkpoint')} of checkpoints, {megabytes(log, '*.log')} of"
            f" frames and {megabytes(log, '*.spare')} of spares.",
            flush=True,
        )
        shutil.rmtree(index)
        began = time.monotonic()
        with apus.running(*serve, log=folder / "log") as node:
            driver = Driver(node)
            wait_for_write(driver)
            verdicts = [within("Seconds from the start to a write", time.monotonic() - began, SECONDS_MAX)]
            verify(driver, args.objects)
            node.wait_until_idle()
            shutil.rmtree(index)
            began = time.monotonic()
            wait_for_write(driver)
            seconds = time.monotonic() - began
            verdicts.append(within("Seconds from the loss to a write, while running", seconds, SECONDS_MAX))
            verify(driver, args.objects)
    if not all(verdicts):
        fail("a figure is past its limit")
