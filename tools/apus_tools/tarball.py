"""Builds a static binary, packs it with the manual, and prints the tarball's path.

    tarball [--apus BINARY | --guided] [--out DIR]

The binary is also left beside it, where the Containerfile can take it from. With --guided it is
built twice, and the compiler learns from a run of the yardstick on the first build.
"""

import platform
import shutil
import tempfile
from pathlib import Path

from . import ROOT, apus, guided, install
from .process import argument_parser, fail, output_of

# Only the last link differs from the ordinary build's. So it has the same allocator, and glibc's memcpy.
STATIC = ["--release", "--package=apus", "--", "-C", "target-feature=+crt-static"]


def build(binary: Path | None, out: Path) -> Path:
    install.debian("binutils")
    binary = binary or apus.build(*STATIC, verb="rustc")
    if "INTERP" in output_of("readelf", "--program-headers", binary):
        fail(f"{binary} is not static; leave --apus out to build one that is")
    out.mkdir(parents=True, exist_ok=True)
    output_of("strip", "-o", out / "apus", binary)
    name = f"apus-{output_of(binary.resolve(), '--version').split()[-1]}-linux-{platform.machine()}"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, name)
        for tree in ("docs", "examples"):
            shutil.copytree(ROOT / tree, folder / tree)
        for file in ("LICENSE", "README.md", "packaging/apus.service", "packaging/apus.toml", out / "apus"):
            shutil.copy(ROOT / file, folder)
        modes = ["--owner=0", "--group=0", "--mode=u=rwX,go=rX"]
        output_of("tar", *modes, "-czf", out / f"{name}.tar.gz", "-C", scratch, name)
    return out / f"{name}.tar.gz"


def main() -> None:
    parser = argument_parser(__doc__)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--guided", action="store_true")
    source.add_argument("--apus", type=Path, metavar="BINARY", help="default: a fresh static release build")
    parser.add_argument("--out", type=Path, metavar="DIR", default=ROOT / "target/tarball")
    args = parser.parse_args()
    print(build(guided.build(*STATIC) if args.guided else args.apus, args.out.resolve()))
