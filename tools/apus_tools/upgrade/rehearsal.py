"""The steps of docs/upgrading.md under writes: up, back, up again, and `finish`."""

import json
import secrets
import shutil
from dataclasses import dataclass
from pathlib import Path

from ..cluster import postgres
from ..process import fail
from .load import Load
from .site import USER_FLAGS, Member, Site, free_address, wait_until

# Without a cache every read meets a disk, and with a short grace period both releases compact and delete.
SETTINGS = {"APUS_STORE_CACHE_SIZE": "0", "APUS_STORE_UPKEEP_INTERVAL": "500ms", "APUS_STORE_GRACE": "10s"}
REFUSAL = "upgrade Apus"


@dataclass
class Rehearsal:
    site: Site
    load: Load
    old: Path
    new: Path
    # How a command finds the store.
    reach: list[str]

    def replace(self, member: Member, binary: Path) -> None:
        with self.load.balancer.without(member.port):
            member.stop()
            if self.load.balancer.ports:
                self.load.go_on()
            member.start(binary)
        self.load.go_on()
        wait_until(
            "the store is healthy", lambda: self.site.run(self.new, "status", "--check", *self.reach)[0]
        )
        print(f"  {member.name} runs the {'old' if binary == self.old else 'new'} binary", flush=True)

    def require_level(self, level: int) -> None:
        output = self.site.expect(self.new, "upgrade", "status", "--json", *self.reach)
        if json.loads(output)["level"] != level:
            fail(f"the level should be {level}:\n{output}")

    def require_refusal(self, name: str) -> None:
        output = self.site.expect(self.new, "upgrade", "finish", *self.reach, succeeds=False, saying=name)
        print(f"  {output.strip()}", flush=True)

    def go_up_and_back(self) -> None:
        self.load.go_on()
        for member in self.site.members:
            self.replace(member, self.new)
        self.require_level(1)
        for member in reversed(self.site.members):
            self.replace(member, self.old)

    def finish(self) -> None:
        self.site.expect(self.new, "upgrade", "finish", *self.reach)
        self.require_level(2)
        self.load.go_on()

    def conclude(self) -> None:
        self.load.verify()
        requests = self.load.balancer.answered.total()
        print(f"  Finished. None of {requests} requests failed; all {len(self.load.stored)} objects read.")
        for member in reversed(self.site.members):
            member.stop()

    def require_old_refuses(self, *command: str) -> None:
        listen = ["--listen", free_address()] if command[0] in ("serve", "proxy", "storage") else []
        self.site.expect(self.old, *command, *listen, succeeds=False, saying=REFUSAL)


def cluster(old: Path, new: Path, folder: Path) -> None:
    print("A cluster", flush=True)
    with postgres.running() as database:
        env = SETTINGS | {"APUS_CATALOG": database.url, "APUS_CLUSTER_SECRET": secrets.token_hex(16)}
        with Site(folder, env) as site:
            nodes = [
                site.add(f"storage{n}", "storage", "--data", f"disk{n}", "--zone", f"z{n}") for n in range(3)
            ]
            proxies = [site.add(f"proxy{n}", "proxy", *USER_FLAGS) for n in range(2)]
            for member in site.members:
                member.start(old)
            with Load([proxy.port for proxy in proxies]) as load:
                rehearsal = Rehearsal(site, load, old, new, [])
                rehearsal.go_up_and_back()
                for member in [*nodes[1:], proxies[0]]:
                    rehearsal.replace(member, new)
                rehearsal.require_refusal(f"storage node {nodes[0].address}")
                rehearsal.replace(nodes[0], new)
                rehearsal.require_refusal("connected from 127.0.0.1")
                rehearsal.require_level(1)
                rehearsal.replace(proxies[1], new)
                rehearsal.finish()
            site.expect(new, "check", saying="all is sound")
            rehearsal.conclude()

            for command in ("proxy", "check", "serve --data blank", "storage --data blank"):
                rehearsal.require_old_refuses(*command.split())
            rehearsal.require_old_refuses("storage", "--salvage", "--data", "disk0")
            # With an empty database, only the storage nodes can tell an old salvage what it would misread.
            database.sql("CREATE DATABASE empty")
            site.env["APUS_CATALOG"] = database.url.rpartition("/")[0] + "/empty"
            for member in nodes:
                member.start(new, "--salvage")
            rehearsal.require_old_refuses("salvage", *(f"--node={member.address}" for member in nodes))
            print("  The old binary refuses to serve, check or salvage.", flush=True)


def node(old: Path, new: Path, folder: Path) -> None:
    print("A lone node", flush=True)
    data = [word for disk in "abc" for word in ("--data", disk)]
    with Site(folder, SETTINGS) as site:
        member = site.add("node", "serve", *data, *USER_FLAGS)
        member.start(old)
        with Load([member.port]) as load:
            rehearsal = Rehearsal(site, load, old, new, data)
            rehearsal.go_up_and_back()
            rehearsal.require_refusal(member.address)
            rehearsal.replace(member, new)
            rehearsal.finish()
        rehearsal.conclude()

        for command in (["serve"], ["check"], ["salvage", "--force"]):
            rehearsal.require_old_refuses(*command, *data)
        site.expect(new, "check", *data, saying="all is sound")
        shutil.rmtree(folder / "a/catalog")
        rehearsal.require_old_refuses("salvage", *data)
        print("  The old binary refuses to serve, check or salvage.", flush=True)
