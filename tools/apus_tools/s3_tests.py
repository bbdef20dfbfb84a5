"""Runs Ceph's s3-tests, unchanged, against a server on loopback. It takes minutes, so CI doesn't.

    s3-tests PORT          [--group NAME]... [-- PYTEST ARGUMENTS, such as -k cors -x]
    s3-tests --apus BINARY [--cluster] [--no-encrypt] [--group NAME]... [-- PYTEST ARGUMENTS]

The first run downloads the suite into $PEERS_HOME. With --source it comes from another URL, or a local clone.

The bar is tools/expected/s3-tests.txt. A test of that list that fails or skips is a failure, unless
tools/expected/exceptions.toml gives a reason for it.

The server needs the users and settings of examples/conformance.toml, s3.global_bucket_names, a root key,
and the KMS keys testkey-1 and testkey-2. With --apus it gets them all.
"""

import configparser
import os
import shutil
import tempfile
from pathlib import Path

from . import PEERS_HOME, ROOT, install, suites
from .process import argument_parser, fail, output_of

SUITE = "s3-tests"
ORIGIN = "https://github.com/ceph/s3-tests"
COMMIT = "8f0ae7b404a3a2fcf7038bf1e6bf29544fe9b6a3"
TESTS = "s3tests/functional"
REQUIREMENTS = [
    "boto3==1.45.8",
    "isodate",
    "munch",
    "pytest==9.2.0",
    "pytest-timeout==2.4.0",
    "pytz",
    "requests",
]
KMS_KEYS = ["testkey-1", "testkey-2"]
USERS = {
    "s3 main": ("test:tester", "testing"),
    "s3 alt": ("test2:tester2", "testing2"),
    "s3 tenant": ("admin:admin", "admin"),
    # The suite demands these, though no test of the list uses them.
    **dict.fromkeys(["iam", "iam root", "iam alt root"], ("test:tester", "testing")),
}


def download(source: str) -> Path:
    folder = PEERS_HOME / f"ceph-s3-tests-{COMMIT[:7]}"
    with install.exclusively(folder.name):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=PEERS_HOME) as scratch:
                clone = Path(scratch) / "clone"
                output_of("git", "clone", "--no-checkout", "--", source, clone)
                output_of("git", "-C", clone, "checkout", "--detach", COMMIT)
                clone.rename(folder)
    return folder


def configure(port: int, folder: Path) -> dict[str, str]:
    """The suite's environment, which has none of the AWS settings of whoever runs it."""
    config = configparser.RawConfigParser({"host": "127.0.0.1", "port": str(port), "is_secure": "no"})
    for section, (user, key) in USERS.items():
        account, _, name = user.partition(":")
        names = dict.fromkeys(["access_key", "user_id", "display_name"], user)
        config[section] = names | {"secret_key": key, "email": f"{name}@example.com", "tenant": account}
    with open(folder / "test.conf", "w") as file:
        config.write(file)
    return {
        "HOME": str(folder),
        "PYTHONPATH": str(ROOT / "tools"),
        "S3TEST_CONF": str(folder / "test.conf"),
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_MAX_ATTEMPTS": "2",
    }


def main() -> None:
    groups = suites.read_groups(SUITE)
    parser = argument_parser(__doc__)
    parser.add_argument("--source", default=ORIGIN, metavar="URL_OR_FOLDER", help="of ceph/s3-tests, in git")
    parser.add_argument("--group", action="append", choices=dict.fromkeys(groups.values()))
    parser.set_defaults(encrypt=True)
    args, pytest_arguments = suites.parse_arguments(parser)

    source, python = download(args.source), install.python_environment(SUITE, *REQUIREMENTS) / "python"
    names = [f"{TESTS}/{name}" for name, group in groups.items() if not args.group or group in args.group]
    folder = suites.new_folder(SUITE)
    os.environ["APUS_S3_GLOBAL_BUCKET_NAMES"] = "true"
    with suites.server(args, folder) as port:
        for name in KMS_KEYS if args.encrypt and args.apus else []:
            node = ["--url", f"http://127.0.0.1:{port}", "--admin", "admin:admin:admin"]
            output_of(args.apus.resolve(), "encryption", "key", "add", name, *node)
        arguments = ["-p", "apus_tools.loopback_only", "--tb=short", *names, *pytest_arguments]
        results = suites.pytest(python, *arguments, source=source, env=configure(port, folder), folder=folder)

    # The report has `s3tests.functional.test_s3.test_name` for the list's `test_s3.py::test_name`.
    results = {name.split(".", 2)[-1].replace(".", ".py::", 1): passed for name, passed in results.items()}
    if not suites.judge(SUITE, results, whole=not (pytest_arguments or args.group)):
        fail(f"see {folder}/pytest.log")
    shutil.rmtree(folder)
