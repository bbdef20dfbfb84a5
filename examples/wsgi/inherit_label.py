"""Stamps each upload with its container's label, and refuses uploads beside a `.frozen` object."""

from typing import Any

from swift.common.swob import HTTPConflict, Request, str_to_wsgi, wsgi_quote, wsgify
from swift.common.utils import drain_and_close
from swift.common.wsgi import make_subrequest
from swift.proxy.controllers.base import get_container_info


class InheritLabel:
    def __init__(self, app: Any) -> None:
        self.app = app

    @wsgify  # type: ignore[untyped-decorator]
    def __call__(self, request: Request) -> Any:
        try:
            version, account, container, _ = request.split_path(4, 4, True)
        except ValueError:
            return self.app
        if request.method != "PUT":
            return self.app

        path = wsgi_quote(f"/{version}/{account}/{container}/.frozen")
        flag = make_subrequest(request.environ, "HEAD", path).get_response(self.app)
        drain_and_close(flag)
        if flag.is_success:
            return HTTPConflict(request=request, body=b"This container is frozen.\n")
        if label := get_container_info(request.environ, self.app)["meta"].get("label"):
            request.headers["X-Object-Meta-Label"] = str_to_wsgi(label)
        return self.app


def filter_factory(global_conf: dict[str, str], **local_conf: str) -> type[InheritLabel]:
    return InheritLabel
