"""The 99th percentile of small requests at a fixed rate, while upkeep repairs, compacts, codes and rebuilds.

    latency [--rate N] [--seconds S] [--rounds N] [--megabytes N] [--apus BINARY]

Each round fills a new node of seven data folders, and measures it quiet and then beside each job. A quarter
of the requests are PUTs and the rest GETs, of 4 KiB, which the cache mostly serves. A request is timed from
when it was due. The quiet figure is the best of three samples. The tool fails if a job ends before its
sample does, and past three times the quiet figure.
"""

import json
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from . import apus, coding
from .compare.report import number, spread
from .endpoint import SwiftEndpoint
from .erasure import Objects, Site, Status, written_bytes
from .process import argument_parser, fail, output_of

OBJECT_BYTES = 4 << 20
TIMES_QUIET_MAX, QUIET_SAMPLES = 3, 3
WORK_BYTES, BEGINNING_SECONDS_MAX, PAUSE_SECONDS_MAX = 16 << 20, 120, 5
SCENARIO = {
    "sizes": [{"name": "small", "size_min": 4096, "size_max": 4096}],
    "initial_files": {"small": 500},
    "crud_profile": [1, 3, 0, 0],
    "user_count": 64,
    "container_count": 10,
    "policy": "plain",
}


@dataclass(frozen=True)
class Sample:
    p99_ms: float
    put_p99_ms: float
    written_bytes_per_second: float


@dataclass(frozen=True)
class Probe:
    site: Site
    rate: int
    seconds: int

    def sample(self, node: apus.Apus) -> Sample:
        scenario, results = self.site.folder / "scenario.json", self.site.folder / "runs.json"
        scenario.write_text(json.dumps(SCENARIO))
        began, written = time.monotonic(), written_bytes(node)
        output_of(
            *(self.site.binary, "bench", "run-scenario", "--quiet", "--keep-objects", "-f", scenario),
            *("--rate", self.rate, "--run-seconds", self.seconds, "--stats-file", results),
            *SwiftEndpoint(node.port).bench_flags,
        )
        speed = (written_bytes(node) - written) / (time.monotonic() - began)
        run = json.loads(results.read_text())["runs"][-1]
        puts = next(row for row in run["rows"] if row["operation"] == "CREATE")
        return Sample(run["total"]["last_byte"]["p99_ms"], puts["last_byte"]["p99_ms"], speed)

    def sample_beside(self, node: apus.Apus, job: str) -> Sample:
        if not is_at_work(node, BEGINNING_SECONDS_MAX):
            fail(f"{job} did not begin within {BEGINNING_SECONDS_MAX} s")
        sample = self.sample(node)
        if not is_at_work(node, PAUSE_SECONDS_MAX):
            fail(f"{job} ended before its sample did; raise --megabytes, or lower --seconds")
        return sample


def is_at_work(node: apus.Apus, seconds_max: float) -> bool:
    deadline, written = time.monotonic() + seconds_max, written_bytes(node)
    while written_bytes(node) < written + WORK_BYTES:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


def is_compact(status: Status, kept: Objects) -> bool:
    """Whether the three copies take little more than they hold."""
    return bool(status["policies"][0]["raw_bytes"] < 4 * kept.total_bytes)


def wipe_a_disk(site: Site, files: Callable[[Path], Iterable[Path]]) -> None:
    """The one with the most bytes in such `files`, but not the catalog's."""
    fullest = max(site.disks[1:], key=lambda disk: sum(it.stat().st_size for it in files(disk)))
    shutil.rmtree(fullest)
    fullest.mkdir()
    os.sync()


def measure_round(probe: Probe, megabytes: int) -> dict[str, Sample]:
    site, samples = probe.site, {}
    kept = Objects(megabytes * 10**6 // 3 // OBJECT_BYTES, os.urandom(OBJECT_BYTES))
    doomed = [replace(kept, container=f"/doomed{number}") for number in range(2)]
    with site.running() as node, ThreadPoolExecutor() as pool:
        site.command("repair", "limit", "0")
        for objects in (kept, *doomed):
            SwiftEndpoint(node.port).put(objects.container)
        # Together, so that every volume holds some of each.
        list(pool.map(lambda objects: objects.send_all("PUT", node), (kept, *doomed)))
    with site.running() as node:
        node.wait_until_idle(10)
        # The disk may still be busy with the filling, and a slow quiet sample would flatter the others.
        samples["quiet"] = min((probe.sample(node) for _ in range(QUIET_SAMPLES)), key=lambda it: it.p99_ms)
    wipe_a_disk(site, lambda disk: disk.glob("volumes/*"))
    with site.running() as node:
        samples["repair"] = probe.sample_beside(node, "repair")
        site.seconds_until("repair", lambda status: bool(status["healthy"]))
        for objects in doomed:
            objects.send_all("DELETE", node)
        samples["compaction"] = probe.sample_beside(node, "compaction")
        site.seconds_until("compaction", lambda status: is_compact(status, kept))
        node.wait_until_idle(30)
    with site.running() as node:
        site.command("policy", "set", "main", "--erasure", "4+2", "--erasure-after", "0s")
        samples["coding"] = probe.sample_beside(node, "coding")
        site.seconds_until("coding", coding.is_coded)
        node.wait_until_idle(30)
    wipe_a_disk(site, coding.shard_files)
    with site.running() as node:
        samples["rebuilding shards"] = probe.sample_beside(node, "rebuilding")
    return samples


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--rate", type=int, default=1000, help="requests a second")
    parser.add_argument("--seconds", type=int, default=2, help="of each sample")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--megabytes", type=int, default=4500, help="enough for each job to outlast a sample")
    parser.add_argument("--apus", type=Path, help="default: a release build of this source")
    args = parser.parse_args()
    if min(args.rate, args.seconds, args.rounds) < 1 or args.megabytes < 300:
        parser.error("--rate, --seconds and --rounds are at least 1, and --megabytes at least 300")
    binary, rounds = args.apus.resolve() if args.apus else apus.build("--release"), []
    for _ in range(args.rounds):
        with apus.scratch_folder() as folder:
            site = Site(binary, folder, coding.data_folders(folder, 7))
            rounds.append(measure_round(Probe(site, args.rate, args.seconds), args.megabytes))

    print("| Upkeep | p99, ms | Times the quiet one | p99 of the PUTs, ms | Written, MB/s |")
    print("| --- | ---: | ---: | ---: | ---: |")
    ratios = {job: [it[job].p99_ms / it["quiet"].p99_ms for it in rounds] for job in rounds[0]}
    for job, times in ratios.items():
        delays = spread([it[job].p99_ms for it in rounds], number)
        written = median(it[job].written_bytes_per_second for it in rounds) / 1e6
        puts = spread([it[job].put_p99_ms for it in rounds], number)
        print(f"| {job} | {delays} | {spread(times, number)} | {puts} | {written:.0f} |")
    sys.exit(any(median(times) > TIMES_QUIET_MAX for times in ratios.values()))
