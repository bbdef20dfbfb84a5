"""What the commands that turn erasure coding on share."""

import argparse
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .process import Word

# A snapshot closes the open volumes, so that they are coded within seconds and not minutes.
HURRIED = {"APUS_STORE_SNAPSHOT_INTERVAL": "1s", "APUS_STORE_UPKEEP_INTERVAL": "100ms"}


@dataclass(frozen=True)
class Scheme:
    data: int
    parity: int

    def __str__(self) -> str:
        return f"{self.data}+{self.parity}"

    @property
    def shards(self) -> int:
        return self.data + self.parity

    def policy_keys(self) -> str:
        """For an inline table of `policies`, which then codes each volume as soon as it closes."""
        return f'erasure = "{self}", erasure_after = "0s"'

    def write_settings(self, folder: Path) -> Path:
        (folder / "apus.toml").write_text(f'policies = [{{ name = "coded", {self.policy_keys()} }}]\n')
        return folder / "apus.toml"


def scheme(text: str) -> Scheme:
    if not (match := re.fullmatch(r"(\d+)\+(\d+)", text)):
        raise argparse.ArgumentTypeError("a scheme is written as 4+2")
    found = Scheme(int(match[1]), int(match[2]))
    if min(found.data, found.parity) < 2 or found.shards > 16:
        raise argparse.ArgumentTypeError("a scheme has at least 2 shards of each kind, and at most 16 in all")
    return found


def is_coded(status: dict[str, Any]) -> bool:
    """Whether the first policy's volumes are. One below 1 MiB waits to be merged, and there may be a few."""
    policy = status["policies"][0]
    return bool(policy["scheme"] and policy["waiting_bytes"] < 8 << 20)


def data_folders(folder: Path, count: int) -> list[Path]:
    return [folder / f"disk{number}" for number in range(count)]


def as_options(folders: list[Path]) -> list[Word]:
    return [word for folder in folders for word in ("--data", str(folder))]


def shard_files(folder: Path) -> list[Path]:
    return list(folder.glob("volumes/*-ec0ded*"))
