"""The commands of docs/cluster.md that set up Patroni, on three hosts that are containers."""

import os

from .. import ROOT
from ..manual.reader import Reader
from ..manual.terminal import MismatchError, Terminal, eventually
from ..process import output_of
from . import podman
from .packages import PREAMBLE

IMAGE = "localhost/apus-database-host"


def check() -> None:
    podman.prepare()
    reader = Reader("docs/cluster.md", Terminal(dict(os.environ)))
    # A container has no systemd, so no service has started.
    installing = f"{PREAMBLE}systemctl() {{ :; }}\n{reader.text('apt install etcd-server')}"
    try:
        output_of("podman", "run", "--name=host", "--network=host", podman.BASE, "bash", "-ec", installing)
        output_of("podman", "cp", ROOT / "examples/cluster/patroni.yml", "host:/etc/patroni.yml")
        output_of("podman", "commit", "host", IMAGE)
        podman.leave_the_network()
        output_of("podman", "network", "create", "databases")
        for name in ("db1", "db2", "db3"):
            script = reader.text("name=db1").replace("name=db1", f"name={name}")
            options = [f"--name={name}", "--network=databases", "--user=postgres"]
            output_of("podman", "run", "--detach", *options, IMAGE, "bash", "-c", script)

        def leader() -> str:
            members = reader.do(f"podman exec db1 bash -c '{reader.text('patronictl')}'")
            if not all(role in members for role in ("Leader", "Sync Standby", "Replica")):
                raise MismatchError(members)
            return next(line.split()[1] for line in members.splitlines() if "Leader" in line)

        eventually(leader)
        psql = ["psql", "-v", "ON_ERROR_STOP=1", f"postgres://postgres:SECOND@{leader()}"]
        output_of("podman", "exec", "-i", "db1", *psql, stdin=reader.text("CREATE ROLE"))
        as_apus = "postgres://apus:PASSWORD@db1,db2,db3/apus?target_session_attrs=primary"
        reader.do(f"podman exec db2 psql '{as_apus}' -c 'CREATE TABLE trial ()'")
    finally:
        podman.remove_containers()
