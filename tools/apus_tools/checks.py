"""Runs every check of the project, after installing what it needs. CI runs just this.

    test [STAGE ...]

python       ruff, mypy, and the tests of these tools
rustfmt      the layout of the Rust source
layers       no crate's modules import each other in a circle
clippy       on all targets and features, with warnings denied
cargo        every Rust test, those that drive the binary with real clients among them
console      the web console, in Chromium
conformance  Swift's own test suites
moving       Keystone, the WSGI host and the import, with a real Keystone, Swift and MinIO
manual       the commands on the manual's pages, with real clients
package      the Debian package, unpacked and run, and the Helm chart's pods as plain processes

It needs Debian 12, and Rust by rustup. It installs Debian packages with sudo, and the rest in $PEERS_HOME.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

from . import ROOT, apus, install
from .process import Word, argument_parser, fail, output_of, words

CONFORMANCE_SUITES: list[str] = ["swift", "s3-features", "s3-protocol"]


def passes(*command: Word) -> bool:
    print("$", *command, flush=True)
    return subprocess.run(words(*command), cwd=ROOT, check=False).returncode == 0


def prepare_rust(*components: str) -> None:
    if not shutil.which("cargo"):
        fail("cargo is not on the PATH; install Rust with rustup")
    install.debian("build-essential")
    for component in components:
        if subprocess.run([component, "--version"], capture_output=True, check=False).returncode:
            output_of("rustup", "component", "add", component.removeprefix("cargo-"))


def python() -> bool:
    programs = install.python_environment("lint", "mypy==2.5.0", "ruff==0.17.8")
    return all(
        [
            passes(programs / "ruff", "format", "--check"),
            passes(programs / "ruff", "check"),
            passes(programs / "mypy"),
            passes(sys.executable, "-m", "unittest", "discover", "-s", "tools/tests", "-t", "tools"),
        ]
    )


def rustfmt() -> bool:
    prepare_rust("rustfmt")
    return passes("cargo", "fmt", "--all", "--check")


def layers() -> bool:
    return passes("tools/layers")


def clippy() -> bool:
    prepare_rust("cargo-clippy")
    options = ["--locked", "--workspace", "--all-targets", "--all-features"]
    return passes("cargo", "clippy", *options, "--", "-D", "warnings")


def warn_of_a_full_disk() -> None:
    folder = tempfile.gettempdir()
    space = shutil.disk_usage(folder)
    if space.free < 0.15 * space.total:
        print(f"Under 15% of {folder} is free, so repair's tests will fail. Make room, or set TMPDIR.")


def cargo() -> bool:
    prepare_rust()
    warn_of_a_full_disk()
    install.debian("curl", "openssl", "postgresql", "procps", "strace", "util-linux-extra")
    install.conda("aws", "mc", "rclone", "restic", "s5cmd", "tofu", "vault")
    for client in ("swift", "promtool", "data-python", "javascript-round", "go-round"):
        install.program(client)
    return passes("cargo", "test", "--locked", "--workspace", "--all-features", "--no-fail-fast")


def console() -> bool:
    prepare_rust()
    return passes("tools/console", "--apus", apus.build("--workspace", "--all-features", "--tests"))


def conformance() -> bool:
    prepare_rust()
    # These options select the binary that the cargo stage has built already.
    binary = apus.build("--workspace", "--all-features", "--tests")
    return all([passes("tools/conformance", suite, "--apus", binary) for suite in CONFORMANCE_SUITES])


def moving() -> bool:
    prepare_rust()
    install.conda("mc", "minio", "restic")
    return passes("tools/moving", "test", "--apus", apus.build("--workspace", "--all-features", "--tests"))


def manual() -> bool:
    prepare_rust()
    return passes("tools/manual", "--apus", apus.build("--workspace", "--all-features", "--tests"))


def package() -> bool:
    prepare_rust()
    binary = apus.build("--workspace", "--all-features", "--tests")
    return all(
        [passes("tools/deb", "--try", "--apus", binary), passes("tools/deploy", "chart", "--apus", binary)]
    )


STAGES: dict[str, Callable[[], bool]] = {
    stage.__name__: stage
    for stage in (python, rustfmt, layers, clippy, cargo, console, conformance, moving, manual, package)
}


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("stages", nargs="*", metavar="STAGE", default=list(STAGES))
    stages = parser.parse_args().stages
    if unknown := [name for name in stages if name not in STAGES]:
        parser.error(f"{unknown[0]} is none of {', '.join(STAGES)}")

    failed = []
    for name in stages:
        started = time.monotonic()
        if not STAGES[name]():
            failed.append(name)
        verdict = "FAILED" if name in failed else "ok"
        print(f"== {name}: {verdict} in {time.monotonic() - started:.0f} s\n", flush=True)
    if failed:
        fail(f"failed: {', '.join(failed)}")
