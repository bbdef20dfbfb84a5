"""Measures a cluster of Apus on this machine, or tries one under faults. Fails if a bar is missed.

    cluster VERB [--apus BINARY]

speed    put-4k, get-4k and put-64k with three copies, beside Swift with three replicas. The bar is 20 times.
catalog  the bytes and CPU that each catalog spends on an object
repair   how fast a lost disk's copies are made again. The bar is half the disk's sequential speed.
idle     PostgreSQL's CPU while nothing happens, and a scrape of the metrics, with a thousand volumes and with
         --volumes. The bars are 2% of a core, no more than with the thousand, and 100 ms.
rows     how many rows 1 GiB in one object settles at. The bar is 64 within five minutes.
history  records requests through kills, partitions and failovers of Patroni, and checks with Porcupine that
         each name is linearizable. It needs root and Go, and runs in network namespaces that it makes.
"""

import random
import shutil
import tempfile
from pathlib import Path

from .. import PEERS_HOME, apus
from ..process import argument_parser, fail
from . import history, idle, measure


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("verb", choices=["speed", "catalog", "repair", "idle", "rows", "history"])
    parser.add_argument("--apus", type=Path, metavar="BINARY", help="default: a release build of this tree")
    parser.add_argument("--seconds", type=int, default=10, help="of each workload")
    parser.add_argument("--volumes", type=int, default=1_000_000, help="of the larger idle cluster")
    parser.add_argument("--idle-seconds", type=int, default=120, help="how long each idle cluster is watched")
    parser.add_argument("--port-offset", type=int, default=17000, help="for Swift, as `peer` takes it")
    parser.add_argument("--rounds", type=int, default=1, help="how often the history meets each fault")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="orders the faults")
    args = parser.parse_args()
    if min(args.seconds, args.rounds, args.volumes, args.idle_seconds) < 1:
        parser.error("--seconds, --rounds, --volumes and --idle-seconds are at least 1")
    binary = (args.apus or apus.build("--release")).resolve()
    if not binary.is_file():
        parser.error(f"there is no binary at {binary}")
    if args.verb == "history":
        history.prepare(binary)
        print(f"Seed {args.seed}", flush=True)

    (PEERS_HOME / "cluster").mkdir(parents=True, exist_ok=True)
    logs = Path(tempfile.mkdtemp(prefix=f"{args.verb}-", dir=PEERS_HOME / "cluster"))
    match args.verb:
        case "speed":
            passed = measure.speed(binary, logs, args.seconds, args.port_offset)
        case "catalog":
            passed = measure.catalog(binary, logs, args.seconds)
        case "repair":
            passed = measure.repair(binary, logs)
        case "idle":
            passed = idle.idle(binary, logs, args.volumes, args.idle_seconds)
        case "rows":
            passed = idle.rows(binary, logs)
        case _:
            passed = history.history(binary, logs, args.rounds, args.seed)
    if not passed:
        fail(f"the bar is missed; the logs are in {logs}")
    shutil.rmtree(logs)
