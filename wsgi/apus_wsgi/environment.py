"""The start of the pipeline: puts what Apus knows of a request where Swift's middleware looks for it."""

from __future__ import annotations

import base64
import json
from collections.abc import Callable, Iterable
from typing import Any

from swift.common.swob import HTTPServiceUnavailable, Request, Response

from . import link
from .link import Call, Environ

Application = Callable[[Environ, Any], Iterable[bytes]]


class Origin(str):
    """The transaction id. Swift copies it into every sub-request, so it carries the client's request too."""

    call: Call
    tokens: tuple[Any, Any]
    remote_user: Any


class Authorize:
    """`swift.authorize`: asks Apus whether the client may do this, given the ACL in `request.acl`."""

    def __init__(self, socket_path: str, call: Call) -> None:
        self.socket_path, self.call = socket_path, call

    def __call__(self, request: Request) -> Response | None:
        question = self.call | {"authorize": {"acl": getattr(request, "acl", None)}}
        answer = link.send(self.socket_path, request, question, with_body=False)
        answer.close()
        if answer.response.status >= 300:
            return Response(status=answer.status, request=request)
        if answer.response.getheader("X-Apus-Owner"):
            request.environ["swift_owner"] = True
        return None


def tokens_of(environ: Environ) -> tuple[Any, Any]:
    token = environ.get("HTTP_X_AUTH_TOKEN") or environ.get("HTTP_X_STORAGE_TOKEN")
    return token, environ.get("HTTP_X_SERVICE_TOKEN")


class Entrance:
    def __init__(self, app: Application, socket_path: str) -> None:
        self.app, self.socket_path = app, socket_path

    def __call__(self, environ: Environ, start_response: Any) -> Iterable[bytes]:
        call = json.loads(base64.b64decode(environ.pop("HTTP_X_APUS_CALL", "")) or "{}")
        if call.get("version") != link.VERSION:
            problem = f"This WSGI host speaks version {link.VERSION}, not {call.get('version')}.\n"
            return HTTPServiceUnavailable(body=problem)(environ, start_response)  # type: ignore[no-any-return]
        address, _, port = call["client"].rpartition(":")
        environ["REMOTE_ADDR"], environ["REMOTE_PORT"] = address.strip("[]"), port
        environ["SERVER_NAME"], _, environ["SERVER_PORT"] = call["server"].rpartition(":")
        environ["wsgi.url_scheme"] = "https" if call["secure"] else "http"
        environ["swift.authorize"] = Authorize(self.socket_path, call)
        environ["swift.infocache"] = {}
        if isinstance(call["caller"], dict):
            describe(call["caller"]["known"], environ)

        origin = environ["swift.trans_id"] = Origin(call["transaction"])
        origin.call, origin.tokens, origin.remote_user = call, tokens_of(environ), environ.get("REMOTE_USER")
        environ["HTTP_X_TRANS_ID"] = call["transaction"]
        return self.app(environ, start_response)


def describe(identity: dict[str, Any], environ: Environ) -> None:
    """As TempAuth does, or as authtoken and keystoneauth do."""
    if identity["reseller"] == "Admin":
        environ["reseller_request"] = True
    principal = identity["keystone"]
    if principal is None:
        role = {"Admin": [".reseller_admin"], "Reader": [".reseller_reader"]}.get(identity["reseller"], [])
        environ["REMOTE_USER"] = ",".join(identity["groups"] + role)
        return

    user, project = principal["user"], principal["project"] or {}
    entities = {"USER": user, "USER_DOMAIN": user["domain"], "PROJECT": project, "TENANT": project}
    entities["PROJECT_DOMAIN"] = project.get("domain")
    pairs = {key: ((it or {}).get("id"), (it or {}).get("name")) for key, it in entities.items()}
    headers: dict[str, str | None] = {"IDENTITY_STATUS": "Confirmed", "ROLES": ",".join(principal["roles"])}
    headers["SERVICE_ROLES"] = ",".join(principal["service_roles"])
    for key, (identifier, name) in pairs.items():
        headers |= {f"{key}_ID": identifier, f"{key}_NAME": name}
    environ.update((f"HTTP_X_{key}", it.encode().decode("latin-1")) for key, it in headers.items() if it)
    environ["REMOTE_USER"] = pairs["TENANT"]
    environ["keystone.identity"] = {key.lower(): pair for key, pair in pairs.items() if key != "PROJECT"} | {
        "roles": principal["roles"],
        "service_roles": principal["service_roles"],
        "auth_version": 3,
    }
