"""Installs what the tools need, from Debian, PyPI, conda-forge, npm and Go's modules.

All but Debian's goes in $PEERS_HOME.
"""

import fcntl
import os
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from . import PEERS_HOME, ROOT
from .process import Word, as_root, fail, output_of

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
    "docker-compose": "docker-compose",
    "etcd": "etcd",
    "garage": "garage",
    "helm": "kubernetes-helm",
    "kube-apiserver": "kubernetes-server",
    "kubectl": "kubernetes-client",
    "mc": "minio-client",
    "minio": "minio-server",
    "rclone": "rclone",
    "restic": "restic",
    "s5cmd": "s5cmd",
    "tofu": "opentofu",
    "vault": "vault",
    "weed": "seaweedfs",
}
# Does what micromamba would, with conda's own library.
RATTLER = """
import asyncio, os, pathlib, sys, rattler
prefix, *wanted = sys.argv[1:]
present = [path.name.rsplit("-", 2)[0] for path in pathlib.Path(prefix).glob("conda-meta/*.json")]
async def main():
    system = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], present + wanted, virtual_packages=system)
    await rattler.install(records, prefix, show_progress=False)
asyncio.run(main())
# Its threads can crash an interpreter that is shutting down.
os._exit(0)
"""
SDK_ROUNDS = ROOT / "crates/apus/tests/sdks"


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


def conda(*programs: str) -> Path:
    """The bin folder that has these. Several at once take little longer than one."""
    prefix = PEERS_HOME / "conda"
    with exclusively("conda"):
        if missing := [CONDA_PACKAGES[name] for name in programs if not (prefix / "bin" / name).exists()]:
            from_conda_forge(prefix, missing)
    return prefix / "bin"


def from_conda_forge(prefix: Path, packages: list[str]) -> None:
    print(f"Installing conda-forge's {', '.join(packages)}", file=sys.stderr)
    if shutil.which("micromamba"):
        verb = "install" if (prefix / "bin").exists() else "create"
        output_of("micromamba", verb, "-y", "-p", prefix, "-c", "conda-forge", *packages)
    else:
        python = python_environment("rattler", "py-rattler==0.30.0") / "python"
        output_of(python, "-c", RATTLER, prefix, *packages)


def toolchain(program: str, package: str) -> list[Word]:
    """How to run the machine's own `go`, `node` or `npm`, or else conda-forge's."""
    if shutil.which(program):
        return [program]
    prefix = PEERS_HOME / package
    with exclusively(package):
        if not (prefix / "bin" / program).exists():
            from_conda_forge(prefix, [package])
    return ["env", f"PATH={prefix}/bin:{os.environ['PATH']}", "CGO_ENABLED=0", program]


def data_python() -> Path:
    """A Python with s3fs and pyarrow. It stands apart, because s3fs needs a botocore of its own choice."""
    return python_environment("data", "pyarrow==27.0.0", "s3fs==2026.9.0") / "python"


def npm_project(name: str, source: Path) -> Path:
    """A copy of the folder `source`, with the packages that it names."""
    folder = PEERS_HOME / name
    record, wanted = folder / "installed", (source / "package.json").read_text()
    with exclusively(name):
        shutil.copytree(source, folder, dirs_exist_ok=True)
        if not record.exists() or record.read_text() != wanted:
            print(f"Installing npm's packages for {name}", file=sys.stderr)
            options = ["--ignore-scripts", "--no-audit", "--no-fund"]
            output_of(*toolchain("npm", "nodejs"), "install", "--prefix", folder, *options)
            record.write_text(wanted)
    return folder


def javascript_round() -> Path:
    """A script that uses the AWS SDK for JavaScript."""
    return npm_project("javascript", SDK_ROUNDS / "javascript") / "round.mjs"


def go_round() -> Path:
    """A program that uses the AWS SDK for Go. That compiles much faster unoptimised."""
    path = PEERS_HOME / "go-round"
    with exclusively(path.name):
        options = ["-buildvcs=false", "-gcflags=all=-N -l -dwarf=false", "-ldflags=-s -w"]
        output_of(*toolchain("go", "go"), "-C", SDK_ROUNDS / "go", "build", *options, "-o", path)
    return path


def node() -> Path:
    """Node.js itself, and not a version manager's script, which needs the caller's environment."""
    return Path(output_of(*toolchain("node", "nodejs"), "--print", "process.execPath").strip())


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


OTHERS: dict[str, Callable[[], Path]] = {
    "data-python": data_python,
    "go-round": go_round,
    "javascript-round": javascript_round,
    "node": node,
    "promtool": promtool,
}


def program(name: str) -> Path:
    """The path of a client or a server, installed first if need be."""
    if name in OTHERS:
        return OTHERS[name]()
    path = (conda(name) if name in CONDA_PACKAGES else swift()) / name
    if not path.exists():
        fail(f"{name} is neither one of Swift's programs nor one of {', '.join([*CONDA_PACKAGES, *OTHERS])}")
    return path
