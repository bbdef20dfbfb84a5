"""Serves a paste pipeline of Swift middleware to Apus, through sockets in a folder that both can reach."""

from __future__ import annotations

import argparse
import configparser
import os
import socket
import sys
import warnings
from typing import NoReturn

import eventlet
from eventlet import wsgi
from swift.common import utils
from swift.common.http_protocol import SwiftHttpProtocol
from swift.common.wsgi import loadapp

from .app import Apus
from .environment import Entrance

REQUESTS_MAX = 10_000
# Apus has already applied its own limit.
REQUEST_LINE_BYTES_MAX = 128 * 1024


def fail(problem: object) -> NoReturn:
    sys.exit(f"apus-wsgi: {problem}")


def listen(folder: str) -> socket.socket:
    os.makedirs(folder, mode=0o700, exist_ok=True)
    if os.stat(folder).st_mode & 0o007:
        fail(f"other users can reach {folder}, and could act as anybody; run: chmod o-rwx {folder}")
    path = os.path.join(folder, "host.sock")
    if os.path.exists(path):
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(path) == 0:
                fail(f"another host is serving {folder}; stop it, or use --workers")
        os.unlink(path)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(path)
    os.chmod(path, 0o660)
    listener.listen(REQUESTS_MAX)
    return listener


def load(config: str, folder: str) -> Entrance:
    try:
        app = loadapp(config, global_conf={"apus_folder": folder, "log_name": "apus-wsgi"})
    except (OSError, LookupError, ImportError, configparser.Error) as error:
        fail(f"cannot load the pipeline in {config}: {error}")
    last = getattr(app, "_pipeline_final_app", app)
    if not isinstance(last, Apus):
        fail(f"the pipeline in {config} must end in an app with: use = call:apus_wsgi:app_factory")
    return Entrance(app, last.socket_path)


def leave_with_parent(lifeline: int) -> None:
    eventlet.hubs.trampoline(lifeline, read=True)
    os._exit(0)


def main() -> None:
    parser = argparse.ArgumentParser(prog="apus-wsgi", description=__doc__)
    parser.add_argument("config", help="a paste file, like proxy-server.conf")
    parser.add_argument("--folder", required=True, help="the same as Apus's setting wsgi.folder")
    parser.add_argument("--workers", type=int, default=1, help="processes (default: 1)")
    args = parser.parse_args()
    folder = os.path.abspath(args.folder)
    try:
        listener = listen(folder)
    except OSError as error:
        fail(f"cannot listen in {folder}: {error}")

    # The forks come before eventlet's hub, which processes can't share.
    lifeline, held_end = os.pipe()
    is_parent = all(os.fork() for _ in range(args.workers - 1))
    utils.monkey_patch()
    eventlet.hubs.use_hub(utils.get_hub())
    if not is_parent:
        os.close(held_end)
        eventlet.spawn_n(leave_with_parent, lifeline)
    app = load(os.path.abspath(args.config), folder)
    if is_parent:
        print(f"The WSGI host is listening in {folder}", flush=True)
    warnings.filterwarnings("ignore", message="capitalize_response_headers is disabled")
    wsgi.server(
        eventlet.greenio.GreenSocket(listener),
        app,
        log_output=False,
        debug=False,
        max_size=REQUESTS_MAX,
        protocol=SwiftHttpProtocol,
        capitalize_response_headers=False,
        minimum_chunk_size=0,
        url_length_limit=REQUEST_LINE_BYTES_MAX,
    )
