"""Runs OpenStack Swift's own test suites, unchanged, against a server on loopback.

    conformance SUITE PORT          [-- PYTEST ARGUMENTS, such as -k slo -x]
    conformance SUITE --apus BINARY [--cluster | --erasure 4+2] [--encrypt] [-- PYTEST ARGUMENTS]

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
from pathlib import Path

from . import install, suites
from .peers.swift import write_system_conf
from .process import argument_parser, fail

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
    config_file = folder / "test.conf"
    config_file.write_text(config)
    write_system_conf()
    env = os.environ | {
        "SWIFT_TEST_CONFIG_FILE": str(config_file),
        "SWIFT_TEST_IN_PROCESS": "0",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    python = python or install.program("python")
    return suites.pytest(python, *arguments, source=install.swift_source(), env=env, folder=folder)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--record", action="store_true", help="rewrite the bar from this run")
    args, pytest_arguments = suites.parse_arguments(parser)
    if args.record and (args.apus or pytest_arguments):
        parser.error("--record takes a whole run against Swift")

    folder = suites.new_folder(args.suite)
    with suites.server(args, folder) as port:
        results = run_pytest(CONFIG.format(port=port), SUITES[args.suite] + pytest_arguments, folder)

    if args.record:
        names = sorted(name for name, passed in results.items() if passed)
        (suites.EXPECTED / f"{args.suite}.txt").write_text("".join(f"{name}\n" for name in names))
    if not suites.judge(args.suite, results, whole=not pytest_arguments):
        fail(f"see {folder}/pytest.log")
    shutil.rmtree(folder)
