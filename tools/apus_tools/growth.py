"""Compares what requests cost in a container of 500,000 objects, and in a far larger one.

    growth [--objects N] [--postgres] [--locked] [--apus BINARY]

The first objects, and those that are measured, are real. The rest are their rows under more names, written
straight into the catalog in the same scattered order. So the catalog has its full size, and the volumes
don't. The two stores run side by side, and take turns. Costs are the CPU time of Apus and PostgreSQL, with
the merging that follows a round of writes. It fails if the mean of one grows by more than half.

Some virtual machines take idle pages back within a minute, however much memory is free, so that only the
large catalog is read from the disk. `--locked` also measures reads with both held in the page cache, and
judges those.
"""

import math
import random
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import apus, install
from .cluster import postgres
from .cluster.measure import USER, bytes_in, database_cpu_seconds
from .process import argument_parser, fail, output_of
from .scale import CONTAINER, Driver, within

SLOWDOWN_MAX = 1.5
ROUNDS = 5
COMPACTION_DELAY_SECONDS = 45

# The table stays in the order of arrival. The index is built afresh, which is much faster than growing it,
# and as full as scattered inserts leave one.
CLONE_ROWS = """
    \\set ON_ERROR_STOP on
    SET maintenance_work_mem = '1GB'; SET work_mem = '256MB';
    CREATE TEMP TABLE models AS
        SELECT row_number() OVER () - 1 AS place, substr(key, 1, 17) AS prefix, value
        FROM apus.rows WHERE key >= 'o' AND key < 'p';
    ANALYZE models;
    ALTER TABLE apus.rows DROP CONSTRAINT rows_pkey;
    INSERT INTO apus.rows
        SELECT prefix || convert_to(
            n % 5 || '-' || lpad(to_hex(n * 40503 % 65536), 4, '0') || lpad(to_hex(n / 65536), 4, '0'), 'UTF8'
        ), value
        FROM generate_series({first}::bigint, {end} - 1) n JOIN models ON place = n % {first} ORDER BY n;
    ALTER TABLE apus.rows ADD PRIMARY KEY (key) WITH (fillfactor = 70);
    ALTER INDEX apus.rows_pkey RESET (fillfactor);
    INSERT INTO apus.counters (key, slot, first, second, third)
        SELECT 'C' || substr(prefix, 2), -1, {end} - {first}, 16 * ({end} - {first}), 0 FROM models LIMIT 1;
    VACUUM ANALYZE apus.rows;
    CHECKPOINT;
"""


@dataclass(frozen=True)
class NodeAndDatabase(apus.Apus):
    database: postgres.Postgres

    def cpu_seconds(self) -> float:
        return super().cpu_seconds() + database_cpu_seconds(self.database)


