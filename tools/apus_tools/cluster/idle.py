"""What a cluster costs PostgreSQL while nothing happens, and how many rows a large object settles at."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ..endpoint import SwiftEndpoint
from ..process import fail
from . import local
from .measure import USER, database_cpu_seconds

FEW_VOLUMES, VOLUME_BYTES = 1000, 256 << 20
CORE_SHARE_MAX, SCRAPE_SECONDS_MAX, ROWS_MAX = 0.02, 0.1, 64
# Two idle clusters differ by about this much of a core.
NOISE = 0.003
# Below what any common file system allows.
LINKS_PER_FILE = 60_000
TOKEN = "of the scrapes on loopback"

# Closed and full volumes with a copy on each disk, as docs/format.md has them. Apus indexes them itself.
ADD_VOLUMES = """
    \\set ON_ERROR_STOP on
    CREATE TEMP TABLE ids AS
        SELECT substr(sha256(int8send(n)), 1, 8) AS id FROM generate_series(1, {count}) n;
    INSERT INTO apus.rows SELECT 'f' || id, '\\x{row}'::bytea FROM ids ORDER BY id;
    INSERT INTO apus.counters (key, slot, first, second, third)
        SELECT kind || id, 0, {bytes}, records, 0
        FROM ids, (VALUES ('F'::bytea, 256), ('L', 0)) AS kinds (kind, records) ORDER BY 1;
    DELETE FROM apus.rows WHERE key IN ('jmvolumes', 'jn');
    SELECT encode(id, 'hex') FROM ids;
"""


def command(binary: Path, cluster: local.Cluster, *words: str) -> dict[str, Any]:
    done = subprocess.run(
        [binary, *words, "--json"], env=os.environ | cluster.env, capture_output=True, check=False
    )
    return dict(json.loads(done.stdout or fail(f"apus {' '.join(words)} failed: {done.stderr.decode()}")))


def wait_until(what: str, holds: Callable[[], bool], seconds_max: float) -> None:
    deadline = time.monotonic() + seconds_max
    while not holds():
        if time.monotonic() > deadline:
            fail(f"after {seconds_max} s it is still not so that {what}")
        time.sleep(2)


def add_volumes(cluster: local.Cluster, count: int) -> None:
    """Each copy is a link to a file that is one hole, so that an inventory finds it in order."""
    disks = [(disk / "apus-disk").read_text().split()[3] for disk in cluster.disks]
    never, copies = "00" * 8, {disk: disk[::-1] for disk in disks}
    row = f"0101{never}0001{never}{len(disks):02x}" + "".join(disk + copy for disk, copy in copies.items())
    volumes = cluster.database.sql(ADD_VOLUMES.format(count=count, row=row, bytes=VOLUME_BYTES)).split()
    for folder, copy in zip(cluster.disks, copies.values(), strict=True):
        for start in range(0, count, LINKS_PER_FILE):
            first, *rest = (
                f"{folder}/volumes/{id}-{copy}.vol" for id in volumes[start : start + LINKS_PER_FILE]
            )
            Path(first).touch()
            os.truncate(first, VOLUME_BYTES)
            for other in rest:
                os.link(first, other)


def core_share(cluster: local.Cluster, seconds: float) -> float:
    before = database_cpu_seconds(cluster.database)
    time.sleep(seconds)
    return (database_cpu_seconds(cluster.database) - before) / seconds


def scrape_seconds(endpoint: SwiftEndpoint) -> float:
    # So long that no scrape is served from the survey of the one before.
    time.sleep(2.5)
    began = time.monotonic()
    endpoint.call("GET", "/_apus/metrics", b"", {"Authorization": f"Bearer {TOKEN}"})
    return time.monotonic() - began


def idle_costs(binary: Path, logs: Path, volumes: int, seconds: int) -> tuple[float, float]:
    # The auditor would find the files empty. It asks the catalog once for each volume that it reads.
    env = {"APUS_STORE_AUDIT_RATE": "0", "APUS_METRICS_TOKEN": TOKEN}
    with local.running(binary, *USER, logs=logs, env=env) as cluster, ExitStack() as stack:
        for node in cluster.nodes:
            node.close()
        add_volumes(cluster, volumes)
        command(binary, cluster, "upgrade", "finish")
        for disk in cluster.disks:
            stack.enter_context(local.storage_node(binary, disk, logs, cluster.env))
        # A census that has finished has 1 after the version and the one policy's copies.
        census = "SELECT get_byte(value, 3) FROM apus.rows WHERE key = 'jn'"
        wait_until("the census is done", lambda: cluster.database.sql(census) == "1", 3600)
        cluster.database.sql("VACUUM ANALYZE; CHECKPOINT")
        wait_until("the first inventories are done", lambda: core_share(cluster, 5) < 0.2, 3600)
        status = command(binary, cluster, "status")
        if not status["healthy"] or status["volumes"] < volumes:
            fail(f"the cluster doesn't take its {volumes} volumes for sound: {status['problems']}")
        share, endpoint = core_share(cluster, seconds), SwiftEndpoint(cluster.proxy.port)
        scrape = statistics.median(scrape_seconds(endpoint) for _ in range(5))
        print(
            f"{volumes:,} volumes: {share:.2%} of a core, and {scrape * 1000:.0f} ms for a scrape", flush=True
        )
        return share, scrape


def idle(binary: Path, logs: Path, volumes: int, seconds: int) -> bool:
    (few, _), (many, scrape) = (idle_costs(binary, logs, count, seconds) for count in (FEW_VOLUMES, volumes))
    return many < min(CORE_SHARE_MAX, few + NOISE) and scrape < SCRAPE_SECONDS_MAX


def rows(binary: Path, logs: Path) -> bool:
    """On one node, with its catalog where it can be counted. The rows of its volumes count too."""
    count, counters = "SELECT count(*) FROM apus.rows", "SELECT count(*) FROM apus.counters"
    env = {"APUS_POLICIES": "[{name = 'single', copies = 1}]"}
    with local.running(binary, *USER, logs=logs, nodes=1, env=env) as cluster:
        endpoint = SwiftEndpoint(cluster.proxy.port)
        endpoint.put("/large")
        time.sleep(10)
        before, counters_before = (int(cluster.database.sql(query)) for query in (count, counters))
        endpoint.put("/large/object", bytes(1 << 30))
        began = time.monotonic()
        wait_until("the rows are few", lambda: int(cluster.database.sql(count)) - before <= ROWS_MAX, 300)
        added = int(cluster.database.sql(count)) - before
        seconds, sums = time.monotonic() - began, int(cluster.database.sql(counters)) - counters_before
        print(f"1 GiB takes {added} rows and {sums} counters, {seconds:.0f} s after its PUT.")
    return True
