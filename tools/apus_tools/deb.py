"""Builds the Debian package, and prints its path.

    deb [--apus BINARY] [--out DIR] [--try]

--try unpacks it outside the checkout, checks its unit, settings and man page, and has its binary store and
return an object, as a user other than root. It installs nothing.
"""

import os
import shutil
import tempfile
import urllib.request
from pathlib import Path

from . import ROOT, apus, install
from .endpoint import SWIFT_KEY, SWIFT_USER, SwiftEndpoint
from .process import argument_parser, fail, output_of

PACKAGING = ROOT / "packaging"
SETTINGS = "etc/apus/apus.toml"
UNIT = "lib/systemd/system/apus.service"
COMPLETIONS = {
    "bash": "bash-completion/completions/apus",
    "fish": "fish/vendor_completions.d/apus.fish",
    "zsh": "zsh/vendor-completions/_apus",
}
CONTROL = """Package: apus
Version: {version}
Architecture: {architecture}
Maintainer: The Apus maintainers
Section: net
Priority: optional
Depends: adduser, libc6 (>= {libc}), libgcc-s1
Description: object store with the APIs of OpenStack Swift and S3
 One binary that runs a whole store on one machine, or is a proxy or a storage
 node of a cluster.
"""


def lay_out(binary: Path, root: Path) -> None:
    def place(path: str) -> Path:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        return root / path

    output_of("strip", "-o", place("usr/bin/apus"), binary)
    shutil.copyfile(PACKAGING / "apus.toml", place(SETTINGS))
    shutil.copyfile(PACKAGING / "apus.service", place(UNIT))
    for script in ("postinst", "prerm"):
        shutil.copy(PACKAGING / script, place(f"DEBIAN/{script}"))
    place("DEBIAN/conffiles").write_text(f"/{SETTINGS}\n")

    shutil.copyfile(ROOT / "LICENSE", place("usr/share/doc/apus/copyright"))
    shutil.copyfile(ROOT / "README.md", place("usr/share/doc/apus/README.md"))
    for folder in ("docs", "examples"):
        shutil.copytree(ROOT / folder, place(f"usr/share/doc/apus/{folder}"))
    for shell, path in COMPLETIONS.items():
        place(f"usr/share/{path}").write_text(output_of(binary, "completions", shell))
    pages = root / "usr/share/man/man1"
    output_of(binary, "man-pages", pages)
    output_of("gzip", "-9n", *pages.iterdir())


def build(binary: Path, out: Path) -> Path:
    install.debian("binutils")
    out.mkdir(parents=True, exist_ok=True)
    fields = {
        "version": output_of(binary, "--version").split()[-1],
        "architecture": output_of("dpkg", "--print-architecture").strip(),
        "libc": output_of("getconf", "GNU_LIBC_VERSION").split()[-1],
    }
    package = out / "apus_{version}_{architecture}.deb".format_map(fields)
    with tempfile.TemporaryDirectory() as folder:
        lay_out(binary, Path(folder))
        Path(folder, "DEBIAN/control").write_text(CONTROL.format_map(fields))
        output_of("chmod", "-R", "u=rwX,go=rX", folder)
        output_of("dpkg-deb", "--root-owner-group", "-Zgzip", "-z6", "--build", folder, package)
    return package


def try_out(package: Path) -> None:
    install.debian("systemd")
    with tempfile.TemporaryDirectory() as folder:
        root, data = Path(folder), Path(folder, "data")
        output_of("dpkg-deb", "--extract", package, root)
        # The threshold is in tenths of systemd's own score, where 10 is the most exposed.
        output_of("systemd-analyze", "security", "--offline=true", "--threshold=20", root / UNIT)
        if "\\-\\-listen" not in output_of("zcat", root / "usr/share/man/man1/apus-serve.1.gz"):
            fail("the man page of apus serve lacks its flags")

        data.mkdir()
        data.chmod(0o777)
        unprivileged = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        with apus.running(
            *(unprivileged if os.geteuid() == 0 else []),
            *("env", f"--chdir={root}", root / "usr/bin/apus", "serve", "--config", root / SETTINGS),
            *("--data", data, "--user", f"{SWIFT_USER}:{SWIFT_KEY}"),
            log=root / "log",
        ) as node:
            endpoint, body = SwiftEndpoint(node.port), os.urandom(100_000)
            endpoint.put("/c")
            endpoint.put("/c/o", body)
            url = f"http://{endpoint.host}{endpoint.url('GET', '/c/o')}"
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            if opener.open(urllib.request.Request(url, headers=endpoint.headers)).read() != body:
                fail("the packaged binary returned other bytes than it was given")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--apus", type=Path, metavar="BINARY", help="default: a fresh release build")
    parser.add_argument("--out", type=Path, metavar="DIR", default=ROOT / "target/debian")
    parser.add_argument("--try", dest="tries", action="store_true")
    args = parser.parse_args()
    package = build((args.apus or apus.build("--release")).resolve(), args.out)
    if args.tries:
        try_out(package)
    print(package)
