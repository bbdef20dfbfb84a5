"""Clients that race on a few names through every proxy, and record what they asked and heard."""

import http.client
import itertools
import random
import threading
import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass

from ..endpoint import SWIFT_KEY, SWIFT_USER

CLIENTS_FOR_EACH_PROXY = 4
NAMES_AT_ONCE = 3
# A name is left for a new one after so many operations, or so many unknown outcomes, each of which can
# double the checker's work. So what a name last held also has to outlast every later fault.
OPERATIONS_MAX, UNKNOWN_MAX = 60, 4
ABSENT, GARBLED = 0, -1
METHODS = {"put": "PUT", "create": "PUT", "delete": "DELETE", "get": "GET"}
ANSWERS = {
    "put": {201: "ok"},
    "create": {201: "ok", 412: "refused"},
    "delete": {204: "ok", 404: "refused"},
    "get": {200: "ok", 404: "ok"},
}


@dataclass(frozen=True)
class Operation:
    name: str
    kind: str
    value: int
    outcome: str
    call: int
    # Called `return` by the checker.
    end: int
    proxy: str


def body_of(value: int) -> bytes:
    """Every value has a body of its own, and some take several chunks."""
    return b"%015d\n" % value * (150_000 if value % 50 == 0 else 1 + value % 500)


def value_in(body: bytes) -> int:
    value = int(body[:15]) if body[:15].isdigit() else GARBLED
    return value if body == body_of(value) else GARBLED


class Clients:
    def __init__(self, proxies: list[str], seed: int) -> None:
        self.proxies, self.seed = proxies, seed
        self.history: list[Operation] = []
        self.statuses: Counter[int | str] = Counter()
        self.numbers = itertools.count(1)
        self.names = [f"n{next(self.numbers)}" for _ in range(NAMES_AT_ONCE)]
        self.wear: Counter[str] = Counter()
        self.lock, self.stopping = threading.Lock(), threading.Event()
        self.threads: list[threading.Thread] = []
        with closing(http.client.HTTPConnection(proxies[0], timeout=60)) as connection:
            connection.request(
                "GET", "/auth/v1.0", None, {"X-Auth-User": SWIFT_USER, "X-Auth-Key": SWIFT_KEY}
            )
            reply = connection.getresponse()
            reply.read()
            self.headers = {"X-Auth-Token": reply.headers["X-Auth-Token"]}
            self.container = f"/v1/{reply.headers['X-Storage-Url'].rpartition('/')[2]}/history"
            connection.request("PUT", self.container, b"", self.headers)
            connection.getresponse().read()

    def start(self) -> None:
        for number, proxy in enumerate(self.proxies * CLIENTS_FOR_EACH_PROXY):
            choices = random.Random(f"{self.seed} {number}")
            self.threads.append(threading.Thread(target=self.race, args=(proxy, choices), daemon=True))
            self.threads[-1].start()

    def stop(self) -> None:
        self.stopping.set()
        for thread in self.threads:
            thread.join()

    def race(self, proxy: str, choices: random.Random) -> None:
        while not self.stopping.is_set():
            kind = choices.choices(["get", "put", "create", "delete"], [5, 3, 1, 1])[0]
            was_answered = self.perform(proxy, kind, choices.choice(self.names))
            time.sleep(choices.uniform(0, 0.05) if was_answered else 0.3)

    def perform(self, proxy: str, kind: str, name: str) -> bool:
        """Whether the outcome is known."""
        value = next(self.numbers) if METHODS[kind] == "PUT" else ABSENT
        headers = self.headers | ({"If-None-Match": "*"} if kind == "create" else {})
        status: int | str
        with closing(http.client.HTTPConnection(proxy, timeout=40)) as connection:
            try:
                connection.connect()
            except OSError:
                return False
            call = time.monotonic_ns()
            try:
                body = body_of(value) if value else None
                connection.request(METHODS[kind], f"{self.container}/{name}", body, headers)
                reply = connection.getresponse()
                status, body = reply.status, reply.read()
                value = value_in(body) if status == 200 else value
            except (OSError, http.client.HTTPException):
                status = "no answer"
        outcome = ANSWERS[kind].get(status, "unknown") if isinstance(status, int) else "unknown"
        self.record(Operation(name, kind, value, outcome, call, time.monotonic_ns(), proxy), status)
        return outcome != "unknown"

    def record(self, operation: Operation, status: int | str) -> None:
        is_unknown = operation.outcome == "unknown"
        with self.lock:
            self.statuses[status] += 1
            if is_unknown and operation.kind == "get":
                return
            self.history.append(operation)
            self.wear[operation.name] += OPERATIONS_MAX // UNKNOWN_MAX if is_unknown else 1
            if self.wear[operation.name] >= OPERATIONS_MAX and operation.name in self.names:
                self.names[self.names.index(operation.name)] = f"n{next(self.numbers)}"

    def has_written_since(self, moment: int) -> bool:
        """Whether every proxy has acknowledged a PUT that began after the moment."""
        with self.lock:
            recent = [it for it in self.history[-500:] if it.call > moment and it.outcome == "ok"]
        return {it.proxy for it in recent if it.kind == "put"} == set(self.proxies)