@dataclass(frozen=True)
class Store:
    binary: Path
    folder: Path
    database: postgres.Postgres | None
    # How many it holds once all rounds have been written, and how many those are.
    objects: int
    sample: int

    @contextmanager
    def running(self) -> Iterator[Driver]:
        # A snapshot or an audit would fall into one measurement and not the other.
        env = {"APUS_STORE_SNAPSHOT_INTERVAL": "0s", "APUS_STORE_AUDIT_RATE": "0"}
        if self.database:
            env |= {"APUS_CATALOG": self.database.url, "APUS_CLUSTER_SECRET": "of a cluster on loopback"}
        serve, log = (self.binary, "serve", "--data", self.folder / "data", *USER), self.folder / "log"
        with apus.running(*serve, log=log, env=env, stops_cleanly=True) as node:
            try:
                yield Driver(NodeAndDatabase(node.pid, node.port, self.database) if self.database else node)
            except SystemExit:
                print(log.read_text()[-1500:])
                raise

    def fill(self, real: int, cloner: Callable[[], Path]) -> None:
        """Leaves out twice the sample, of which the first half warms the node up."""
        end = self.objects - 2 * self.sample
        with self.running() as driver:
            driver.endpoint.put(CONTAINER)
            driver.send_all("PUT", range(min(real, end)))
        # Small batches leave padding. The clones wouldn't follow the records that compaction moves for it.
        with self.running() as driver:
            time.sleep(COMPACTION_DELAY_SECONDS)
            driver.node.wait_until_idle()
        if real < end and self.database:
            self.database.sql(CLONE_ROWS.format(first=real, end=end))
        elif real < end:
            output_of(cloner(), self.folder / "data", real, end)

    @contextmanager
    def locked(self) -> Iterator[None]:
        files = self.folder / "data/catalog"
        if self.database:
            files = Path(self.database.sql("SHOW data_directory").strip()) / "base"
        command = ["stdbuf", "-oL", "vmtouch", "-l", "-m", "2G", str(files)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as holder:
            try:
                if not (holder.stdout and holder.stdout.readline().startswith("LOCKED")):
                    fail("the catalog can't be held in memory; raise `ulimit -l`")
                yield
            finally:
                holder.kill()

    def put_cost(self, driver: Driver, turn: int) -> float:
        count, cpu = self.sample // ROUNDS, driver.node.cpu_seconds()
        first = self.objects - self.sample + turn * count
        driver.send_all("PUT", range(first, first + count))
        driver.node.wait_until_idle()
        return (driver.node.cpu_seconds() - cpu) / count * 1e6

    def get_cost(self, driver: Driver, _: int) -> float:
        # A step that shares a factor with the names' pattern would read only some of the container.
        widest = self.objects // (self.sample // ROUNDS)
        step = next(step for step in range(widest, 0, -1) if math.gcd(step, 10) == 1)
        return driver.send_all("GET", range(random.randrange(step), self.objects, step)).cpu_micros

    def page_cost(self, driver: Driver, _: int) -> float:
        return driver.page_cost().cpu_micros

    def print_sizes(self, driver: Driver) -> None:
        print(f"At {self.objects:,} objects, memory peaked at {driver.node.peak_memory_mib():.0f} MiB")
        if self.database:
            parts = {"table": "pg_table_size", "index": "pg_indexes_size"}
            sizes = {part: int(self.database.sql(f"SELECT {it}('apus.rows')")) for part, it in parts.items()}
        else:
            parts = {"index": "catalog", "log": "catalog-log"}
            sizes = {part: bytes_in(self.folder / "data" / name) for part, name in parts.items()}
        for part, size in sizes.items():
            print(f"  the catalog's {part}: {size / self.objects:.0f} bytes for each object", flush=True)


def compare(what: str, cost: Callable[[Store, Driver, int], float], pair: list[tuple[Store, Driver]]) -> bool:
    costs: tuple[list[float], list[float]] = ([], [])
    small, large = costs
    for turn in range(ROUNDS):
        for side in (0, 1) if turn % 2 else (1, 0):
            costs[side].append(cost(*pair[side], turn))
    ratios = [it / base for base, it in zip(small, large, strict=True)]
    print(
        f"{what}: {statistics.mean(small):,.0f} µs, and {statistics.mean(large):,.0f} µs; in the median"
        f" {statistics.median(ratios):.2f} times ({min(ratios):.2f} to {max(ratios):.2f})"
    )
    return within("  The mean, as a multiple", sum(large) / sum(small), SLOWDOWN_MAX)


def compare_reads(pair: list[tuple[Store, Driver]]) -> list[bool]:
    return [compare("A GET", Store.get_cost, pair), compare("A page", Store.page_cost, pair)]


def measure(stores: list[Store], locks: bool) -> bool:
    with ExitStack() as stack:
        pair = [(store, stack.enter_context(store.running())) for store in stores]
        for store, driver in pair:
            driver.send_all("PUT", range(store.objects - 2 * store.sample, store.objects - store.sample))
            driver.node.wait_until_idle()
        writes, reads = compare("A PUT", Store.put_cost, pair), compare_reads(pair)
        if locks:
            print("With the catalogs held in the page cache:")
            for store in stores:
                stack.enter_context(store.locked())
            reads = compare_reads(pair)
        for store, driver in pair:
            driver.require_count(store.objects)
            store.print_sizes(driver)
    return writes and all(reads)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--objects", type=int, help="default: 50 million, or 20 million with --postgres")
    parser.add_argument("--base", type=int, default=500_000, help="the number of objects to compare with")
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument("--locked", action="store_true")
    parser.add_argument("--apus", type=Path, help="default: a release build of this source")
    parser.add_argument("--cloner", type=Path, help="default: a release build of the example clone_rows")
    args = parser.parse_args()
    base, objects = args.base, args.objects or (20_000_000 if args.postgres else 50_000_000)
    if not 10_000 <= base <= objects // 2 or objects > 1_000_000_000:
        parser.error("--base is at least 10,000, and --objects from twice that to 1,000,000,000")
    install.debian("wrk", "vmtouch")
    binary = args.apus.resolve() if args.apus else apus.build("--release")

    def cloner() -> Path:
        return args.cloner or apus.build("--release", "-papus-catalog", target="--example=clone_rows")

    with ExitStack() as stack:
        stores = []
        for count in (base, objects):
            database = stack.enter_context(postgres.running()) if args.postgres else None
            folder = stack.enter_context(apus.scratch_folder())
            stores.append(Store(binary, folder, database, count, base * 2 // 25 * ROUNDS))
            stores[-1].fill(base, cloner)
        if not measure(stores, args.locked):
            fail("a figure is past its limit")
