"""A throwaway copy of this machine, in which a page's paths, ports and host names are free.

Its files are an overlay in memory, its network has only loopback, and its processes end with it.
"""

import os
import socket
import subprocess
import sys
from pathlib import Path

from .. import PEERS_HOME, ROOT, install
from ..cluster import postgres
from ..peers import keystone
from ..process import output_of

HOME = Path("/home/reader")
AUTHORITY = Path("/etc/ssl/manual-authority")
CONDA_PROGRAMS = ["aws", "mc", "minio", "rclone", "restic", "s5cmd", "vault"]
UNSHARE = [
    *([] if os.geteuid() == 0 else ["sudo"]),
    *("unshare", "--net", "--mount", "--uts", "--ipc", "--pid", "--fork", "--kill-child"),
]


def is_allowed() -> bool:
    trial = [*UNSHARE, "mount", "-t", "tmpfs", "none", "/mnt"]
    return subprocess.run(trial, capture_output=True, check=False).returncode == 0


def install_programs() -> list[Path]:
    """The folders for the PATH. Nothing can be installed from inside."""
    install.debian("curl", "iproute2", "jq", "memcached", "nginx-light", "openssl", "sudo")
    s3cmd = install.python_environment("s3cmd", "s3cmd==2.4.0")
    return [install.swift(), install.conda(*CONDA_PROGRAMS), s3cmd, keystone.programs(), postgres.programs()]


def enter(scratch: Path, binary: Path) -> None:
    """Moves this process, which `UNSHARE` has started, into the copy."""
    assert os.getppid() == 1 and not output_of("ip", "address", "show", "up"), "these namespaces are not new"
    output_of("mount", "-t", "tmpfs", "none", scratch)
    root = scratch / "root"
    needed = [Path("/"), Path("/usr"), Path("/var"), ROOT, PEERS_HOME, binary, Path(sys.executable).resolve()]
    mounts = {next(folder for folder in [path, *path.parents] if folder.is_mount()) for path in needed}
    for number, mount in enumerate(sorted(mounts)):
        upper, work = scratch / f"upper{number}", scratch / f"work{number}"
        target = root / mount.relative_to("/")
        for folder in (upper, work, target):
            folder.mkdir(parents=True, exist_ok=True)
        layers = f"lowerdir={mount},upperdir={upper},workdir={work}"
        output_of("mount", "-t", "overlay", "-o", layers, "none", target)
    for name in ("dev", "run", "srv"):
        output_of("mount", "-t", "tmpfs", "-o", "mode=755", "none", root / name)
    for device in ("null", "zero", "full", "random", "urandom"):
        (root / "dev" / device).touch()
        output_of("mount", "--bind", f"/dev/{device}", root / "dev" / device)
    output_of("mount", "-t", "proc", "none", root / "proc")
    output_of("mount", "-t", "sysfs", "-o", "ro", "none", root / "sys")
    os.chroot(root)
    os.chdir("/")
    furnish(binary)


def furnish(binary: Path) -> None:
    Path("/dev/fd").symlink_to("/proc/self/fd")
    for number, name in enumerate(["stdin", "stdout", "stderr"]):
        Path("/dev", name).symlink_to(f"/proc/self/fd/{number}")
    for shared in map(Path, ["/dev/shm", "/tmp", "/var/tmp"]):
        shared.mkdir(exist_ok=True)
        shared.chmod(0o1777)
    # An Apus or a Swift that is installed on the real machine must not show through.
    output_of("rm", "-rf", "/etc/apus", "/etc/swift", "/var/lib/apus", "/var/log/apus", "/backup")
    output_of("ln", "-sf", binary, "/usr/local/bin/apus")
    output_of("ip", "link", "set", "lo", "up")
    socket.sethostname("machine")
    for name, text in [("hosts", "127.0.0.1 localhost machine\n"), ("nsswitch.conf", "hosts: files\n")]:
        Path("/etc", name).unlink(missing_ok=True)
        Path("/etc", name).write_text(text)
    HOME.mkdir(parents=True, exist_ok=True)
    os.chdir(HOME)


def environment(path: str) -> dict[str, str]:
    return {
        "PATH": f"{path}:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        "HOME": str(HOME),
        "USER": "root",
        "LANG": "C.UTF-8",
        "TZ": "UTC",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
