"""Running other programs."""

import argparse
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

Word = str | int | Path


def fail(message: str) -> NoReturn:
    sys.exit(f"{Path(sys.argv[0]).name}: {message}")


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    """The parser of a command. From here on SIGTERM unwinds, so the command stops what it started."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    return argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )


def words(*command: Word) -> list[str]:
    return [str(word) for word in command]


def output_of(*command: Word, stdin: str = "", worst_status: int = 0) -> str:
    """Runs a command quietly. If it fails, so does this program, with the end of its output."""
    try:
        done = subprocess.run(words(*command), input=stdin, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        fail(f"{command[0]} is not installed")
    if not 0 <= done.returncode <= worst_status:
        fail(f"{' '.join(words(*command))} failed:\n{done.stdout[-1500:]}{done.stderr[-1500:]}")
    return done.stdout


def as_root(*command: Word, stdin: str = "") -> str:
    return output_of(*([] if os.geteuid() == 0 else ["sudo"]), *command, stdin=stdin)
