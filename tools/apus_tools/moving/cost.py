"""What the WSGI host costs, with the filters of examples/wsgi, as a table."""

import os
import re
from contextlib import ExitStack
from pathlib import Path

from .. import ROOT, install
from ..process import fail, output_of
from . import rig
from .client import Client

# A method and the size of the object.
WORKLOADS = [("GET", 4 << 10), ("PUT", 4 << 10), ("GET", 10 << 20)]
CONNECTIONS = 16
PYPY_WARM_UP_REQUESTS = 10_000


def cpu_seconds(pids: list[int]) -> float:
    fields = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13] for pid in pids)
    return sum(int(ticks) for pair in fields for ticks in pair) / os.sysconf("SC_CLK_TCK")


def load(client: Client, method: str, path: str, size: int, seconds: int, folder: Path) -> int:
    """How many requests were answered. Each PUT has a name of its own."""
    put = f'n = 0 body = ("x"):rep({size}) request = function() n = n + 1 '
    put += 'return wrk.format("PUT", wrk.path .. n, nil, body) end'
    (folder / "load.lua").write_text(put if method == "PUT" else "")
    options = ["-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout=60s", f"-HX-Auth-Token: {client.token}"]
    output = output_of(
        "wrk", *options, "-s", folder / "load.lua", f"http://127.0.0.1:{client.port}{client.root}{path}"
    )
    answered = re.search(r"(\d+) requests in", output)
    if not answered or "Non-2xx" in output or "Socket errors" in output:
        fail(f"requests failed:\n{output}")
    return int(answered[1])


def measure(binary: Path, seconds: int) -> None:
    install.debian("wrk")
    print("Requests a second, and in brackets the CPU time of Apus and the host for each.\n")
    print(
        "| |", " | ".join(f"{method} {size >> 10} KiB" for method, size in WORKLOADS), "|\n|---|---|---|---|"
    )
    for title, route, pypy in [
        ("No host", None, None),
        ("No route matches", "/v1/*/other/**", None),
        ("CPython", "/v1/**", False),
        ("PyPy", "/v1/**", True),
    ]:
        with rig.scratch() as folder, ExitStack() as stack:
            wsgi = f'[wsgi]\nfolder = "{folder}"\nroutes = [{{ path = "{route}" }}]' if route else ""
            node = stack.enter_context(rig.node(binary, rig.USERS + wsgi))
            pids, client, cells = [node.pid], Client.sign_in(node.port), []
            if pypy is not None:
                pids.append(
                    stack.enter_context(
                        rig.wsgi_host(ROOT / "examples/wsgi/filters.conf", folder, pypy=pypy)
                    ).pid
                )
            client.ok("PUT", "/c")
            for method, size in WORKLOADS:
                client.ok("PUT", "/c/o", body=bytes(size))
                warm = load(client, method, "/c/o", size, 1, folder)
                while pypy and size < 1 << 20 and warm < PYPY_WARM_UP_REQUESTS:
                    warm += load(client, method, "/c/o", size, seconds, folder)
                before = cpu_seconds(pids)
                count = load(client, method, "/c/o", size, seconds, folder)
                cells.append(f"{count / seconds:,.0f} ({(cpu_seconds(pids) - before) / count * 1e6:,.0f} µs)")
            print("|", title, "|", " | ".join(cells), "|", flush=True)
