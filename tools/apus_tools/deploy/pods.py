"""What a kubelet does for a pod, but with plain processes.

Each pod gets a loopback address of its own, and a folder that stands for its root. Its variables are
rewritten to name those, and nothing else about them changes.
"""

import base64
import random
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..manual.terminal import MismatchError, eventually
from ..process import words
from . import clients

Manifest = dict[str, Any]


def secret_files(manifest: Manifest) -> dict[str, bytes]:
    return {key: base64.b64decode(value) for key, value in manifest["data"].items()}


def selects(selector: dict[str, str], labels: dict[str, str]) -> bool:
    return selector.items() <= labels.items()


@dataclass
class Pod:
    name: str
    template: Manifest
    # The name that the cluster's DNS would give it, if any.
    host_name: str | None
    claims: list[str]
    root: Path
    address: str

    @property
    def container(self) -> Manifest:
        return dict(self.template["spec"]["containers"][0])

    @property
    def labels(self) -> dict[str, str]:
        return dict(self.template["metadata"]["labels"])

    def mount(self, manifests: list[Manifest], secrets: dict[str, dict[str, bytes]]) -> None:
        maps = {it["metadata"]["name"]: it["data"] for it in manifests if it["kind"] == "ConfigMap"}
        volumes = {it["name"]: it for it in self.template["spec"]["volumes"]}
        for mount in self.container["volumeMounts"]:
            folder = self.root / mount["mountPath"].lstrip("/")
            folder.mkdir(parents=True)
            if mount["name"] in self.claims:
                (folder / "lost+found").mkdir()
            elif source := volumes[mount["name"]].get("secret"):
                files = secrets[source["secretName"]]
                for item in source.get("items") or [{"key": key, "path": key} for key in files]:
                    (folder / item["path"]).write_bytes(files[item["key"]])
            else:
                for key, text in maps[volumes[mount["name"]]["configMap"]["name"]].items():
                    (folder / key).write_text(text)

    def variables(self) -> dict[str, str]:
        given: dict[str, str] = {}
        for entry in self.container["env"]:
            is_own_name = entry.get("valueFrom") == {"fieldRef": {"fieldPath": "metadata.name"}}
            text = self.name if is_own_name else entry["value"]
            given[entry["name"]] = re.sub(r"\$\((\w+)\)", lambda match: given[match[1]], text)

        def rewritten(text: str) -> str:
            text = self.address if text == self.host_name else text.replace("0.0.0.0", self.address)
            return re.sub("(^|,)/", rf"\1{self.root}/", text)

        return {name: rewritten(text) for name, text in given.items()}

    def start(self, binary: Path) -> subprocess.Popen[bytes]:
        with open(self.root / "log", "w") as log:
            command = words(binary, *self.container["args"])
            return subprocess.Popen(command, env=self.variables(), cwd="/", stdout=log, stderr=log)

    def url(self) -> str:
        scheme = self.container["livenessProbe"]["httpGet"]["scheme"].lower()
        return f"{scheme}://{self.address}:{self.container['ports'][0]['containerPort']}"

    def await_probes(self, process: subprocess.Popen[bytes]) -> None:
        def probe() -> None:
            if process.poll() is not None:
                raise ChildProcessError(f"{self.name} ended:\n{(self.root / 'log').read_text()}")
            for kind in ("startupProbe", "livenessProbe", "readinessProbe"):
                clients.get(
                    "{scheme}://{0}:{port}{path}".format(self.address, **self.container[kind]["httpGet"])
                )

        eventually(probe)

    def execute(self, binary: Path, *arguments: str) -> str:
        """As `kubectl exec POD -- apus ...` does."""
        command, variables = words(binary, *arguments), self.variables()
        done = subprocess.run(command, env=variables, cwd="/", capture_output=True, text=True, check=False)
        if done.returncode:
            raise MismatchError(f"in {self.name}, apus {arguments[0]} failed:\n{done.stdout}{done.stderr}")
        return done.stdout


def pods_of(manifests: list[Manifest], namespace: str, scratch: Path) -> Iterator[Pod]:
    services = {it["metadata"]["name"]: it["spec"] for it in manifests if it["kind"] == "Service"}
    for workload in (it for it in manifests if it["kind"] in ("Deployment", "StatefulSet")):
        spec = workload["spec"]
        service = services.get(spec.get("serviceName"), {})
        has_names = service.get("clusterIP") == "None" and service["publishNotReadyAddresses"]
        has_names = has_names and selects(service["selector"], spec["template"]["metadata"]["labels"])
        claims = [claim["metadata"]["name"] for claim in spec.get("volumeClaimTemplates", [])]
        for number in range(spec["replicas"]):
            name = f"{workload['metadata']['name']}-{number}"
            host_name = f"{name}.{spec['serviceName']}.{namespace}.svc" if has_names else None
            address = ".".join(words(127, *random.choices(range(1, 255), k=3)))
            yield Pod(name, spec["template"], host_name, claims, scratch / name, address)
