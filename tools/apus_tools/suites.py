"""What the commands that run other projects' test suites share: the server, pytest and the verdict."""

import argparse
import os
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener
from xml.etree import ElementTree

from . import PEERS_HOME, ROOT, apus, coding
from .cluster import local
from .endpoint import SwiftEndpoint
from .process import Word, fail, output_of, words

EXPECTED = ROOT / "tools/expected"


def parse_arguments(parser: argparse.ArgumentParser) -> tuple[argparse.Namespace, list[str]]:
    """Adds the arguments that name a server. Those after `--` are pytest's."""
    parser.add_argument("port", type=int, nargs="?", help="of a server that is running")
    parser.add_argument("--apus", type=Path, metavar="BINARY", help="start this Apus, on a free port")
    parser.add_argument(
        "--cluster", action="store_true", help="as a proxy, three storage nodes and PostgreSQL"
    )
    parser.add_argument("--erasure", type=coding.scheme, metavar="SCHEME", help="coding volumes every second")
    parser.add_argument("--encrypt", action=argparse.BooleanOptionalAction, help="with a root key")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    args = parser.parse_args(sys.argv[1:split])
    if (args.port is None) == (args.apus is None):
        parser.error("give either PORT or --apus BINARY")
    if args.cluster and not args.apus:
        parser.error("--cluster needs --apus BINARY")
    if args.erasure and (args.cluster or not args.apus):
        parser.error("--erasure needs --apus BINARY, and no --cluster")
    if args.encrypt and not args.apus and not parser.get_default("encrypt"):
        parser.error("--encrypt needs --apus BINARY")
    return args, sys.argv[split + 1 :]


def new_folder(suite: str) -> Path:
    """For one run's configuration, report and logs."""
    (PEERS_HOME / "conformance").mkdir(parents=True, exist_ok=True)
    return Path(tempfile.mkdtemp(prefix=f"{suite}-", dir=PEERS_HOME / "conformance"))


@contextmanager
def server(args: argparse.Namespace, folder: Path) -> Iterator[int]:
    """The port of the server that the arguments name, which is started if need be."""
    settings = ROOT / "examples/conformance.toml"
    if args.encrypt and args.apus:
        output_of(args.apus.resolve(), "encryption", "keygen", folder / "root.key")
        os.environ["APUS_ENCRYPTION_KEY_FILE"] = str(folder / "root.key")
    if args.cluster:
        with local.running(args.apus, "--config", settings, logs=folder) as cluster:
            yield cluster.proxy.port
    elif args.erasure:
        with coding_node(args.apus, args.erasure, settings, folder) as node:
            yield node.port
    elif args.apus:
        with apus.one_node(args.apus, "--config", settings, log=folder / "apus.log") as node:
            yield node.port
    else:
        yield args.port


@contextmanager
def coding_node(binary: Path, scheme: coding.Scheme, settings: Path, folder: Path) -> Iterator[apus.Apus]:
    """A node with these settings, all of whose policies code."""
    lines = settings.read_text().splitlines(keepends=True)
    keys = f", {scheme.policy_keys()} }}"
    coded = (line.replace(" }", keys) if line.startswith("policies =") else line for line in lines)
    (folder / "apus.toml").write_text("".join(coded))
    with apus.scratch_folder() as scratch:
        disks = coding.as_options(coding.data_folders(scratch, scheme.shards + 1))
        serve = (binary.resolve(), "serve", *disks, "--config", folder / "apus.toml")
        with apus.running(*serve, log=folder / "apus.log", env=coding.HURRIED) as node:
            yield node
            endpoint = SwiftEndpoint(node.port, "admin:admin", "admin")
            request = Request(f"http://{endpoint.host}/_apus/metrics", headers=endpoint.headers)
            with build_opener(ProxyHandler({})).open(request, timeout=120) as reply:
                metrics = reply.read().decode()
            print(
                metrics.partition("\napus_erasure_recoded_volumes_total ")[2].split()[0], "volumes were coded"
            )


def pytest(
    python: Path, *arguments: Word, source: Path, env: Mapping[str, str], folder: Path
) -> dict[str, bool]:
    """Whether each test that ran has passed. The report and the log go in the folder."""
    report, log = folder / "report.xml", folder / "pytest.log"
    options = ["-q", "--timeout=120", "-o", "addopts=", "-p", "no:cacheprovider", f"--junitxml={report}"]
    with open(log, "w") as output:
        command = words(python, "-m", "pytest", *options, *arguments)
        subprocess.run(command, cwd=source, env=env, stdout=output, stderr=output, check=False)
    if not report.exists():
        fail(f"pytest did not run:\n{log.read_text()[-1500:]}")

    results: dict[str, bool] = {}
    for case in ElementTree.parse(report).iter("testcase"):
        name = f"{case.get('classname')}.{case.get('name')}"
        spoiled = any(child.tag in ("failure", "error", "skipped") for child in case)
        results[name] = results.get(name, True) and not spoiled
    return results


def read_groups(suite: str) -> dict[str, str]:
    """The tests that are to pass, each with its group. A line `[name]` starts one."""
    groups, group = {}, ""
    for line in map(str.strip, (EXPECTED / f"{suite}.txt").read_text(encoding="utf-8-sig").splitlines()):
        if line.startswith("["):
            group = line.strip("[]")
        elif line and not line.startswith("#"):
            groups[line] = group
    return groups


def read_exceptions(suite: str) -> set[str]:
    path, expected = EXPECTED / "exceptions.toml", read_groups(suite)
    reasons = tomllib.loads(path.read_text(encoding="utf-8-sig")).get(suite, {})
    for name, reason in reasons.items():
        if name not in expected:
            fail(f"{path}: {name} is not a test of {suite}.txt; write its whole name, in quotes")
        if not isinstance(reason, str) or not reason.strip():
            fail(f"{path}: {name} needs a reason")
    return set(reasons)


def judge(suite: str, results: dict[str, bool], *, whole: bool) -> bool:
    """Prints the failures and the score. In a whole run, a test that never ran is a failure."""
    expected, exceptions = set(read_groups(suite)), read_exceptions(suite)
    if not whole:
        expected &= results.keys()
    passed = {name for name in expected if results.get(name)}
    failed = expected - passed - exceptions
    for name in sorted(failed):
        print(name)
    for name in sorted(passed & exceptions):
        print(f"{name} passes, and needs no exception")
    excepted = len(expected - passed - failed)
    print(f"Of the {len(expected)} tests in {suite}.txt, with {excepted} excepted:")
    print(f"{suite}: {len(passed)} passed, {len(failed)} failed")
    return bool(expected) and not failed
