"""One client that moves large objects, one after another."""

import http.client
import os
import time
from collections.abc import Iterable
from contextlib import closing

from .endpoint import Endpoint
from .process import fail

PIECE_BYTES = 1 << 20


def transfer(endpoint: Endpoint, method: str, targets: Iterable[str], size: int, seconds: int) -> list[float]:
    """The time that each object took. Any answer but a whole and good one is a failure."""
    body = bytearray(os.urandom(size)) if method == "PUT" else None
    piece, times = bytearray(PIECE_BYTES), list[float]()
    with closing(endpoint.connect()) as connection:
        for target in targets:
            if sum(times) >= seconds:
                break
            if body:
                body[:16] = os.urandom(16)
            started, received = time.monotonic(), 0
            try:
                connection.request(method, target, body, endpoint.headers)
                reply = connection.getresponse()
                while count := reply.readinto(piece):
                    received += count
            except (OSError, http.client.HTTPException) as error:
                fail(f"{method} {endpoint.origin}{target[:80]} failed: {error}")
            if reply.status >= 300 or (method == "GET" and received != size):
                fail(f"{method} {endpoint.origin}{target[:80]} gave {reply.status} and {received} bytes")
            times.append(time.monotonic() - started)
    return times
