"""The object stores that Apus is compared with."""

from collections.abc import Callable

from . import servers, swift
from .peer import Peer

STARTERS: dict[str, Callable[[Peer], None]] = {
    "swift": swift.start,
    "swift-pypy": swift.start,
    "minio": servers.start_minio,
    "seaweedfs": servers.start_seaweedfs,
    "garage": servers.start_garage,
    "nginx": servers.start_nginx,
}


def start(peer: Peer) -> None:
    """Starts a peer afresh, with no data."""
    peer.stop()
    peer.folder.mkdir(parents=True)
    try:
        STARTERS[peer.name](peer)
    except BaseException:
        peer.stop()
        raise
