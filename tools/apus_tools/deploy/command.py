"""Checks the ways to deploy Apus. All but the first two need root, and take minutes.

    deploy chart [--apus BINARY]        lints the Helm chart, and runs its pods as plain processes
    deploy kubernetes --crds DIR        runs docs/kubernetes.md against a real API server
    deploy containers [--apus STATIC]   runs docs/containers.md with Podman; without --apus the image compiles
    deploy patroni                      runs the Patroni of docs/cluster.md on three fresh Debians
    deploy packages [--apus STATIC]     installs the .deb and the tarball on a fresh Debian
    deploy git                          the same with `cargo install --git`, of the last commit
    deploy fresh [STAGE ...]            runs tools/test, of the last commit, on a fresh Debian with only Rust

DIR holds the YAML of these resource definitions: CloudNativePG's Cluster, and the Prometheus Operator's
PodMonitor and PrometheusRule.
"""

import argparse
import os
from contextlib import nullcontext
from pathlib import Path

from .. import apus, install
from ..manual.terminal import MismatchError
from ..process import argument_parser, fail
from . import api_server, chart, containers, packages, patroni


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument(
        "check", choices=["chart", "kubernetes", "containers", "patroni", "packages", "git", "fresh"]
    )
    parser.add_argument("stages", nargs="*", metavar="STAGE")
    parser.add_argument("--apus", type=lambda text: Path(text).resolve(), metavar="BINARY")
    parser.add_argument("--crds", type=lambda text: Path(text).resolve(), metavar="DIR")
    args = parser.parse_args()
    uses_podman = args.check not in ("chart", "kubernetes")
    if uses_podman and os.geteuid() != 0:
        fail("this check needs root")
    # A check ends by removing every container in Podman's store, and so they take turns.
    with install.exclusively("podman") if uses_podman else nullcontext():
        run(args)
    print(f"deploy {args.check}: ok")


def run(args: argparse.Namespace) -> None:
    try:
        match args.check:
            case "chart":
                chart.check(args.apus or apus.build())
            case "kubernetes":
                api_server.check(args.crds or fail("name the folder of resource definitions with --crds"))
            case "containers":
                containers.check(args.apus)
            case "patroni":
                patroni.check()
            case "packages":
                packages.check_packages(args.apus)
            case "git":
                packages.check_git()
            case "fresh":
                packages.check_test_command(args.stages)
    except MismatchError as error:
        fail(str(error))
