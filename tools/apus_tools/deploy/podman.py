"""Podman with a store of its own, and a base image that is made here and pulled from nowhere."""

import ctypes
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from .. import PEERS_HOME, install
from ..process import Word, fail, output_of, words

BASE = "localhost/apus-base"
BUILDER = "localhost/apus-builder"
HOME = PEERS_HOME / "podman"
AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt"
CLONE_NEWNET = 0x40000000
SETTINGS = {
    "CONTAINERS_STORAGE_CONF": f'[storage]\ndriver = "overlay"\ngraphroot = "{HOME}/store"\n'
    'runroot = "/run/apus-podman"\n',
    # Debian 12's crun doesn't run where both versions of cgroups are mounted.
    "CONTAINERS_CONF": '[containers]\ndefault_ulimits = []\n[engine]\nruntime = "runc"\n'
    'cgroup_manager = "cgroupfs"\nevents_logger = "file"\n[network]\nnetwork_backend = "netavark"\n'
    f'network_config_dir = "{HOME}/networks"\n',
}


def prepare() -> None:
    """From here on, `podman` uses that store, and has the image `BASE`."""
    install.debian(
        "aardvark-dns", "catatonit", "runc", "debootstrap", "iproute2", "iptables", "netavark", "podman"
    )
    HOME.mkdir(parents=True, exist_ok=True)
    for variable, text in SETTINGS.items():
        (HOME / variable).write_text(text)
        os.environ[variable] = str(HOME / variable)
    if not output_of("podman", "images", "--quiet", BASE):
        print("Making a base image with debootstrap", flush=True)
        with tempfile.TemporaryDirectory(dir=HOME) as root:
            output_of("debootstrap", "--variant=minbase", "--include=ca-certificates", "bookworm", root)
            import_base(Path(root))


def import_base(root: Path) -> None:
    """It trusts whom this machine trusts, in case packages come through a proxy."""
    shutil.copy(AUTHORITIES, f"{root}{AUTHORITIES}")
    (root / "etc/pip.conf").write_text(f"[global]\ncert = {AUTHORITIES}\n")
    root.chmod(0o755)
    pack = 'tar -C "$0" --exclude="*.deb" -c . | podman import --change "ENV PATH=$2" - "$1"'
    output_of("sh", "-ec", pack, root, BASE, "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin")


def leave_the_network() -> None:
    """Moves this process into a new network namespace, so that Podman's bridges and ports are its own."""
    if ctypes.CDLL(None).unshare(CLONE_NEWNET) != 0:
        fail("cannot make a network namespace")
    output_of("ip", "link", "set", "lo", "up")


def remove_containers() -> None:
    """Those of this store alone."""
    for command in ("rm --all --force --time=0", "volume rm --all --force", "network prune --force"):
        subprocess.run(["podman", *command.split()], capture_output=True, check=False)


def rust() -> str:
    """The folder of this machine's toolchain."""
    return output_of("rustc", "--print", "sysroot").strip()


def make_builder() -> None:
    """What Docker Hub's image of Rust has: Debian, a C compiler and a toolchain."""
    steps = f"""FROM {BASE}
RUN apt-get update && apt-get install -y --no-install-recommends build-essential
COPY bin /usr/local/bin
COPY lib /usr/local/lib
"""
    output_of("podman", "build", "--network=host", "--layers", "-t", BUILDER, "-f", "-", rust(), stdin=steps)


def on_fresh_debian(script: str, *options: Word) -> None:
    """Runs it in Bash, in a container of `BASE` that can install packages."""
    command = words("podman", "run", "--rm", "--network=host", *options, BASE, "bash", "-euxc", script)
    if subprocess.run(command, stdin=subprocess.DEVNULL, check=False).returncode:
        fail("that failed on a fresh Debian")
