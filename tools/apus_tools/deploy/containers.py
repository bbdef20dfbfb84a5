"""docs/containers.md, with Podman in Docker's place. It runs in a network namespace of its own."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from .. import ROOT, install, tarball
from ..manual import pages
from ..manual.reader import Reader
from ..manual.terminal import MismatchError, Terminal, eventually
from ..process import fail, output_of
from . import podman
from .clients import Boto3

PAGE = "docs/containers.md"
DOCKER = """#!/bin/sh
verb=$1; shift
case $verb in
build) exec podman build --format docker --layers --network=host --pull=never {build_options} "$@";;
compose) exec docker-compose "$@";;
*) exec podman "$verb" "$@";;
esac
"""


def build(binary: Path | None, source: Path, programs: Path) -> None:
    """Leaves in `source` what the page uses of a clone."""
    for name in ("crates", "examples", "packaging"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns(".env"))
    for name in (".dockerignore", "Cargo.lock", "Cargo.toml", "Containerfile"):
        shutil.copy(ROOT / name, source)
    if binary:
        tarball.build(binary, source / "target/tarball")
        arguments = [f"BUILDER={podman.BASE}", "BINARY=target/tarball/apus"]
    else:
        podman.make_builder()
        arguments = [f"BUILDER={podman.BUILDER}"]
    options = " ".join(f"--build-arg {it}" for it in [*arguments, f"BASE={podman.BASE}"])
    (programs / "docker").write_text(DOCKER.format(build_options=options))
    (programs / "docker").chmod(0o755)
    # A build takes longer than a reader waits for a command.
    for block in (it for it in pages.blocks(PAGE) if it.text.startswith("docker build")):
        if subprocess.run(["sh", "-ec", block.text], cwd=source, check=False).returncode:
            fail(f"{block.place} failed")
    print("The image has", output_of("podman", "images", "--format", "{{.Size}}", "localhost/apus").strip())


def secret_key(reader: Reader) -> str:
    return reader.do("sed -n 's/^APUS_SECRET_KEY=//p' .env")


def one_node(reader: Reader) -> None:
    reader.run("docker run")
    eventually(lambda: reader.run("apus health"))
    secret = reader.do("echo $APUS_SECRET_KEY")
    client = Boto3("http://127.0.0.1:8080", secret)
    client.do("put:a", "get:a")
    reader.do("grep '^Uid:' /proc/$(docker inspect -f '{{.State.Pid}}' apus)/status", "10001\t10001")
    reader.do("docker healthcheck run apus && docker exec apus apus user add shop:ann")
    if secret in reader.do("docker logs apus"):
        raise MismatchError("the container's log has the secret")
    reader.do(
        "docker stop apus && docker inspect -f '{{.State.ExitCode}}' apus | grep -x 0 && docker start apus"
    )
    eventually(lambda: client.do("get:a"))
    reader.do("docker rm -f apus && unset APUS_SECRET_KEY")

    reader.run("cd packaging/compose/node")
    eventually(lambda: Boto3("http://127.0.0.1:8080", secret_key(reader)).do("put:a", "get:a"))
    reader.do("docker compose down --volumes && cd -")


def three_zones(reader: Reader) -> None:
    def leader() -> str:
        members = json.loads(
            reader.do("docker compose exec -T db-b patronictl list --format json 2>/dev/null")
        )
        roles = {member["Role"]: member["Member"] for member in members}
        if not {"Leader", "Sync Standby", "Replica"} <= set(roles):
            raise MismatchError(f"Patroni has {roles}")
        return str(roles["Leader"])

    reader.run("cd packaging/compose/cluster")
    a, b, c = (Boto3(f"http://127.0.0.1:{port}", secret_key(reader)) for port in (8081, 8082, 8083))
    eventually(lambda: reader.run("patronictl list"))
    eventually(leader)
    # The page ends the zone a, and the worst case is that it has the primary.
    for _ in range(8):
        if leader() != "db-a":
            reader.do("docker compose exec -T db-b patronictl switchover --force")
            eventually(leader)
    reader.do("docker compose exec -T db-b patronictl list | grep 'db-a.*Leader'")
    names = [f"before-{number}" for number in range(50)]
    eventually(lambda: a.do("make:", *(f"put:{name}" for name in names)))
    reader.run("docker compose kill")
    killed = time.monotonic()
    eventually(lambda: b.do("put:after"))
    print(f"Writes went on {time.monotonic() - killed:.0f} s after the primary's zone was killed", flush=True)
    reader.do("docker compose exec -T db-b patronictl list | grep 'db-[bc].*Leader'")
    eventually(lambda: c.do("get:after"))
    c.do(*(f"get:{name}" for name in names))
    reader.do("docker compose up -d")
    eventually(lambda: a.do("get:after"))
    eventually(lambda: reader.run("patronictl list"))
    reader.do("docker compose down --volumes")


def check(binary: Path | None) -> None:
    podman.prepare()
    install.swift()
    with tempfile.TemporaryDirectory(prefix="apus-containers-") as scratch, ExitStack() as stack:
        source, socket = Path(scratch, "source"), f"unix://{scratch}/podman.sock"
        path = f"{scratch}:{install.conda('aws', 'docker-compose')}:{os.environ['PATH']}"
        os.environ.update(PATH=path, DOCKER_HOST=socket, AWS_EC2_METADATA_DISABLED="true")
        build(binary, source, Path(scratch))

        podman.leave_the_network()
        service = stack.enter_context(subprocess.Popen(["podman", "system", "service", "--time=0", socket]))
        stack.callback(service.terminate)
        stack.callback(podman.remove_containers)
        reader = Reader(PAGE, Terminal({**os.environ, "HOME": scratch}))
        reader.do(f"cd {source}")
        one_node(reader)
        three_zones(reader)
