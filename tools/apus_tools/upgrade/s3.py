"""S3 requests in Signature Version 2."""

import base64
import hashlib
import hmac
from email.utils import formatdate

from ..endpoint import SWIFT_KEY, SWIFT_USER
from ..moving.client import Client, Reply


def call(port: int, method: str, path: str, query: str = "", body: bytes = b"") -> Reply:
    """The query holds only sub-resources, in order."""
    date, digest = formatdate(usegmt=True), base64.b64encode(hashlib.md5(body).digest()).decode()
    text = f"{method}\n{digest}\n\n{date}\n{path}{'?' if query else ''}{query}"
    signature = base64.b64encode(hmac.digest(SWIFT_KEY.encode(), text.encode(), "sha1")).decode()
    headers = {"Date": date, "Content-MD5": digest, "Authorization": f"AWS {SWIFT_USER}:{signature}"}
    reply = Client(port).ok(method, path, headers, body, query)
    assert b"<Error>" not in reply.body[:200], f"{method} {path}?{query}: {reply}"
    return reply


def begin_upload(port: int, path: str) -> str:
    answer = call(port, "POST", path, "uploads").body.decode()
    return answer.partition("<UploadId>")[2].partition("<")[0]


def upload_part(port: int, path: str, upload: str, body: bytes) -> str:
    return call(port, "PUT", path, f"partNumber=1&uploadId={upload}", body).headers["etag"]


def complete_upload(port: int, path: str, upload: str, etag: str) -> None:
    part = f"<Part><PartNumber>1</PartNumber><ETag>{etag}</ETag></Part>"
    body = f"<CompleteMultipartUpload>{part}</CompleteMultipartUpload>"
    call(port, "POST", path, f"uploadId={upload}", body.encode())
