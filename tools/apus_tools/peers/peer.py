"""One peer's ports, scratch folder and processes."""

import os
import shutil
import signal
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from .. import PEERS_HOME
from ..coding import Scheme
from ..process import Word, fail, words

PORTS = {"swift": 8090, "swift-pypy": 8091, "minio": 8092, "seaweedfs": 8093, "garage": 8094, "nginx": 8095}


def start_time(pid: int) -> str | None:
    """What tells a process from a later one that reuses its id."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[19]
    except OSError:
        return None


def is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@dataclass(frozen=True)
class Peer:
    name: str
    # Added to every port. Peers with different offsets share nothing.
    port_offset: int = 0
    replicas: int = 1
    every_middleware: bool = False
    fsync: bool = True
    erasure: Scheme | None = None
    # These two are MinIO's.
    is_secure: bool = False
    nodes: int = 1
    # Swift's container-sync-realms.conf.
    sync_realms: str = ""

    @property
    def port(self) -> int:
        return PORTS[self.name] + self.port_offset

    @property
    def folder(self) -> Path:
        return PEERS_HOME / "run" / (f"{self.name}+{self.port_offset}" if self.port_offset else self.name)

    def write(self, name: str, text: str) -> Path:
        (self.folder / name).write_text(text)
        return self.folder / name

    def spawn(self, *command: Word, port: int, env: dict[str, str] | None = None) -> None:
        """Starts a server that outlives this program, and waits until it opens its port."""
        self.require_free(port)
        with open(self.folder / "log", "a") as log:
            server = subprocess.Popen(
                words(*command),
                cwd=self.folder,
                env=os.environ | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        with open(self.folder / "pids", "a") as pids:
            print(server.pid, start_time(server.pid), file=pids)
        deadline = time.monotonic() + 90
        while not is_open(port):
            if server.poll() is not None or time.monotonic() > deadline:
                fail(f"{command[0]} did not open port {port}:\n{(self.folder / 'log').read_text()[-1500:]}")
            time.sleep(0.1)

    def require_free(self, port: int) -> None:
        if is_open(port):
            fail(f"{self.name} needs port {port}, which is in use; choose another --port-offset")

    def stop(self) -> None:
        pids = self.folder / "pids"
        if pids.exists():
            for pid, started in map(str.split, pids.read_text().splitlines()):
                if start_time(int(pid)) == started:
                    os.killpg(int(pid), signal.SIGKILL)
            time.sleep(0.3)
        shutil.rmtree(self.folder, ignore_errors=True)
