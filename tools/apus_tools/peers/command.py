"""Installs, starts and stops the object stores that Apus is compared with, all on loopback.

    peer start NAME [--replicas N] [--full] [--no-fsync] [--port-offset N]
    peer stop NAME [--port-offset N]
    peer path PROGRAM       installs a client or a server, such as rclone, and prints its path

NAME        port   credentials
swift       8090   test:tester / testing (TempAuth, and S3 with --full)
swift-pypy  8091   the same, with the proxy under PyPy (warm it up for a minute)
minio       8092   GK and 24 zeros / 64 ones
seaweedfs   8093   the same
garage      8094   the same
nginx       8095   none; serves /4k from the page cache: the ceiling for an HTTP GET

Each start begins empty, and every store flushes a write to disk before it answers.
Packages and data go in $PEERS_HOME, by default ~/.cache/apus-peers.
"""

from .. import install
from ..process import argument_parser
from . import STARTERS, start
from .peer import Peer


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("verb", choices=["start", "stop", "path"])
    parser.add_argument("name")
    parser.add_argument("--replicas", type=int, default=1, help="copies that Swift keeps")
    parser.add_argument("--full", action="store_true", help="every middleware, not Swift's fastest pipeline")
    parser.add_argument("--no-fsync", action="store_true", help="for SeaweedFS and Garage")
    parser.add_argument("--port-offset", type=int, default=0, help="runs a second one beside the first")
    args = parser.parse_args()
    if args.verb == "path":
        print(install.program(args.name))
        return
    if args.name not in STARTERS:
        parser.error(f"NAME is one of: {', '.join(STARTERS)}")
    peer = Peer(args.name, args.port_offset, args.replicas, args.full, not args.no_fsync)
    if args.verb == "stop":
        peer.stop()
    else:
        start(peer)
        print(f"http://127.0.0.1:{peer.port}")
