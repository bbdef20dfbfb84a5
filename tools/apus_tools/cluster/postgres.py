"""A scratch PostgreSQL server, on its default settings."""

import os
import secrets
import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .. import install
from ..process import Word, fail, output_of


def programs() -> Path:
    install.debian("postgresql")
    found = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=shutil.which("initdb"))
    return Path(found or fail("PostgreSQL 15 or later is not installed")).parent


def unprivileged() -> list[Word]:
    """What goes before a command of PostgreSQL, which refuses to run as root."""
    drop: list[Word] = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
    return [*(drop if os.geteuid() == 0 else []), "env", "--chdir=/"]


@contextmanager
def unprivileged_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="apus-postgres-", dir="/var/tmp") as folder:
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
        yield Path(folder)


@dataclass(frozen=True)
class Postgres:
    url: str
    pid: int

    def sql(self, statement: str) -> str:
        return output_of(programs() / "psql", "--no-psqlrc", "-qAt", self.url, stdin=statement).strip()


@contextmanager
def running() -> Iterator[Postgres]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with unprivileged_folder() as folder:
        password, data = secrets.token_hex(16), folder / "data"
        (folder / "password").write_text(password)
        options = ["--no-locale", "--auth=scram-sha-256", "--username=apus", f"--pwfile={folder}/password"]
        output_of(*unprivileged(), programs() / "initdb", *options, data)
        control = [*unprivileged(), programs() / "pg_ctl", "--pgdata", data]
        output_of(*control, "start", "--log", folder / "log", "-o", f"-p {port} -h 127.0.0.1 -k ''")
        try:
            pid = int((data / "postmaster.pid").read_text().split()[0])
            yield Postgres(f"postgres://apus:{password}@127.0.0.1:{port}/postgres", pid)
        finally:
            output_of(*control, "stop", "--mode=immediate")
