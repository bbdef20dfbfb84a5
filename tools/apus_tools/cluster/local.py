"""A cluster on loopback: PostgreSQL, storage nodes in zones of their own, and a proxy."""

import secrets
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from .. import apus
from ..process import Word
from . import postgres


@dataclass(frozen=True)
class Cluster:
    proxy: apus.Apus
    database: postgres.Postgres
    env: dict[str, str]
    disks: list[Path]
    # Closing one kills that storage node.
    nodes: list[ExitStack]


def storage_node(
    binary: Path, disk: Path, logs: Path, env: dict[str, str]
) -> AbstractContextManager[apus.Apus]:
    command: list[Word] = [binary.resolve(), "storage", "--data", disk, "--zone", disk.name]
    return apus.running(*command, log=logs / f"{disk.name}.log", env=env)


@contextmanager
def running(
    binary: Path, *proxy_options: Word, logs: Path, nodes: int = 3, env: dict[str, str] | None = None
) -> Iterator[Cluster]:
    with ExitStack() as stack:
        database, folder = stack.enter_context(postgres.running()), stack.enter_context(apus.scratch_folder())
        env = {"APUS_CATALOG": database.url, "APUS_CLUSTER_SECRET": secrets.token_hex(16)} | (env or {})
        disks = [folder / f"disk{number}" for number in range(nodes)]
        held = [stack.enter_context(ExitStack()) for _ in disks]
        for disk, holder in zip(disks, held, strict=True):
            holder.enter_context(storage_node(binary, disk, logs, env))
        proxy = apus.running(binary.resolve(), "proxy", *proxy_options, log=logs / "proxy.log", env=env)
        yield Cluster(stack.enter_context(proxy), database, env, disks, held)
