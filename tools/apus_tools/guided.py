"""A profile-guided build: Apus is built to count its branches, runs the yardstick, and is built again."""

import tempfile
from pathlib import Path

from . import ROOT, apus
from .endpoint import SWIFT_KEY, SWIFT_USER, S3Endpoint, SwiftEndpoint
from .load import S3_WORKLOADS, WORKLOADS, Yardstick
from .process import fail, output_of

TRAINING_SECONDS = 2
# With a target named, the flags don't reach build scripts and macros.
HOST = "--target=host-tuple"


def train(binary: Path, counts: Path) -> None:
    """The counts are written when the process ends."""
    with apus.scratch_folder() as folder:
        serve = (binary, "serve", "--data", folder / "data", "--user", f"{SWIFT_USER}:{SWIFT_KEY}")
        env = {"LLVM_PROFILE_FILE": str(counts)}
        with apus.running(*serve, log=folder / "log", env=env, stops_cleanly=True) as node:
            for reach, workloads in ((SwiftEndpoint, WORKLOADS), (S3Endpoint, WORKLOADS | S3_WORKLOADS)):
                yardstick = Yardstick(reach(node.port, SWIFT_USER, SWIFT_KEY))
                for name, workload in workloads.items():
                    if yardstick.measure(name, workload, TRAINING_SECONDS).errors:
                        fail(f"{name} met errors, so its profile would mislead the compiler")
                    yardstick.settle()


def build(*cargo_options: str) -> Path:
    """`cargo_options` are those of `cargo rustc`."""
    output_of("env", f"--chdir={ROOT}", "rustup", "component", "add", "llvm-tools")
    libraries = Path(output_of("env", f"--chdir={ROOT}", "rustc", "--print=target-libdir").strip())
    with tempfile.TemporaryDirectory() as scratch:
        counts, profile = Path(scratch, "apus.profraw"), Path(scratch, "apus.profdata")
        train(apus.build(HOST, *cargo_options, verb="rustc", rust_flags="-Cprofile-generate"), counts)
        output_of(libraries.parent / "bin/llvm-profdata", "merge", "--output", profile, counts)
        return apus.build(HOST, *cargo_options, verb="rustc", rust_flags=f"-Cprofile-use={profile}")
