"""Measures Apus and its peers on this machine, one at a time, and prints a Markdown table.

Each round starts every store afresh, in the opposite order to the last. The table has the median of each
rate, and the median and range of the ratios within a round.

    compare                         the yardstick (see tools/load) on Apus, Swift, MinIO and SeaweedFS
    compare --full --stores all     every workload on every store; this takes hours
    compare --stores apus,swift,nginx --workloads 'hot-*,put-4k' --seconds 5
    compare --stores apus,swift,minio --erasure 4+2 --cold
    compare --stores apus,other --other BINARY     beside another build, such as an earlier release
    compare --stores apus,minio --tls
    compare --stores apus,minio --cluster     as root; four nodes each, with three copies and MinIO's 2+2

STORES  apus, swift, swift-pypy, minio, seaweedfs, garage, other, and the ceilings nginx and disk

The s3-* workloads always reach Apus by S3's API, and leave Swift out. Before s3-scattered-128k the
store's files are dropped from the page cache.

--full adds these, which --workloads can also name:
get-64k, put-1k, get-1k    more sizes
put-4k-2048, get-4k-2048   2,048 connections
put-4k-in-N                into 1 and 20,000 containers, where put-4k has 100
put-40k-in-N, get-40k-in-N, delete-40k-in-N
                           100,000 objects over 5,000, 10,000 and 20,000 containers, with device writes
get-4k-of-500000           random reads over far more objects than a cache holds

With --erasure, each of wrk's workloads that reads back waits until Apus has coded it. With --cold it
begins with none of the store's files in the page cache, and ends once it has read each object.

The last two kinds are run by `apus bench`, and the rest by wrk. Every store flushes a write before it
answers, and keeps its data in $PEERS_HOME/run. The exit status is 1 if a store fails or Apus gives an error.
"""

import json
import os
import sys
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from .. import ROOT, apus, coding, install
from ..cluster import network
from ..endpoint import Endpoint
from ..load import HOT, LISTED, S3_WORKLOADS, WORKLOADS, Yardstick
from ..peers.servers import NODES_ADDRESS
from ..process import argument_parser
from . import chart, disk, phases
from .report import APUS, BULK_BYTES, Column, Figure, markdown, summary
from .stores import OTHER_APUS, STORES, Running, Setup, Store
from .workloads import FEW_CONTAINERS, Plan, full_plan

CODING_STORES = ["apus", OTHER_APUS, "swift", "minio", "disk"]
TLS_AND_CLUSTER_STORES = ["apus", OTHER_APUS, "minio"]
WARM_UP = ["put-4k", "get-4k", "delete-4k", "hot-4k"]


