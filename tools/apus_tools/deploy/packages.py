"""Installing Apus on a fresh Debian, with the commands of docs/install.md, and running the tests there."""

import tempfile
from pathlib import Path

from .. import ROOT, deb, tarball
from ..manual import pages
from ..process import output_of
from . import podman

PREAMBLE = """
export DEBIAN_FRONTEND=noninteractive
sudo() { "$@"; }
echo 'APT::Get::Assume-Yes "true"; APT::Install-Recommends "false";' > /etc/apt/apt.conf.d/unattended
apt-get update -qq && apt-get install -qq curl >/dev/null
"""
# The command that installs has put `apus` on the PATH. Its `health` finds the node by a host name.
STORE_AND_RETURN = """
cd /tmp
export APUS_ACCESS_KEY=admin APUS_SECRET_KEY=$RANDOM$RANDOM-secret APUS_BUCKETS=photos APUS_LISTEN=127.0.0.1:0
setpriv --reuid=65534 --regid=65534 --clear-groups apus serve & trap "kill $!" EXIT
for _ in $(seq 600); do apus health && break || sleep 0.2; done
url=$(head -1 apus-data/admin-access)
apus health --url "${url/127.0.0.1/localhost}"
token=$(curl -fsS -o /dev/null -w '%header{x-auth-token}' -H 'X-Auth-User: admin' \\
    -H "X-Auth-Key: $APUS_SECRET_KEY" "$url/auth/v1.0")
head -c 3000000 /dev/urandom > object
curl -fsS -H "X-Auth-Token: $token" -T object "$url/v1/AUTH_admin/photos/object"
curl -fsS -H "X-Auth-Token: $token" "$url/v1/AUTH_admin/photos/object" | cmp - object
"""


def commands(text: str) -> str:
    [block] = [block for block in pages.blocks("docs/install.md") if text in block.text]
    return block.text


def check_packages(static: Path | None) -> None:
    podman.prepare()
    with tempfile.TemporaryDirectory(prefix="apus-packages-") as scratch:
        Path(scratch).chmod(0o755)
        tarball.build(static, Path(scratch, "target/tarball"))
        deb.build(Path(scratch, "target/tarball/apus"), Path(scratch, "target/debian"))
        for text in ("apt install", "tar -x"):
            script = f"{PREAMBLE}cp -r /built/target /tmp && cd /tmp\n{commands(text)}{STORE_AND_RETURN}"
            podman.on_fresh_debian(script, f"--volume={scratch}:/built:ro")


def with_rust_and_a_clone(script: str, *options: str) -> None:
    podman.prepare()
    with tempfile.TemporaryDirectory(prefix="apus-clone-") as scratch:
        output_of("git", "clone", "--quiet", "--no-hardlinks", ROOT, scratch)
        volumes = [f"--volume={podman.rust()}:/opt/rust:ro", f"--volume={scratch}:/apus"]
        trust = [f"--env={name}={podman.AUTHORITIES}" for name in ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS")]
        podman.on_fresh_debian(f"export PATH=/opt/rust/bin:$PATH\n{script}", *volumes, *trust, *options)


def check_git() -> None:
    install = commands("cargo install").replace("URL", "file:///apus")
    with_rust_and_a_clone(
        f"{PREAMBLE}apt-get install -qq build-essential >/dev/null\n{install}{STORE_AND_RETURN}",
        "--env=CARGO_INSTALL_ROOT=/usr/local",
    )


def check_test_command(stages: list[str]) -> None:
    """The tests mount file systems and make namespaces."""
    with_rust_and_a_clone(f"cd /apus && tools/test {' '.join(stages)}", "--privileged", "--shm-size=2g")
