"""Installs what the tools need, from Debian, PyPI and conda-forge. All but Debian's goes in $PEERS_HOME."""

import fcntl
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import PEERS_HOME
from .process import as_root, fail, output_of

SWIFT_VERSION = "2.38.3"
SWIFT_CLIENTS = [
    "boto==2.49.0",
    "boto3[crt]==1.45.8",
    "pbr",
    "pytest==9.2.0",
    "pytest-timeout==2.4.0",
    "python-swiftclient==4.11.0",
    "requests-mock==1.12.1",
    "swift-bench==2.0.0",
]
CONDA_PACKAGES = {
    "aws": "awscli",
    "garage": "garage",
    "minio": "minio-server",
    "rclone": "rclone",
    "restic": "restic",
    "weed": "seaweedfs",
}


@contextmanager
def exclusively(name: str) -> Iterator[None]:
    """Keeps tools that run at once, such as parallel tests, from installing the same thing twice."""
    PEERS_HOME.mkdir(parents=True, exist_ok=True)
    with open(PEERS_HOME / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def debian(*packages: str) -> None:
    if not shutil.which("dpkg-query"):
        print(f"Not Debian: assuming the equivalents of {', '.join(packages)}.", file=sys.stderr)
        return
    query = ["dpkg-query", "-Wf", "${Status}\n", *packages]
    states = subprocess.run(query, capture_output=True, text=True, check=False).stdout
    if states.count("ok installed") >= len(packages):
        return
    with exclusively("debian"):
        print(f"Installing Debian's {', '.join(packages)}", file=sys.stderr)
        apt_get = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-o", "DPkg::Lock::Timeout=600"]
        as_root(*apt_get, "update")
        as_root(*apt_get, "install", "-y", "--no-install-recommends", *packages)


def python_environment(name: str, *requirements: str, python: str = sys.executable) -> Path:
    """The bin folder of a virtual environment, which is brought up to date when its requirements change."""
    folder = PEERS_HOME / name
    record, wanted = folder / "installed", "\n".join(requirements)
    with exclusively(name):
        if not record.exists() or record.read_text() != wanted:
            print(f"Installing {', '.join(requirements)}", file=sys.stderr)
            if not record.exists():
                if python.startswith("/usr/bin/python"):
                    debian("python3-dev", "python3-venv")
                output_of(python, "-m", "venv", folder)
                output_of(folder / "bin/pip", "install", "--upgrade", "pip", "setuptools", "wheel")
            output_of(folder / "bin/pip", "install", "--prefer-binary", *requirements)
            record.write_text(wanted)
    return folder / "bin"


def swift() -> Path:
    """The bin folder that holds Swift's servers, its clients and its test runner."""
    debian("build-essential", "liberasurecode-dev")
    return python_environment("swift", f"swift=={SWIFT_VERSION}", *SWIFT_CLIENTS)


def swift_under_pypy() -> Path:
    debian("build-essential", "liberasurecode-dev", "libffi-dev", "libxml2-dev", "libxslt1-dev")
    debian("pypy3", "pypy3-dev", "pypy3-venv")
    return python_environment("swift-pypy", f"swift=={SWIFT_VERSION}", "cryptography<44", python="pypy3")


def swift_source() -> Path:
    """Swift's source, for its test suites."""
    source, pip = PEERS_HOME / f"swift-{SWIFT_VERSION}", swift() / "pip"
    with exclusively(source.name):
        if not source.exists():
            options = ["--no-deps", "--no-binary", "swift", "--no-build-isolation"]
            output_of(pip, "download", *options, "--dest", PEERS_HOME, f"swift=={SWIFT_VERSION}")
            with tarfile.open(f"{source}.tar.gz") as archive:
                archive.extractall(PEERS_HOME)
    return source


def conda(program: str) -> Path:
    prefix = PEERS_HOME / "conda"
    path = prefix / "bin" / program
    with exclusively("conda"):
        if not path.exists():
            if not shutil.which("micromamba"):
                fail(
                    f"{program} comes from conda-forge, and micromamba, which installs it, is not on the "
                    "PATH. It is a single file: see https://mamba.readthedocs.io, under Installation."
                )
            print(f"Installing conda-forge's {CONDA_PACKAGES[program]}", file=sys.stderr)
            verb = "install" if path.parent.exists() else "create"
            output_of("micromamba", verb, "-y", "-p", prefix, "-c", "conda-forge", CONDA_PACKAGES[program])
    return path


def promtool() -> Path:
    """Unpacked from Debian 12's prometheus package, because installing that would start a server."""
    folder = PEERS_HOME / "prometheus"
    path = Path(shutil.which("promtool") or folder / "usr/bin/promtool")
    with exclusively("debian"):
        if not path.exists():
            folder.mkdir(exist_ok=True)
            as_root("apt-get", "update")
            output_of("env", f"--chdir={folder}", "apt-get", "download", "prometheus")
            output_of("dpkg-deb", "--extract", max(folder.glob("*.deb")), folder)
    return path


def program(name: str) -> Path:
    """The path of a client or a server, installed first if need be."""
    if name == "promtool":
        return promtool()
    path = conda(name) if name in CONDA_PACKAGES else swift() / name
    if not path.exists():
        fail(f"{name} is neither one of Swift's programs nor one of {', '.join(CONDA_PACKAGES)}")
    return path
