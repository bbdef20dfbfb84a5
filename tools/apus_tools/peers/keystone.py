"""OpenStack Keystone on SQLite, with the users that Swift's test suite expects."""

import base64
import json
import os
import re
import secrets
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .. import install
from ..process import fail, words

CONF = """\
[DEFAULT]
log_file = {folder}/keystone.log
[database]
connection = sqlite:///{folder}/keystone.db
sqlite_synchronous = false
[identity]
password_hash_rounds = 4
[fernet_tokens]
key_repository = {folder}/keys
[fernet_receipts]
key_repository = {folder}/keys
[credential]
key_repository = {folder}/keys
"""
# Name, password, project, domain and role.
USERS = [
    ("tester", "testing", "test", "Default", "admin"),
    ("tester2", "testing2", "test2", "Default", "admin"),
    ("tester3", "testing3", "test", "Default", "_member_"),
    ("tester4", "testing4", "test4", "test-domain", "admin"),
    ("tester5", "testing5", "test5", "Default", "service"),
    ("tester6", "testing6", "test", "Default", "ResellerAdmin"),
]
SETTINGS = """\
[[auth.keystone.resellers]]
prefix = "AUTH"
project_reader_roles = ["auditor"]
[[auth.keystone.resellers]]
prefix = "SERVICE"
service_roles = ["service"]
"""
LISTENING = re.compile(r"listening on (\S+)\n")


def programs() -> Path:
    return install.python_environment(
        "keystone", "keystone==30.0.0", "python-openstackclient==10.5.0", "python-swiftclient==4.11.0"
    )


class Keystone:
    def __init__(self, process: subprocess.Popen[bytes], url: str, log: Path, password: str) -> None:
        self.process, self.url, self.log, self.password = process, url, log, password
        self.admin_token = self.token("admin", password, "admin")
        self.ids: dict[tuple[str, str], str] = {("domain", "Default"): "default"}
        self.ids |= {("role", role["name"]): role["id"] for role in self.call("GET", "/roles")["roles"]}
        for user in USERS:
            self.add_user(*user)

    def call(self, method: str, path: str, body: object = None, token: str = "") -> dict[str, Any]:
        """The answer's JSON, with any token that it issues under `issued`."""
        headers = {"Content-Type": "application/json"}
        if path != "/auth/tokens":
            headers["X-Auth-Token"] = token or self.admin_token
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120) as reply:
            return {"issued": reply.headers["X-Subject-Token"], **json.loads(reply.read() or "{}")}

    def sign_in(self, method: str, proof: object, **scope: object) -> str:
        auth = {"identity": {"methods": [method], method: proof}, **scope}
        return str(self.call("POST", "/auth/tokens", {"auth": auth})["issued"])

    def token(self, user: str, password: str, project: str, domain: str = "Default") -> str:
        proof = {"user": {"name": user, "password": password, "domain": {"name": domain}}}
        return self.sign_in(
            "password", proof, scope={"project": {"name": project, "domain": {"name": domain}}}
        )

    def ensure(self, kind: str, name: str, **fields: object) -> str:
        if (kind, name) not in self.ids:
            self.ids[kind, name] = self.call("POST", f"/{kind}s", {kind: {"name": name, **fields}})[kind][
                "id"
            ]
        return self.ids[kind, name]

    def add_user(self, name: str, password: str, project: str, domain: str, role: str) -> None:
        domain_id = self.ensure("domain", domain)
        project_id = self.ensure("project", project, domain_id=domain_id)
        user_id = self.ensure("user", name, domain_id=domain_id, password=password)
        self.call("PUT", f"/projects/{project_id}/users/{user_id}/roles/{self.ensure('role', role)}")

    def list_store(self, port: int) -> None:
        """Puts the store on this port in the catalog, in place of any other."""
        service = self.ensure("service", "apus", type="object-store")
        for endpoint in self.call("GET", f"/endpoints?service_id={service}")["endpoints"]:
            self.call("DELETE", f"/endpoints/{endpoint['id']}")
        url = f"http://127.0.0.1:{port}/v1/AUTH_%(project_id)s"
        self.call(
            "POST", "/endpoints", {"endpoint": {"service_id": service, "interface": "public", "url": url}}
        )

    def variables(self) -> dict[str, str]:
        """What, with SETTINGS, makes Apus trust this Keystone."""
        values = {"URL": self.url, "USERNAME": "admin", "PASSWORD": self.password, "PROJECT_NAME": "admin"}
        return {f"APUS_AUTH_KEYSTONE_{name}": value for name, value in values.items()}

    def validations(self) -> int:
        # Requests are served in turn, so once this one is answered the earlier ones have been logged.
        self.call("GET", "/regions")
        return self.log.read_text().count('"GET /v3/auth/tokens')


@contextmanager
def running(folder: Path) -> Iterator[Keystone]:
    (folder / "keys").mkdir(mode=0o700)
    for name in "01":
        (folder / "keys" / name).write_bytes(base64.urlsafe_b64encode(os.urandom(32)))
    (folder / "keystone.conf").write_text(CONF.format(folder=folder))
    log, password = folder / "requests.log", secrets.token_hex(8)
    command = words(programs() / "python", "-P", Path(__file__).with_name("keystone_server.py"), password)
    with open(log, "w") as output:
        env = os.environ | {"OS_KEYSTONE_CONFIG_DIR": str(folder)}
        process = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 300
        while not (listening := LISTENING.search(log.read_text())):
            if process.poll() is not None or time.monotonic() > deadline:
                fail(f"Keystone did not start:\n{log.read_text()[-1500:]}")
            time.sleep(0.1)
        yield Keystone(process, listening[1], log, password)
    finally:
        process.kill()
        process.wait()
