"""Runs OpenStack Swift's own test suites, unchanged, against a server on loopback.

    conformance SUITE PORT          [-- PYTEST ARGUMENTS, such as -k slo -x]
    conformance SUITE --apus BINARY [--cluster] [-- PYTEST ARGUMENTS]

SUITE   swift        test/functional, without its S3 folder
        s3-features  test/functional/s3api
        s3-protocol  test/s3api: signatures, checksums, malformed input

The bar is the list of tests that Swift itself passes (`peer start swift --full`), kept in
tools/expected/SUITE.txt. A test of that list that fails or skips is a failure, unless
tools/expected/exceptions.toml gives a reason for it.

The server needs the users and settings of examples/conformance.toml.
The suites delete everything in those users' accounts.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from contextlib import ExitStack
from pathlib import Path
from xml.etree import ElementTree

from . import PEERS_HOME, ROOT, apus, install
from .cluster import local
from .peers.swift import write_system_conf
from .process import argument_parser, fail, words

EXPECTED = ROOT / "tools/expected"
SUITES = {
    "swift": ["test/functional", "--ignore=test/functional/s3api"],
    # Loaded first, test.functional patches ssl for eventlet before boto3 imports it.
    "s3-features": ["test/functional/s3api", "-p", "test.functional"],
    "s3-protocol": ["test/s3api"],
}
CONFIG = """\
[func_test]
auth_uri = http://127.0.0.1:{port}/auth/v1.0
account = test
username = tester
password = testing
account2 = test2
username2 = tester2
password2 = testing2
username3 = tester3
password3 = testing3
account5 = test5
username5 = tester5
password5 = testing5
service_prefix = SERVICE
account6 = admin
username6 = admin
password6 = admin
s3_access_key = test:tester
s3_secret_key = testing
s3_access_key2 = test:tester2
s3_secret_key2 = testing2
s3_access_key3 = test:tester3
s3_secret_key3 = testing3
collate = C
storage_domain = example.net
[s3api_test]
endpoint = http://127.0.0.1:{port}
region = us-east-1
access_key1 = test:tester
secret_key1 = testing
access_key2 = test:tester2
secret_key2 = testing2
access_key3 = test:tester3
secret_key3 = testing3
s3_acl_tests_enabled = True
"""


def run_pytest(
    config: str, arguments: list[str], folder: Path, python: Path | None = None
) -> dict[str, bool]:
    """Whether each test that ran has passed. The configuration, report and log go in the folder."""
    config_file, report, log = folder / "test.conf", folder / "report.xml", folder / "pytest.log"
    config_file.write_text(config)
    write_system_conf()
    env = {
        "SWIFT_TEST_CONFIG_FILE": str(config_file),
        "SWIFT_TEST_IN_PROCESS": "0",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    options = ["-q", "--timeout=120", "-o", "addopts=", "-p", "no:cacheprovider", f"--junitxml={report}"]
    command = words(python or install.program("python"), "-m", "pytest", *options, *arguments)
    with open(log, "w") as output:
        source = install.swift_source()
        subprocess.run(command, cwd=source, env=os.environ | env, stdout=output, stderr=output, check=False)
    if not report.exists():
        fail(f"pytest did not run:\n{log.read_text()[-1500:]}")

    results: dict[str, bool] = {}
    for case in ElementTree.parse(report).iter("testcase"):
        name = f"{case.get('classname')}.{case.get('name')}"
        spoiled = any(child.tag in ("failure", "error", "skipped") for child in case)
        results[name] = results.get(name, True) and not spoiled
    return results


def read_exceptions(suite: str, expected: set[str]) -> set[str]:
    path = EXPECTED / "exceptions.toml"
    reasons = tomllib.loads(path.read_text(encoding="utf-8-sig")).get(suite, {})
    for name, reason in reasons.items():
        if name not in expected:
            fail(f"{path}: {name} is not a test of {suite}.txt; write its whole name, in quotes")
        if not isinstance(reason, str) or not reason.strip():
            fail(f"{path}: {name} needs a reason")
    return set(reasons)


def judge(suite: str, results: dict[str, bool], *, whole: bool) -> bool:
    """Prints the failures and the score. In a whole run, a test that never ran is a failure."""
    expected = set((EXPECTED / f"{suite}.txt").read_text().split())
    exceptions = read_exceptions(suite, expected)
    if not whole:
        expected &= results.keys()
    passed = {name for name in expected if results.get(name)}
    failed = expected - passed - exceptions
    for name in sorted(failed):
        print(name)
    for name in sorted(passed & exceptions):
        print(f"{name} passes, and needs no exception")
    excepted = len(expected - passed - failed)
    print(f"Of the {len(expected)} tests that Swift passes, with {excepted} excepted:")
    print(f"{suite}: {len(passed)} passed, {len(failed)} failed")
    return bool(expected) and not failed


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("port", type=int, nargs="?", help="of a server that is running")
    parser.add_argument("--apus", type=Path, metavar="BINARY", help="start this Apus, on a free port")
    parser.add_argument(
        "--cluster", action="store_true", help="as a proxy, three storage nodes and PostgreSQL"
    )
    parser.add_argument("--record", action="store_true", help="rewrite the bar from this run")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    args, pytest_arguments = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1 :]
    if (args.port is None) == (args.apus is None):
        parser.error("give either PORT or --apus BINARY")
    if args.cluster and not args.apus:
        parser.error("--cluster needs --apus BINARY")
    if args.record and (args.apus or pytest_arguments):
        parser.error("--record takes a whole run against Swift")

    (PEERS_HOME / "conformance").mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=f"{args.suite}-", dir=PEERS_HOME / "conformance"))
    with ExitStack() as servers:
        port = args.port
        settings = ROOT / "examples/conformance.toml"
        if args.cluster:
            port = servers.enter_context(
                local.running(args.apus, "--config", settings, logs=folder)
            ).proxy.port
        elif args.apus:
            node = apus.one_node(args.apus, "--config", settings, log=folder / "apus.log")
            port = servers.enter_context(node).port
        results = run_pytest(CONFIG.format(port=port), SUITES[args.suite] + pytest_arguments, folder)

    if args.record:
        names = sorted(name for name, passed in results.items() if passed)
        (EXPECTED / f"{args.suite}.txt").write_text("".join(f"{name}\n" for name in names))
    if not judge(args.suite, results, whole=not pytest_arguments):
        fail(f"see {folder}/pytest.log")
    shutil.rmtree(folder)
