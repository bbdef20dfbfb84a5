"""Tests the web console in a browser, or takes screenshots of its pages.

console [--apus BINARY] [--browser firefox] [--cluster] [--nginx] [-k PATTERN]
console [--apus BINARY] --matrix [-k PATTERN]
console [--apus BINARY] [--browser firefox] --screenshots FOLDER
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from . import ROOT, apus, install
from .process import Word, argument_parser, words

# Each browser's program, which is also the name of Debian's package.
BROWSERS = {"chromium": "chromium", "firefox": "firefox-esr"}
# Later versions send Firefox a command that its ESR 153 lacks.
PLAYWRIGHT = "playwright==1.62.0"


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--apus", type=Path, metavar="BINARY", help="by default a fresh debug build")
    parser.add_argument("--browser", choices=BROWSERS, default="chromium")
    parser.add_argument("--cluster", action="store_true", help="in place of a lone node")
    parser.add_argument("--nginx", action="store_true", help="behind nginx, with HTTPS")
    parser.add_argument(
        "--matrix", action="store_true", help="each browser, with neither of those and with both"
    )
    parser.add_argument("-k", metavar="PATTERN", action="append", help="only the tests whose names match")
    parser.add_argument("--screenshots", type=Path, metavar="FOLDER", help="of a cluster under light load")
    args = parser.parse_args()
    command: list[Word] = [install.python_environment("browser", PLAYWRIGHT) / "python", "-m"]
    if args.screenshots:
        install.debian("fonts-inter")
        command += ["browser.screenshots", args.screenshots.resolve()]
    else:
        command += ["unittest", "discover", "-s", "browser/tests", "-t", "."]
        command += [f"-k={pattern}" for pattern in args.k or []]
    binary = (args.apus or apus.build()).resolve()
    runs = [(args.browser, [way for way in ("cluster", "nginx") if getattr(args, way)])]
    if args.matrix:
        runs = [(browser, ways) for browser in BROWSERS for ways in ([], ["cluster", "nginx"])]
    sys.exit(0 if all([passes(command, binary, browser, ways) for browser, ways in runs]) else 1)


def passes(command: list[Word], binary: Path, browser: str, ways: list[str]) -> bool:
    if not shutil.which(BROWSERS[browser]):
        install.debian(BROWSERS[browser])
    print(f"In {browser}, with {' and '.join(ways) or 'a lone node'}:", flush=True)
    env = {"CONSOLE_BINARY": str(binary), "CONSOLE_BROWSER": browser, "CONSOLE_SITE": " ".join(ways)}
    done = subprocess.run(words(*command), cwd=ROOT / "tools", env=os.environ | env, check=False)
    return done.returncode == 0
