"""Compares what requests cost in a container of 500,000 objects, and in a far larger one.

    growth [--objects N] [--postgres] [--apus BINARY]

The first objects, and those that are measured, are real. The rest are their rows under more names, written
straight into the catalog in the same scattered order. So the catalog has its full size, and the volumes
don't. Costs are the CPU time of Apus and PostgreSQL. It fails if one grows by more than half.
"""

import math
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from . import apus, install
from .cluster import postgres
from .cluster.measure import USER, bytes_in, database_cpu_seconds
from .process import argument_parser, fail, output_of
from .scale import CONTAINER, Cost, Driver, within

SLOWDOWN_MAX = 1.5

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


def costs_at(driver: Driver, objects: int, sample: int) -> dict[str, Cost]:
    """Writes the last objects. The first half of them warms the node up."""
    driver.send_all("PUT", range(objects - 2 * sample, objects - sample))
    costs = {"PUT": driver.send_all("PUT", range(objects - sample, objects))}
    driver.require_count(objects)
    driver.node.wait_until_idle()
    # A step that shares a factor with the names' pattern would read only some of the container.
    step = next(step for step in range(objects // sample, 0, -1) if math.gcd(step, 10) == 1)
    costs["GET"] = driver.send_all("GET", range(0, objects, step))
    costs["page"] = driver.page_cost()
    print(f"At {objects:,} objects", *(f"  a {name}: {cost}" for name, cost in costs.items()), sep="\n")
    return costs


def print_sizes(data: Path, database: postgres.Postgres | None, objects: int) -> None:
    if database:
        parts = {"table": "pg_table_size", "index": "pg_indexes_size"}
        sizes = {part: int(database.sql(f"SELECT {size}('apus.rows')")) for part, size in parts.items()}
    else:
        sizes = {"index": bytes_in(data / "catalog"), "log": bytes_in(data / "catalog-log")}
    for part, size in sizes.items():
        print(f"  the catalog's {part}: {size / objects:.0f} bytes for each object", flush=True)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--objects", type=int, help="default: 50 million, or 20 million with --postgres")
    parser.add_argument("--base", type=int, default=500_000, help="the number of objects to compare with")
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument("--apus", type=Path, help="default: a release build of this source")
    parser.add_argument("--cloner", type=Path, help="default: a release build of the example clone_rows")
    args = parser.parse_args()
    base, objects = args.base, args.objects or (20_000_000 if args.postgres else 50_000_000)
    if not 10_000 <= base <= objects // 2 or objects > 1_000_000_000:
        parser.error("--base is at least 10,000, and --objects from twice that to 1,000,000,000")
    install.debian("wrk")
    binary, sample = args.apus.resolve() if args.apus else apus.build("--release"), base * 2 // 5
    # A snapshot would fall into one measurement and not the other.
    env, costs = {"APUS_STORE_SNAPSHOT_INTERVAL": "0s"}, []
    with ExitStack() as stack:
        folder = stack.enter_context(apus.scratch_folder())
        data, database = folder / "data", stack.enter_context(postgres.running()) if args.postgres else None
        if database:
            env |= {"APUS_CATALOG": database.url, "APUS_CLUSTER_SECRET": "of a cluster on loopback"}
        for count in (base, objects):
            if count == objects and database:
                database.sql(CLONE_ROWS.format(first=base, end=objects - 2 * sample))
            elif count == objects:
                cloner = args.cloner or apus.build(
                    "--release", "-papus-catalog", target="--example=clone_rows"
                )
                output_of(cloner, data, base, objects - 2 * sample)
            with apus.running(binary, "serve", "--data", data, *USER, log=folder / "log", env=env) as node:
                driver = Driver(NodeAndDatabase(node.pid, node.port, database) if database else node)
                if count == base:
                    driver.endpoint.put(CONTAINER)
                    driver.send_all("PUT", range(base - 2 * sample))
                driver.node.wait_until_idle()
                costs.append(costs_at(driver, count, sample))
                print(f"  peak memory: {node.peak_memory_mib():.0f} MiB")
                print_sizes(data, database, count)
    ratios = {name: large.cpu_micros / costs[0][name].cpu_micros for name, large in costs[1].items()}
    verdicts = [
        within(f"A {name}'s cost, as a multiple", ratio, SLOWDOWN_MAX) for name, ratio in ratios.items()
    ]
    if not all(verdicts):
        fail("a figure is past its limit")