@dataclass(frozen=True)
class Comparison:
    plan: Plan
    setup: Setup
    seconds: int
    warm_up_seconds: int
    is_cold: bool

    def measure(self, name: str) -> tuple[str, Column]:
        if name == "disk":
            return "Disk", self.measure_disk()
        store, column = STORES[name], Column()
        plan = self.plan_for(name, column)
        try:
            if plan.names():
                with store.start(self.setup) as running:
                    self.measure_store(store, running, plan, column)
        # One store's failure must not cost the figures of the others.
        except SystemExit as failure:
            if not isinstance(failure.code, str):
                raise
            column.failure = failure.code
            print(failure.code, file=sys.stderr)
        return store.title, column

    def plan_for(self, name: str, column: Column) -> Plan:
        timed, counted = self.plan.timed, self.plan.counted
        if name == "nginx":
            return Plan({name: it for name, it in timed.items() if it.object_set == HOT}, [])
        if not STORES[name].speaks_s3:
            timed = {name: it for name, it in timed.items() if name not in S3_WORKLOADS}
        if most := STORES[name].most_containers:
            column.notes.append(f"{most} containers in place of {FEW_CONTAINERS}, and no workload with more.")
            timed = {name: it for name, it in timed.items() if it.containers <= FEW_CONTAINERS}
            counted = [replace(it, containers=most) for it in counted if it.containers <= FEW_CONTAINERS]
        return Plan(timed, counted)

    def measure_store(self, store: Store, running: Running, plan: Plan, column: Column) -> None:
        def record(name: str, figure: Figure) -> None:
            column.figures[name] = figure
            print(f"{store.title}, {name}: {figure.per_s:,.0f}/s, {figure.errors} errors", file=sys.stderr)

        if store.needs_warm_up and self.warm_up_seconds:
            self.warm_up(Yardstick(running.endpoint))
        yardsticks: dict[Endpoint, Yardstick] = {}
        for name, workload in plan.timed.items():
            # Thousands of containers are made only when their turn comes, so they weigh on nothing before.
            containers = store.most_containers or max(workload.containers, FEW_CONTAINERS)
            endpoint = (running.over_s3 if name in S3_WORKLOADS else None) or running.endpoint
            if endpoint not in yardsticks or yardsticks[endpoint].containers < containers:
                yardsticks[endpoint] = Yardstick(endpoint, containers)
            yardstick = yardsticks[endpoint]
            reads_back = workload.method == "GET" and workload.object_set not in (HOT, LISTED)
            if reads_back:
                running.prepare_reads()
            if is_cold := reads_back and (self.is_cold or workload.is_one_pass):
                apus.drop_from_page_cache(running.folder)
            result = yardstick.measure(name, replace(workload, is_one_pass=is_cold), self.seconds)
            record(
                name, Figure(result.per_s, workload.object_bytes, result.errors, result.p50_ms, result.p99_ms)
            )
            yardstick.settle()
        for counted in plan.counted:
            for name, figure in phases.measure(self.setup.binary, running.endpoint, counted).items():
                record(name, figure)
        column.peak_memory_mib = running.peak_memory_mib()

    def warm_up(self, yardstick: Yardstick) -> None:
        for name in WARM_UP:
            yardstick.measure(name, WORKLOADS[name], max(self.warm_up_seconds // len(WARM_UP), 1))
            yardstick.settle()

    def measure_disk(self) -> Column:
        bulk = {name: it for name, it in self.plan.timed.items() if it.object_bytes >= BULK_BYTES}
        bulk = {name: it for name, it in bulk.items() if not it.scatters_over}
        speeds = dict(zip(("PUT", "GET"), disk.sequential_speed(self.seconds), strict=True))
        figures = {
            name: Figure(speeds[it.method] / it.object_bytes, it.object_bytes) for name, it in bulk.items()
        }
        return Column(figures, notes=["one direct stream; a read from the page cache can beat it."])


def machine() -> str:
    processor = Path("/proc/cpuinfo").read_text().partition("model name")[2].partition("\n")[0].strip(":\t ")
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{os.cpu_count()} cores of {processor or os.uname().machine}, {memory:.0f} GiB"


def enter_own_network(binary: Path) -> None:
    """Nothing can be downloaded there."""
    if not network.is_confined():
        install.debian("wrk", "iproute2", "postgresql")
        install.program("minio")
        network.confine("--apus", str(binary))
    network.ip("link set lo up", f"address add {NODES_ADDRESS}/32 dev lo")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--stores", default="apus,swift,minio,seaweedfs", help="with commas, or `all`")
    parser.add_argument("--workloads", help="names or patterns, with commas")
    parser.add_argument("--full", action="store_true", help="every workload, not only the yardstick's")
    parser.add_argument("--seconds", type=int, default=8, help="for each workload that wrk runs")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--cold", action="store_true", help="read back from the disk, each object once")
    parser.add_argument("--scale", type=float, default=1, help="shrinks the large counts, as in 0.1")
    parser.add_argument("--warm-up", type=int, default=60, metavar="SECONDS", help="for Swift under PyPy")
    parser.add_argument("--api", choices=["swift", "s3"], default="swift", help="by which Apus is reached")
    parser.add_argument("--apus", type=Path, metavar="BINARY", help="default: a fresh release build")
    parser.add_argument("--other", type=lambda text: Path(text).resolve(), metavar="BINARY")
    parser.add_argument(
        "--erasure", type=coding.scheme, metavar="SCHEME", help="with a folder for each shard"
    )
    parser.add_argument("--tls", action="store_true")
    parser.add_argument("--cluster", action="store_true")
    parser.add_argument("--port-offset", type=int, default=100, help="from the ports of tools/peer")
    parser.add_argument("--json", type=Path, default=ROOT / "target/compare.json", help="gets every figure")
    parser.add_argument("--svg", type=Path, metavar="FILE", help="gets a chart")
    args = parser.parse_args()
    known = [*STORES, "disk"]
    every = [name for name in known if name != OTHER_APUS or args.other]
    stores = every if args.stores == "all" else [name.strip() for name in args.stores.split(",")]
    if (OTHER_APUS in stores) != bool(args.other):
        parser.error(f"the store {OTHER_APUS!r} and --other go together")
    if unknown := [name for name in stores if name not in known]:
        parser.error(f"{unknown[0]!r} is none of {', '.join(known)}")
    if args.erasure and not set(stores) <= set(CODING_STORES):
        parser.error(f"with --erasure, give --stores from {', '.join(CODING_STORES)}")
    if (args.tls or args.cluster) and not set(stores) <= set(TLS_AND_CLUSTER_STORES):
        parser.error(f"with --tls or --cluster, give --stores from {', '.join(TLS_AND_CLUSTER_STORES)}")
    if args.cluster and (args.tls or args.erasure):
        parser.error("--cluster goes with neither --tls nor --erasure")
    if min(args.seconds, args.rounds) < 1 or args.scale <= 0:
        parser.error("--seconds and --rounds are at least 1, and --scale is above 0")
    patterns = (
        args.workloads.split(",") if args.workloads else ["*"] if args.full else WORKLOADS | S3_WORKLOADS
    )
    plan = full_plan(args.scale).only([pattern.strip() for pattern in patterns])

    if args.tls:
        install.debian("openssl")
    binary = (args.apus or apus.build("--release")).resolve()
    if args.cluster:
        enter_own_network(binary)
    setup = Setup(binary, args.api, args.port_offset, args.erasure, args.tls, args.cluster, args.other)
    comparison = Comparison(plan, setup, args.seconds, args.warm_up, args.cold)
    about = {
        "date": time.strftime("%Y-%m-%d"),
        "machine": machine(),
        "command": ["tools/compare", *sys.argv[1:]],
    }
    args.json.parent.mkdir(parents=True, exist_ok=True)
    columns: dict[str, Column] = {}
    rounds: dict[str, list[Column]] = {}
    for name in (name for number in range(args.rounds) for name in stores[:: -1 if number % 2 else 1]):
        title, column = comparison.measure(name)
        rounds.setdefault(title, []).append(column)
        columns[title] = summary(rounds[title])
        figures = {title: asdict(column) for title, column in columns.items()}
        args.json.write_text(json.dumps(about | {"stores": figures}, indent=2) + "\n")
        # Freeing one store's files must not slow the next.
        os.sync()

    print(f"{markdown(plan.names(), columns)}\n- Machine: {machine()}, shared with the load generator.")
    if args.svg:
        args.svg.write_text(chart.svg(plan.names(), columns))
    print(f"Every figure is in {args.json}", file=sys.stderr)
    sys.exit(any(it.failure for it in columns.values()) or columns.get(APUS, Column()).errors() > 0)
