"""Checks the ways in from OpenStack and MinIO, with servers that it installs and starts on loopback.

    moving test  --apus BINARY [--pypy] [-k PATTERN]   Keystone, the WSGI host, import and import-config
    moving suite --apus BINARY [-k PATTERN]            Swift's functional tests, signed in with Keystone
    moving cost  --apus BINARY [--seconds N]           what the WSGI host costs, under CPython and PyPy

tools/test runs the first, under CPython. The others take several minutes each.
"""

import io
import multiprocessing
import sys
import unittest
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from ..process import argument_parser
from . import cost, rig, suite

MODULES = ["test_keystone", "test_import", "test_minio", "test_sites", "test_wsgi", "test_config"]


def run_module(name: str, pattern: str) -> tuple[int, int]:
    """How many tests ran, and how many failed."""
    loader, report = unittest.TestLoader(), io.StringIO()
    loader.testNamePatterns = [f"*{pattern}*"]
    result = unittest.TextTestRunner(report).run(loader.loadTestsFromName(f"{__package__}.{name}"))
    if result.testsRun or result.errors:
        print(name, report.getvalue(), flush=True)
    return result.testsRun, len(result.failures) + len(result.errors)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("verb", choices=["test", "suite", "cost"])
    parser.add_argument("--apus", type=Path, metavar="BINARY", required=True)
    parser.add_argument("--pypy", action="store_true", help="run the WSGI host under PyPy")
    parser.add_argument("-k", dest="pattern", default="", help="only the tests whose names hold this")
    parser.add_argument("--seconds", type=int, default=10, help="for each measurement")
    args = parser.parse_args()
    binary = args.apus.resolve()
    if args.verb == "cost":
        cost.measure(binary, args.seconds)
    elif args.verb == "suite":
        sys.exit(not suite.run(binary, args.pattern))
    else:
        rig.Case.binary, rig.Case.pypy = binary, args.pypy
        # Two at a time, and the longest first.
        with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
            outcomes = list(pool.map(run_module, MODULES, [args.pattern] * len(MODULES)))
        ran, failed = map(sum, zip(*outcomes, strict=True))
        print(f"moving: {ran} tests, {failed} failed")
        sys.exit(failed > 0 or ran == 0)
