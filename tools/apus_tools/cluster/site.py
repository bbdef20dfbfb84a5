"""The set-up that docs/cluster.md describes: three hosts for Patroni and etcd, four for storage, two for
proxies."""

import http.client
import json
import secrets
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from .. import PEERS_HOME, ROOT, install
from ..endpoint import SWIFT_KEY, SWIFT_USER
from ..process import Word, fail, output_of
from . import postgres
from .network import Host

PROXY_PORT = 8080
PATIENCE_SECONDS = 240
T = TypeVar("T")


def install_patroni() -> None:
    """Not Debian 12's 3.0.2, whose deposed primary can take its place back and so lose commits."""
    install.python_environment("patroni", "patroni[etcd3,psycopg2-binary]==4.1.5", python="/usr/bin/python3")


def eventually(what: str, attempt: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := attempt()):
        if time.monotonic() > deadline:
            fail(f"gave up waiting until {what}")
        time.sleep(0.5)
    return value


class Site:
    def __init__(self, binary: Path, folder: Path, logs: Path) -> None:
        self.binary, self.folder, self.logs = binary, folder, logs
        self.databases = [Host.make(f"db{number}", 10 + number) for number in range(3)]
        self.storage = [Host.make(f"storage{number}", 20 + number) for number in range(4)]
        self.proxies = [Host.make(f"proxy{number}", 30 + number) for number in range(2)]
        self.hosts = self.databases + self.storage + self.proxies
        self.password = secrets.token_hex(16)
        self.servers = ",".join(f"{host.address}:5432" for host in self.databases)
        self.env = {
            "APUS_CATALOG": f"postgres://apus:{self.password}@{self.servers}/apus",
            "APUS_CLUSTER_SECRET": secrets.token_hex(16),
            # So that repair works amid the faults, and every read meets a storage node.
            "APUS_REPAIR_DELAY": "5s",
            "APUS_STORE_CACHE_SIZE": "0",
        }
        self.processes: dict[Host, list[subprocess.Popen[bytes]]] = {}

    def start_all(self) -> None:
        shutil.copy(ROOT / "examples/cluster/patroni.yml", self.folder)
        # Where the unprivileged user can read it.
        (self.folder / "patroni").mkdir()
        output_of("mount", "--bind", "-o", "ro", PEERS_HOME / "patroni", self.folder / "patroni")
        for host in self.databases:
            self.start(host)
        primary = self.wait_for_replication()
        statements = f"CREATE ROLE apus LOGIN PASSWORD '{self.password}'; CREATE DATABASE apus OWNER apus;"
        url = f"postgres://postgres:{self.password}@{primary.address}/postgres"
        output_of(postgres.programs() / "psql", "-v", "ON_ERROR_STOP=1", url, stdin=statements)
        for group in (self.storage, self.proxies):
            for host in group:
                self.start(host)
            logs = [self.logs / f"{host.name}.log" for host in group]
            eventually("Apus listens", lambda: all("listening on" in log.read_text() for log in logs))  # noqa: B023

    def stop_all(self) -> None:
        for host in list(self.processes):
            self.kill(host)
        output_of("umount", "--lazy", self.folder / "patroni")

    def start(self, host: Host) -> None:
        if host in self.databases:
            self.processes[host] = [self.start_etcd(host), self.start_patroni(host)]
            return
        command: list[Word] = ["proxy", "--listen", f"{host.address}:{PROXY_PORT}"]
        if host in self.storage:
            command = ["storage", "--listen", f"{host.address}:6200", "--data", self.folder / host.name]
        env = self.env | {"APUS_ZONE": f"z{host.name[-1]}", "APUS_USER": f"{SWIFT_USER}:{SWIFT_KEY}"}
        self.processes[host] = [
            host.spawn(self.binary, *command, log=self.logs / f"{host.name}.log", env=env)
        ]

    def kill(self, host: Host) -> None:
        """Stops everything first, so that no process sees another die."""
        host.signal(signal.SIGSTOP)
        host.signal(signal.SIGKILL)
        for process in self.processes.pop(host):
            process.wait()
        # A restart of the machine would leave no process with the id in this file.
        (self.folder / host.name / "postmaster.pid").unlink(missing_ok=True)

    def check_running(self) -> None:
        for host, processes in self.processes.items():
            if any(process.poll() is not None for process in processes):
                fail(f"a process on {host.name} ended by itself; see {self.logs}")

    def start_etcd(self, host: Host) -> subprocess.Popen[bytes]:
        env = {
            "ETCD_NAME": host.name,
            "ETCD_DATA_DIR": f"{self.folder}/{host.name}-etcd",
            "ETCD_INITIAL_CLUSTER": ",".join(f"{it.name}=http://{it.address}:2380" for it in self.databases),
            "ETCD_LISTEN_PEER_URLS": f"http://{host.address}:2380",
            "ETCD_INITIAL_ADVERTISE_PEER_URLS": f"http://{host.address}:2380",
            "ETCD_LISTEN_CLIENT_URLS": f"http://{host.address}:2379",
            "ETCD_ADVERTISE_CLIENT_URLS": f"http://{host.address}:2379",
        }
        return host.spawn("etcd", log=self.logs / f"{host.name}-etcd.log", env=env)

    def start_patroni(self, host: Host) -> subprocess.Popen[bytes]:
        env = {
            "PATRONI_NAME": host.name,
            "PATRONI_ETCD3_HOSTS": ",".join(f"{it.address}:2379" for it in self.databases),
            "PATRONI_RESTAPI_CONNECT_ADDRESS": f"{host.address}:8008",
            "PATRONI_RESTAPI_USERNAME": "patroni",
            "PATRONI_RESTAPI_PASSWORD": self.password,
            "PATRONI_POSTGRESQL_CONNECT_ADDRESS": f"{host.address}:5432",
            "PATRONI_POSTGRESQL_BIN_DIR": str(postgres.programs()),
            "PATRONI_POSTGRESQL_DATA_DIR": f"{self.folder}/{host.name}",
            "PATRONI_POSTGRESQL_PGPASS": f"{self.folder}/{host.name}.pgpass",
            "PATRONI_SUPERUSER_PASSWORD": self.password,
            "PATRONI_REPLICATION_PASSWORD": self.password,
        }
        # The hosts share one file system, so each gets its own place for PostgreSQL's socket.
        apart = ["sh", "-c", 'mount -t tmpfs none /var/run/postgresql && exec "$@"', "sh"]
        patroni: list[Word] = [
            self.folder / "patroni/bin/python",
            "-m",
            "patroni",
            self.folder / "patroni.yml",
        ]
        command = [*apart, *postgres.unprivileged(), *patroni]
        return host.spawn(*command, log=self.logs / f"{host.name}.log", env=env)

    def roles(self, host: Host) -> dict[str, Host]:
        """The running members by their role, as one host's Patroni has it."""
        try:
            with closing(http.client.HTTPConnection(host.address, 8008, timeout=3)) as connection:
                connection.request("GET", "/cluster")
                members = json.load(connection.getresponse())["members"]
        except (OSError, http.client.HTTPException, ValueError):
            return {}
        by_name = {host.name: host for host in self.databases}
        return {it["role"]: by_name[it["name"]] for it in members if it["state"] in ("running", "streaming")}

    def wait_for_replication(self) -> Host:
        """The primary, once all three agree that it has a synchronous standby and another."""

        def primary() -> Host | None:
            views = [self.roles(host) for host in self.databases]
            is_whole = views[0].keys() == {"leader", "sync_standby", "replica"}
            return views[0]["leader"] if is_whole and views.count(views[0]) == len(views) else None

        return eventually("PostgreSQL replicates", primary)

    def wait_for_failover(self, old: Host) -> None:
        witness = next(host for host in self.databases if host != old)
        eventually("another primary takes over", lambda: self.roles(witness).get("leader", old) != old)
