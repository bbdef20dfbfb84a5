"""Tries an upgrade from the first release, or makes the fixtures of a format.

    upgrade [VERB] [--old BINARY] [--apus BINARY]

all       both of the next two, and the default
cluster   upgrades three storage nodes and two proxies one at a time under writes, rolls them all back,
          upgrades them again and finishes. It fails if one request does, or if the old binary then starts.
node      the same with a lone node, whose requests wait while it restarts
fixtures  writes a node's and a cluster's stores, as --apus makes them, to crates/apus/tests/fixtures
"""

import shutil
import tempfile
from pathlib import Path

from .. import PEERS_HOME, ROOT, apus
from ..process import argument_parser, output_of
from . import fixtures, rehearsal

RELEASE = "66202b5"


def build_release() -> Path:
    """Its source comes from this repository's history, and its build is kept for the next run."""
    source = PEERS_HOME / "releases" / RELEASE
    source.mkdir(parents=True, exist_ok=True)
    output_of("git", "-C", ROOT, "archive", f"--output={source}.tar", RELEASE)
    output_of("tar", "-xf", f"{source}.tar", "-C", source)
    return apus.build(source=source)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("verb", nargs="?", default="all", choices=["all", "cluster", "node", "fixtures"])
    parser.add_argument("--old", type=Path, metavar="BINARY", help=f"default: a build of commit {RELEASE}")
    parser.add_argument("--apus", type=Path, metavar="BINARY", help="default: a build of this tree")
    args = parser.parse_args()
    for binary in (args.old, args.apus):
        if binary and not binary.is_file():
            parser.error(f"there is no binary at {binary}")
    new = (args.apus or apus.build()).resolve()

    (PEERS_HOME / "upgrade").mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=f"{args.verb}-", dir=PEERS_HOME / "upgrade"))
    print(f"After a failure, the logs and the data stay in {folder}", flush=True)
    if args.verb == "fixtures":
        fixtures.write(new, folder)
    else:
        # A copy, as the two builds may share a target folder.
        new = Path(shutil.copy(new, folder / "apus"))
        old = (args.old or build_release()).resolve()
        if args.verb != "node":
            rehearsal.cluster(old, new, folder / "cluster")
        if args.verb != "cluster":
            rehearsal.node(old, new, folder / "node")
    shutil.rmtree(folder)
