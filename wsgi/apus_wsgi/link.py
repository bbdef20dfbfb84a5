"""Requests from the host to Apus, over the socket that Apus opens for the host alone."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote

from eventlet.green import socket
from swift.common.bufferedhttp import BufferedHTTPConnection
from swift.common.exceptions import ChunkReadError
from swift.common.swob import Request, wsgi_quote

VERSION = 1
CALL_HEADER = "X-Apus-Call"
CHUNK_BYTES = 256 * 1024
HOP_BY_HOP = frozenset(["connection", "expect", "keep-alive", "transfer-encoding", "content-length"])

Call = dict[str, Any]
Environ = dict[str, Any]


class Connection(BufferedHTTPConnection):  # type: ignore[misc]
    """For one request. Opening a Unix socket costs too little for a pool to pay."""

    def __init__(self, path: str) -> None:
        super().__init__("apus")
        self.socket_path = path

    def connect(self) -> None:
        self._connected_time = 0
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.connect(self.socket_path)


class Answer:
    """Apus's response, as a WSGI iterable."""

    def __init__(self, connection: Connection) -> None:
        self.connection, self.response = connection, connection.getresponse()
        self.status = f"{self.response.status} {self.response.reason}"
        headers = self.response.getheaders()
        self.headers = [it for it in headers if it[0].lower() not in ("connection", "transfer-encoding")]

    def __iter__(self) -> Iterator[bytes]:
        while chunk := self.response.read1(CHUNK_BYTES):
            yield chunk
        if self.response.length:
            raise ChunkReadError("Apus cut its answer off")

    def close(self) -> None:
        self.response.close()
        self.connection.close()


def send(socket_path: str, request: Request, call: Call, *, with_body: bool) -> Answer:
    connection = Connection(socket_path)
    try:
        target = wsgi_quote(request.environ.get("SCRIPT_NAME", "") + request.environ["PATH_INFO"])
        if request.query_string:
            target += "?" + quote(request.query_string, safe="%&=+", encoding="latin-1")
        connection.putrequest(request.method, target, skip_host=True, skip_accept_encoding=True)
        for name, value in request.headers.items():
            if value is not None and name.lower() not in HOP_BY_HOP and name != CALL_HEADER:
                connection.putheader(name, str(value))
        connection.putheader(CALL_HEADER, base64.b64encode(json.dumps(call).encode()))

        pieces: Iterable[bytes] = ()
        if with_body and request.is_chunked:
            connection.putheader("Transfer-Encoding", "chunked")
            pieces = chunks(request.environ["wsgi.input"])
        elif with_body and request.content_length is not None:
            connection.putheader("Content-Length", request.content_length)
            pieces = exactly(request.content_length, request.environ["wsgi.input"])
        connection.endheaders()
        for piece in pieces:
            try:
                connection.sock.sendall(piece)
            except (BrokenPipeError, ConnectionResetError):
                # Apus has refused the request without reading all of it, and its answer is waiting.
                break
        return Answer(connection)
    except BaseException:
        # Apus stores nothing of a body that ends early.
        connection.close()
        raise


def chunks(source: Any) -> Iterator[bytes]:
    while chunk := source.read(CHUNK_BYTES):
        yield b"%x\r\n%b\r\n" % (len(chunk), chunk)
    yield b"0\r\n\r\n"


def exactly(length: int, source: Any) -> Iterator[bytes]:
    """Holds the last piece back until the source has ended, since a filter may refuse a body at its end."""
    held = b""
    while chunk := source.read(CHUNK_BYTES):
        length -= len(chunk)
        if length < 0:
            raise ChunkReadError("the body is longer than its Content-Length")
        if length:
            yield chunk
        else:
            held = chunk
    if length:
        raise ChunkReadError("the body is shorter than its Content-Length")
    if held:
        yield held
