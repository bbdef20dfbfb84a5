"""Tests the web console in Chromium, or takes screenshots of its pages.

console [--apus BINARY] [-k PATTERN]
console [--apus BINARY] --screenshots FOLDER
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from . import ROOT, apus, install
from .process import Word, argument_parser, words


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--apus", type=Path, metavar="BINARY", help="by default a fresh debug build")
    parser.add_argument("-k", metavar="PATTERN", default="*", help="only the tests whose names match")
    parser.add_argument("--screenshots", type=Path, metavar="FOLDER", help="of a cluster under light load")
    args = parser.parse_args()
    if not shutil.which("chromium"):
        install.debian("chromium")
    command: list[Word] = [install.python_environment("browser", "playwright==1.66.1") / "python", "-m"]
    if args.screenshots:
        install.debian("fonts-inter")
        command += ["browser.screenshots", args.screenshots.resolve()]
    else:
        command += ["unittest", "discover", "-s", "browser/tests", "-t", ".", "-k", args.k]
    env = os.environ | {"CONSOLE_BINARY": str((args.apus or apus.build()).resolve())}
    sys.exit(subprocess.run(words(*command), cwd=ROOT / "tools", env=env, check=False).returncode)
