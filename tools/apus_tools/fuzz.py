"""Runs fuzz targets under libFuzzer, guided by coverage, on stable Rust.

    fuzz [--seconds S] [--profile P] TARGET ...

crates/fuzz/src/main.rs lists the targets. What each has learnt is kept in target/fuzz, and so is any
input that makes it fail.
"""

import json
import os
import subprocess
from pathlib import Path

from . import ROOT, install
from .process import argument_parser, fail

LLVM = 19
COVERAGE = ["level=4", "inline-8bit-counters", "pc-table", "trace-compares"]
WORK = ROOT / "target/fuzz"


def build(profile: str) -> Path:
    """Only the workspace's own crates are instrumented, so the dependencies needn't be built again."""
    install.debian("build-essential", f"libfuzzer-{LLVM}-dev")
    flags = ["--cfg=fuzzing", "-Cdebug-assertions", "-Cpasses=sancov-module"]
    flags += [f"-Cllvm-args=-sanitizer-coverage-{option}" for option in COVERAGE]
    flags += [f"-Clink-arg={word}" for word in (f"/usr/lib/llvm-{LLVM}/lib/libFuzzer.a", "-lstdc++", "-lc")]
    wrapper = WORK / "rustc"
    wrapper.write_text(f'#!/bin/sh\nexec "$@" {" ".join(flags)}\n')
    wrapper.chmod(0o755)
    command = [os.environ.get("CARGO", "cargo"), "build", "--package=apus-fuzz", "--test=fuzz"]
    command += [f"--profile={profile}", "--message-format=json-render-diagnostics"]
    environment = os.environ | {"RUSTC_WORKSPACE_WRAPPER": str(wrapper)}
    done = subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, check=False)
    if done.returncode:
        fail("cargo could not build the fuzz targets")
    return next(
        Path(it["executable"]) for it in map(json.loads, done.stdout.splitlines()) if it.get("executable")
    )


def corpus(target: str) -> Path:
    folder, samples = WORK / target, ROOT / f"crates/fuzz/samples/{target}.txt"
    folder.mkdir(exist_ok=True)
    for number, sample in enumerate(
        samples.read_text().rstrip().split("\n====\n") if samples.exists() else []
    ):
        (folder / f"sample-{number}").write_text(sample, newline="\r\n")
    return folder


def survives(fuzzer: Path, target: str, seconds: int) -> bool:
    options = [f"-max_total_time={seconds}", "-timeout=60", "-len_control=0", "-verbosity=0"]
    options += ["-print_final_stats=1", f"-artifact_prefix={WORK}/{target}-"]
    print(f"== {target}", flush=True)
    environment = os.environ | {"FUZZ_TARGET": target}
    return subprocess.run([fuzzer, *options, corpus(target)], env=environment, check=False).returncode == 0


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("targets", nargs="+", metavar="TARGET")
    parser.add_argument("--seconds", type=int, default=60, help="for each target")
    parser.add_argument("--profile", default="release", help="cargo's; dev builds sooner and runs slower")
    args = parser.parse_args()
    if args.seconds < 1 or not all(target.isalnum() for target in args.targets):
        parser.error("--seconds is at least 1, and a target is a word such as ranges")
    WORK.mkdir(parents=True, exist_ok=True)
    fuzzer = build(args.profile)
    if failed := [target for target in args.targets if not survives(fuzzer, target, args.seconds)]:
        fail(f"failed: {', '.join(failed)}")
