"""What can be measured, and how each is started and reached."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from .. import apus, peers
from ..endpoint import SWIFT_KEY, SWIFT_USER, Endpoint, S3Endpoint, SwiftEndpoint
from ..peers.peer import Peer


@dataclass(frozen=True)
class Setup:
    binary: Path
    api: str
    port_offset: int


@dataclass(frozen=True)
class Running:
    endpoint: Endpoint
    peak_memory_mib: Callable[[], float | None] = lambda: None


class OneFile(Endpoint):
    """nginx, which answers for every object with the same 4 KiB file."""

    def url(self, method: str, path: str) -> str:
        return "/4k"

    def put(self, path: str, body: bytes = b"") -> None:
        pass


@contextmanager
def start_apus(setup: Setup) -> Iterator[Running]:
    with (
        apus.scratch_folder() as folder,
        apus.one_node(setup.binary, "--user", f"{SWIFT_USER}:{SWIFT_KEY}", log=folder / "log") as node,
    ):
        endpoint = (SwiftEndpoint if setup.api == "swift" else S3Endpoint)(node.port, SWIFT_USER, SWIFT_KEY)
        yield Running(endpoint, node.peak_memory_mib)


Starter = Callable[[Setup], AbstractContextManager[Running]]


def peer_starter(name: str, reach: Callable[[int], Endpoint]) -> Starter:
    @contextmanager
    def start(setup: Setup) -> Iterator[Running]:
        peer = Peer(name, setup.port_offset)
        # Starting would first stop a peer that someone else is running there.
        peer.require_free(peer.port)
        peers.start(peer)
        try:
            yield Running(reach(peer.port))
        finally:
            peer.stop()

    return start


@dataclass(frozen=True)
class Store:
    title: str
    start: Starter
    most_containers: int | None = None
    needs_warm_up: bool = False


STORES = {
    "apus": Store("Apus", start_apus),
    "swift": Store("Swift", peer_starter("swift", SwiftEndpoint)),
    "swift-pypy": Store("Swift, PyPy", peer_starter("swift-pypy", SwiftEndpoint), needs_warm_up=True),
    "minio": Store("MinIO", peer_starter("minio", S3Endpoint)),
    # SeaweedFS gives each bucket seven volumes of its own, out of 64.
    "seaweedfs": Store("SeaweedFS", peer_starter("seaweedfs", S3Endpoint), most_containers=8),
    "garage": Store("Garage", peer_starter("garage", S3Endpoint)),
    "nginx": Store("nginx", peer_starter("nginx", OneFile)),
}
