"""What can be measured, and how each is started and reached."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from .. import apus, coding, peers
from ..certificate import make_certificate
from ..cluster import local
from ..endpoint import SWIFT_KEY, SWIFT_USER, Endpoint, S3Endpoint, SwiftEndpoint
from ..peers.peer import Peer
from ..process import fail, output_of

CODING_SECONDS_MAX = 900
CLUSTER_NODES = 4
OTHER_APUS = "other"


@dataclass(frozen=True)
class Setup:
    binary: Path
    api: str
    port_offset: int
    erasure: coding.Scheme | None = None
    is_secure: bool = False
    is_cluster: bool = False
    other_binary: Path | None = None


@dataclass(frozen=True)
class Running:
    endpoint: Endpoint
    folder: Path
    peak_memory_mib: Callable[[], float | None] = lambda: None
    prepare_reads: Callable[[], None] = lambda: None
    # Set if `endpoint` may be another API's.
    over_s3: Endpoint | None = None


class OneFile(Endpoint):
    """nginx, which answers for every object with the same 4 KiB file."""

    def url(self, method: str, path: str) -> str:
        return "/4k"

    def put(self, path: str, body: bytes = b"") -> None:
        pass


def endpoints(setup: Setup, port: int) -> tuple[Endpoint, Endpoint]:
    """By the chosen API, and by S3's."""
    reach = SwiftEndpoint if setup.api == "swift" else S3Endpoint
    arguments = (port, SWIFT_USER, SWIFT_KEY, setup.is_secure)
    return reach(*arguments), S3Endpoint(*arguments)


@contextmanager
def start_apus_cluster(setup: Setup) -> Iterator[Running]:
    user = ("--user", f"{SWIFT_USER}:{SWIFT_KEY}")
    with (
        apus.scratch_folder() as logs,
        local.running(setup.binary, *user, logs=logs, nodes=CLUSTER_NODES) as cluster,
    ):
        endpoint, over_s3 = endpoints(setup, cluster.proxy.port)
        yield Running(endpoint, cluster.disks[0].parent, cluster.proxy.peak_memory_mib, over_s3=over_s3)


def start_apus(setup: Setup) -> AbstractContextManager[Running]:
    return start_apus_cluster(setup) if setup.is_cluster else start_apus_node(setup)


def start_other_apus(setup: Setup) -> AbstractContextManager[Running]:
    return start_apus(replace(setup, binary=setup.other_binary or fail("name the other Apus with --other")))


@contextmanager
def start_apus_node(setup: Setup) -> Iterator[Running]:
    with apus.scratch_folder() as folder, ExitStack() as process:
        options = coding.as_options(coding.data_folders(folder, setup.erasure.shards if setup.erasure else 1))
        if setup.erasure:
            options += ["--config", setup.erasure.write_settings(folder)]
        if setup.is_secure:
            chain, key = make_certificate(folder / "apus")
            options += ["--tls-cert", chain, "--tls-key", key]
        serve = (setup.binary, "serve", *options, "--user", f"{SWIFT_USER}:{SWIFT_KEY}")
        running = partial(apus.running, *serve, log=folder / "log", stops_cleanly=bool(setup.erasure))
        node, peak_mib = process.enter_context(running()), 0.0

        def peak_memory_mib() -> float:
            return max(peak_mib, node.peak_memory_mib())

        def restart(env: dict[str, str] | None = None) -> None:
            nonlocal node, peak_mib
            peak_mib = peak_memory_mib()
            process.close()
            node = process.enter_context(running(env=env, port=node.port))

        def code_volumes() -> None:
            """Or the reads would be of copies. A stop closes the open volumes at once."""
            if not setup.erasure:
                return
            print("Waiting until Apus has coded what it holds", file=sys.stderr)
            deadline = time.monotonic() + CODING_SECONDS_MAX
            while not is_coded(setup.binary, coding.data_folders(folder, 1)[0]):
                if time.monotonic() > deadline:
                    fail(f"Apus did not code its volumes within {CODING_SECONDS_MAX} s")
                restart({"APUS_STORE_UPKEEP_INTERVAL": "500ms"})
                node.wait_until_idle(30)
            restart()
            node.wait_until_idle(30)

        endpoint, over_s3 = endpoints(setup, node.port)
        yield Running(endpoint, folder, peak_memory_mib, code_volumes, over_s3)


def is_coded(binary: Path, data: Path) -> bool:
    return coding.is_coded(json.loads(output_of(binary, "status", "--json", "--data", data, worst_status=3)))


Starter = Callable[[Setup], AbstractContextManager[Running]]


def peer_starter(name: str, reach: type[Endpoint]) -> Starter:
    @contextmanager
    def start(setup: Setup) -> Iterator[Running]:
        nodes = CLUSTER_NODES if setup.is_cluster else 1
        peer = Peer(name, setup.port_offset, erasure=setup.erasure, is_secure=setup.is_secure, nodes=nodes)
        # Starting would first stop a peer that someone else is running there.
        peer.require_free(peer.port)
        peers.start(peer)
        try:
            yield Running(reach(peer.port, is_secure=setup.is_secure), peer.folder)
        finally:
            peer.stop()

    return start


@dataclass(frozen=True)
class Store:
    title: str
    start: Starter
    most_containers: int | None = None
    needs_warm_up: bool = False
    speaks_s3: bool = True


STORES = {
    "apus": Store("Apus", start_apus),
    OTHER_APUS: Store("The other Apus", start_other_apus),
    "swift": Store("Swift", peer_starter("swift", SwiftEndpoint), speaks_s3=False),
    "swift-pypy": Store(
        "Swift, PyPy", peer_starter("swift-pypy", SwiftEndpoint), needs_warm_up=True, speaks_s3=False
    ),
    "minio": Store("MinIO", peer_starter("minio", S3Endpoint)),
    # SeaweedFS gives each bucket seven volumes of its own, out of 64.
    "seaweedfs": Store("SeaweedFS", peer_starter("seaweedfs", S3Endpoint), most_containers=8),
    "garage": Store("Garage", peer_starter("garage", S3Endpoint)),
    "nginx": Store("nginx", peer_starter("nginx", OneFile)),
}
