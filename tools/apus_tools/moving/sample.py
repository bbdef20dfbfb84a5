"""An account that uses every feature which an import has to carry, and a way to compare two of them."""

import hashlib
import json
import random
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .client import Client

URL_KEY = "a key from before the move"
BULK_OBJECTS = 120
NAMES = ["plain", "é ü/日本語", "a?b#c%2Fd&e=f+g", "dots/../kept//slashes/", " spaced ", "line\nbreak"]
# These differ from one answer to the next, or say nothing about what is stored.
INCIDENTAL = {
    "date",
    "x-trans-id",
    "x-openstack-request-id",
    "vary",
    "x-container-sharding",
    "connection",
    "accept-ranges",
    "transfer-encoding",
}
# Swift counts its hidden containers of versions in these.
INCIDENTAL |= {
    f"x-account-{it}{what}-count" for it in ("", "storage-policy-gold-") for what in ("container", "object")
}
AS_STORED = "symlink=get&multipart-manifest=get"


def md5(data: bytes) -> str:
    return hashlib.md5(data).hexdigest()


def put_manifest(client: Client, path: str, *segments: dict[str, str]) -> None:
    headers = {"Content-Type": "video/mp4", "X-Object-Meta-Kind": "large"}
    client.ok("PUT", path, headers, json.dumps(segments).encode(), "multipart-manifest=put")


def link(client: Client, path: str, target: str, **more: str) -> None:
    extra = {f"X-Symlink-Target-{name}": value for name, value in more.items()}
    client.ok("PUT", path, {"X-Symlink-Target": target, "X-Object-Meta-Kind": "link", **extra})


def version(client: Client, path: str, body: bytes, headers: dict[str, str] | None = None) -> str:
    return "version-id=" + client.ok("PUT", path, headers, body).headers["x-object-version-id"]


def fill(admin: Client) -> None:
    """Fills AUTH_test, and the corner of AUTH_test2 that it links to."""
    main, second = admin.at("AUTH_test"), admin.at("AUTH_test2")
    second.ok("PUT", "/elsewhere", {"X-Container-Read": "test:tester"})
    second.ok("PUT", "/elsewhere/target", body=b"in another account")
    account = {
        "X-Account-Meta-Temp-URL-Key": URL_KEY,
        "X-Account-Meta-Uni一": "blå",
        "X-Account-Meta-Old": "x",
    }
    account |= {
        "X-Account-Access-Control": '{"read-only":["test2:tester2"]}',
        "X-Account-Quota-Count": "9999",
    }
    main.ok("POST", "", account | {"X-Account-Quota-Bytes-Policy-Silver": "999999999"})

    acls = {"X-Container-Read": ".r:*,.rlistings", "X-Container-Write": "test:tester3"}
    main.ok(
        "PUT",
        "/files ü",
        acls | {"X-Container-Meta-Temp-URL-Key": "k", "X-Container-Meta-Web-Index": "plain"},
    )
    for name in NAMES:
        headers = {"X-Object-Meta-Größe": "ü", "X-Object-Meta-Mtime": "1.5", "Cache-Control": "no-store"}
        headers |= {
            "Content-Encoding": "gzip",
            "Content-Disposition": "inline",
            "Content-Type": "text/x-a; b=c",
        }
        main.ok("PUT", f"/files ü/{name}", headers, name.encode())
    main.ok("PUT", "/files ü/empty")
    main.ok("PUT", "/files ü/big", body=random.Random(1).randbytes(5_000_000))
    main.ok("PUT", "/files ü/expiring", {"X-Delete-After": "86400"}, b"soon")
    main.ok("POST", "/files ü/empty", {"X-Object-Meta-Later": "yes", "Content-Type": "text/later"})

    main.ok("PUT", "/bulk", {"X-Storage-Policy": "silver"})
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: main.ok("PUT", f"/bulk/{n:03}", body=b"%d" % n * 9999), range(BULK_OBJECTS)))
    main.ok("POST", "/bulk", {"X-Container-Meta-Quota-Count": "10", "X-Container-Meta-Quota-Bytes": "10"})

    for name in ("/a-links", "/large", "/segments"):
        main.ok("PUT", name)
    for number in range(3):
        main.ok("PUT", f"/segments/p{number}", body=b"%d" % number * 1000)
    put_manifest(
        main,
        "/large/z-inner",
        {"path": "segments/p0"},
        {"data": "eHl6"},
        {"path": "segments/p1", "range": "5-9"},
    )
    put_manifest(main, "/large/outer", {"path": "large/z-inner"}, {"path": "segments/p2"})
    main.ok("PUT", "/large/dynamic", {"X-Object-Manifest": "segments/p"})
    link(main, "/a-links/soft", "large/outer")
    link(main, "/a-links/dangling", "large/nothing")
    link(main, "/a-links/static", "segments/p2", Etag=md5(b"2" * 1000))
    link(main, "/a-links/a-chain", "a-links/static", Etag=md5(b"2" * 1000))
    link(main, "/a-links/abroad", "elsewhere/target", Account="AUTH_test2", Etag=md5(b"in another account"))
    link(
        main, "/a-links/large", "large/outer", Etag=main.ok("HEAD", "/large/outer").headers["x-manifest-etag"]
    )
    fill_versions(main)


