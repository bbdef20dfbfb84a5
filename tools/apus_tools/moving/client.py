"""A Swift client for tests, which sends names and headers as given and reads them as sent."""

import json
import socket
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote

Headers = Mapping[str, str]


@dataclass(frozen=True)
class Reply:
    status: int
    headers: dict[str, str]
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body or b"[]")

    @staticmethod
    def read(connection: socket.socket, method: str = "GET") -> "Reply":
        """By hand, since http.client drops the headers that follow a name beyond ASCII."""
        with connection.makefile("rb") as stream:
            status = int(stream.readline().split()[1])
            lines = (line.decode().partition(":") for line in iter(stream.readline, b"\r\n"))
            headers = {name.lower(): value.strip() for name, _, value in lines}
            if method == "HEAD" or status == 204:
                return Reply(status, headers, b"")
            if "content-length" in headers:
                return Reply(status, headers, stream.read(int(headers["content-length"])))
            chunks = []
            while size := int(stream.readline(), 16):
                chunks.append(stream.read(size + 2)[:-2])
            return Reply(status, headers, b"".join(chunks))


@dataclass(frozen=True)
class Client:
    port: int
    # What every path is appended to, already quoted, such as /v1/AUTH_test.
    root: str = ""
    token: str = ""

    @staticmethod
    def sign_in(port: int, user: str = "test:tester", key: str = "testing") -> "Client":
        headers = Client(port).ok("GET", "/auth/v1.0", {"X-Auth-User": user, "X-Auth-Key": key}).headers
        return Client(port, "/v1/" + headers["x-storage-url"].rpartition("/")[2], headers["x-auth-token"])

    def at(self, account: str) -> "Client":
        return replace(self, root=f"/v1/{account}")

    def holding(self, token: str) -> "Client":
        return replace(self, token=token)

    def begin(self, method: str, path: str, headers: Headers, query: str = "") -> socket.socket:
        target = self.root + quote(path) + (f"?{query}" if query else "")
        own = {"Host": f"127.0.0.1:{self.port}"} | ({"X-Auth-Token": self.token} if self.token else {})
        lines = "".join(f"{name}: {value}\r\n" for name, value in {**own, **headers}.items())
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=120)
        connection.sendall(f"{method} {target} HTTP/1.1\r\n{lines}\r\n".encode())
        return connection

    def call(
        self,
        method: str,
        path: str = "",
        headers: Headers | None = None,
        body: bytes | Iterable[bytes] = b"",
        query: str = "",
    ) -> Reply:
        if isinstance(body, bytes):
            framing = {"Content-Length": str(len(body))}
        else:
            framing = {"Transfer-Encoding": "chunked"}
            body = b"".join(b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in body) + b"0\r\n\r\n"
        with self.begin(method, path, {**framing, **(headers or {})}, query) as connection:
            connection.sendall(body)
            return Reply.read(connection, method)

    def status(self, method: str, path: str = "", headers: Headers | None = None) -> int:
        return self.call(method, path, headers).status

    def ok(
        self,
        method: str,
        path: str = "",
        headers: Headers | None = None,
        body: bytes | Iterable[bytes] = b"",
        query: str = "",
    ) -> Reply:
        reply = self.call(method, path, headers, body, query)
        assert reply.status < 300, f"{method} {self.root}{path}?{query}: {reply}"
        return reply
