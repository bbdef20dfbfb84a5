"""A cluster's speed beside Swift's, what its catalog costs, and how fast it repairs."""

import mmap
import os
import subprocess
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from .. import apus, peers
from ..endpoint import SWIFT_KEY, SWIFT_USER, SwiftEndpoint
from ..load import WORKLOADS, Result, Yardstick
from ..peers.peer import Peer
from ..process import fail
from . import local
from .postgres import Postgres

USER = ("--user", f"{SWIFT_USER}:{SWIFT_KEY}")
COMPARED = ("put-4k", "get-4k", "put-64k")
TIMES_SWIFT = 20
REPAIR_PATIENCE_SECONDS = 600


def run_workloads(port: int, seconds: int) -> list[Result]:
    yardstick, results = Yardstick(SwiftEndpoint(port)), []
    for name in COMPARED:
        results.append(yardstick.measure(name, WORKLOADS[name], seconds))
        yardstick.settle()
    return results


def speed(binary: Path, logs: Path, seconds: int, port_offset: int) -> bool:
    swift = Peer("swift", port_offset, replicas=3)
    peers.start(swift)
    try:
        theirs = run_workloads(swift.port, seconds)
    finally:
        swift.stop()
    if any(result.errors or result.per_s < 10 for result in theirs):
        fail(f"Swift failed or barely ran, so there is nothing to compare with: {theirs}")
    with local.running(binary, *USER, logs=logs) as cluster:
        ours = run_workloads(cluster.proxy.port, seconds)
    print("| Workload | Apus, a second | Swift, a second | Ratio | p99, ms | Errors |\n" + "|---" * 6 + "|")
    pairs = list(zip(ours, theirs, strict=True))
    for own, other in pairs:
        print(
            f"| {own.workload} | {own.per_s:,.0f} | {other.per_s:,.0f} | {own.per_s / other.per_s:.1f} "
            f"| {own.p99_ms:,.0f} and {other.p99_ms:,.0f} | {own.errors} and {other.errors} |"
        )
    return all(own.per_s >= TIMES_SWIFT * other.per_s and not own.errors for own, other in pairs)


def cpu_seconds(stat_files: Iterable[Path], wanted: Callable[[str, int, int], bool]) -> float:
    """The time of the processes or threads that are wanted by their name, their id and their parent's."""
    ticks = 0
    for file in stat_files:
        with suppress(OSError):
            head, _, tail = file.read_text().rpartition(")")
            (pid, _, name), fields = head.partition(" ("), tail.split()
            if wanted(name, int(pid), int(fields[1])):
                ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def database_cpu_seconds(database: Postgres) -> float:
    return cpu_seconds(Path("/proc").glob("[0-9]*/stat"), lambda _, *ids: database.pid in ids)


def bytes_in(*folders: Path) -> int:
    total = 0
    for file in (file for folder in folders for file in folder.rglob("*")):
        with suppress(OSError):
            total += file.stat().st_blocks * 512
    return total


def print_costs(
    port: int, seconds: int, cpu: Callable[[], float], sizes: Callable[[], dict[str, int]]
) -> None:
    yardstick = Yardstick(SwiftEndpoint(port))
    for name in ("put-4k", "get-4k"):
        cpu_before, sizes_before = cpu(), sizes()
        count = yardstick.measure(name, WORKLOADS[name], seconds).per_s * seconds
        yardstick.settle()
        print(f"  {name}: {count:,.0f} requests, {(cpu() - cpu_before) / count * 1e6:.1f} µs of CPU each")
        if name == "put-4k":
            for part, size in sizes().items():
                print(f"  {part}: {(size - sizes_before[part]) / count:.0f} bytes for each object")


def catalog(binary: Path, logs: Path, seconds: int) -> bool:
    print("PostgreSQL, all of its processes")
    with local.running(binary, *USER, logs=logs) as cluster:
        database = cluster.database
        queries = {
            "table": "SELECT pg_table_size('apus.rows')",
            "index": "SELECT pg_indexes_size('apus.rows')",
            "write-ahead log": "SELECT pg_current_wal_lsn() - '0/0'",
        }
        print_costs(
            cluster.proxy.port,
            seconds,
            lambda: database_cpu_seconds(database),
            lambda: {part: int(database.sql(query)) for part, query in queries.items()},
        )
    print("Embedded, its own threads")
    with (
        apus.scratch_folder() as folder,
        apus.one_node(binary, "--catalog", folder, *USER, log=logs / "apus.log") as node,
    ):
        threads = Path(f"/proc/{node.pid}/task")
        print_costs(
            node.port,
            seconds,
            lambda: cpu_seconds(
                threads.glob("*/stat"), lambda name, *_: name.startswith(("catalog", "fjall"))
            ),
            lambda: {"folder": bytes_in(folder)},
        )
    return True


def sequential_bytes_per_second(folder: Path) -> float:
    """Direct writes of 4 MiB to one file, and a flush at the end."""
    block, blocks = mmap.mmap(-1, 4 << 20), 256
    block.write(os.urandom(len(block)))
    file = os.open(folder / "sequential", os.O_WRONLY | os.O_CREAT | os.O_DIRECT)
    started = time.monotonic()
    written = sum(os.write(file, block) for _ in range(blocks))
    os.fdatasync(file)
    took = time.monotonic() - started
    os.close(file)
    (folder / "sequential").unlink()
    return written / took


def repair(binary: Path, logs: Path) -> bool:
    env = {"APUS_REPAIR_DELAY": "5s"}
    with local.running(binary, *USER, logs=logs, env=env, nodes=4) as cluster:
        endpoint, body = SwiftEndpoint(cluster.proxy.port), os.urandom(10_000_000)
        endpoint.put("/repair")
        for number in range(120):
            endpoint.put(f"/repair/{number}", body)
        sequential = sequential_bytes_per_second(cluster.disks[0].parent)

        lost = max(range(len(cluster.disks)), key=lambda index: bytes_in(cluster.disks[index]))
        others = [disk for disk in cluster.disks if disk != cluster.disks[lost]]
        before, lost_bytes = bytes_in(*others), bytes_in(cluster.disks[lost])
        cluster.nodes[lost].close()
        deadline = time.monotonic() + REPAIR_PATIENCE_SECONDS

        def wait_until(what: str, holds: Callable[[], bool], pause: float = 0.02) -> float:
            while not holds():
                if time.monotonic() > deadline:
                    fail(f"repair never {what}; see {logs}")
                time.sleep(pause)
            return time.monotonic()

        began = wait_until("began", lambda: bytes_in(*others) > before + (1 << 20))
        ended = wait_until("ended", lambda: bytes_in(*others) > before + lost_bytes - (1 << 20))
        wait_until("made the cluster healthy", lambda: is_healthy(binary, cluster.env), pause=1)
    rate = lost_bytes / (ended - began)
    print(f"Repair copied {lost_bytes / 1e6:,.0f} MB at {rate / 1e6:,.0f} MB/s.")
    print(f"That is {rate / sequential:.0%} of the disk's sequential {sequential / 1e6:,.0f} MB/s.")
    return rate >= sequential / 2


def is_healthy(binary: Path, env: dict[str, str]) -> bool:
    status = subprocess.run(
        [binary, "status", "--check"], env=os.environ | env, capture_output=True, check=False
    )
    return status.returncode == 0
