"""Hosts on a bridge, each a network namespace, and all inside namespaces of this program's own."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..process import Word, fail, output_of, words

SUBNET = "10.77.0"
CONFINED = "CLUSTER_IS_CONFINED"


def confine(*more_arguments: str) -> None:
    """Runs this program again with a network and process ids of its own. Nothing that it starts can reach
    the machine's network, and the kernel ends it all when the program ends, in whatever way."""
    if os.geteuid() != 0:
        fail("making network namespaces takes root")
    apart = ["unshare", "--net", "--pid", "--mount-proc", "--fork", "--kill-child"]
    # The shell is the first process there, and so collects those whose parents were killed.
    first = ["sh", "-c", '"$@"; exit $?', "sh", sys.executable, *sys.argv, *more_arguments]
    os.execvpe("unshare", [*apart, *first], os.environ | {CONFINED: "1"})


def is_confined() -> bool:
    return CONFINED in os.environ and os.getppid() == 1


def make_hub() -> None:
    Path("/run/netns").mkdir(exist_ok=True)
    output_of("mount", "-t", "tmpfs", "none", "/run/netns")
    ip("link set lo up", "link add hub type bridge", f"addr add {SUBNET}.1/24 dev hub", "link set hub up")


def ip(*commands: str, host: str = "") -> None:
    output_of("ip", *(["-n", host] if host else []), "-batch", "-", stdin="\n".join(commands))


@dataclass(frozen=True)
class Host:
    name: str
    address: str

    @staticmethod
    def make(name: str, number: int) -> "Host":
        host = Host(name, f"{SUBNET}.{number}")
        cable = f"link add to-{name} type veth peer name eth0 netns {name}"
        ip(f"netns add {name}", cable, f"link set to-{name} master hub up")
        ip("link set lo up", f"addr add {host.address}/24 dev eth0", "link set eth0 up", host=name)
        host.filter("add table ip cut; add chain ip cut in { type filter hook input priority 0; }")
        return host

    def spawn(self, *command: Word, log: Path, env: dict[str, str]) -> subprocess.Popen[bytes]:
        with open(log, "a") as output:
            inside = words("ip", "netns", "exec", self.name, *command)
            env = {"PATH": os.environ["PATH"]} | env
            return subprocess.Popen(inside, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output)

    def signal(self, number: signal.Signals) -> None:
        """Signals every process that was started on this host."""
        for pid in output_of("ip", "netns", "pids", self.name).split():
            with suppress(ProcessLookupError):
                os.kill(int(pid), number)

    def filter(self, rules: str) -> None:
        output_of("ip", "netns", "exec", self.name, "nft", rules)

    def heal(self) -> None:
        self.filter("flush chain ip cut in")


def partition(some: Iterable[Host], others: Iterable[Host]) -> None:
    """Packets between the two groups vanish. Clients, who are on the bridge, still reach every host."""
    groups = list(some), list(others)
    for hosts, strangers in (groups, groups[::-1]):
        addresses = ", ".join(stranger.address for stranger in strangers)
        for host in hosts:
            host.filter(f"add rule ip cut in ip saddr {{ {addresses} }} drop")
