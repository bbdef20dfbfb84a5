"""Writers behind a stand-in for a load balancer. No request is tried twice, and none may fail."""

import random
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ..moving.client import Client
from ..process import fail
from . import s3
from .site import wait_until

WRITERS, NAMES_FOR_EACH = 4, 25
# What each proxy answers between one step and the next.
REQUESTS_FOR_EACH_STEP = 40
CONTAINERS = {"plain": {}, "versioned": {"X-Versions-Enabled": "true"}}


class Balancer:
    """Gives each request a port that is in service, and holds it while none is."""

    def __init__(self, ports: list[int]) -> None:
        self.ports = list(ports)
        self.running: Counter[int] = Counter()
        self.answered: Counter[int] = Counter()
        self.changed = threading.Condition()

    @contextmanager
    def port(self) -> Iterator[int]:
        with self.changed:
            self.changed.wait_for(lambda: self.ports)
            port = random.choice(self.ports)
            self.running[port] += 1
        try:
            yield port
        finally:
            with self.changed:
                self.running[port] -= 1
                self.answered[port] += 1
                self.changed.notify_all()

    @contextmanager
    def without(self, port: int) -> Iterator[None]:
        """Drains the port for the length of the block. One that isn't balanced needs nothing."""
        with self.changed:
            is_balanced = port in self.ports
            self.ports = [it for it in self.ports if it != port]
            self.changed.wait_for(lambda: not self.running[port])
        yield
        with self.changed:
            self.ports += [port] * is_balanced
            self.changed.notify_all()


class Load:
    """Runs for the length of a block. Each writer has names of its own, and so knows what they hold."""

    def __init__(self, ports: list[int]) -> None:
        self.balancer, self.client = Balancer(ports), Client.sign_in(ports[0])
        self.stored: dict[str, bytes] = {}
        self.failures: list[str] = []
        self.stopping = threading.Event()
        self.threads = [threading.Thread(target=self.write, args=[it], daemon=True) for it in range(WRITERS)]

    def __enter__(self) -> "Load":
        for name, headers in CONTAINERS.items():
            self.client.ok("PUT", f"/{name}", headers)
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self.stopping.set()
        if failure is None:
            for thread in self.threads:
                thread.join()
            self.require_no_failure()

    def require_no_failure(self) -> None:
        if self.failures:
            fail(f"a request failed: {self.failures[0][:1000]}")

    def go_on(self) -> None:
        """Returns once every proxy has answered some more."""
        before = self.balancer.answered.copy()

        def has_gone_on() -> bool:
            self.require_no_failure()
            answered = self.balancer.answered
            return all(answered[it] >= before[it] + REQUESTS_FOR_EACH_STEP for it in self.balancer.ports)

        wait_until("more requests are answered", has_gone_on)

    def verify(self) -> None:
        """Reads everything, and holds the listings and counts against it. The writers must have stopped."""
        for path in self.stored:
            self.read(path)
        for container in CONTAINERS:
            prefix = f"/{container}/"
            names = sorted(path.removeprefix(prefix) for path in self.stored if path.startswith(prefix))
            listing = self.client.ok("GET", f"/{container}", query="format=json")
            count = int(listing.headers["x-container-object-count"])
            if ([item["name"] for item in listing.json()], count) != (names, len(names)):
                fail(f"the listing or the count of {container} differs from what was acknowledged")

    def write(self, writer: int) -> None:
        choices = random.Random(writer)
        while not self.stopping.is_set():
            path = f"/{choices.choice(list(CONTAINERS))}/{writer}-{choices.randrange(NAMES_FOR_EACH)}"
            body = choices.randbytes(2_500_000 if choices.random() < 0.03 else choices.randrange(20_000))
            try:
                self.change(path, body, choices.choices(["put", "multipart", "delete"], [6, 1, 2])[0])
                self.read(path)
            except (AssertionError, OSError, LookupError, ValueError) as error:
                self.failures.append(f"{path}: {error!r}")
                return

    def change(self, path: str, body: bytes, kind: str) -> None:
        if kind == "delete" and path in self.stored:
            with self.balancer.port() as port:
                replace(self.client, port=port).ok("DELETE", path)
            del self.stored[path]
            return
        if kind == "multipart":
            # Each step may meet another release.
            with self.balancer.port() as port:
                upload = s3.begin_upload(port, path)
            with self.balancer.port() as port:
                etag = s3.upload_part(port, path, upload, body)
            with self.balancer.port() as port:
                s3.complete_upload(port, path, upload, etag)
        else:
            with self.balancer.port() as port:
                replace(self.client, port=port).ok("PUT", path, body=body)
        self.stored[path] = body

    def read(self, path: str) -> None:
        with self.balancer.port() as port:
            reply = replace(self.client, port=port).call("GET", path)
        is_right = (
            (reply.status, reply.body) == (200, self.stored[path])
            if path in self.stored
            else reply.status == 404
        )
        assert is_right, f"GET {path} answered {reply.status} with {len(reply.body)} bytes"
