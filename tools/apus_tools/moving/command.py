"""Checks the ways in from an OpenStack site, with servers that it installs and starts on loopback.

    moving test  --apus BINARY [--pypy] [-k PATTERN]   Keystone, the WSGI host, import and import-config
    moving suite --apus BINARY [-k PATTERN]            Swift's functional tests, signed in with Keystone
    moving cost  --apus BINARY [--seconds N]           what the WSGI host costs, under CPython and PyPy

tools/test runs the first, under CPython. The others take several minutes each.
"""

import sys
import unittest
from pathlib import Path

from ..process import argument_parser
from . import cost, rig, suite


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
        loader, folder = unittest.TestLoader(), Path(__file__).parent
        loader.testNamePatterns = [f"*{args.pattern}*"]
        result = unittest.TextTestRunner().run(
            loader.discover(str(folder), top_level_dir=str(folder.parents[1]))
        )
        sys.exit(not (result.testsRun and result.wasSuccessful()))
