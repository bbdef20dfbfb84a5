"""Filters that do what a site's own might, each when a request's X-Probe header names it."""

import json
from collections.abc import Iterator
from typing import Any

from swift.common import swob
from swift.common.wsgi import make_pre_authed_request
from swift.proxy.controllers.base import get_account_info, get_container_info


def environment(app: Any, request: swob.Request) -> Any:
    seen = {key: value for key, value in request.environ.items() if isinstance(value, (str, tuple, bool))}
    return swob.Response(body=json.dumps(seen).encode())


def info(app: Any, request: swob.Request) -> Any:
    found = [get_account_info(request.environ, app), get_container_info(request.environ, app)]
    return swob.Response(body=json.dumps(found).encode())


def shout(app: Any, request: swob.Request) -> Any:
    """Changes both bodies as they pass."""
    source = request.environ["wsgi.input"]

    class Loud:
        def read(self, size: int) -> Any:
            return source.read(size).upper()

    def quiet(chunks: Any) -> Iterator[bytes]:
        yield from (chunk.lower() for chunk in chunks)

    request.environ["wsgi.input"] = Loud()
    status, headers, chunks = request.call_application(app)
    return swob.Response(status=status, headers=[*headers, ("X-Shouted", "yes")], app_iter=quiet(chunks))


def remember(app: Any, request: swob.Request) -> Any:
    """Keeps a header as system metadata, and shows it again."""
    level = "Object" if request.path.count("/") > 3 else "Container"
    if "X-Note" in request.headers:
        request.headers[f"X-{level}-Sysmeta-Note"] = request.headers["X-Note"]
    response = request.get_response(app)
    response.headers["X-Note"] = response.headers.get(f"X-{level}-Sysmeta-Note")
    return response


def guarded(app: Any, request: swob.Request) -> Any:
    """Asks for the caller's right itself, and then acts without it."""
    request.acl = get_container_info(request.environ, app)["read_acl"]
    denial = request.environ["swift.authorize"](request)
    return denial or make_pre_authed_request(request.environ, "GET", request.path).get_response(app)


def bare(app: Any, request: swob.Request) -> Any:
    return swob.Request.blank(request.path).get_response(app)


def cookie(app: Any, request: swob.Request) -> Any:
    request.headers["X-Auth-Token"] = request.headers["Cookie"]
    return app


def sign_in(app: Any, request: swob.Request) -> Any:
    """Auth middleware in small: `X-Name` is the owner, or a name for ACLs."""
    name = request.environ["REMOTE_USER"] = request.headers["X-Name"]

    def authorize(asked: swob.Request) -> Any:
        if name == "owner":
            asked.environ["swift_owner"] = True
        return None if name in ("owner", getattr(asked, "acl", None)) else swob.HTTPForbidden(request=asked)

    request.environ["swift.authorize"] = authorize
    return app


def crash(app: Any, request: swob.Request) -> Any:
    raise RuntimeError("a bug in a filter")


def filter_factory(global_conf: dict[str, str], **local_conf: str) -> Any:
    def wrap(app: Any) -> Any:
        def probe(environ: dict[str, Any], start_response: Any) -> Any:
            name = environ.get("HTTP_X_PROBE")
            return (globals()[name](app, swob.Request(environ)) if name else app)(environ, start_response)

        return probe

    return wrap
