"""One walk, on a machine of its own. The command starts this under `unshare`."""

import sys
import traceback
from pathlib import Path

from . import machine, walks
from .reader import Reader
from .terminal import Terminal


def main(name: str, binary: str, scratch: str, path: str) -> None:
    """Prints the place of each block that it ran."""
    walk = walks.load()[name]
    machine.enter(Path(scratch), Path(binary))
    reader = Reader(walk.page, Terminal(machine.environment(path)))
    try:
        walk.steps(reader)
    except Exception as error:
        for server in reader.servers[-3:]:
            print(f"--- the end of the output of {server.command}", server.output()[-600:], file=sys.stderr)
        frames = traceback.extract_tb(error.__traceback__)
        steps = traceback.format_list([frame for frame in frames if "/walks/" in frame.filename])
        sys.exit(f"{''.join(steps)}{type(error).__name__}: {error}")
    print(*reader.used, sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
