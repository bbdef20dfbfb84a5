"""Building Apus, and running it on a free port with a scratch folder."""

import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from . import PEERS_HOME, ROOT
from .process import Word, fail, words

LISTENING = re.compile(r"listening on \w+://\S+:(\d+)\n")


def build(
    *cargo_options: str,
    source: Path = ROOT,
    target: str = "--bin=apus",
    verb: str = "build",
    rust_flags: str | None = None,
) -> Path:
    """Builds the binary and returns its path, wherever cargo is set to put it."""
    command = ["cargo", verb, "--locked", target, "--message-format=json-render-diagnostics"]
    env = os.environ | ({"RUSTFLAGS": f"{os.getenv('RUSTFLAGS', '')} {rust_flags}"} if rust_flags else {})
    done = subprocess.run(
        [*command, *cargo_options], cwd=source, env=env, stdout=subprocess.PIPE, check=False
    )
    if done.returncode:
        fail("cargo could not build Apus")
    messages = map(json.loads, done.stdout.splitlines())
    programs = (message for message in messages if message.get("executable"))
    return next(Path(program["executable"]) for program in programs if not program["profile"]["test"])


@dataclass(frozen=True)
class Apus:
    pid: int
    port: int

    def peak_memory_mib(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024

    def cpu_seconds(self) -> float:
        user, system = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def wait_until_idle(self, seconds_max: float = 600) -> None:
        deadline, used = time.monotonic() + seconds_max, -1.0
        while self.cpu_seconds() - used > 0.1 and time.monotonic() < deadline:
            used = self.cpu_seconds()
            time.sleep(3)


@contextmanager
def running(
    *command: Word, log: Path, env: dict[str, str] | None = None, stops_cleanly: bool = False, port: int = 0
) -> Iterator[Apus]:
    """Runs a command of Apus that listens, from the moment it answers to the end of the block."""
    with open(log, "w") as output:
        process = subprocess.Popen(
            words(*command, "--listen", f"127.0.0.1:{port}"),
            env=os.environ | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    try:
        deadline = time.monotonic() + 120
        while not (listening := LISTENING.search(log.read_text())):
            if process.poll() is not None or time.monotonic() > deadline:
                fail(f"Apus did not start:\n{log.read_text()[-1500:]}")
            time.sleep(0.05)
        yield Apus(process.pid, int(listening[1]))
        if process.poll() is not None:
            fail(f"Apus ended by itself, with status {process.returncode}:\n{log.read_text()[-1500:]}")
        if stops_cleanly:
            process.terminate()
            process.wait(120)
    finally:
        process.kill()
        process.wait()


def drop_from_page_cache(folder: Path) -> None:
    os.sync()
    for file in folder.rglob("*"):
        with suppress(OSError):
            if file.is_file():
                with open(file, "rb") as opened:
                    os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A folder on the file system that the peers use."""
    (PEERS_HOME / "run").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="apus-", dir=PEERS_HOME / "run") as folder:
        yield Path(folder)


@contextmanager
def one_node(binary: Path, *options: Word, log: Path) -> Iterator[Apus]:
    with (
        scratch_folder() as folder,
        running(binary.resolve(), "serve", "--data", folder, *options, log=log) as apus,
    ):
        yield apus
