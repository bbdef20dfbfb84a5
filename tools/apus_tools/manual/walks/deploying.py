"""Installing a node, building a cluster, and growing one from the other."""

import re
import shutil
from pathlib import Path

from ... import ROOT
from ..reader import Reader, walk
from ..scenery import hosts, postgres, until_healthy
from ..terminal import eventually

INSTALL, CLUSTER = "docs/install.md", "docs/cluster.md"
SETTINGS = "/etc/apus/apus.toml"
DISKS = ["/srv/disk1", "/srv/disk2", "/srv/disk3"]
# This machine has no systemd, so this starts and stops the unit's command.
SYSTEMCTL = """#!/bin/sh -e
if [ "$1" = stop ]; then
    kill "$(cat /run/apus.pid)"
    while kill -0 "$(cat /run/apus.pid)" 2>/dev/null; do sleep 0.05; done
else
    cd /var/lib/apus
    ROLE=serve
    JOURNAL_STREAM=1 setpriv --reuid=apus --regid=apus --clear-groups {command} >>/run/apus.log 2>&1 &
    echo $! >/run/apus.pid
fi
"""


def install_package(reader: Reader) -> None:
    shutil.copy("/usr/local/bin/apus", "/usr/bin/apus")
    reader.do(f"rm /usr/local/bin/apus && install -D {ROOT}/packaging/apus.toml {SETTINGS}")
    reader.do(f"sh {ROOT}/packaging/postinst configure")
    [command] = re.findall("^ExecStart=(.*)", (ROOT / "packaging/apus.service").read_text(), re.MULTILINE)
    reader.write("/usr/local/bin/systemctl", SYSTEMCTL.format(command=command))
    reader.do("chmod +x /usr/local/bin/systemctl")


def replace_setting(name: str, lines: str) -> None:
    text, count = re.subn(f"^{name} = .*\n", lines, Path(SETTINGS).read_text(), flags=re.MULTILINE)
    assert count == 1, f"the settings have no line {name}"
    Path(SETTINGS).write_text(text)


def installed_node(reader: Reader) -> None:
    install_package(reader)
    for disk in DISKS:
        reader.write("/etc/fstab", f"none {disk} tmpfs size=8g,mode=755 0 0\n")
        reader.do(f"mkdir {disk} && mount {disk}")
    reader.run("chown apus: /srv/disk1", INSTALL)
    replace_setting("data", reader.text("data = ", INSTALL))
    reader.run("systemctl enable", INSTALL)
    eventually(lambda: reader.do(f"apus health --config {SETTINGS}"))
    reader.run("apus user add", INSTALL)
    reader.write("beach.jpg", "sand")
    reader.run("upload holiday", INSTALL)


@walk(INSTALL)
def a_service_on_three_disks(reader: Reader) -> None:
    installed_node(reader)
    reader.run("umount")
    eventually(lambda: reader.do("ls /srv/disk2/volumes/*"))
    until_healthy(reader, f"--config {SETTINGS}")


def database(reader: Reader) -> None:
    postgres(reader, "db1")
    reader.values["SECRET"] = reader.do("openssl rand -hex 32")
    reader.save("CREATE ROLE", "database.sql")
    reader.do("psql -h db1 -U postgres -v ON_ERROR_STOP=1 -c 'DROP ROLE apus' -f database.sql")


def machine(reader: Reader, role: str, zone: str) -> None:
    """Starts a storage node or a proxy. It has an address, a settings file and disks of its own."""
    name = f"{role}-{zone}1"
    hosts(name)
    own = {SETTINGS: f"/etc/apus/{name}.toml", "0.0.0.0": name, "store-a1": name, '"a"': f'"{zone}"'}
    reader.values |= own | {disk: f"{disk}-{name}" for disk in DISKS}
    reader.save("cluster.secret", own[SETTINGS])
    reader.save("0.0.0.0:6200" if role == "storage" else 'zone = "a"\nlisten = "0.0.0.0:8080"', own[SETTINGS])
    reader.start(f"apus {role} --config")


@walk(CLUSTER)
def three_zones_from_nothing(reader: Reader) -> None:
    database(reader)
    for zone in "abc":
        machine(reader, "storage", zone)
    machine(reader, "proxy", "a")
    until_healthy(reader, f"--config {SETTINGS}")
    key = reader.run("apus user add ops:root").partition("AUTH_ops")[2].split()[0]
    reader.do(
        f"echo sand > beach && swift -A http://proxy-a1:8080/auth/v1.0 -U ops:root -K {key} upload c beach"
    )


@walk(CLUSTER)
def a_cluster_from_one_node(reader: Reader) -> None:
    installed_node(reader)
    key = Path("/srv/disk1/first-user").read_text().strip().rpartition(":")[2]
    database(reader)
    hosts("store-a1")
    reader.values["0.0.0.0"] = "store-a1"
    reader.run("catalog move", prints="verified")
    replace_setting("catalog", reader.text("cluster.secret") + reader.text("store-a1:6200"))
    reader.run("systemctl start")
    eventually(lambda: reader.do(f"apus health --config {SETTINGS}"))
    machine(reader, "storage", "b")
    machine(reader, "proxy", "b")
    as_admin = f"swift -A http://proxy-b1:8080/auth/v1.0 -U admin:admin -K {key}"
    account = "--os-storage-url http://proxy-b1:8080/v1/AUTH_photos"
    reader.do(f"{as_admin} {account} download holiday beach.jpg --output -", "sand")
