"""Sets Keystone up and serves it on a free port. Runs in Keystone's environment: python -P THIS PASSWORD."""

import multiprocessing
import os
import sys
from pathlib import Path
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

from keystone.cmd import cli
from keystone.server import wsgi

FOLDER = Path(os.environ["OS_KEYSTONE_CONFIG_DIR"])


class Server(WSGIServer):
    request_queue_size = 256


def manage(*arguments: str) -> None:
    """keystone-manage in a fork, which spares it seconds of imports."""
    options = {
        "argv": ["keystone-manage", *arguments],
        "developer_config_file": str(FOLDER / "keystone.conf"),
    }
    child = multiprocessing.get_context("fork").Process(target=cli.main, kwargs=options)
    child.start()
    child.join()
    if child.exitcode:
        sys.exit(f"keystone-manage {arguments[0]} failed")


password = sys.argv.pop()
server = Server(("127.0.0.1", 0), WSGIRequestHandler)
url = f"http://127.0.0.1:{server.server_port}/v3"
manage("db_sync")
endpoints = [f"--bootstrap-{interface}-url={url}" for interface in ("public", "internal", "admin")]
manage("bootstrap", f"--bootstrap-password={password}", *endpoints)
server.set_app(wsgi.initialize_public_application())
print(f"listening on {url}", flush=True)
server.serve_forever()
