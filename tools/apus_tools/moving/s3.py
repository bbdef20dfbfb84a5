"""An S3 client for tests, which signs with Version 4 and sends keys as they are given."""

import base64
import hashlib
import hmac
import time
from dataclasses import dataclass
from urllib.parse import quote, unquote_plus
from xml.etree import ElementTree

from .client import Client, Headers, Reply

REGION = "eu-west-1"


@dataclass(frozen=True)
class S3:
    port: int
    # Without one, requests go unsigned.
    key: str = ""
    secret: str = ""

    def call(
        self, method: str, path: str, body: bytes = b"", headers: Headers | None = None, **query: str
    ) -> Reply:
        """An underscore in a parameter's name stands for a hyphen."""
        pairs = sorted((name.replace("_", "-"), quote(value, safe="")) for name, value in query.items())
        encoded = "&".join(f"{name}={value}" for name, value in pairs)
        signed = {
            "content-md5": base64.b64encode(hashlib.md5(body).digest()).decode(),
            "x-amz-content-sha256": "UNSIGNED-PAYLOAD",
            "x-amz-date": time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()),
            **(headers or {}),
        }
        if self.key:
            signed["authorization"] = self.authorization(f"{method}\n{quote(path)}\n{encoded}", signed)
        return Client(self.port).call(method, path, signed if self.key else {}, body, encoded)

    def authorization(self, start: str, headers: Headers) -> str:
        signed = sorted({**headers, "host": f"127.0.0.1:{self.port}"}.items())
        lines, names = "".join(f"{name}:{value}\n" for name, value in signed), ";".join(dict(signed))
        request = hashlib.sha256(f"{start}\n{lines}\n{names}\nUNSIGNED-PAYLOAD".encode()).hexdigest()
        scope = f"{headers['x-amz-date'][:8]}/{REGION}/s3/aws4_request"
        mac = f"AWS4{self.secret}".encode()
        for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{headers['x-amz-date']}\n{scope}\n{request}"]:
            mac = hmac.digest(mac, part.encode(), "sha256")
        return f"AWS4-HMAC-SHA256 Credential={self.key}/{scope}, SignedHeaders={names}, Signature={mac.hex()}"

    def ok(
        self, method: str, path: str, body: bytes = b"", headers: Headers | None = None, **query: str
    ) -> Reply:
        reply = self.call(method, path, body, headers, **query)
        assert reply.status < 300, f"{method} {path} {query}: {reply}"
        return reply

    def upload(self, path: str, parts: list[bytes], headers: Headers | None = None) -> None:
        upload = texts(self.ok("POST", path, b"", headers, uploads=""), "UploadId")[0]
        listed = ""
        for number, part in enumerate(parts, 1):
            etag = self.ok("PUT", path, part, partNumber=str(number), uploadId=upload).headers["etag"]
            listed += f"<Part><PartNumber>{number}</PartNumber><ETag>{etag}</ETag></Part>"
        self.ok(
            "POST",
            path,
            f"<CompleteMultipartUpload>{listed}</CompleteMultipartUpload>".encode(),
            uploadId=upload,
        )

    def versions(self, bucket: str) -> list[dict[str, str]]:
        """In the order of the listing, with times in whole seconds."""
        found, markers = [], dict[str, str]()
        while True:
            root = ElementTree.fromstring(
                self.ok("GET", f"/{bucket}", b"", None, versions="", encoding_type="url", **markers).body
            )
            for entry in root:
                fields = {field.tag.rpartition("}")[2]: field.text or "" for field in entry}
                if "VersionId" in fields:
                    names = ["VersionId", "IsLatest", *(["ETag", "Size"] if fields.get("ETag") else [])]
                    own = {"Key": unquote_plus(fields["Key"]), "LastModified": fields["LastModified"][:19]}
                    found.append(own | {name: fields[name] for name in names})
            if root.findtext("{*}IsTruncated") != "true":
                return found
            markers = {
                "key_marker": unquote_plus(root.findtext("{*}NextKeyMarker", "")),
                "version_id_marker": root.findtext("{*}NextVersionIdMarker", ""),
            }


def texts(reply: Reply, name: str) -> list[str]:
    return [element.text or "" for element in ElementTree.fromstring(reply.body).iterfind(f".//{{*}}{name}")]
