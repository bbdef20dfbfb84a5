"""The end of the pipeline: stands in for Swift's proxy server, and hands each request to Apus."""

from __future__ import annotations

import os
from collections.abc import Iterable
from http.client import HTTPException as ProtocolError
from typing import Any

from swift.common import swob
from swift.common.exceptions import ChunkReadError
from swift.common.utils import get_logger
from swift.proxy.controllers.base import clear_info_cache, get_container_info

from . import link
from .environment import Authorize, tokens_of
from .link import Call, Environ

READS = ("GET", "HEAD")
OWNER_HEADERS = frozenset(
    [f"x-container-{name}" for name in ("read", "write", "sync-key", "sync-to")]
    + [f"x-{level}-meta-temp-url-key{end}" for level in ("account", "container") for end in ("", "-2")]
    + ["x-account-access-control"]
)


class Apus:
    # Swift's helpers for account and container info expect these of the proxy server.
    account_existence_skip_cache = container_existence_skip_cache = 0.0

    def __init__(self, conf: dict[str, str]) -> None:
        self.socket_path = os.path.join(conf["apus_folder"], "apus.sock")
        self.logger = get_logger(conf, log_route="apus-wsgi")

    def __call__(self, environ: Environ, start_response: Any) -> Iterable[bytes]:
        request = swob.Request(environ)
        try:
            answer = self.forward(request)
        except swob.HTTPException as response:
            refusal = response
        except ChunkReadError:
            refusal = swob.HTTPClientDisconnect(request=request)
        except (OSError, ProtocolError) as error:
            self.logger.error("cannot pass a request on to %s: %r", self.socket_path, error)
            refusal = swob.HTTPServiceUnavailable(request=request)
        else:
            start_response(answer.status, answer.headers)
            return answer
        return refusal(environ, start_response)  # type: ignore[no-any-return]

    def forward(self, request: swob.Request) -> link.Answer:
        environ = request.environ
        _, account, container, name = [
            *swob.wsgi_to_str(request.path_info).split("/", 4)[1:],
            "",
            "",
            "",
            "",
        ][:4]
        origin = environ.get("swift.trans_id")
        call: Call = getattr(origin, "call", {"version": link.VERSION})
        authorize = environ.get("swift.authorize")
        is_guest = False

        if authorize is None:
            call = call | {"caller": "by-token"}
        elif not isinstance(authorize, Authorize):
            if account:
                self.ask(authorize, request, container, name)
            user, is_owner = environ.get("REMOTE_USER"), environ.get("swift_owner")
            if environ.get("swift.authorize_override"):
                call, is_guest = call | known(user, entrusted=account), not is_owner
            elif user != getattr(origin, "remote_user", None):
                call = call | known(user, entrusted=account if is_owner else None)
        elif any(tokens := tokens_of(environ)) and tokens != getattr(origin, "tokens", None):
            call = call | {"caller": "by-token"}

        if is_guest:
            for header in list(request.headers):
                if header.lower().replace("x-remove-", "x-", 1) in OWNER_HEADERS:
                    del request.headers[header]
        answer = link.send(self.socket_path, request, call, with_body=True)
        if is_guest:
            answer.headers = [header for header in answer.headers if header[0].lower() not in OWNER_HEADERS]
        if account and not name and request.method not in READS:
            clear_info_cache(environ, account, container or None)
        return answer

    def ask(self, authorize: Any, request: swob.Request, container: str, name: str) -> None:
        """Consults a filter's own callback as the proxy server does: first without the ACL, then with it."""
        refusal = authorize(request)
        if refusal and container and (name or request.method in READS):
            info = get_container_info(request.environ, self)
            request.acl = info["read_acl" if request.method in READS else "write_acl"]
            refusal = authorize(request)
        if refusal:
            raise swob.HTTPException(status=refusal.status, headers=refusal.headers, body=refusal.body)


def known(remote_user: object, entrusted: str | None) -> Call:
    """A caller whom a filter has signed in. Auth middleware keeps the caller's groups in REMOTE_USER."""
    groups = remote_user.split(",") if isinstance(remote_user, str) else []
    return {"caller": {"known": {"name": ",".join(groups), "groups": groups, "entrusted": entrusted}}}


def app_factory(global_conf: dict[str, str], **local_conf: str) -> Apus:
    return Apus(global_conf | local_conf)
