"""Fills one container, and checks that a node slows no more than it may.

    scale [--objects N] [--apus BINARY]

It compares a PUT and a listing page at a tenth of the objects and at all of them, by the node's CPU time,
which other work on the machine disturbs least. Then it kills the node and times its start, deletes the
fifth of the names that sort first, and lists past them. It fails if a figure is past its limit.
"""

import http.client
import random
import statistics
import time
from dataclasses import dataclass
from pathlib import Path

from . import apus, install
from .endpoint import SWIFT_KEY, SWIFT_USER, SwiftEndpoint
from .process import argument_parser, fail, output_of

CONTAINER = "/scale"
PAGE_NAMES, PAGES = 1000, 300
SLOWDOWN_MAX, MEMORY_MIB_MAX, START_SECONDS_MAX = 2, 512, 5


@dataclass(frozen=True)
class Cost:
    cpu_micros: float
    wall_micros: float

    def __str__(self) -> str:
        return f"{self.cpu_micros:,.0f} µs of CPU, {self.wall_micros:,.0f} µs by the clock"


class Driver:
    def __init__(self, node: apus.Apus) -> None:
        self.node, self.endpoint = node, SwiftEndpoint(node.port)

    def send_all(self, method: str, numbers: range, body_bytes: int = 16) -> Cost:
        """What each of the requests cost, with whatever the node did in the background meanwhile."""
        cpu, began = self.node.cpu_seconds(), time.monotonic()
        output = output_of(
            *("wrk", "-t1", "-c256", "-d2h", "--timeout=120s", "-s", Path(__file__).with_suffix(".lua")),
            *(word for name, value in self.endpoint.headers.items() for word in ("-H", f"{name}: {value}")),
            *(f"http://{self.endpoint.host}", "--", method, self.endpoint.url(method, CONTAINER)),
            *(numbers.start, numbers.step, len(numbers), body_bytes),
        )
        if "FINISHED" not in output:
            fail(f"not every {method} was answered:\n{output}")
        cpu, wall = self.node.cpu_seconds() - cpu, time.monotonic() - began
        return Cost(cpu / len(numbers) * 1e6, wall / len(numbers) * 1e6)

    def page_seconds(self, marker: str) -> float:
        connection = http.client.HTTPConnection(self.endpoint.host, timeout=120)
        url = self.endpoint.url("GET", f"{CONTAINER}?format=json&limit={PAGE_NAMES}&marker={marker}")
        began = time.monotonic()
        connection.request("GET", url, headers=self.endpoint.headers)
        page = connection.getresponse().read()
        seconds = time.monotonic() - began
        connection.close()
        if page.count(b'"name"') != PAGE_NAMES:
            fail(f"the page after {marker!r} is not full: {page[:200]!r}")
        return seconds

    def page_cost(self) -> Cost:
        self.node.wait_until_idle()
        cpu = self.node.cpu_seconds()
        seconds = [
            self.page_seconds(f"{random.randrange(4)}-{random.randrange(65536):04x}") for _ in range(PAGES)
        ]
        return Cost((self.node.cpu_seconds() - cpu) / PAGES * 1e6, statistics.median(seconds) * 1e6)

    def require_count(self, expected: int) -> None:
        headers = self.endpoint.call("HEAD", self.endpoint.url("HEAD", CONTAINER), b"", self.endpoint.headers)
        if (count := int(headers["X-Container-Object-Count"])) != expected:
            fail(f"the container counts {count} objects, and should hold {expected}")


def within(what: str, figure: float, limit: float) -> bool:
    print(f"{what}: {figure:.2f}, {'within' if figure <= limit else 'PAST'} the limit of {limit}", flush=True)
    return figure <= limit


def grow(driver: Driver, objects: int) -> list[bool]:
    driver.endpoint.put(CONTAINER)
    tenth, puts, pages = objects // 10, [], []
    for held, wanted in ((0, tenth), (tenth, objects)):
        driver.send_all("PUT", range(held, wanted - tenth // 2))
        puts.append(driver.send_all("PUT", range(wanted - tenth // 2, wanted)))
        pages.append(driver.page_cost())
        print(
            f"At {wanted:,} objects\n  a PUT: {puts[-1]}\n  a page of {PAGE_NAMES}: {pages[-1]}", flush=True
        )
    return [
        within("A PUT's cost, as a multiple", puts[1].cpu_micros / puts[0].cpu_micros, SLOWDOWN_MAX),
        within("A page's cost, as a multiple", pages[1].cpu_micros / pages[0].cpu_micros, SLOWDOWN_MAX),
    ]


def shrink(driver: Driver, objects: int) -> bool:
    doomed = range(0, objects, 5)
    print(f"Deleting {len(doomed):,} names\n  a DELETE: {driver.send_all('DELETE', doomed)}", flush=True)
    driver.require_count(objects - len(doomed))
    print(f"  the page past them, at once: {driver.page_seconds('') * 1000:.1f} ms", flush=True)
    driver.node.wait_until_idle()
    pairs = [(driver.page_seconds(""), driver.page_seconds("2")) for _ in range(21)]
    past, elsewhere = (statistics.median(seconds) for seconds in zip(*pairs, strict=True))
    print(f"  once the node is idle: {past * 1000:.1f} ms, and elsewhere {elsewhere * 1000:.1f} ms")
    return within("The page past them, as a multiple", past / elsewhere, SLOWDOWN_MAX)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--objects", type=int, default=5_000_000)
    parser.add_argument("--apus", type=Path, help="default: a release build of this source")
    args = parser.parse_args()
    if not 100_000 <= args.objects <= 1_000_000_000:
        parser.error("--objects is from 100,000 to 1,000,000,000")
    install.debian("wrk")
    binary = args.apus.resolve() if args.apus else apus.build("--release")
    with apus.scratch_folder() as folder:
        serve = (binary, "serve", "--data", folder / "data", "--user", f"{SWIFT_USER}:{SWIFT_KEY}")
        with apus.running(*serve, log=folder / "log") as node:
            driver = Driver(node)
            verdicts = grow(driver, args.objects)
            # The kill comes straight after writes, with a journal to replay.
            objects = args.objects + args.objects // 25
            driver.send_all("PUT", range(args.objects, objects))
            verdicts.append(
                within("Peak memory while growing, in MiB", node.peak_memory_mib(), MEMORY_MIB_MAX)
            )
        began = time.monotonic()
        with apus.running(*serve, log=folder / "log") as node:
            driver = Driver(node)
            driver.require_count(objects)
            verdicts.append(
                within("Seconds from kill -9 to an answer", time.monotonic() - began, START_SECONDS_MAX)
            )
            verdicts.append(shrink(driver, objects))
            verdicts.append(within("Peak memory since, in MiB", node.peak_memory_mib(), MEMORY_MIB_MAX))
    if not all(verdicts):
        fail("a figure is past its limit")
