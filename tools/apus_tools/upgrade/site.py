"""The processes of one store on loopback, each of which can be started again from another binary."""

import os
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from ..apus import LISTENING
from ..endpoint import SWIFT_KEY, SWIFT_USER
from ..process import Word, fail, words

PATIENCE_SECONDS = 240
USER_FLAGS = ["--user", f"{SWIFT_USER}:{SWIFT_KEY}"]


def wait_until(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        if time.monotonic() > deadline:
            fail(f"gave up waiting until {what}")
        time.sleep(0.1)


def free_address() -> str:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


class Site:
    """Leaving it kills whatever still runs."""

    def __init__(self, folder: Path, env: dict[str, str]) -> None:
        folder.mkdir()
        self.folder, self.env = folder, env
        self.members: list[Member] = []

    def __enter__(self) -> "Site":
        return self

    def __exit__(self, *_: object) -> None:
        for process in filter(None, (member.process for member in self.members)):
            process.kill()
            process.wait()

    def add(self, name: str, *command: Word, address: str = "") -> "Member":
        self.members.append(Member(self, name, words(*command), address or free_address()))
        return self.members[-1]

    def run(self, binary: Path, *command: Word) -> tuple[bool, str]:
        """Whether a command succeeded, and all that it printed."""
        try:
            done = subprocess.run(
                words(binary, *command),
                cwd=self.folder,
                env=os.environ | self.env,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                timeout=PATIENCE_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired:
            fail(f"`{binary} {command[0]}` keeps running")
        return done.returncode == 0, done.stdout

    def expect(self, binary: Path, *command: Word, saying: str = "", succeeds: bool = True) -> str:
        succeeded, output = self.run(binary, *command)
        if succeeded != succeeds or saying not in output:
            wanted = "succeed" if succeeds else "fail"
            fail(f"`{' '.join(words(binary, *command))}` should {wanted} and say {saying!r}:\n{output}")
        return output


class Member:
    def __init__(self, site: Site, name: str, command: list[str], address: str) -> None:
        self.site, self.name, self.command, self.address = site, name, command, address
        self.port = int(address.rpartition(":")[2])
        self.process: subprocess.Popen[bytes] | None = None

    def start(self, binary: Path, *more: Word) -> None:
        log = self.site.folder / f"{self.name}.log"
        with open(log, "ab") as output:
            earlier = output.tell()
            self.process = process = subprocess.Popen(
                words(binary, *self.command, "--listen", self.address, *more),
                cwd=self.site.folder,
                env=os.environ | self.site.env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

        def listens() -> object:
            if process.poll() is not None:
                fail(f"{self.name} did not start; see {log}")
            return LISTENING.search(log.read_bytes()[earlier:].decode(errors="replace"))

        wait_until(f"{self.name} listens", listens)

    def stop(self) -> None:
        assert self.process
        self.process.terminate()
        if status := self.process.wait(PATIENCE_SECONDS):
            fail(f"{self.name} ended with status {status}")
