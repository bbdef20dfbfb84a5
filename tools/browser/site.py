"""An encrypted store for the console to manage: a lone node or a cluster, perhaps behind nginx with HTTPS."""

import getpass
import os
import secrets
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from apus_tools import apus, install
from apus_tools.cluster import postgres
from apus_tools.process import Word, fail, output_of, words

BINARY = Path(os.environ["CONSOLE_BINARY"])
WAYS = os.environ.get("CONSOLE_SITE", "").split()
OWNER, ADMIN = ("test:tester", "testing"), ("ops:root", "root key")
# Each storage node's region, zone and disks.
NODES = [("north", "a", ["one", "<b>two"]), ("north", "b", ["three"]), ("south", "a", ["four"])]
SETTINGS = """
users = [
  {{ name = "test:tester", key = "testing", groups = [".admin"] }},
  {{ name = "ops:root", key = "root key", groups = [".admin", ".reseller_admin"] }},
]
http.trusted_proxies = ["127.0.0.1"]
encryption.key_file = "{folder}/root.key"
webhooks = [{{ name = "thumbnails", url = "{receiver}/events" }}]
remotes = [{{ name = "north", url = "{receiver}", access_key = "none", secret_key = "it is away" }}]
"""
NGINX = """
daemon off;
master_process off;
user {user};
pid nginx.pid;
events {{}}
http {{
  access_log off;
  client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
  uwsgi_temp_path uwsgi; scgi_temp_path scgi;
  server {{
    listen 127.0.0.1:{port} ssl http2;
    ssl_certificate site.pem;
    ssl_certificate_key site.key;
    location / {{
      proxy_pass http://127.0.0.1:{behind};
      proxy_http_version 1.1;
      proxy_set_header Host $http_host;
      proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
      proxy_set_header X-Forwarded-Proto $scheme;
      client_max_body_size 0;
      proxy_request_buffering off;
      proxy_buffering off;
    }}
  }}
}}
"""


@dataclass(frozen=True)
class Site:
    # Where a browser finds it.
    origin: str
    # The process that serves clients.
    server: apus.Apus
    disks: int
    # The bodies that the webhook has got.
    events: list[bytes]
    lose_a_disk: Callable[[], object]


@contextmanager
def running(ways: list[str] = WAYS, nodes: list[tuple[str, str, list[str]]] = NODES) -> Iterator[Site]:
    with ExitStack() as stack:
        folder = stack.enter_context(apus.scratch_folder())
        receiver, events = stack.enter_context(receiving())
        (folder / "root.key").write_text(secrets.token_hex(32))
        (folder / "apus.toml").write_text(SETTINGS.format(folder=folder, receiver=receiver))
        command: list[Word] = ["serve", "--data", folder / "one", folder / "<b>two"]
        disks, env = 2, {}
        lose_a_disk: Callable[[], object] = partial((folder / "<b>two").rename, folder / "pulled")
        if "cluster" in ways:
            database = stack.enter_context(postgres.running())
            env = {"APUS_CATALOG": database.url, "APUS_CLUSTER_SECRET": secrets.token_hex(16)}
            for number, (region, zone, names) in enumerate(nodes):
                command = ["storage", "--region", region, "--zone", zone, "--data"]
                command += [folder / name for name in names]
                node = stack.enter_context(ExitStack())
                node.enter_context(apus.running(BINARY, *command, log=folder / f"{number}.log", env=env))
            command, disks, lose_a_disk = ["proxy"], sum(len(names) for *_, names in nodes), node.close
        command += ["--config", folder / "apus.toml"]
        server = stack.enter_context(apus.running(BINARY, *command, log=folder / "log", env=env))
        origin = f"http://127.0.0.1:{server.port}"
        if "nginx" in ways:
            origin = f"https://127.0.0.1:{stack.enter_context(nginx(folder / 'nginx', server.port))}"
        yield Site(origin, server, disks, events, lose_a_disk)


@contextmanager
def receiving() -> Iterator[tuple[str, list[bytes]]]:
    """The URL of a server that takes a webhook's events, and as another site refuses everything."""
    events: list[bytes] = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            events.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", events
        finally:
            server.shutdown()


@contextmanager
def nginx(folder: Path, behind: int) -> Iterator[int]:
    """Its port. Its limits on headers are its defaults, which the console has to live with."""
    install.debian("nginx-light")
    folder.mkdir()
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-noenc"]
    files: list[Word] = ["-out", folder / "site.pem", "-keyout", folder / "site.key"]
    output_of("openssl", "req", "-x509", *key, "-subj", "/CN=127.0.0.1", *files)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "nginx.conf").write_text(NGINX.format(user=getpass.getuser(), port=port, behind=behind))
    command = words("/usr/sbin/nginx", "-p", folder, "-e", folder / "log", "-c", folder / "nginx.conf")
    with subprocess.Popen(command) as process:
        try:
            # It writes this once it listens.
            while not (folder / "nginx.pid").exists():
                if process.poll() is not None:
                    fail(f"nginx did not start:\n{(folder / 'log').read_text()}")
                time.sleep(0.05)
            yield port
        finally:
            process.kill()
