"""A store on loopback, reached by Swift's API with a TempAuth token or by S3's with presigned URLs."""

import hashlib
import hmac
import http.client
import ssl
import time
from abc import ABC, abstractmethod
from urllib.parse import quote

from .process import fail

SWIFT_USER, SWIFT_KEY = "test:tester", "testing"
# Garage insists on keys of this shape.
S3_ACCESS_KEY, S3_SECRET = "GK" + "0" * 24, "1" * 64


class Endpoint(ABC):
    def __init__(self, port: int, is_secure: bool = False) -> None:
        self.host, self.is_secure = f"127.0.0.1:{port}", is_secure
        self.origin = f"{'https' if is_secure else 'http'}://{self.host}"
        self.headers: dict[str, str] = {}
        self.bench_flags = ["--insecure"] if is_secure else []

    @abstractmethod
    def url(self, method: str, path: str) -> str:
        """The request target for /CONTAINER or /CONTAINER/OBJECT, with any options sorted."""

    def connect(self) -> http.client.HTTPConnection:
        if not self.is_secure:
            return http.client.HTTPConnection(self.host, timeout=120)
        # Its certificate was made for this run.
        trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        trusting.check_hostname, trusting.verify_mode = False, ssl.CERT_NONE
        return http.client.HTTPSConnection(self.host, timeout=120, context=trusting)

    def put(self, path: str, body: bytes = b"") -> None:
        self.call("PUT", self.url("PUT", path), body, self.headers)

    def call(self, method: str, url: str, body: bytes, headers: dict[str, str]) -> http.client.HTTPMessage:
        connection = self.connect()
        try:
            connection.request(method, url, body, headers)
            reply = connection.getresponse()
            text = reply.read()
        except (OSError, http.client.HTTPException) as error:
            fail(f"{method} {self.origin}{url[:80]} failed: {error}")
        finally:
            connection.close()
        if reply.status >= 300:
            fail(f"{method} {self.origin}{url[:80]} answered {reply.status} {text[:300]!r}")
        return reply.headers


class SwiftEndpoint(Endpoint):
    def __init__(
        self, port: int, user: str = SWIFT_USER, key: str = SWIFT_KEY, is_secure: bool = False
    ) -> None:
        super().__init__(port, is_secure)
        reply = self.call("GET", "/auth/v1.0", b"", {"X-Auth-User": user, "X-Auth-Key": key})
        self.headers = {"X-Auth-Token": reply["X-Auth-Token"]}
        self.root = "/v1/" + reply["X-Storage-Url"].rpartition("/")[2]
        self.bench_flags += ["-A", f"{self.origin}/auth/v1.0", "-U", user, "-K", key]

    def url(self, method: str, path: str) -> str:
        return self.root + path


class S3Endpoint(Endpoint):
    def __init__(
        self, port: int, user: str = S3_ACCESS_KEY, key: str = S3_SECRET, is_secure: bool = False
    ) -> None:
        super().__init__(port, is_secure)
        self.bench_flags += ["--s3", self.origin, "-U", user, "-K", key]
        self.stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        self.scope = f"{self.stamp[:8]}/us-east-1/s3/aws4_request"
        self.signing_key = f"AWS4{key}".encode()
        for part in self.scope.split("/"):
            self.signing_key = hmac.digest(self.signing_key, part.encode(), "sha256")
        credential = quote(f"{user}/{self.scope}", safe="")
        self.query = (
            f"X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential={credential}"
            f"&X-Amz-Date={self.stamp}&X-Amz-Expires=3600&X-Amz-SignedHeaders=host"
        )

    def url(self, method: str, path: str) -> str:
        path, _, options = path.partition("?")
        # Options in lower case sort after the signature's own.
        query = f"{self.query}&{options}" if options else self.query
        canonical = f"{method}\n{path}\n{query}\nhost:{self.host}\n\nhost\nUNSIGNED-PAYLOAD"
        digest = hashlib.sha256(canonical.encode()).hexdigest()
        text = f"AWS4-HMAC-SHA256\n{self.stamp}\n{self.scope}\n{digest}"
        signature = hmac.digest(self.signing_key, text.encode(), "sha256").hex()
        return f"{path}?{query}&X-Amz-Signature={signature}"