def fill_versions(main: Client) -> None:
    for name in ("/versioned", "/suspended"):
        main.ok("PUT", name)
        main.ok("PUT", f"{name}/before", body=b"from before versioning")
        main.ok("PUT", f"{name}/history", body=b"0")
        main.ok("POST", name, {"X-Versions-Enabled": "true"})
        version(main, f"{name}/history", b"1")
        main.ok("POST", f"{name}/history", {"X-Object-Meta-Posted": "yes"})
        main.ok("DELETE", f"{name}/history")
        version(main, f"{name}/history", b"2", {"X-Delete-After": "86400"})
    main.ok("POST", "/suspended", {"X-Versions-Enabled": "false"})
    main.ok("PUT", "/suspended/history", body=b"null")
    first, _ = version(main, "/versioned/restored", b"old"), version(main, "/versioned/restored", b"new")
    main.ok("PUT", "/versioned/restored", query=first)
    version(main, "/versioned/headless", b"old")
    main.ok("DELETE", "/versioned/headless", query=version(main, "/versioned/headless", b"new"))
    version(main, "/versioned/deleted", b"old")
    main.ok("DELETE", "/versioned/deleted")
    put_manifest(main, "/versioned/large", {"path": "segments/p0"}, {"path": "segments/p1"})
    link(main, "/versioned/link", "segments/p0")

    main.ok("PUT", "/legacy-archive")
    main.ok("PUT", "/legacy", {"X-History-Location": "legacy-archive"})
    for body in (b"one", b"two"):
        main.ok("PUT", "/legacy/a", body=body)


def portrait(client: Client) -> dict[str, Any]:
    """Every listing of an account, and the answer to a HEAD and to GETs of everything in them."""
    seen: dict[str, Any] = {}

    def look(method: str, path: str, query: str = "") -> Any:
        reply = client.call(method, path, query=query)
        headers = {name: value for name, value in reply.headers.items() if name not in INCIDENTAL}
        is_listing = "format=json" in query
        if is_listing:
            headers.pop("content-length", None)
        body = reply.json() if is_listing else md5(reply.body)
        seen[f"{method} {path}?{query}"] = (
            [reply.status, headers, body] if reply.status < 300 else [reply.status]
        )
        return body

    look("HEAD", "")
    for container in look("GET", "", "format=json"):
        path = "/" + container["name"]
        look("HEAD", path)
        has_versions = "x-versions-enabled" in seen[f"HEAD {path}?"][1]
        for row in look("GET", path, "format=json"):
            look("GET", f"{path}/{row['name']}")
            if path != "/bulk":
                look("HEAD", f"{path}/{row['name']}")
            if path != "/bulk" and not has_versions:
                look("GET", f"{path}/{row['name']}", AS_STORED)
            if row.get("version_symlink"):
                # Swift has a link here: it lists the link's time, and shows the expiry on the link alone.
                del row["last_modified"]
                expiry = client.ok("HEAD", f"{path}/{row['name']}", query="symlink=get").headers.get(
                    "x-delete-at"
                )
                for method in ("GET", "HEAD"):
                    seen[f"{method} {path}/{row['name']}?"][1]["x-delete-at"] = expiry
        for row in look("GET", path, "format=json&versions") if has_versions else []:
            look("GET", f"{path}/{row['name']}", f"version-id={row['version_id']}")
            look("GET", f"{path}/{row['name']}", f"version-id={row['version_id']}&{AS_STORED}")
    return seen


def differences(wanted: Any, found: Any, where: str = "") -> Iterator[str]:
    if isinstance(wanted, list) and isinstance(found, list):
        wanted, found = dict(enumerate(wanted)), dict(enumerate(found))
    if isinstance(wanted, dict) and isinstance(found, dict):
        for key in wanted | found:
            yield from differences(wanted.get(key), found.get(key), f"{where} [{key}]")
    elif wanted != found:
        yield f"{where}: {wanted!r} became {found!r}"
