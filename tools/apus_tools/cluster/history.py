"""Records a history through kills, partitions and failovers, and has Porcupine check it."""

import itertools
import json
import random
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

from .. import PEERS_HOME, ROOT, install
from ..process import fail, output_of
from . import network, postgres
from .clients import ABSENT, Clients, Operation
from .measure import is_healthy
from .network import Host, partition
from .site import PROXY_PORT, Site, eventually, install_patroni

CHECKER = PEERS_HOME / "linearizable"
FAULT_SECONDS = 10


class Faults:
    """Each returns when the fault has run its course, and leaves the mending to `mend`."""

    def __init__(self, site: Site, seed: int) -> None:
        self.site, self.choices = site, random.Random(seed)

    def all(self) -> list[Callable[[], None]]:
        return [
            self.kill_a_storage_node,
            self.freeze_a_storage_node,
            self.cut_off_a_storage_node,
            self.give_each_proxy_other_storage_nodes,
            self.kill_a_proxy,
            self.freeze_a_proxy,
            self.cut_a_proxy_from_the_catalog,
            self.kill_the_primary,
            self.cut_off_the_primary_with_a_proxy,
            self.cut_off_the_synchronous_standby,
        ]

    def mend(self) -> None:
        self.site.check_running()
        for host in self.site.hosts:
            host.heal()
            host.signal(signal.SIGCONT)
            if host not in self.site.processes:
                self.site.start(host)

    def isolate(self, *hosts: Host) -> None:
        partition(hosts, (other for other in self.site.hosts if other not in hosts))

    def kill_a_storage_node(self) -> None:
        self.site.kill(self.choices.choice(self.site.storage))

    def freeze_a_storage_node(self) -> None:
        self.choices.choice(self.site.storage).signal(signal.SIGSTOP)

    def cut_off_a_storage_node(self) -> None:
        self.isolate(self.choices.choice(self.site.storage))

    def give_each_proxy_other_storage_nodes(self) -> None:
        (first, second), nodes = self.site.proxies, self.choices.sample(self.site.storage, 4)
        partition([first, *nodes[:2]], [second, *nodes[2:]])

    def kill_a_proxy(self) -> None:
        self.site.kill(self.choices.choice(self.site.proxies))

    def freeze_a_proxy(self) -> None:
        self.choices.choice(self.site.proxies).signal(signal.SIGSTOP)

    def cut_a_proxy_from_the_catalog(self) -> None:
        partition([self.choices.choice(self.site.proxies)], self.site.databases)

    def kill_the_primary(self) -> None:
        primary = self.site.wait_for_replication()
        self.site.kill(primary)
        self.site.wait_for_failover(primary)

    def cut_off_the_primary_with_a_proxy(self) -> None:
        """That proxy keeps its storage nodes, and must not read from the deposed primary."""
        primary, proxy = self.site.wait_for_replication(), self.choices.choice(self.site.proxies)
        partition([primary], (host for host in self.site.hosts if host not in (primary, proxy)))
        partition([proxy], (host for host in self.site.databases if host != primary))
        self.site.wait_for_failover(primary)

    def cut_off_the_synchronous_standby(self) -> None:
        self.isolate(self.site.roles(self.site.wait_for_replication())["sync_standby"])


def prepare(binary: Path) -> None:
    """Whatever needs the network comes before confinement."""
    if network.is_confined():
        return
    install.debian("etcd-server", "iproute2", "nftables", "postgresql")
    install_patroni()
    if not shutil.which("go"):
        fail("the checker, Porcupine, is written in Go; put `go` on the PATH")
    output_of("go", "-C", ROOT / "tools/linearizable", "build", "-buildvcs=false", "-o", CHECKER)
    network.confine("--apus", str(binary))


def complaints(history: list[Operation], file: Path) -> str:
    """What the checker has against a history, which is kept in the file."""
    file.write_text("".join(json.dumps(asdict(it) | {"return": it.end}) + "\n" for it in history))
    with open(file) as lines:
        done = subprocess.run([CHECKER], stdin=lines, capture_output=True, text=True, check=False)
    return (done.stdout + done.stderr or "the checker failed") if done.returncode else ""


def with_a_lost_write(history: list[Operation]) -> list[Operation]:
    """One name's history, changed so that its last read finds nothing where an earlier one found a value."""
    unsure = {it.name for it in history if it.outcome == "unknown"}
    last = next(it for it in reversed(history) if it.value != ABSENT and it.name not in unsure)
    return [replace(it, value=ABSENT) if it is last else it for it in history if it.name == last.name]


def record(site: Site, clients: Clients, rounds: int, seed: int) -> None:
    faults = Faults(site, seed)
    clients.start()
    for fault in (
        fault for _ in range(rounds) for fault in faults.choices.sample(faults.all(), len(faults.all()))
    ):
        began, statuses = time.monotonic_ns(), clients.statuses.copy()
        fault()
        time.sleep(FAULT_SECONDS)
        faults.mend()
        mended = time.monotonic_ns()
        eventually("every proxy writes again", lambda: clients.has_written_since(mended))  # noqa: B023
        puts = (it.end for it in clients.history if it.end > began and (it.kind, it.outcome) == ("put", "ok"))
        pause = max(later - earlier for earlier, later in itertools.pairwise([began, *sorted(puts)])) / 1e9
        heard = sorted(f"{status}: {count}" for status, count in (clients.statuses - statuses).items())
        answers = ", ".join(heard)
        print(f"{fault.__name__.replace('_', ' ')}: writes paused for {pause:.1f} s; {answers}", flush=True)
    clients.stop()
    site.check_running()


def history(binary: Path, logs: Path, rounds: int, seed: int) -> bool:
    network.make_hub()
    with postgres.unprivileged_folder() as folder:
        site = Site(binary, folder, logs)
        try:
            site.start_all()
            clients = Clients([f"{host.address}:{PROXY_PORT}" for host in site.proxies], seed)
            record(site, clients, rounds, seed)
            eventually("the cluster is healthy", lambda: is_healthy(binary, site.env))
            # Healthy means three copies, so one node is enough of each three.
            for host in random.Random(seed).sample(site.storage, 2):
                site.kill(host)
            names = sorted({operation.name for operation in clients.history})
            unread = [
                name for name in names for at in clients.proxies if not clients.perform(at, "get", name)
            ]
        finally:
            site.stop_all()

    if "Illegal" not in complaints(with_a_lost_write(clients.history), logs / "forged.jsonl"):
        fail("the checker accepted a history with a lost write")
    objections = complaints(clients.history, logs / "history.jsonl")
    unknown = sum(operation.outcome == "unknown" for operation in clients.history)
    print(f"{len(clients.history):,} operations on {len(names):,} names, {unknown:,} of unknown outcome.")
    print(objections or "Every name's history is linearizable.")
    print(f"With two storage nodes stopped, {len(unread)} of the last reads failed.")
    return not objections and not unread
