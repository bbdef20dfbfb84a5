"""Runs the commands on the manual's pages, with real clients, and compares the output that they show.

    manual [--apus BINARY] [PAGE ...]     such as docs/backup.md; by default all
    manual --apus BINARY -k WALK          only the walks whose names hold this

It fails if a block of commands is neither run nor marked `<!-- not run: REASON -->`. Each walk through a
page gets a throwaway copy of this machine with no network, which takes root or sudo.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .. import PEERS_HOME, ROOT, apus
from ..process import argument_parser, fail, words
from . import machine, pages, walks

# Walks spend much of their time waiting for a server.
WALKS_AT_ONCE = 3


def take(name: str, binary: Path, path: str) -> set[str] | None:
    """The places of the blocks that a walk ran, or None if it failed."""
    started = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="apus-manual-") as scratch:
        # The shell is the first process there, and so collects those whose parents have ended.
        first = ["env", f"PEERS_HOME={PEERS_HOME}", "sh", "-c", '"$@"; exit $?', "sh"]
        inside = words(sys.executable, "-B", "-m", f"{__package__}.inside", name, binary, scratch, path)
        done = subprocess.run(
            [*machine.UNSHARE, *first, *inside],
            cwd=ROOT / "tools",
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
    verdict = f"FAILED\n{done.stderr}" if done.returncode else "ok"
    print(f"{time.monotonic() - started:5.1f} s  {name}: {verdict}", flush=True)
    return None if done.returncode else set(done.stdout.split())


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--apus", type=Path, metavar="BINARY", help="by default a fresh debug build")
    parser.add_argument("-k", dest="pattern", metavar="WALK", default="")
    parser.add_argument("pages", nargs="*", metavar="PAGE", default=pages.every_page())
    args = parser.parse_args()
    if unknown := set(args.pages) - set(pages.every_page()):
        parser.error(f"{min(unknown)} is no page; name one as in docs/backup.md")
    if not machine.is_allowed():
        if "CI" in os.environ:
            fail("this machine doesn't allow private mounts and networks")
        print("manual: SKIPPED, because this machine doesn't allow private mounts and networks")
        return
    binary = (args.apus or apus.build()).resolve()
    path = ":".join(words(*machine.install_programs()))
    names = [name for name, walk in walks.load().items() if walk.page in args.pages and args.pattern in name]
    with ThreadPoolExecutor(WALKS_AT_ONCE) as pool:
        outcomes = list(pool.map(lambda name: take(name, binary, path), names))
    if failed := [name for name, outcome in zip(names, outcomes, strict=True) if outcome is None]:
        fail(f"failed: {', '.join(failed)}")
    ran = {place for outcome in outcomes for place in outcome or ()}
    if args.pattern:
        sys.exit(0 if names else f"no walk's name holds {args.pattern}")
    blocks = [block for page in args.pages for block in pages.blocks(page)]
    if missed := [block.place for block in blocks if block.must_run and block.place not in ran]:
        fail(f"no walk runs these blocks, and they aren't marked as not run: {', '.join(missed)}")
    marked = sum(bool(block.why_not_run) for block in blocks)
    print(f"manual: {len(names)} walks ran {len(ran)} blocks; {marked} are marked as not run")
