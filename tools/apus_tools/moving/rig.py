"""The servers that these tests start."""

import os
import select
import socket
import socketserver
import ssl
import subprocess
import tempfile
import threading
import time
import unittest
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import ClassVar
from urllib.parse import urlsplit

from .. import ROOT, apus, install
from ..certificate import make_certificate
from ..process import Word, words

USERS = (ROOT / "examples/conformance.toml").read_text()


def eventually(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)


@contextmanager
def scratch() -> Iterator[Path]:
    """Its path is short, as a Unix socket's has to be."""
    with tempfile.TemporaryDirectory(prefix="apus-") as folder:
        yield Path(folder)


@contextmanager
def node(binary: Path, settings: str, env: dict[str, str] | None = None) -> Iterator[apus.Apus]:
    with apus.scratch_folder() as folder:
        (folder / "apus.toml").write_text(settings)
        command: list[Word] = [binary, "serve", "--data", folder / "data", "--config", folder / "apus.toml"]
        with apus.running(*command, log=folder / "log", env=env) as running:
            try:
                yield running
            except Exception as error:
                error.add_note((folder / "log").read_text()[-3000:])
                raise


@contextmanager
def wsgi_host(config: Path, folder: Path, *options: Word, pypy: bool) -> Iterator[subprocess.Popen[bytes]]:
    python = (install.swift_under_pypy() if pypy else install.swift()) / "python"
    paths = [ROOT / "wsgi", ROOT / "examples/wsgi", Path(__file__).with_name("filters")]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(words(*paths)), "PYTHONDONTWRITEBYTECODE": "1"}
    command, log = words(python, "-m", "apus_wsgi", config, "--folder", folder, *options), folder / "log"
    with open(log, "w") as output:
        host = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        eventually("the host listens", lambda: "is listening" in log.read_text() or host.poll() is not None)
        assert host.poll() is None, log.read_text()
        yield host
    finally:
        host.kill()
        host.wait()


@contextmanager
def behind_tls(
    url: str, folder: Path, rewrite: Callable[[bytes], bytes] = bytes, shown: str = "server"
) -> Iterator[str]:
    """The URL of a front for a server on loopback, which authority.pem in the folder vouches for.

    What clients send passes through `rewrite`. With `shown="authority"`, the front is self-signed.
    """
    address = ["-addext", "subjectAltName=IP:127.0.0.1"]
    make_certificate(folder / "authority", *address)
    signer: list[Word] = ["-CA", folder / "authority.pem", "-CAkey", folder / "authority.key"]
    make_certificate(folder / "server", *signer, *address, "-addext", "basicConstraints=CA:FALSE")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / f"{shown}.pem", folder / f"{shown}.key")
    target = urlsplit(url)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with (
                suppress(OSError),
                context.wrap_socket(self.request, server_side=True) as front,
                socket.create_connection((target.hostname, target.port or 80)) as back,
            ):
                while True:
                    source = select.select([front, back], [], [])[0][0]
                    if not (data := source.recv(1 << 16)):
                        return
                    if source is front:
                        back.sendall(rewrite(data))
                    else:
                        front.sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"https://127.0.0.1:{server.server_address[1]}{target.path}"
        finally:
            server.shutdown()


class Case(unittest.TestCase):
    """The command sets these before any test runs."""

    binary: ClassVar[Path]
    pypy: ClassVar[bool]
    maxDiff = None

    def apus(self, *arguments: Word, status: int = 0, env: dict[str, str] | None = None) -> str:
        """What a command prints, on both streams."""
        command = words(self.binary, *arguments)
        done = subprocess.run(
            command, env=env or {}, capture_output=True, text=True, timeout=300, check=False
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stdout + done.stderr
