"""Workloads of a fixed number of objects, which `apus bench phases` runs."""

import json
import os
from pathlib import Path

from ..apus import scratch_folder
from ..endpoint import Endpoint
from ..process import fail, output_of
from .report import Figure
from .workloads import Phases

USERS = 100
# The exit status of a run in which requests failed. They are in its figures.
REQUESTS_FAILED = 3


def measure(binary: Path, endpoint: Endpoint, phases: Phases) -> dict[str, Figure]:
    with scratch_folder() as folder:
        output_of(
            *(binary, "bench", "phases", "--quiet", "--stats-file", folder / "runs.json"),
            *endpoint.bench_flags,
            *("--concurrency", USERS, "--object-size", phases.object_bytes),
            *("--num-objects", phases.objects, "--num-gets", phases.objects),
            *("--num-containers", phases.containers, "--container-name", f"phases-{os.urandom(3).hex()}"),
            *([] if "DELETE" in phases.names else ["--no-delete"]),
            worst_status=REQUESTS_FAILED,
        )
        if not (folder / "runs.json").exists():
            fail(f"apus bench could not run against {endpoint.host}")
        runs = json.loads((folder / "runs.json").read_text())["runs"]
    figures = {}
    for run in (run for run in runs if run["stage"] in phases.names):
        total, machine = run["total"], run["machines"][0] if run["stage"] != "GET" else {}
        figures[phases.names[run["stage"]]] = Figure(
            total["per_second"],
            phases.object_bytes,
            total["errors"],
            total["last_byte"]["p50_ms"],
            total["last_byte"]["p99_ms"],
            machine.get("disk_writes_per_request"),
            machine.get("disk_bytes_per_request"),
        )
    return figures
